"""The files of a release. Every release has every table, empty where its feeds are missing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tripmix.columns import FIGURES

if TYPE_CHECKING:  # look-ups do without pandas
    import pandas as pd

    type Rows = pd.DataFrame | pa.Table

EVIDENCE = "model/evidence"

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_LIST = {
    "rank": _WHOLE,
    "package_id": _TEXT,
    "score": _REAL,
    "season": _TEXT,
    "source": _TEXT,
    "reason": _TEXT,
}
_PLACE = {"market": _TEXT, "destination": _TEXT}
_CODED = pa.dictionary(pa.int32(), _TEXT)
"""Text that comes as codes, which is written in half the time. The file holds plain text."""
_PAIRS = dict.fromkeys([*_PLACE, "other"], _CODED) | {
    "users": _WHOLE,
    "ccs": _REAL,
    "ccs_norm": _REAL,
    "pccs": _REAL,
}

TABLES = {
    "recommendations": {"tourist_id": _TEXT} | _LIST,
    "cocktail": {"tourist_id": _TEXT} | _LIST,
    "similar_destinations": _PLACE
    | {"rank": _WHOLE, "similar_destination": _TEXT, "score": _REAL, "source": _TEXT},
    "pccs": _PAIRS,
    "metrics": {name: pa.type_for_alias(kind) for name, kind in FIGURES.items()},
}
_LOOK_UPS = {
    "model/popular": _LIST,
    "model/searched": _PLACE | {"searches": _WHOLE},
    "model/pooled_pccs": _PAIRS,
    "model/markets": {"market": _TEXT},
    "model/destinations": {"destination": _TEXT},
}
_SCHEMAS = {name: pa.schema(columns) for name, columns in (TABLES | _LOOK_UPS).items()}
_KEYS = ("tourist_id", *_PLACE)
ROWS_A_GROUP = 8_192
"""Of the lists, which are sorted, so that a look-up reads one group."""
_ROWS_AT_A_TIME = 1 << 19


def table_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.parquet"


def open_table(path: Path) -> pq.ParquetFile:
    """Each page that is read is verified, since a look-up has no time to hash the whole file."""
    return pq.ParquetFile(path, page_checksum_verification=True)


def row_count(folder: Path, name: str) -> int:
    return pq.read_metadata(table_path(folder, name)).num_rows


def read_table(
    folder: Path, name: str, columns: list[str] | None = None, **wanted: list[Any]
) -> pd.DataFrame:
    """Only the rows whose columns have one of the wanted values."""
    if not all(wanted.values()):
        return pq.read_schema(table_path(folder, name)).empty_table().to_pandas()
    if not wanted:  # Arrow's data sets take a tenth of a second to import
        return open_table(table_path(folder, name)).read(columns).to_pandas()
    filters = [(column, "in", values) for column, values in wanted.items()]
    table = pq.read_table(
        table_path(folder, name),
        columns=columns,
        filters=filters,
        partitioning=None,
        page_checksum_verification=True,
    )
    return table.to_pandas()


def write_table(folder: Path, name: str, rows: Rows) -> None:
    write_parts(folder, name, [rows])


def write_parts(folder: Path, name: str, parts: Iterable[Rows]) -> None:
    with table_writer(folder, name) as write:
        for rows in parts:
            write(rows)


@contextmanager
def table_writer(folder: Path, name: str) -> Iterator[Callable[[Rows], None]]:
    """Yields a function that appends rows. Small parts are gathered into whole groups."""
    schema, waiting = _SCHEMAS[name], list[pa.Table]()
    repeating = [column for column in schema.names if column != "score"]
    group = ROWS_A_GROUP if "tourist_id" in schema.names else _ROWS_AT_A_TIME // 4

    def write(rows: Rows) -> None:
        if len(rows):
            columns = [
                rows[n] if isinstance(rows, pa.Table) else pa.array(rows[n]) for n in schema.names
            ]
            waiting.append(pa.table(columns, schema.names).cast(schema))
        if sum(map(len, waiting)) >= _ROWS_AT_A_TIME:
            flush()

    def flush() -> None:
        if waiting:
            writer.write_table(pa.concat_tables(waiting).unify_dictionaries(), group)
            waiting.clear()

    with pq.ParquetWriter(
        table_path(folder, name),
        schema,
        use_dictionary=repeating,
        write_statistics=[column for column in schema.names if column in _KEYS],
        write_batch_size=_ROWS_AT_A_TIME // 8,
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        yield write
        flush()


def start_release(folder: Path) -> None:
    (folder / "model").mkdir(parents=True)
    for name in _SCHEMAS:
        write_parts(folder, name, [])
