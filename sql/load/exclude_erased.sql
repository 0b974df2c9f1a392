-- Leaves erased people and expired searches out of the staged rows. Returns how many rows remain.
create or replace temp table erased_ids as
from (select distinct {person} from staged_file where exists (from forgotten)) where is_erased({person});

-- The empty relation supplies the columns that the other feeds lack.
create or replace temp view staged as
select {columns}
from (
    from staged_file
    union all by name
    select null::timestamp as searched_at, null::text as searched_at_basis where false
)
anti join erased_ids using ({person})
where case
    when searched_at < getvariable('search_cutoff') + 2
        then search_clock(searched_at, searched_at_basis) >= getvariable('search_cutoff')
    else true
end;

select count(*) from staged;
