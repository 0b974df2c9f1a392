-- The people to erase, and the quarantined rows that have one of their ids.
create or replace temp table selected_ids as select distinct unnest($ids::json::text[]) as id;

create or replace temp view quarantined_cells as select rowid as row_id, written from quarantine;

create or replace temp table selected_quarantine as
from people_in('quarantined_cells') where person in (from selected_ids);
