-- The day of the last booking, or dated change of one, up to $today.
select max(event_time)::date
from (
    select unnest([
        coalesce(
            booking_instant(booked_at, booked_at_basis),
            case when travel_date is not null then least(travel_date::timestamptz, loaded_at) end
        ),
        booking_instant(updated_at, updated_at_basis)
    ]) as event_time
    from bookings
    join loads using (load_id)
)
where event_time < $today::date + 1;
