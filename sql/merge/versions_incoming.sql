-- Compares a delivery of a versioned feed with the stored versions. Returns the number of listed
-- keys, of keys that it lacks, of new keys, of unchanged keys, and of keys on which its files differ.
create or replace temp table delivered_rows as
select *, {key} as key, {version_time} as version_time, hash({values}) as fingerprint from typed_rows;

-- The rows of a group may be spread over the files. Otherwise the last file with the key wins.
create or replace temp table delivered_versions as
with chosen as (
    from delivered_rows
    qualify $is_grouped or load_id = max(load_id) over (partition by key, version_time)
)

select key, version_time, max(load_id) as load_id, list_sort(list(distinct fingerprint)) as fingerprints
from chosen
group by key, version_time;

create or replace temp table stored_versions as
select
    {key} as key, {version_time} as version_time, load_id,
    list_sort(list(distinct hash({values}))) as fingerprints
from {table}
group by all;

create or replace temp table stored_keys as
select key, coalesce(listed, true) as is_listed, key in (
    select key from delivered_rows
    union all
    select key from received_keys where key is not null and load_id in (select unnest($load_ids::integer[]))
) as is_delivered
from (select distinct key from stored_versions)
left join (
    select key, arg_max(listed, load_id) as listed from listings where feed = '{table}' group by key
) using (key);

-- A dated version is compared with the latest one that has the same updated_at.
create or replace temp table compared_versions as
select delivered.*, stored.fingerprints as stored_fingerprints
from delivered_versions as delivered
left join stored_versions as stored
    on stored.key = delivered.key
    and coalesce(stored.version_time = delivered.version_time, delivered.version_time is null)
qualify row_number() over (
    partition by delivered.key, delivered.version_time
    order by stored.load_id desc, stored.version_time desc
) = 1;

select
    count(*) filter (is_listed),
    count(*) filter (is_listed and not is_delivered),
    (select count(distinct key) from delivered_rows anti join (from stored_keys where is_listed) using (key)),
    (select count(*) from delivered_versions semi join stored_versions using (key, fingerprints)),
    (
        select count(*)
        from (select key from delivered_rows group by key, version_time having count(distinct fingerprint) > 1)
        where not $is_grouped
    )
from stored_keys;
