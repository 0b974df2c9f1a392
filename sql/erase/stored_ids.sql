-- One row an id of an erased person that the feed or the quarantine has.
create or replace temp view quarantined_cells as
select rowid as row_id, written from quarantine where exists (from forgotten);

select person
from (
    select {person} as person from {table} where exists (from forgotten)
    union
    select {person} from received_{table} where exists (from forgotten)
    union
    select person from people_in('quarantined_cells') where is_certain
)
where is_erased(person);
