-- One row a package that is or was in the catalogue, as known when the as-of date began.
-- With no packages feed, the itineraries are the catalogue.
create or replace temp table packages_as_of as
with dated as (
    select
        packages.* replace (package_instant(updated_at, updated_at_basis) as updated_at),
        loaded_at
    from packages
    join loads using (load_id)
),

-- An undated version follows all that was loaded before it, and yields to later news.
placed as (
    select
        *,
        coalesce(
            updated_at, max(updated_at) over (partition by package_id order by load_id), '-infinity'
        ) as placed_at
    from dated
),

versions as (
    select
        *,
        row_number() over (partition by package_id order by placed_at, load_id, updated_at) as version
    from placed
),

known_versions as (
    select
        *,
        coalesce(updated_at, from_load(loaded_at))::date as changed_on,
        max(version) filter (status = 'on sale') over (partition by package_id) as last_sale_version
    from versions
    where version = 1 or coalesce(updated_at, from_load(loaded_at)) < $as_of::date
),

-- A package whose status has always been off sale ended before any date that is asked for.
current_versions as (
    select
        *,
        coalesce(
            min(changed_on) filter (version > last_sale_version) over (partition by package_id),
            date '1971-01-01'
        ) as off_sale_since
    from known_versions
    qualify version = max(version) over (partition by package_id)
),

catalogue_loads as (
    select package_id, load_id from packages
    union all
    select package_id, load_id from itineraries where not exists (from packages)
),

first_bookings as (
    select
        package_id,
        min(coalesce(
            booking_instant(booked_at, booked_at_basis)::date,
            least(travel_date, date_trunc('week', loaded_at)::date)
        )) as first_booked_on
    from bookings
    join loads using (load_id)
    group by package_id
),

-- A package that the first delivery lacks counts from its load or from its first booking.
debuts as (
    select package_id, least(date_trunc('week', min(loaded_at))::date, any_value(first_booked_on)) as debut
    from catalogue_loads
    join loads using (load_id)
    left join first_bookings using (package_id)
    group by package_id
    qualify min(delivery_id) > min(min(delivery_id)) over ()
),

catalogue as (
    select
        package_id, name, price, currency, product_id, status, available_from, available_to,
        off_sale_since
    from current_versions
    union all by name
    select distinct package_id from itineraries_as_of where not exists (from packages)
)

select
    package_id, name, converted(price, currency) as price, product_id,
    unlisted.key is null
        and coalesce(status = 'on sale', true)
        and coalesce(available_from <= $as_of::date, true)
        and coalesce(available_to >= $as_of::date, true) as on_sale,
    coalesce(available_from, debut) as available_from,
    least(available_to, unlisted.since, if(status = 'off sale', off_sale_since, null)) as available_to
from catalogue
left join debuts using (package_id)
left join unlisted_keys('packages', $as_of::date) as unlisted on unlisted.key = package_id
where available_from is not null or coalesce(debut <= $as_of::date, true);
