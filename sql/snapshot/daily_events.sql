-- One row a day with events before the as-of date, in the last half year that has any: for the
-- whole feed with a null market, and for each market.
with daily as (
    select lower(market) as key, min(market) as market, day, count(*) as events
    from (
        select {market} as market, {local_time}::date as day
        from {table}
        where {event_time} < $as_of::date + 2
            and {event_time} >= (
                select max({event_time}) - interval 182 days from {table} where {event_time} < $as_of::date
            )
    )
    where day < $as_of::date
    group by all
)

select
    '{table}' as feed, null::text as market, $as_of::date - day as days_before,
    sum(events)::bigint as events
from daily
group by day
union all
select '{table}', min(market) over (partition by key), $as_of::date - day, events
from daily
where key is not null
order by all;
