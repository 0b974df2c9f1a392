"""Reads a file, in any format and any number of parts, as chunks of the feed's columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.column_mapping import ColumnMapping, find_header_currency, normalize_header
from tripmix.ingest.discovery import FeedFile
from tripmix.ingest.parsing.text import to_text
from tripmix.ingest.readers.chunks import Chunk, Reader
from tripmix.ingest.readers.formats import detect_format
from tripmix.ingest.readers.query import SourceMapping, run_query
from tripmix.settings.feeds import FeedSettings

# They are imported on demand, because each needs its own libraries.
_READERS = {
    "csv": "tripmix.ingest.readers.delimited:read_delimited",
    "json": "tripmix.ingest.readers.json_records:read_json",
    "parquet": "tripmix.ingest.readers.parquet:read_parquet",
    "workbook": "tripmix.ingest.readers.workbook:read_workbook",
}
_DELETE_MARKER = r"(?:abcdc|sdc)?deletedat|(?:is|fivetran)?deleted"
_CANCEL_MARKER = r"(?:is)?cancell?ed(?:at|on)?|cancel(?:lation)?date|storniert(?:am)?|stornodatum"
_UNSET_MARKER = (
    r"(?i)false|f|falsch|no?n?|nein|0(?:\.0)?|null|none|nan|nat|n/?a|-|\\n|(?:000[01]|1900)-.*"
)


@dataclass(frozen=True)
class _MarkerMapping(ColumnMapping):
    """Also selects the columns that mark a row as deleted or cancelled, and that nothing reads."""

    query: str = ""

    def find_indices(self, header: Sequence[str]) -> dict[str, int]:
        indices = super().find_indices(header)
        pattern = _DELETE_MARKER if "status" in indices else f"{_DELETE_MARKER}|{_CANCEL_MARKER}"
        return indices | {
            name: index
            for index, name in enumerate(header)
            if re.fullmatch(pattern, normalize_header(name))
            and index not in indices.values()
            and name.lower() not in self.query.lower()
        }


def read_chunks(file: FeedFile, settings: FeedSettings, scratch: Path) -> Iterator[Chunk]:
    """Yield the rows of all parts of `file`, after `settings.query` if that is set.

    The query's temporary files go to `scratch`. Raises `DataError` if the file must
    be refused, and `UsageError` if the query is invalid.
    """
    mapping = ColumnMapping(file.feed, settings.columns)
    marker_mapping = _MarkerMapping(file.feed, settings.columns, settings.query or "")
    if settings.query:
        source_mapping = SourceMapping(file.feed, settings.columns, settings.query)
        source_chunks = _read_parts(file, source_mapping, settings)
        chunks = run_query(source_chunks, settings.query, marker_mapping, scratch)
    else:
        chunks = _read_parts(file, marker_mapping, settings)
    for chunk in chunks:
        _require_supported_layout(chunk, mapping)
        yield replace(chunk, rows=_complete_rows(chunk, mapping))


def read_header(path: Path, mapping: ColumnMapping, settings: FeedSettings) -> list[str]:
    """Return the column names of the local file at `path`, before any query.

    `mapping` need not match any column. A JSON file gives the names in its first chunk.
    """
    chunks = _read_path(path, mapping, settings.model_copy(update={"query": None}))
    return next(chunks).header


def _read_path(path: Path, mapping: ColumnMapping, settings: FeedSettings) -> Iterator[Chunk]:
    name = settings.format or detect_format(path, f"feeds.{mapping.feed.name}.format")
    reader: Reader = resolve_name(_READERS[name])
    return reader(path, mapping, settings)


def _read_parts(file: FeedFile, mapping: ColumnMapping, settings: FeedSettings) -> Iterator[Chunk]:
    row_count = 0
    for part in file.parts:
        part_name = file.get_part_name(part)
        # A key of `part.partition` is a column of the feed, or a name that may be mapped to one.
        names = {
            key: key if key in file.feed.columns else mapping.find_column(key)
            for key in part.partition
        }
        partition = {name: part.partition[key] for key, name in names.items() if name}
        try:
            for chunk in _read_path(part.location.fetch_path(), mapping, settings):
                row_count += len(chunk.rows)
                limits.require_row_count(row_count, file.feed)
                rows = chunk.rows.assign(
                    **{k: v for k, v in partition.items() if k not in chunk.rows}
                )
                if part.is_numbered and not "".join(chunk.header) and not len(rows):
                    rows = pd.DataFrame(columns=file.feed.required, dtype="str")  # from Spark
                yield replace(chunk, rows=rows, part_name=part_name or chunk.part_name)
        except DataError as error:
            raise DataError(f"in {part_name}, {error}" if part_name else str(error)) from None


def _require_supported_layout(chunk: Chunk, mapping: ColumnMapping) -> None:
    """Refuse the layouts that would load with a wrong meaning unless a query converts them."""
    setting = f"feeds.{mapping.feed.name}.query"
    for name in chunk.rows.columns.difference([*mapping.feed.columns]):
        if not to_text(chunk.rows[name]).dropna().str.fullmatch(_UNSET_MARKER).all():
            raise DataError(
                f"its column {name} marks rows as deleted or cancelled. Set {setting} to turn it "
                f"into a status, or to 'select * exclude (\"{name}\") from source' to ignore it."
            )
    index = mapping.find_indices(chunk.header).get("status")
    if index is not None and re.search(
        r"(?:edat|(?<!up)date)$", normalize_header(chunk.header[index])
    ):
        raise DataError(
            f"status is mapped to {chunk.header[index]}, which holds dates. Remove that mapping, "
            f"and compute the status in {setting}, as docs/queries.md shows."
        )
    for column in mapping.feed.get_columns("date", "date bound", "time"):
        names = " ".join(mapping.aliases.get(column, ())).lower()
        if "year" in names and "month" in names and len(mapping.aliases[column]) > 1:
            raise DataError(
                f"the names that are mapped to {column} are alternatives, not parts of a date. "
                f"Remove that mapping, and set {setting}, such as "
                f'"select *, make_date(y, m, d) as {column} from source".'
            )


def _complete_rows(chunk: Chunk, mapping: ColumnMapping) -> pd.DataFrame:
    """Return the feed's columns, with the header's currency and day numbers from 1900."""
    rows = chunk.rows[[name for name in chunk.rows if name in mapping.feed.columns]]
    index = mapping.find_indices(chunk.header).get("price")
    if index is not None and (code := find_header_currency(chunk.header[index])):
        rows["currency"] = to_text(rows["currency"]).fillna(code) if "currency" in rows else code
    date_columns = mapping.feed.get_columns("date", "date bound", "time") if chunk.is_1904 else []
    for name in rows.columns.intersection(date_columns):
        rows[name] = to_text(rows[name]).str.replace(
            r"^\d{5}(?=[.,]\d+$|$)", lambda days: str(int(days[0]) + 1462), regex=True
        )
    return rows
