"""Runs `feeds.<feed>.query` over the raw rows of a file, in a sandboxed DuckDB database."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tripmix.errors import DataError, UsageError
from tripmix.ingest import limits
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.readers.chunks import Chunk, needs_nested_names
from tripmix.ingest.readers.json_records import RECORD_COLUMN
from tripmix.ingest.readers.lineage import POSITION, TRACED_SOURCE, add_position_column
from tripmix.ingest.readers.parquet import BATCH_SIZE, flatten_structs

MEMORY_LIMIT = "512MB"
_LINE_BITS = 40  # a position has the index of the part above these bits, and the line in them
_CONFIGURATION: dict[str, Any] = {
    "threads": 1,  # ties and `first` then follow the order of the file
    "disabled_optimizers": "top_n_window_elimination",  # it is slower once data spills to disk
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}
# make_date also takes text, and the English name of a month. A cast alone would round 2.6.
_SETUP = """
    create macro __integer(x) as if(x::double % 1 = 0, x::bigint, null);
    create macro make_date(x) as system.main.make_date(x), (y, m, d) as system.main.make_date(
        __integer(y), coalesce(month(try_strptime(m::varchar, ['%B', '%b'])), __integer(m)),
        __integer(d));
    set TimeZone = 'UTC';
    set enable_external_access = false;
    set lock_configuration = true;
"""


@dataclass(frozen=True)
class SourceMapping(ColumnMapping):
    """Selects every column under its own name, and recognises a header by the query's words."""

    query: str = ""

    def find_indices(self, header: Sequence[str]) -> dict[str, int]:
        """Return the index of each name in `header`. A repeated name gets a trailing underscore."""
        limits.require_at_most(len(header), limits.MAX_COLUMNS, "it has {} columns")
        indices: dict[str, int] = {}
        seen = set()
        for index, cell in enumerate(header):
            name = cell.strip() or f"column{index}"
            while name.lower() in seen:
                name += "_"
            seen.add(name.lower())
            indices[name] = index
        return indices

    def count_matches(self, cells: Sequence[str]) -> int:
        """Return the number of `cells` that the query or the mapping names."""
        words = re.findall(r"""'[^']*'|("[^"]+"|\b[^\W\d]\w*)""", self.query)
        return ColumnMapping(self.feed, {**self.aliases, "": words}).count_matches(cells)


def run_query(
    chunks: Iterable[Chunk], query: str, mapping: ColumnMapping, scratch: Path
) -> Iterator[Chunk]:
    """Yield the mapped columns of the result of `query`, in the order of their lines.

    Args:
        chunks: The raw rows of all parts of a file, as `SourceMapping` selects them.
        query: The user's SELECT.
        mapping: Selects the columns of its result.
        scratch: The directory for the staged rows, and for data beyond MEMORY_LIMIT.

    Raises:
        UsageError: The query is not one SELECT over `source`.
        DataError: The query does not fit the columns or the values of the file.
    """
    setting = f"feeds.{mapping.feed.name}.query"
    with (
        TemporaryDirectory(dir=scratch) as directory,
        duckdb.connect(Path(directory, "query.duckdb"), config=_CONFIGURATION) as connection,
    ):
        connection.execute(f"set memory_limit = '{MEMORY_LIMIT}'; set enable_progress_bar = false")
        traced_query = add_position_column(connection, query, setting)
        parts, row_count = _stage_chunks(chunks, Path(directory))
        if not row_count:  # an empty file may not have the columns that the query names
            empty = Chunk(
                list(mapping.feed.required),
                pd.DataFrame(columns=mapping.feed.required, dtype="str"),
            )
            yield from (_attach_rows(part, empty) for part in parts)
            return
        try:
            _create_source(connection, Path(directory))
        except duckdb.Error as error:
            raise DataError(
                f"its rows do not form one table for {setting} ({type(error).__name__}). Does a "
                "field have no name, or do two names differ only in case?"
            ) from None
        try:
            connection.execute(_SETUP)
            result = _create_result(connection, query, traced_query, mapping, setting)
            filtered_count = row_count
            position = 0
            for batch in result.to_arrow_reader(BATCH_SIZE):
                positions = np.append(position, batch[POSITION].to_numpy())
                filtered_count -= int(np.count_nonzero(np.diff(positions)))
                position = positions[-1]
                yield from _split_batch(pa.table(batch), parts, mapping)
            empty = _select_columns(result.limit(0).to_arrow_table(), mapping)
        except duckdb.Error as error:
            raise _convert_error(error, setting) from None
        parts[0] = replace(parts[0], filtered_count=filtered_count)
        yield from (_attach_rows(part, empty) for part in parts)


def _stage_chunks(chunks: Iterable[Chunk], directory: Path) -> tuple[list[Chunk], int]:
    """Write the well-formed rows to Parquet. Return the chunks without rows, and the row count."""
    parts: list[Chunk] = []
    row_count = 0
    for index, chunk in enumerate(chunks):
        rows = chunk.rows.drop(chunk.malformed_lines)
        rows = rows.replace(
            dict.fromkeys(rows.select_dtypes(pd.StringDtype(na_value=np.nan)), ""), None
        )
        rows[POSITION] = rows.index.to_numpy(np.int64) + (index << _LINE_BITS)
        if len(rows):
            pq.write_table(
                pa.Table.from_pandas(rows, preserve_index=False), directory / f"{index:09}.parquet"
            )
        parts.append(replace(chunk, rows=pd.DataFrame()))
        row_count += len(rows)
    return parts, row_count


def _create_source(connection: duckdb.DuckDBPyConnection, directory: Path) -> None:
    files = sorted(map(str, directory.glob("*.parquet")))
    rows = connection.read_parquet(files, union_by_name=True, hive_partitioning=False)
    if RECORD_COLUMN in rows.columns:
        # json_group_structure holds its input in memory, so it gets one record of each structure.
        examples = rows.aggregate(
            f"any_value({RECORD_COLUMN})::json as example", f"json_structure({RECORD_COLUMN})"
        )
        [(structure,)] = examples.aggregate("json_group_structure(example)").fetchall()
        # A field with no values or with mixed types is text. No integer here exceeds a BIGINT.
        structure = re.sub(r'(?<=[:\[])"(?:NULL|JSON)"', '"VARCHAR"', structure)
        structure = re.sub(r'(?<=[:\[])"(?:UBIGINT|HUGEINT)"', '"BIGINT"', structure)
        fields = f"unnest(from_json({RECORD_COLUMN}, {duckdb.ConstantExpression(structure)}))"
        rows = rows.project(f"{fields}, * exclude ({RECORD_COLUMN})")
    rows.create("__rows")
    connection.execute(f"""
        create view source as select * exclude ({POSITION}) from __rows;
        create view {TRACED_SOURCE} as select * exclude ({POSITION}), {POSITION} from __rows""")


def _create_result(
    connection: duckdb.DuckDBPyConnection,
    query: str,
    traced_query: str,
    mapping: ColumnMapping,
    setting: str,
) -> duckdb.DuckDBPyRelation:
    """Run the query, and return its rows in the order of POSITION, which is the last column."""
    expected = connection.sql(query)
    traced = connection.sql(traced_query)
    if traced.project(f"* exclude ({POSITION})").types != expected.types:
        raise UsageError(f"{setting} must name its columns in place of a whole row or a pattern.")
    traced.limit(mapping.feed.max_rows + 1).create("__result")
    result = connection.table("__result")
    limits.require_row_count(len(result), mapping.feed)
    indices = [index for index, name in enumerate(result.columns, 1) if name != POSITION]
    columns = [
        duckdb.SQLExpression(
            f"#{index} ->> '$'" if str(column_type) == "JSON" else f"#{index}"
        ).alias(name)
        for index, name, column_type in zip(indices, expected.columns, expected.types, strict=True)
    ]
    position = duckdb.SQLExpression(f"coalesce({POSITION}, 0)").alias(POSITION)
    return result.order(f"{POSITION} nulls first").project(*columns, position)


def _split_batch(table: pa.Table, parts: list[Chunk], mapping: ColumnMapping) -> Iterator[Chunk]:
    part_indices = table[POSITION].to_numpy() >> _LINE_BITS
    for index, start, size in zip(*np.unique(part_indices, True, return_counts=True), strict=True):
        part = parts[index]
        chunk = _select_columns(table.slice(start, size), mapping)
        yield replace(chunk, encoding=part.encoding, part_name=part.part_name, is_1904=part.is_1904)


def _select_columns(table: pa.Table, mapping: ColumnMapping) -> Chunk:
    lines = table[POSITION].to_numpy() % (1 << _LINE_BITS)
    table = table.drop_columns(POSITION)
    table = flatten_structs(table) if needs_nested_names(table.column_names, mapping) else table
    indices = mapping.find_indices(table.column_names)
    columns = {name: pd.arrays.ArrowExtensionArray(table[index]) for name, index in indices.items()}
    return Chunk(table.column_names, pd.DataFrame(columns, lines))


def _attach_rows(part: Chunk, empty: Chunk) -> Chunk:
    """Return the malformed lines and the footer of `part`, with the columns of `empty`."""
    return replace(part, header=empty.header, rows=empty.rows.reindex(part.malformed_lines))


def _convert_error(error: duckdb.Error, setting: str) -> Exception:
    """Only errors in binding keep their text, because the others quote values."""
    detail = " ".join(str(error).partition("\n\n")[0].split())[:600]
    if isinstance(error, duckdb.CatalogException | duckdb.PermissionException):
        return UsageError(
            f"{setting} can use only the table source and built-in functions. {detail}"
        )
    if isinstance(error, duckdb.BinderException):
        advice = "Cast text columns for arithmetic and comparisons." * ("VARCHAR" in detail)
        return DataError(f"{setting} does not fit its columns. {detail} {advice}".strip())
    if isinstance(error, duckdb.OutOfMemoryException | duckdb.IOException):
        return DataError(
            f"{setting} needs more than {MEMORY_LIMIT} or the free disk space. Split the file."
        )
    column = re.search(r" when casting from source column (\w+)\s*(?:\n|$)", str(error))
    subject = f"a value of {column[1]}" if column else "a value"
    return DataError(
        f"{setting} failed on {subject} ({type(error).__name__}). "
        "Convert it with a format that fits. try_cast, try_strptime and try(...) give null for "
        "such a value, which is safe only where null makes the row bad."
    )
