update loads set unloaded_at = $now, is_kept = false where load_id in (select unnest($load_ids::integer[]));
