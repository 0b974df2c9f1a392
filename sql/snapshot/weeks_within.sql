-- How many weeks before the as-of date, up to $weeks, together hold at most $most searches.
with weekly as (
    select ($as_of::date - searched_at::date - 1) // 7 as week, count(*) as searches
    from searches
    where searched_at >= $as_of::date - (7 * $weeks)::integer and searched_at < $as_of::date - 1
    group by all
),

running as (
    select week, sum(searches) over (order by week) as searches from weekly
)

select coalesce(min(week), $weeks) from running where searches > $most;
