-- A booking of the person alone is deleted whole, with any cancellation that has only its id.
create or replace temp table erased_bookings as
select booking_key, any_value(booking_id) as booking_id
from bookings
group by booking_key
having bool_and(tourist_id in (from selected_ids));

delete from bookings where booking_key in (select booking_key from erased_bookings);
delete from received_bookings where booking_id in (select booking_id from erased_bookings);

-- In a shared booking a blank row stays, or a version that was theirs alone would vanish and
-- bring the one before it back. Its id is empty: a null one would stand for every traveller.
update bookings
set tourist_id = '', package_id = null, travel_date = null, price = null
where tourist_id in (from selected_ids);

update received_bookings
set tourist_id = '', package_id = null, travel_date = null, price = null
where tourist_id in (from selected_ids) and booking_id is not null;
