-- One row a load, oldest first.
select {
    'source': struct_pack(feed, file, digest, rules),
    'open_ends': open_ends,
    'metadata': reading,
    'counts': [
        rows_read, rows_loaded, rows_duplicate, rows_skipped, rows_quarantined,
        rows_added, rows_changed, rows_removed
    ],
    'loaded_at': epoch(loaded_at),
    'load_id': load_id,
    'ingest_id': ingest_id,
    'delivery_id': delivery_id,
    'position': position,
    'mode': mode,
    'yields_after': yields_after,
    'refusal': refusal,
    'is_unloaded': unloaded_at is not null,
    'is_kept': is_kept,
    'parent_load_id': carried_by,
    'reread_count': reread_count
}
from loads
order by load_id;
