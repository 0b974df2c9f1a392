-- Deletes what the loads received, quarantined and stored.
delete from received_{table} where load_id in (select unnest($load_ids::integer[]));
delete from received_keys where load_id in (select unnest($load_ids::integer[]));
delete from quarantine where load_id in (select unnest($load_ids::integer[]));
delete from {table} where load_id in (select unnest($load_ids::integer[]));
