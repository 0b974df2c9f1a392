-- The day of an event feed's last event up to $today. A later one must not hide a stale feed.
select max({local_time})::date
from {table}
where {event_time} >= (
        select max({event_time}) - interval 2 days from {table} where {event_time} < $today::date + 2
    )
    and {local_time} < $today::date + 1;
