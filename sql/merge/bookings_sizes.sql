-- The number of live bookings before a snapshot, of those that it lacks, and of new ones.
select
    count(distinct booking_key),
    (select count(distinct booking_key) from absent_rows where not is_booking_delivered),
    (
        select count(distinct booking_key)
        from incoming
        anti join (from current_rows where not cancelled) using (booking_key)
        where not cancelled
    )
from current_rows
where not cancelled;
