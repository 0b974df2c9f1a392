-- Appends the resolved versions, the first version of each new booking and, for a snapshot, a
-- cancellation of each absent booking. Returns the rows that new bookings add for each load.
create or replace temp table removed_rows as
from absent_rows where $removes_absent and not is_booking_delivered;

insert into bookings by name
select
    $load_id as load_id, resolved.* exclude (row_id, step_at), make_timestamp(resolved.step_at) as step_at,
    booking_key, booking_id, tourist_id, package_id, travel_date, price, currency,
    booked_at, booked_at_basis, cancelled, updated_at, updated_at_basis
from resolved_versions as resolved
join candidate_rows using (row_id);

insert into bookings by name
select
    $load_id as load_id, 1 as step,
    first_value(change_clock(incoming)) over earliest as step_at,
    first_value(updated_at_basis) over earliest as step_at_basis,
    booking_key, booking_id, tourist_id, package_id, travel_date, price, currency,
    booked_at, booked_at_basis, cancelled, updated_at, updated_at_basis
from incoming
semi join new_bookings using (booking_key)
window earliest as (
    partition by booking_key order by cancelled and changed_at is null, changed_at nulls first
);

insert into bookings by name
select distinct
    $load_id as load_id, 1 as step, 'local' as step_at_basis, true as counts_from_load,
    booking_key, booking_id, 'local' as booked_at_basis, true as cancelled, 'local' as updated_at_basis
from removed_rows;

select first_load_id, count(*), count(*), 0, 0
from incoming
semi join new_bookings using (booking_key)
group by first_load_id
union all
select $load_id, 0, 0, 0, count(*) from removed_rows;
