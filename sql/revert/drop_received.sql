-- Drops the received rows of the loads, which can then no longer be replayed.
update loads set is_kept = false where load_id in (select unnest($load_ids::integer[]));
delete from received_{table} where load_id in (select unnest($load_ids::integer[]));
delete from received_keys where load_id in (select unnest($load_ids::integer[]));
