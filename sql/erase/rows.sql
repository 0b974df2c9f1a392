-- Deletes the selected people's rows from one feed.
delete from listings where feed = '{table}' and key in (
    select {key} from {table} where {person} in (from selected_ids)
);

-- The key of a malformed row may be any of its cells, or its whole line.
delete from received_keys where rowid in (
    select row_id
    from (
        select rowid as row_id, unnest(ids_in_key(key)) as person
        from received_keys
        where load_id in (select load_id from loads where feed = '{table}')
    )
    where person in (from selected_ids)
);

delete from received_{table} where {person} in (from selected_ids);
delete from {table} where {person} in (from selected_ids);
