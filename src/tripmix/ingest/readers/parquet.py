"""Reads Parquet in batches. Its columns keep their types."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.readers.chunks import Chunk, needs_nested_names
from tripmix.settings.feeds import FeedSettings

BATCH_SIZE = 750_000
_MAX_COLUMN_BYTES = 512 << 20
_VIEW_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def read_parquet(path: Path, mapping: ColumnMapping, settings: FeedSettings) -> Iterator[Chunk]:
    """Yield the rows of the Parquet file at `path`, in chunks of the columns in `mapping`."""
    with path.open("rb") as content:
        try:
            yield from _read_batches(content, mapping, may_flatten=not settings.query)
        except pa.ArrowException, OSError:
            raise DataError("it is not a whole Parquet file. Is it still being written?") from None


def flatten_structs(table: pa.Table) -> pa.Table:
    """Return `table` with a column such as `customer.id` for each field of its structs."""
    has_structs = any(map(pa.types.is_struct, table.schema.types))
    return flatten_structs(table.flatten()) if has_structs else table


def _read_batches(content: BinaryIO, mapping: ColumnMapping, may_flatten: bool) -> Iterator[Chunk]:
    file = pq.ParquetFile(content, coerce_int96_timestamp_unit="us")
    limits.require_row_count(file.metadata.num_rows, mapping.feed)
    empty = file.schema_arrow.empty_table()
    is_flattened = may_flatten and needs_nested_names(empty.column_names, mapping)
    header = (flatten_structs(empty) if is_flattened else empty).column_names
    names = {column: header[index] for column, index in mapping.find_indices(header).items()}
    utc_names = {leaf.path for leaf in file.schema if leaf.physical_type == "INT96"}
    leaves = [leaf.path for leaf in file.schema if leaf.path in names.values()]
    file = pq.ParquetFile(
        content, read_dictionary=leaves, coerce_int96_timestamp_unit="us", pre_buffer=False
    )
    batches = file.iter_batches(BATCH_SIZE, columns=list(dict.fromkeys(names.values())))
    line = 1
    for batch in batches if file.metadata.num_rows and names else [empty]:
        table = flatten_structs(pa.table(batch)) if is_flattened else pa.table(batch)
        columns = {
            column: _decode_column(table[name].combine_chunks(), name, name in utc_names)
            for column, name in names.items()
        }
        yield Chunk(header, pd.DataFrame(columns, pd.RangeIndex(line, line + len(table))))
        line += len(table)


def _decode_column(values: pa.Array, name: str, is_utc: bool) -> pd.arrays.ArrowExtensionArray:
    if pa.types.is_dictionary(values.type):
        # A small file can repeat a long text a million times.
        sizes = pc.binary_length(values.dictionary.cast(pa.large_binary())).take(values.indices)
        template = f"{name} has {{}} bytes in {BATCH_SIZE:,} rows"
        limits.require_at_most(pc.sum(sizes, min_count=0).as_py(), _MAX_COLUMN_BYTES, template)
        values = values.dictionary_decode()
    if is_utc and not values.type.tz:
        values = values.cast(pa.timestamp("us", "UTC"))
    return pd.arrays.ArrowExtensionArray(values.cast(_VIEW_TYPES.get(values.type, values.type)))
