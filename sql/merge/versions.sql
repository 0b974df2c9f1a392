-- Appends the versions that differ, and records which keys leave or return.
-- Returns for each load its rows that were stored, and the stored rows added, changed and removed.
create or replace temp table changed_versions as
with newer_loads as (from loads where load_id > $yields_after and yields_after is null)

select *, key in (select key from stored_keys) as is_known
from compared_versions
where fingerprints is distinct from stored_fingerprints
    and (
        version_time is not null
        or key not in (select key from stored_versions semi join newer_loads using (load_id))
    )
    and not ($is_fallback and key in (
        select key from stored_versions join loads using (load_id) where carried_by is null
    ));

create or replace temp table changed_rows as
select distinct on (delivered.key, delivered.version_time, fingerprint)
    delivered.*, changed.load_id as version_load_id, is_known,
    coalesce(list_contains(stored_fingerprints, fingerprint), false) as is_repeated
from delivered_rows as delivered
join changed_versions as changed
    on changed.key = delivered.key and changed.version_time is not distinct from delivered.version_time
where list_contains(fingerprints, fingerprint)
order by delivered.load_id;

insert into {table} (load_id, {columns}) select version_load_id, {columns} from changed_rows;

create or replace temp table changed_keys as
from stored_keys
where is_delivered != is_listed
    and if(is_delivered, $yields_after::integer is null, $removes_absent);

insert into listings (load_id, feed, key, listed)
select $last_load_id, '{table}', key, is_delivered from changed_keys;

with effects as (
    select
        load_id, 1 as loaded, (not is_known or ($is_grouped and not is_repeated))::integer as added,
        (is_known and not $is_grouped)::integer as changed, 0 as removed
    from changed_rows
    union all
    select load_id, 0, 0, 0, len(list_filter(stored_fingerprints, lambda f: f not in fingerprints))
    from changed_versions
    where $is_grouped
    union all
    select $last_load_id, 0, if(is_delivered, row_count, 0), 0, if(is_delivered, 0, row_count)
    from changed_keys
    join (
        select key, len(arg_max(fingerprints, load_id)) as row_count from stored_versions group by key
    ) using (key)
)

select load_id, sum(loaded), sum(added), sum(changed), coalesce(sum(removed), 0)
from effects
group by load_id;
