"""The output of every reader, and the functions that readers share to build it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.settings.feeds import FeedSettings


@dataclass(frozen=True)
class Chunk:
    header: list[str]
    """The name of every column in the file, or in the result of `feeds.<feed>.query`."""
    rows: pd.DataFrame
    """The feed's columns that the file has, indexed by line. In Parquet and in a JSON array, a
    line is the number of a row, from 1. A query may return several rows for one line."""
    malformed_lines: list[int] = field(default_factory=list)
    """The lines that do not split into the columns. They are in `rows`, with empty cells."""
    malformed_keys: frozenset[str] = frozenset()
    """The values that the first key column may have had on those lines."""
    footer_lines: list[int] = field(default_factory=list)
    """The lines with totals and notes. They are not in `rows`."""
    filtered_count: int = 0
    """The number of raw rows that gave no row in the result of the query."""
    encoding: str | None = None
    part_name: str = ""
    """The part or sheet, where a file has several."""
    is_1904: bool = False
    """Whether day numbers count from 1904. `read_chunks` converts them to count from 1900."""


Reader = Callable[[Path, ColumnMapping, FeedSettings], Iterator[Chunk]]
"""A reader yields at least one chunk, and raises `DataError` if the file must be refused."""


def format_cell(value: Any, is_price: bool = False) -> str:
    """Return a JSON or workbook value as text. A price gets `e0` to mark its point as decimal."""
    if type(value) is int:
        return str(value)
    if value is None or value != value:
        return ""
    if isinstance(value, float | Decimal) and not -(2**53) < value < 2**53:
        return f"{float(value):E}"  # its last digits may be lost, so it is refused as an id
    if isinstance(value, float | Decimal):
        digits = "0" if -1e-100 < value < 1e-100 else f"{Decimal(str(value)):f}"
        return str(int(value)) if value == int(value) else digits + "e0" * is_price
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=format_cell)
    return str(value).encode(errors="replace").decode()  # JSON allows half a surrogate pair


def needs_nested_names(header: list[str], mapping: ColumnMapping) -> bool:
    """Return whether `header` needs the fields of objects, under names such as `customer.id`."""
    is_dotted = any("." in name for names in mapping.aliases.values() for name in names)
    return is_dotted or not set(mapping.feed.required) <= mapping.find_indices(header).keys()


def choose_tables(headers: dict[str, list[str]], mapping: ColumnMapping) -> list[str]:
    """Return the names of the sheets or JSON arrays to read, given the header of each.

    They are the one named after the feed, else all with the required columns, else the best match.
    """
    feed = mapping.feed
    named = [name for name in headers if name.strip().casefold() == feed.name]
    complete = [n for n in headers if set(feed.required) <= mapping.find_indices(headers[n]).keys()]
    best = max(headers, key=lambda name: (mapping.count_matches(headers[name]), len(headers[name])))
    return named or complete or [best]
