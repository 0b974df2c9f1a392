-- One row a market and a pair of destinations that a selected person searched together in any
-- market, with the number of selected and of other users who did. As in a build, letter case is
-- folded, crawlers are left out, and with $by_week both searches must be in one week.
with interests as (
    select distinct
        user_id,
        lower(coalesce(market, $no_market)) as market,
        lower(destination) as destination,
        if($by_week, ($end_day::date - day - 1) // 7, 0) as week
    from (select *, search_clock(searched_at, searched_at_basis)::date as day from searches)
    where searched_at >= $first_day::date - 2 and searched_at < $end_day::date + 2
        and day >= $first_day and day < $end_day
        and (user_id in (from selected_ids) or user_id not in (select unnest($ignore_users::text[])))
),

relevant as (
    select *, user_id in (from selected_ids) as is_selected
    from interests
    where destination in (select destination from interests where user_id in (from selected_ids))
        and user_id in (
            select user_id from interests group by all having count(distinct destination) <= $max_per_user
        )
),

support as (
    select
        market, given.destination, paired.destination as other,
        count(distinct user_id) filter (is_selected) as selected_users,
        count(distinct user_id) filter (not is_selected) as other_users
    from relevant as given
    join relevant as paired using (user_id, market, week, is_selected)
    where given.destination != paired.destination
    group by all
)

from support qualify sum(selected_users) over (partition by destination, other) > 0;
