-- Fills the columns that version 4 added. DuckDB cannot alter and update a table in one transaction.
update loads
set
    delivery_id = case
        when feed = 'packages' then (
            select min(load_id) from loads as sibling
            where sibling.ingest_id = loads.ingest_id and sibling.feed = 'packages'
        )
        else load_id
    end,
    mode = case
        when feed = 'bookings' then 'groups'
        when feed = 'packages' and not coalesce((rules ->> 'in_parts')::boolean, false) then 'snapshot'
        else 'merge'
    end,
    open_ends = if(open_end is null, '{}', json_object('', json_array(open_end, digest)));

-- A file in which every id of a column is written as 5001.0 now gives the id 5001. These are the
-- stored ids of such files.
create temp table loaded_ids as
select load_id, name, id
from (
    select load_id, booking_id, tourist_id, package_id from received_bookings
    union all by name
    select load_id, booking_id, tourist_id, package_id from bookings anti join received_bookings using (load_id)
    union all by name
    select load_id, package_id, product_id from received_packages
    union all by name
    select load_id, package_id, product_id from packages
    union all by name
    select load_id, package_id, landscape_id from received_itineraries
    union all by name
    select load_id, package_id, landscape_id from itineraries
    union all by name
    select load_id, landscape_id from received_landscapes
    union all by name
    select load_id, landscape_id from landscapes
) unpivot (id for name in (booking_id, tourist_id, package_id, product_id, landscape_id))
where id != '';

create temp macro is_float_id(id) as ends_with(id, '.0') and regexp_full_match(id, '-?\d+\.0');

create temp table float_ids as
select distinct name, id
from loaded_ids
semi join (
    select load_id, name from loaded_ids group by all having bool_and(is_float_id(id))
) using (load_id, name);

create temp table float_search_loads as
select
    load_id,
    bool_and(is_float_id(user_id)) as has_float_users,
    bool_and(is_float_id(destination)) as has_float_destinations
from (
    select load_id, user_id, destination from searches
    union all
    select load_id, user_id, destination from received_searches
)
group by load_id
having has_float_users or has_float_destinations;

create temp macro migrate_id(column_name, old_id) as
    if(old_id in (select id from float_ids where name = column_name), old_id[:-3], old_id);

update bookings
set
    booking_id = migrate_id('booking_id', booking_id),
    tourist_id = migrate_id('tourist_id', tourist_id),
    package_id = migrate_id('package_id', package_id),
    booking_key = case
        when booking_id is not null then json_array(migrate_id('booking_id', booking_id))
        else json_array(
            migrate_id('tourist_id', tourist_id), migrate_id('package_id', package_id), travel_date
        )
    end
where exists (from float_ids);

update received_bookings
set
    booking_id = migrate_id('booking_id', booking_id),
    tourist_id = migrate_id('tourist_id', tourist_id),
    package_id = migrate_id('package_id', package_id)
where exists (from float_ids);

update packages
set package_id = migrate_id('package_id', package_id), product_id = migrate_id('product_id', product_id);

update received_packages
set package_id = migrate_id('package_id', package_id), product_id = migrate_id('product_id', product_id);

update itineraries
set package_id = migrate_id('package_id', package_id), landscape_id = migrate_id('landscape_id', landscape_id);

update received_itineraries
set package_id = migrate_id('package_id', package_id), landscape_id = migrate_id('landscape_id', landscape_id);

update landscapes set landscape_id = migrate_id('landscape_id', landscape_id);
update received_landscapes set landscape_id = migrate_id('landscape_id', landscape_id);
update received_keys set key = migrate_id('package_id', key);
update listings set key = migrate_id('package_id', key);

-- A catalogue that only changed the spelling of an id did not retire the package.
delete from listings
where not listed
    and key in (select id[:-3] from float_ids where name = 'package_id')
    and (key, (select delivery_id from loads where loads.load_id = listings.load_id)) in (
        select key, delivery_id
        from (
            select load_id, package_id as key from packages
            union all
            select load_id, key from listings where listed
        )
        join loads using (load_id)
    );

update searches
set
    user_id = if(has_float_users, user_id[:-3], user_id),
    destination = if(has_float_destinations, destination[:-3], destination)
from float_search_loads
where searches.load_id = float_search_loads.load_id;

update received_searches
set
    user_id = if(has_float_users, user_id[:-3], user_id),
    destination = if(has_float_destinations, destination[:-3], destination)
from float_search_loads
where received_searches.load_id = float_search_loads.load_id;

-- A search that was stored under both spellings becomes a duplicate in the later load.
create temp table repeated_searches as
select rowid as row_id, *
from searches
where user_id in (select user_id from searches semi join float_search_loads using (load_id))
qualify load_id > min(load_id) over (
    partition by user_id, lower(destination), searched_at, searched_at_basis, lower(market)
);

insert into received_searches by name select * exclude (row_id) from repeated_searches;
delete from searches where rowid in (select row_id from repeated_searches);

update loads
set rows_loaded = rows_loaded - row_count, rows_duplicate = rows_duplicate + row_count
from (select load_id, count(*) as row_count from repeated_searches group by load_id) as repeated
where loads.load_id = repeated.load_id;

-- Changed ids change the snapshots, so the releases must be checked for staleness again.
update loads set reread_count = 1
where load_id in (select load_id from float_search_loads)
    or load_id in (select load_id from loaded_ids semi join float_ids using (name, id));

drop table loaded_ids;
drop table float_ids;
drop table float_search_loads;
drop table repeated_searches;
drop macro migrate_id;
drop macro is_float_id;
