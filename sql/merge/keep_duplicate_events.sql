-- The other events of the load are stored, and stay whichever other load is reverted.
insert into received_{table} by name
select $load_id as load_id, * exclude (hash) from colliding_events;
