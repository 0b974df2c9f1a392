-- The state of every connection: time zones, exchange rates, and the macros that apply them.
-- The variable <feed>_zone, which set_feed_zone.sql sets, is the zone of a feed's local times.
set enable_progress_bar = false;
set timezone = $timezone;
set variable timezone = $timezone;
set variable rates = $rates::json::map(text, double);
set variable invisible = $invisible;
set variable column_types = $column_types::json::map(text, text);

-- Loads skip the searches that have expired, unless retention.search_weeks now keeps them.
set variable search_cutoff = (
    select max(least(cutoff, $retention_start::date)) from search_expiries where $retention_start::date is not null
);

-- Prices are stored as written, so that a change of the rates applies to all rows.
create temp macro converted(price, currency) as price * coalesce(getvariable('rates')[currency], 1);

create temp macro zone_of(basis, feed_zone) as
    case basis when 'utc' then 'UTC' when 'date' then getvariable('timezone') else feed_zone end;

create temp macro instant(clock, basis, feed_zone) as timezone(zone_of(basis, feed_zone), clock);

create temp macro booking_instant(clock, basis) as
    instant(clock, basis, getvariable('bookings_zone'));

create temp macro package_instant(clock, basis) as
    instant(clock, basis, getvariable('packages_zone'));

-- The workspace's wall clock. Most events are written in it, and need no conversion.
create temp macro local_clock(clock, basis, feed_zone) as
    case
        when getvariable('timezone') = zone_of(basis, feed_zone) then clock
        else instant(clock, basis, feed_zone)::timestamp
    end;

create temp macro search_clock(clock, basis) as
    local_clock(clock, basis, getvariable('searches_zone'));

-- What counts "from its load" is seen by the release of the week in which it was loaded.
create temp macro from_load(loaded_at) as
    date_trunc('week', loaded_at) - interval 1 microsecond;

-- 5001 and 5001.0 are one person, since pandas writes whole numbers in both ways.
create temp macro other_spelling(id) as
    case
        when regexp_full_match(id, '\d+') then id || '.0'
        when regexp_full_match(id, '\d+\.0') then id[:-3]
        else id
    end;

-- There are several salts only after a restore has joined two registers.
create temp macro has_erased_digest(id) as exists (
    from (select distinct salt from forgotten) as salts
    where sha256(salts.salt || id) in (select digest from forgotten)
);

create temp macro is_erased(id) as has_erased_digest(id) or has_erased_digest(other_spelling(id));

-- The id that a cell would be stored as: the SQL for `to_text` in ingest/parsing/text.py.
create temp macro as_stored(cell) as
    (cell).regexp_replace(getvariable('invisible'), '', 'g')
        .replace(chr(160), ' ')
        .nfc_normalize()
        .regexp_replace('^[\s\p{Z}]+|[\s\p{Z}]+$', '', 'g')
        .regexp_replace('^="(.*)"$', '\1');

create temp macro is_number(cell) as regexp_full_match(cell, '\d+(\.0)?');
create temp macro is_short_number(cell) as regexp_full_match(cell, '\d{1,5}(\.0)?');
create temp macro has_date(cell) as regexp_matches(cell, '(^|[\s,;|"])\d{1,4}([-./]\d\d?[-./])\d{1,4}');

-- The cell itself and, in case it is an unparsed line, its fields under each separator.
create temp macro fields_of(cell) as list_distinct(list_transform(
    [cell] || flatten(list_transform(
        list_filter(
            [',', ';', '|', chr(9), chr(10), '"', if(has_date(cell), ' ', null)],
            lambda separator: contains(cell, separator)
        ),
        lambda separator: regexp_split_to_array(cell, '["\r\n' || separator || ']')
    )),
    lambda field: as_stored(field)
));

create temp macro ids_in_key(key) as
    list_filter(fields_of(key), lambda field: field = key or not is_short_number(field));

-- One row a value that may be a person's id, in a relation of `row_id` and `written`.
-- Outside the person column, a number may as well be a price or a booking's id. It is certain only
-- where that column cannot hold it, or where a misplaced date shows that the cells are shifted.
create temp macro people_in(relation) as table
with cells as (
    select row_id, entry.key as name, entry.value as cell, getvariable('column_types')[name] as type
    from (select row_id, unnest(map_entries(written::json::map(text, text))) as entry from query_table(relation))
),

fields as (
    select
        *, unnest(fields_of(cell)) as person,
        bool_or(type = 'person') over row_cells as has_person_column,
        bool_or(type = 'person' and has_date(cell)) over row_cells as is_person_a_date,
        bool_or(type not in ('date', 'time') and has_date(cell)) over row_cells as is_shifted
    from cells
    window row_cells as (partition by row_id)
)

select
    row_id, person,
    case
        when type = 'person' and starts_with(as_stored(cell), person) then true
        when is_short_number(person) then
            person = as_stored(cell) and is_shifted
            and (type in ('id', 'optional id', 'text') or is_person_a_date and type != 'price')
        when is_number(person) then
            is_shifted or person != as_stored(cell) or type in ('date', 'time', 'currency', 'status')
        when name = 'package_id' then is_shifted or person not in (select package_id from packages)
        else true
    end as is_certain
from fields
where has_person_column and person != '';

-- One row a key of a feed that a snapshot had removed by the given date.
create temp macro unlisted_keys(feed_name, as_of) as table
select key, max(from_load(loaded_at))::date as since
from listings
join loads using (load_id)
where listings.feed = feed_name and from_load(loaded_at) < as_of
group by key
having not arg_max(listed, load_id);
