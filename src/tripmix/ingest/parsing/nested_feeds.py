"""The rows of one feed in a column of another, such as itineraries in packages."""

import json
import re
from contextlib import suppress

import pandas as pd

from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.feeds import FEEDS, Feed
from tripmix.settings.feeds import FeedSettings

# The first of these that a column has is its separator: a name may hold a comma, but rarely a bar.
_SEPARATORS = "|\n;；、,，"
_BRACKETED = r"(?s)^(?:\[.*\]|\{.*\}|\(['\"].*\))$"
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,;|][^,;|]*""")
_NULL_ITEMS = ("", "NULL", "None", "nan", "NaN", "N/A", "-")


def extract_nested_rows(
    feed: Feed, rows: pd.DataFrame, settings: FeedSettings
) -> tuple[Feed, pd.DataFrame]:
    """Return the nested feed of `feed`, and its raw rows under the index of the clean `rows`.

    A list column gives a row for each item, from the latest version of each key. The result
    still needs the nested feed's `ColumnParser`, which also normalises items such as 5001.0.
    """
    assert feed.nested, f"{feed.name} has no nested feed"
    nested_feed = FEEDS[feed.nested.feed]
    rows = rows.dropna(subset=feed.nested.column)
    if feed.columns[feed.nested.column] != "list":
        return nested_feed, rows[list(nested_feed.required)]
    latest = rows.sort_values(feed.get_columns("time"), kind="stable", na_position="first")
    latest = latest.drop_duplicates(list(feed.key), keep="last").sort_index()
    cells = latest[feed.nested.column]
    bare_cells = cells[~cells.str.match(_BRACKETED)]
    separators = (mark for mark in _SEPARATORS if bare_cells.str.contains(mark, regex=False).any())
    separator = settings.list_separator or next(separators, ",")
    lists = []
    item_count = 0
    for cell in cells:
        lists.append(_split_items(cell, separator))
        item_count += len(lists[-1])
        limits.require_row_count(item_count, nested_feed)
    item_column = next(name for name in nested_feed.required if name not in feed.key)
    items = latest[list(feed.key)].assign(**{item_column: pd.Series(lists, cells.index, object)})
    return nested_feed, items.explode(item_column).dropna().astype("str")


def has_list_cells(rows: pd.DataFrame, feed: Feed = FEEDS["itineraries"]) -> bool:
    """Return whether the grouped `feed` has one of `rows` for each key, and most hold a list."""
    item_column = next(name for name in feed.required if name not in feed.key)
    is_list = rows[item_column].str.contains(f"[{_SEPARATORS}]")
    return not rows.duplicated(list(feed.key)).any() and 2 * int(is_list.sum()) > len(rows)


def _split_items(cell: str, separator: str) -> list[str]:
    """Split delimited text, or a list as JSON, Python, NumPy or PostgreSQL writes it."""
    if not re.match(_BRACKETED, cell):
        items = cell.split(separator)
    else:
        inner = cell[1:-1]
        is_numpy = re.fullmatch(r"(?:[\d.\s]|nan)+", inner)
        tokens = inner.split() if is_numpy else [token.strip() for token in _ITEM.findall(inner)]
        items = [
            re.sub(r"\\(.)", r"\1", item[1:-1]) if item[0] in "'\"" else item for item in tokens
        ]
        with suppress(ValueError, RecursionError):
            values = json.loads(cell, parse_int=str, parse_float=str)
            # JSON allows half a surrogate pair, which Arrow does not.
            items = [str(value).encode(errors="replace").decode() for value in values]
        if any(item.startswith(("{", "[")) for item in items):
            raise DataError("a list holds objects or lists, and must hold plain ids.")
    return [item for item in items if item.strip() not in _NULL_ITEMS]
