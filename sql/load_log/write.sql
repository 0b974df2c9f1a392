insert or replace into loads (
    load_id, ingest_id, delivery_id, position, mode, yields_after, feed, file, digest, rules,
    open_ends, reading, loaded_at, refusal, is_kept, carried_by, reread_count,
    rows_read, rows_loaded, rows_duplicate, rows_skipped, rows_quarantined,
    rows_added, rows_changed, rows_removed
) values (
    $load_id, $ingest_id, $delivery_id, $position, $mode, $yields_after, $feed_name, $file, $digest, $rules,
    $open_ends, $metadata, $loaded_at, $refusal, $is_kept, $parent_load_id, $reread_count,
    $read, $loaded, $duplicate, $skipped, $quarantined,
    $added, $changed, $removed
);
