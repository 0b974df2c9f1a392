-- One row a clean row of the file. Returns whether anybody is erased, or searches have expired.
set variable path = $path;

create or replace temp view staged_file as
from read_parquet(getvariable('path'), hive_partitioning = false);

create or replace temp view staged as from staged_file;

select exists (from forgotten) or getvariable('search_cutoff') is not null;
