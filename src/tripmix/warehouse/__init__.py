"""The DuckDB warehouse: clean rows, quarantined rows and the load log."""
