"""Prefect tasks. Each reads, calls the library and writes; they exchange paths and small values."""
