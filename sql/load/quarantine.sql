-- A file that is read again adds only the rows that are not yet there.
-- Returns how many rows were left out because they name an erased person.
create or replace temp table bad_rows as
select *, false as names_erased_person from read_parquet($path, hive_partitioning = false);

create or replace temp view bad_cells as
select rowid as row_id, written from bad_rows where exists (from forgotten);

update bad_rows set names_erased_person = true
where rowid in (select row_id from people_in('bad_cells') where is_certain and is_erased(person));

update quarantine as stored set last_load_id = greatest(last_load_id, $load_id)
from bad_rows as incoming
where stored.file = $file
    and stored.place = incoming.place
    and stored.line = incoming.line
    and stored.reason = incoming.reason
    and stored.written::text = incoming.written;

insert into quarantine
select $load_id, $file, line, reason, written, place, $load_id
from bad_rows
anti join (
    select place, line, reason, written::text as written from quarantine where file = $file
) using (place, line, reason, written)
where not names_erased_person;

select count(*) from bad_rows where names_erased_person;
