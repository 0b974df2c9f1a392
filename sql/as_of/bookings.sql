-- One row a traveller's live trip, as known when the as-of date began.
create or replace temp table bookings_as_of as
with current_versions as (
    select booking_key, load_id, step, placed_at, first_known_at
    from booking_versions
    where version = 1 or changed_from < $as_of::date
    qualify version = max(version) over (partition by booking_key)
),

current_rows as (
    select
        booking_key, load_id, booking_id, tourist_id, package_id, travel_date, placed_at,
        case when price between 0 and 1e15 then converted(price, currency) end as price,
        booking_instant(booked_at, booked_at_basis) as booked_at,
        first_known_at,
        -- An export that first shows a booking as cancelled also tells that it was live before.
        cancelled and not coalesce(booking_instant(updated_at, updated_at_basis) >= $as_of::date, false)
            as cancelled
    from bookings
    join current_versions using (booking_key, load_id, step)
),

live as (
    from current_rows
    where not cancelled
        and tourist_id is not null and package_id is not null and travel_date is not null
        and coalesce(booked_at, least(travel_date::timestamptz, first_known_at)) < $as_of::date
),

-- One trip may come with its booking_id in one export and without it in another. The row with
-- the id takes over, as a change if it came later. A cancellation without the id still reaches it.
identified as (
    select
        tourist_id, package_id, travel_date, min(load_id) as load_id, bool_or(counts) as counts,
        case when bool_or(cancelled) then max(booking_instant(booked_at, booked_at_basis)) end
            as undone_booking_at
    from bookings
    join (
        select booking_key, min(changed_from) < $as_of::date as counts
        from booking_versions
        group by booking_key
    ) using (booking_key)
    where booking_id is not null
    group by all
),

without_id as (
    select live.*
    from live
    left join identified using (tourist_id, package_id, travel_date)
    where booking_id is null
        and (
            coalesce(identified.load_id > live.load_id and not counts, true)
            or live.booked_at > undone_booking_at + interval 1 day  -- booked again
        )
),

cancelled_by_trip as (
    select distinct tourist_id, package_id, travel_date, placed_at
    from bookings
    join booking_versions using (booking_key, load_id, step)
    where booking_id is null and cancelled and changed_from < $as_of::date
),

kept as (
    from without_id
    union all
    from live
    anti join without_id using (tourist_id, package_id, travel_date)
    anti join cancelled_by_trip as cancellation
        on cancellation.tourist_id = live.tourist_id
        and cancellation.package_id = live.package_id
        and cancellation.travel_date = live.travel_date
        and cancellation.placed_at >= live.placed_at
    where booking_id is not null
)

select
    tourist_id, package_id, travel_date, max(price) as price, min(booked_at) as booked_at,
    min(coalesce(booked_at, least(travel_date::timestamptz, first_known_at))) as counts_from
from kept
group by booking_key, tourist_id, package_id, travel_date;
