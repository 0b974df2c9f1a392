-- As daily_events.sql, for the bookings. It needs bookings_as_of.
select
    'bookings' as feed, null::text as market, $as_of::date - counts_from::date as days_before,
    count(*) as events
from bookings_as_of
group by days_before
qualify days_before <= min(days_before) over () + 182
order by all;
