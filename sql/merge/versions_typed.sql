-- The rows of a delivery of a versioned feed, with the types of its table.
create or replace temp table typed_rows as from {table} limit 0;

insert into typed_rows by name
from received_{table} where load_id in (select unnest($load_ids::integer[]));
