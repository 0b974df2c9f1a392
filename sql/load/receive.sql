-- Keeps the staged rows as they came, and the keys of the file's bad rows.
insert into received_{table} by name select $load_id as load_id, * from staged;

insert into received_keys
with bad as (select unnest($bad_keys::text[]) as key)
select $load_id, key
from bad
anti join (
    from (select key, unnest(ids_in_key(key)) as person from bad where exists (from forgotten))
    where getvariable('column_types')['{person}'] = 'person' and is_erased(person)
) using (key);
