-- In a booking that an erased person shares, a blank row stands for them, as in erase/bookings.sql.
-- It follows exclude_erased.sql, and returns how many rows remain.
create or replace temp table shared_bookings as
select booking_id from bookings where booking_id is not null
union
select booking_id from staged where tourist_id is not null;

create or replace temp view staged as
from staged_file anti join erased_ids using (tourist_id)
union all
select * replace ('' as tourist_id, null as package_id, null as travel_date, null as price)
from staged_file
semi join erased_ids using (tourist_id)
semi join shared_bookings using (booking_id);

select count(*) from staged;
