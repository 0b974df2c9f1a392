-- One row a received row of an earlier load.
create or replace temp table replayed_rows as
select * exclude (load_id) from received_{table} where load_id = $load_id;

create or replace temp view staged as from replayed_rows;
