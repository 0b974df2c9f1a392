-- What the delivery as a whole shows: the fields of `DeliveryProfile` in warehouse/booking_history.py.
select
    epoch_us(min(changed_at)),
    epoch_us(min(booked_at)),
    min(first_load_id) filter (changed_at is null),
    (select epoch_us(max(changed_at)) from incoming),
    exists (from bookings anti join incoming using (booking_key) where not cancelled),
    exists (
        from absent_rows
        anti join (from current_rows semi join incoming using (booking_key, fingerprint)) using (booking_key)
        where is_booking_delivered
    ),
    -- An export from before the stored rows has a superseded row, and nothing as new as they are.
    coalesce(
        (select max(changed_at) from incoming) < (select max(changed_at) from current_rows)
        and bool_or(changed_at is not null and not is_current),
        false
    )
from (
    select
        any_value(changed_at) as changed_at, min(first_load_id) as first_load_id,
        any_value(booking_instant(booked_at, booked_at_basis)) as booked_at,
        bool_or(is_current) as is_current
    from stored_rows
    semi join incoming using (booking_key, fingerprint)
    group by booking_key, fingerprint
);
