"""Converts the raw columns of a file to a feed's types. The contracts decide which rows are bad."""

import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from tripmix.ingest.feeds import Feed
from tripmix.ingest.parsing.amounts import AmountParser
from tripmix.ingest.parsing.text import (
    NULLS,
    IdParser,
    mask_values,
    parse_counts,
    parse_statuses,
    to_arrow,
    to_text,
    to_value_text,
)
from tripmix.ingest.parsing.times import BASES, TimeParser
from tripmix.settings.feeds import FeedSettings

_MIN_BOUND = np.datetime64("1971-01-01")
# Systems write their zero date for "none". A zone or a workbook shifts it by up to two days.
_ZERO_YEARS = ["0001", "0100", "1000", "1601", "1753", "1800", "1900", "1901", "1904", "1970"]
_ZERO_DATES = np.add.outer(np.array(_ZERO_YEARS, "M8[D]"), np.arange(-2, 2).astype("m8[D]"))


class ColumnParser:
    """Parses the chunks of one file of `feed`, under one date order, decimal mark and id form."""

    def __init__(self, feed: Feed, settings: FeedSettings) -> None:
        self._feed = feed
        self._statuses = settings.statuses
        self._times = TimeParser(f"feeds.{feed.name}", settings.date_order)
        self._amounts = AmountParser(f"feeds.{feed.name}.decimal", settings.decimal)
        self._ids = {
            name: IdParser(feed.columns[name], settings.get_placeholders(name))
            for name in feed.get_columns("id", "optional id", "text")
        }

    def parse_chunk(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Parse the text or typed columns of `raw`, which is indexed by line.

        Returns:
            Every column of the feed, missing where a value is absent or invalid. A date, time,
            price, count or status also has `<column>_given`: whether the cell had a value. A time
            has `<column>_basis`: "utc" if it had a zone, "date" if it had no time of day, or else
            "local". `has_placeholder` is true where a required id was a placeholder.

        Raises:
            DataError: A column cannot be read without losing information.
        """
        absent = pd.Series(pd.array(pa.nulls(len(raw), pa.large_string()), "str"), raw.index)
        currency_name = next(iter(self._feed.get_columns("currency")), None)
        has_placeholder = np.zeros(len(raw), bool)
        parsed: dict[str, pd.Series | np.ndarray] = {}
        for name, column_type in self._feed.columns.items():
            column = raw.get(name, absent).rename(name)
            match column_type:
                case "id" | "optional id" | "text":
                    parsed[name], is_placeholder = self._ids[name].parse(column)
                    if column_type == "id" and name in self._feed.required:
                        has_placeholder |= is_placeholder.to_numpy()
                case "list":
                    parsed[name] = _to_list_text(column)
                case "status":
                    text = to_text(column, "NFKC")
                    text = mask_values(text, text.isin(NULLS))
                    parsed[name] = parse_statuses(text, self._feed.statuses, self._statuses)
                    parsed[f"{name}_given"] = text.notna()
                case "count":
                    text = to_value_text(column)
                    parsed[name] = parse_counts(text)
                    parsed[f"{name}_given"] = text.notna()
                case "price" | "list price":
                    currency = raw.get(currency_name, absent)
                    amounts = self._amounts.parse(column, currency, column_type == "list price")
                    parsed[name] = amounts["price"]
                    parsed[f"{name}_given"] = amounts["is_given"]
                    if currency_name:
                        parsed[currency_name] = amounts["currency"]
                case "time":
                    (parsed[name], bases), is_given = self._times.parse(column, keep_clock=False)
                    parsed[f"{name}_given"] = is_given
                    parsed[f"{name}_basis"] = pd.Categorical.from_codes(bases, BASES)
                case "date" | "date bound":
                    (clocks, _), is_given = self._times.parse(column, keep_clock=True)
                    dates = clocks.astype("M8[D]")
                    if column_type == "date bound":
                        is_given &= ~np.isin(dates, _ZERO_DATES)
                        dates[dates < _MIN_BOUND] = "NaT"
                    parsed[name] = dates.astype("M8[us]")
                    parsed[f"{name}_given"] = is_given
        return pd.DataFrame(parsed | {"has_placeholder": has_placeholder}, raw.index, copy=False)

    def resolve_formats(self) -> bool:
        """Fix the file's formats after its last chunk.

        Returns:
            False if earlier chunks were parsed in another format, so all must be parsed again.

        Raises:
            DataError: The file is ambiguous.
        """
        results = [parser.resolve() for parser in self._ids.values()]
        return all([*results, self._times.resolve(), self._amounts.inference.resolve()])

    def parse_table(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Return `parse_chunk(raw)` under the resolved formats, for a file that is one chunk."""
        rows = self.parse_chunk(raw)
        return rows if self.resolve_formats() else self.parse_chunk(raw)


def _to_list_text(column: pd.Series) -> pd.Series:
    """Return `column` as text, in which a typed list is JSON."""
    if (values := to_arrow(column)).type.num_fields:
        cells = [
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=_format_item)
            for cell in values.to_pylist()
        ]
        column = pd.Series(cells, column.index, "str", column.name)
    text = to_text(column)
    return mask_values(text, text.isin(NULLS))


def _format_item(item: object) -> str:
    """Return the text of Parquet's bytes and decimals."""
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return re.sub(r"\.0+$", "", str(item))
