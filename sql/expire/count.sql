-- Counts the searches before $cutoff: stored, received and quarantined.
-- A bad row with no ISO date counts as of its load's last search, or else as of the load.
create or replace temp table expired_quarantine as
with last_searches as (
    select load_id, max(searched_at) as searched_at
    from (select load_id, searched_at from searches union all select load_id, searched_at from received_searches)
    group by load_id
)

select quarantine.rowid as row_id
from quarantine
join loads using (load_id)
left join last_searches using (load_id)
where feed = 'searches'
    and least(
        coalesce(
            try_cast(regexp_extract(written ->> 'searched_at', '^\d{4}-\d\d-\d\d') as date),
            last_searches.searched_at::date
        ),
        loaded_at::date
    ) < $cutoff;

select
    (select count(*) from searches where search_clock(searched_at, searched_at_basis) < $cutoff::date),
    (select count(*) from received_searches where search_clock(searched_at, searched_at_basis) < $cutoff::date),
    (select count(*) from expired_quarantine);
