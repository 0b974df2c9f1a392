"""Ingest: finds feed files, reads and validates them, and loads them into the warehouse."""
