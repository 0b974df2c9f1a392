"""Reads a file of people's ids: one id a line, or the id columns of a CSV file with a header."""

import csv
import io
import logging
import re
from pathlib import Path

import pandas as pd

from tripmix.errors import DataError, UsageError
from tripmix.ingest.column_mapping import ColumnMapping, normalize_header
from tripmix.ingest.feeds import FEEDS, Feed
from tripmix.ingest.parsing.text import IdParser
from tripmix.ingest.readers.decoding import TextFile
from tripmix.ingest.readers.delimited import read_delimited
from tripmix.ingest.readers.formats import detect_format
from tripmix.settings.feeds import Feeds

_FALLBACK_COLUMNS = ("customer_id", "id")
_READER_SETTINGS = Feeds().get_feed("bookings")

log = logging.getLogger(__name__)


def read_id_list(path: Path, column: str | None, settings: Feeds) -> list[str]:
    """Read `column`, or else the columns that are named as a feed's person column is."""
    if not path.is_file():
        raise UsageError(f"--file needs a regular file, and {path} is not one.")
    try:
        if (file_format := detect_format(path, "feeds.format")) != "csv":
            raise DataError(f"its format is {file_format}. Save it as CSV.")
        columns = _read_columns(path, [column] if column else _list_person_columns(settings))
        for name in () if column else _FALLBACK_COLUMNS:
            columns = columns or _read_columns(path, [name])
        if column and not columns:
            raise DataError(f"it has no column {column}.")
        ids = [
            id_
            for cells in columns or [_read_lines(path)]
            for id_ in IdParser("id", []).parse(cells)[0].dropna()
        ]
        if not ids:
            raise DataError("it has no ids.")
    except (DataError, csv.Error) as error:
        reason = str(error)
        if "feeds." in reason:  # the feeds' settings do not apply here
            reason = f"{reason.partition('. ')[0]}. Save it as CSV in UTF-8."
        raise UsageError(f"{path} cannot be read: {reason} Nothing was changed.") from None
    return ids


def _list_person_columns(settings: Feeds) -> list[str]:
    return [
        name
        for feed in FEEDS.values()
        if (column := feed.person_column)
        for name in (column, *settings.get_feed(feed.name).columns.get(column, ()))
        if name
    ]


def _read_columns(path: Path, names: list[str]) -> list[pd.Series]:
    names = list({normalize_header(name): name for name in names}.values())
    feed = Feed("ids", dict.fromkeys(names, "id"), (), "events", key=(names[0],))
    chunks = list(read_delimited(path, ColumnMapping(feed), _READER_SETTINGS))
    rows = pd.concat(chunk.rows for chunk in chunks)
    if len(rows.columns) and (lines := [n for chunk in chunks for n in chunk.malformed_lines]):
        raise DataError(f"line {lines[0]} has more or fewer cells than the header.")
    if len(rows.columns) and (lines := chunks[-1].footer_lines):
        log.warning("In %s, the lines %s are skipped as a footer.", path, lines)
    return [cells for _, cells in rows.items()]


def _read_lines(path: Path) -> pd.Series:
    text = b"".join(TextFile(path, _READER_SETTINGS).read_blocks()).decode().rstrip("\x1a\0")
    text = re.sub(r"\Asep=.", "", text)  # Excel's hint
    for separator in ",;\t":
        source = io.StringIO(text, newline="")
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        cells = []
        for row in reader:
            cells += (values := [cell for cell in row if cell.strip()])
            if len(values) > 1 or any("\n" in cell or "\r" in cell for cell in values):
                raise DataError(
                    f"line {reader.line_num} has several values, and no column is called "
                    "tourist_id, user_id or id. Name the column with --column, or write one id "
                    "a line."
                )
    return pd.Series(cells, dtype="str", name="id").str.strip(",;")
