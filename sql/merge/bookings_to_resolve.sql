-- One row a stored or incoming row of each booking whose history needs resolving, in the order of
-- `BookingRow` in warehouse/booking_history.py. Most bookings need none: they are unchanged, or new
-- with one row a traveller.
create or replace temp table new_bookings as
select booking_key
from incoming
anti join stored_rows using (booking_key)
group by booking_key
having count(*) = count(distinct tourist_id);

create or replace temp table candidate_rows as
with unsettled as (
    select booking_key
    from incoming
    anti join new_bookings using (booking_key)
    anti join (from stored_rows where is_current or changed_at is not null) using (booking_key, fingerprint)
    union
    select booking_key
    from current_rows
    semi join incoming using (booking_key)
    anti join incoming using (booking_key, fingerprint)
)

select row_number() over () as row_id, *
from (
    from stored_rows semi join unsettled using (booking_key)
    union all by name
    from incoming semi join unsettled using (booking_key)
);

select
    booking_key, version, epoch_us(if(isfinite(placed_at), placed_at, null)),
    epoch_us(coalesce(step_at, if(isfinite(placed_at), placed_at at time zone 'UTC', null))),
    if(step_at is null, 'utc', step_at_basis),
    fingerprint, row_id, tourist_id, package_id, travel_date - date '1970-01-01', cancelled,
    epoch_us(booking_instant(booked_at, booked_at_basis)), epoch_us(changed_at),
    epoch_us(change_clock(candidate_rows)), updated_at_basis, first_load_id,
    coalesce(position, 0), coalesce(has_status, false), coalesce(is_in_snapshot, false),
    coalesce(is_carried_over, false)
from candidate_rows
order by booking_key, version, fingerprint;
