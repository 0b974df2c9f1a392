-- How many changes have no updated_at, and were loaded too late for the as-of date to see.
with changes as (
    select load_id from booking_versions where version > 1 and updated_at is null
    union all
    select load_id from listings
    union all
    select load_id
    from packages
    qualify load_id > min(load_id) over (partition by package_id) and updated_at is null
    union all
    select load_id
    from (select distinct package_id, load_id from itineraries)
    qualify load_id > min(load_id) over (partition by package_id)
)

select count(*) from changes join loads using (load_id) where from_load(loaded_at) >= $as_of::date;
