-- One row: the bookings known at the as-of date and the cancelled ones, overall and among those
-- made in the last $recent_days days. A group counts once, since its travellers cancel together.
with versions as (
    select
        booking_key,
        version,
        bool_and(
            cancelled
            and not coalesce(
                booking_instant(bookings.updated_at, updated_at_basis) >= $as_of::date, false
            )
        ) as is_cancelled,
        min(coalesce(
            booking_instant(booked_at, booked_at_basis),
            least(travel_date::timestamptz, first_known_at)
        )) filter (travel_date is not null) as booked_at
    from bookings
    join booking_versions using (booking_key, load_id, step)
    where version = 1 or changed_from < $as_of::date
    group by booking_key, version
),

known_bookings as (
    select
        arg_max(is_cancelled, version) as is_cancelled,
        min(booked_at) >= $as_of::date - $recent_days::integer as is_recent
    from versions
    group by booking_key
    having min(booked_at) < $as_of::date
)

select
    count(*) filter (is_cancelled) as cancelled_count,
    count(*) as booking_count,
    count(*) filter (is_cancelled and is_recent) as recent_cancelled_count,
    count(*) filter (is_recent) as recent_booking_count
from known_bookings;
