-- Builds the tables that the other booking queries compare: the delivery's rows, and the stored
-- versions of its bookings and of the previous file's. A snapshot is compared with all bookings.
create or replace temp macro fingerprint(b) as hash(
    b.tourist_id, b.package_id, b.travel_date, b.price, if(b.price is null, null, b.currency), b.cancelled,
    booking_instant(b.booked_at, b.booked_at_basis),
    booking_instant(b.updated_at, b.updated_at_basis)
);

-- A cancellation with a bare date is the last change of its day.
create or replace temp macro change_clock(b) as
    if(b.cancelled and b.updated_at_basis = 'date', b.updated_at + interval '23:59:59.999999', b.updated_at);

create or replace temp macro change_time(b) as booking_instant(change_clock(b), b.updated_at_basis);

-- A hash depends on the types, so the received columns are cast to those of the table.
create or replace temp view received_rows as
select
    load_id,
    case
        when booking_id is not null then json_array(booking_id)
        else json_array(tourist_id, package_id, travel_date::date)
    end::text as booking_key,
    booking_id, tourist_id, package_id, travel_date::date as travel_date, price, currency,
    booked_at, booked_at_basis, status = 'cancelled' as cancelled, updated_at, updated_at_basis
from received_bookings;

create or replace temp table delivered_rows as
select *, fingerprint(received_rows) as fingerprint, change_time(received_rows) as changed_at
from received_rows
where load_id in (select unnest($load_ids::integer[]));

-- One row a distinct row of the delivery. It counts for the first file that has it, and takes the
-- position of the last. An undated row of a late file yields to a newer file's row of its traveller.
create or replace temp table incoming as
select
    * exclude (load_id), load_id as first_load_id,
    ($positions::integer[])[list_position($load_ids::integer[], max(load_id) over same_row)] as position,
    load_id in (select unnest($status_load_ids::integer[])) as has_status,
    $is_snapshot as is_in_snapshot
from delivered_rows
where changed_at is not null
    or not exists (
        from bookings as newer
        join loads on loads.load_id = newer.load_id
        where newer.load_id > $yields_after and yields_after is null and not is_carried_over
            and newer.booking_key = delivered_rows.booking_key
            and newer.tourist_id is not distinct from delivered_rows.tourist_id
    )
window same_row as (
    partition by booking_key, fingerprint order by load_id
    rows between unbounded preceding and unbounded following
)
qualify row_number() over same_row = 1;

create or replace temp table stored_rows as
select
    bookings.*, version, placed_at, fingerprint(bookings) as fingerprint,
    change_time(bookings) as changed_at,
    version = max(version) over (partition by booking_key) as is_current,
    min(load_id) over (partition by booking_key, fingerprint(bookings)) as first_load_id
from bookings
join booking_versions using (booking_key, load_id, step)
where $is_snapshot or $is_previous_pruned or booking_key in (
    select booking_key from incoming
    union all
    select booking_key from received_rows where load_id in (select unnest($previous_load_ids::integer[]))
);

create or replace temp view current_rows as from stored_rows where is_current;

-- One row a live row of a traveller whom the delivery does not name, not even in a bad row. A null
-- key stands for a bad row that may be any booking with no id.
create or replace temp table absent_rows as
with bad_keys as (from received_keys where load_id in (select unnest($load_ids::integer[])))

select *, booking_key in (select booking_key from delivered_rows) as is_booking_delivered
from current_rows
anti join delivered_rows using (booking_key, tourist_id)
anti join bad_keys on key = coalesce(booking_id, tourist_id)
where not cancelled
    and (booking_id is not null or not exists (from bad_keys where key is null));
