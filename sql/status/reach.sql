-- The earliest day that the loads after $load_id affect through the bookings or the catalogue.
-- It errs early. It is null if they stored nothing.
with news as (
    select load_id, from_load(loaded_at)::date as load_week from loads where load_id > $load_id
),

-- A package is in no snapshot before it is on sale or booked.
debuts as (
    select package_id, min(day) as day
    from (
        select package_id, coalesce(available_from, date '0001-02-01') as day from packages
        union all
        select package_id, available_to from packages
        union all
        select package_id, least(booked_at::date, travel_date, from_load(loaded_at)::date)
        from bookings
        join loads using (load_id)
    )
    group by package_id
),

itinerary_debuts as (
    select
        itineraries.*,
        case
            when exists (from packages where load_id <= $load_id) then coalesce(day, date '9999-01-01')
            else date '0001-02-01'
        end as debut
    from itineraries
    left join debuts using (package_id)
),

days as (
    -- Any row may turn out to be its booking's first version, so the whole booking counts.
    select least(booked_at::date, travel_date, updated_at::date, from_load(loaded_at)::date) as day
    from bookings
    join loads using (load_id)
    where booking_key in (select booking_key from bookings semi join news using (load_id))
        or (tourist_id, package_id, travel_date) in (
            select tourist_id, package_id, travel_date from bookings semi join news using (load_id)
        )
    union all
    select
        case
            when not exists (from packages where load_id <= $load_id) then date '0001-02-01'
            when exists (
                from packages as earlier
                where earlier.package_id = packages.package_id and earlier.load_id <= $load_id
                    and coalesce(earlier.updated_at + interval 2 days <= packages.updated_at, true)
            ) then least(updated_at::date, load_week)
            else least(day, updated_at::date, load_week)
        end
    from packages
    join news using (load_id)
    join debuts using (package_id)
    union all
    select load_week from listings join news using (load_id)
    union all
    select
        if(package_id in (select package_id from itineraries where load_id <= $load_id), load_week, debut)
    from itinerary_debuts
    join news using (load_id)
    union all
    select
        if(landscape_id in (select landscape_id from landscapes where load_id <= $load_id), load_week, debut)
    from landscapes
    join news using (load_id)
    join (select landscape_id, debut from itinerary_debuts) using (landscape_id)
)

select min(day) from days;
