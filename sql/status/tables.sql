-- The names of the stored tables.
select table_name from duckdb_tables() where not temporary and schema_name = 'main';
