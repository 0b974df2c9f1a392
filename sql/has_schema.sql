select exists (from duckdb_tables() where table_name = 'schema_versions');
