-- The day of the first event in the loads after $load_id, give or take its time zone.
select min({event_time})::date from {table} where load_id > $load_id;
