-- The counts that show whether a delivery of bookings could mean two things.
with sources as (
    select 0 as load_id, booking_key, tourist_id, package_id, travel_date, booked_at from current_rows
    union all
    select load_id, booking_key, tourist_id, package_id, travel_date, booked_at from delivered_rows
),

-- A booking that the warehouse and a file, or two files, both have.
shared_bookings as (
    select booking_key
    from sources
    where tourist_id != ''
    group by booking_key
    having min(load_id) < max(load_id)
),

-- Its id was reused if the two have no traveller, trip or time of booking in common.
continued_bookings as (
    select distinct booking_key
    from (
        select
            load_id, booking_key,
            unnest(['t' || tourist_id, 'p' || package_id || travel_date, 'b' || booked_at]) as trait
        from sources
        semi join shared_bookings using (booking_key)
    )
    where trait is not null
    group by booking_key, trait
    having min(load_id) < max(load_id)
),

undated_travellers as (
    select booking_key, tourist_id, load_id, list_sort(list(distinct fingerprint)) as fingerprints
    from delivered_rows
    where changed_at is null and not cancelled and $has_unknown_order
    group by all
)

select
    (select count(*) from shared_bookings),
    (select count(*) from shared_bookings anti join continued_bookings using (booking_key)),
    (
        select count(*)
        from (
            select booking_key from undated_travellers
            group by booking_key, tourist_id
            having count(distinct fingerprints) > 1
        )
    );
