-- One row a tourist with a live booking. Codes follow the ids' order, never the loads'.
create or replace temp table snapshot_tourists as
select (row_number() over (order by tourist_id) - 1)::integer as tourist, tourist_id
from (select distinct tourist_id from bookings_as_of);

select tourist_id from snapshot_tourists order by tourist;
