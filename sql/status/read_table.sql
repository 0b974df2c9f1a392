-- Reads every value of a table.
select max(hash(columns(*))) from query_table($table_name);
