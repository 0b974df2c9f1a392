"""Searches a workspace for a text, in raw bytes and in decoded Parquet and DuckDB files."""

import re

import duckdb
import pyarrow.parquet as pq


def find_traces(workspace, pattern):
    """Return the names of the files outside inbox/ that match the regular expression `pattern`."""
    return {
        path.name
        for path in workspace.root.rglob("*")
        if path.is_file()
        and not path.is_relative_to(workspace.inbox)
        and re.search(pattern, path.read_bytes().decode(errors="replace") + _decode_file(path))
    }


def _decode_file(path):
    if path.suffix == ".parquet" and path.read_bytes().endswith(b"PAR1"):
        return pq.ParquetFile(path).read().to_pandas().to_csv()
    if path.suffix == ".duckdb":
        with duckdb.connect(path, read_only=True) as db:
            tables = [name for (name,) in db.execute("show tables").fetchall()]
            queries = (f"select stored::text from {name} as stored" for name in tables)
            return "\n".join(row for query in queries for (row,) in db.execute(query).fetchall())
    return ""
