-- One row a staged file: its index, and the share of its distinct rows that an earlier file has.
-- Where a key has one row, rows with the same key count as the same.
with file_rows as (
    select distinct
        list_position($directories, parse_dirpath(filename)) - 1 as file_index,
        if($is_grouped, hash({values}), hash({key})) as identity
    from read_parquet($paths, filename = true, hive_partitioning = false)
)

select file_index, count(*) filter (file_index > first_index) / count(*)
from (select *, min(file_index) over (partition by identity) as first_index from file_rows)
group by file_index;
