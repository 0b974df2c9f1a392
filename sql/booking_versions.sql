-- One row a version of a booking, numbered in the order in which the versions took effect.
-- The first is the booking itself, and each later one a change that counts from `changed_from`.
create or replace temp view booking_versions as
with versions as (
    select
        booking_key,
        load_id,
        step,
        any_value(loaded_at) as loaded_at,
        bool_or(not cancelled) as is_live,
        bool_or(counts_from_load) as counts_from_load,
        min(travel_date) as travel_date,
        min(booking_instant(booked_at, booked_at_basis)) as booked_at,
        any_value(booking_instant(step_at, step_at_basis)) as updated_at
    from bookings
    join loads using (load_id)
    group by booking_key, load_id, step
),

-- An undated live version, if no live one came before it, is the original even when its
-- cancellation was loaded first. It is placed on the day of booking.
originals as (
    select
        *,
        is_live and updated_at is null and not counts_from_load
        and row_number() over (partition by booking_key, is_live order by load_id, step) = 1
            as is_original
    from versions
),

stamped as (
    select
        *,
        case
            when is_original
            then least(coalesce(date_trunc('day', booked_at), '-infinity'), loaded_at)
            else coalesce(updated_at, case when not is_live and not counts_from_load then loaded_at end)
        end as stamp
    from originals
),

-- Any other undated version follows all that was loaded before it, and yields to later news.
placed as (
    select
        *,
        coalesce(stamp, max(stamp) over (partition by booking_key order by load_id, step))
            as placed_at
    from stamped
)

select
    booking_key,
    load_id,
    step,
    placed_at,
    row_number() over history as version,
    greatest(coalesce(updated_at, from_load(loaded_at)), booked_at) as changed_from,
    updated_at,
    first_value(least(travel_date::timestamptz, from_load(loaded_at))) over history
        as first_known_at
from placed
window history as (
    partition by booking_key order by placed_at, is_original desc, load_id, step
);
