"""Reads workbooks as the text that their cells stand for.

Calamine reads the values. It exposes neither number formats nor formulas, so openpyxl and xlrd
read those.
"""

import io
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import openpyxl
import pandas as pd
import python_calamine as calamine
import xlrd
from openpyxl.utils.datetime import MAC_EPOCH
from xlrd.compdoc import CompDocError

from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.column_mapping import MAX_HEADER_ROW, ColumnMapping
from tripmix.ingest.parsing.currencies import is_currency
from tripmix.ingest.readers.chunks import Chunk, choose_tables, format_cell
from tripmix.ingest.readers.formats import EXPORT_ADVICE
from tripmix.ingest.readers.layout import Cells, build_chunks
from tripmix.settings.feeds import FeedSettings

_READ_ERRORS = (
    calamine.CalamineError,
    xlrd.XLRDError,
    CompDocError,
    BadZipFile,
    zlib.error,
    LookupError,
)
# Excel identifies a dollar, a crown or a yen by the number of a locale.
_SHARED_SIGN = re.compile(r"\[\$(?:[$¥￥]|kr\.?)-(\w+)\]")
_CURRENCIES = {"804": "CNY", "C09": "AUD", "1009": "CAD", "C0C": "CAD", "1409": "NZD", "80A": "MXN"}
_CURRENCIES |= {"4809": "SGD", "406": "DKK", "414": "NOK", "41D": "SEK", "2C0A": "ARS"}
_FILL = b"<fill><patternFill/></fill>"
_DAY_OVER_12 = r"(?:(?:1[3-9]|[23]\d)[-/.]\d\d?|\d\d?[-/.](?:1[3-9]|[23]\d))[-/.]\d"


@dataclass
class _Metadata:
    """What calamine does not expose of a sheet. A cell is (row index, column index)."""

    is_1904: bool = False
    formats: dict[tuple[int, int], str] = field(default_factory=dict)
    price_format: str = "General"
    formulas: list[tuple[int, int]] = field(default_factory=list)
    unsaved_values: tuple[object, ...] = (None,)
    """The values that a formula has if it was never calculated."""


def read_workbook(path: Path, mapping: ColumnMapping, settings: FeedSettings) -> Iterator[Chunk]:
    """Yield the rows of the xlsx, xls or ods file at `path`, one chunk for each sheet."""
    with path.open("rb") as content:
        try:
            read_metadata = _choose_metadata_reader(path)
            book = calamine.CalamineWorkbook.from_filelike(content)
            has_merges = read_metadata is not _read_ods_metadata
            names = _choose_sheets(book, mapping, settings.sheets)
            for name in names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
                merges = sheet.merged_cell_ranges if has_merges else []
                chunk = _read_sheet(sheet, merges, read_metadata(path, name), mapping)
                yield replace(chunk, part_name=f"sheet {name}" if names[1:] else "")
        except (
            *_READ_ERRORS,
            AssertionError,
            OSError,
            struct.error,
            SyntaxError,
            TypeError,
            ValueError,
        ):
            raise DataError(
                "it is not a whole xlsx, xls or ods workbook. If it has a password or a stray cell "
                "far from the table, save it as CSV."
            ) from None


def _choose_metadata_reader(path: Path) -> Any:
    if xlrd.inspect_format(str(path)) == "xls":
        return _read_xls_metadata
    with ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.require_unpacked_size(size, path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
    name = xlrd.inspect_format(str(path))
    if name not in ("xlsx", "ods"):
        raise DataError(f"its format is {name}, which cannot be read. {EXPORT_ADVICE}")
    return _read_xlsx_metadata if name == "xlsx" else _read_ods_metadata


def _choose_sheets(book: Any, mapping: ColumnMapping, requested: list[str]) -> list[str]:
    setting = f"feeds.{mapping.feed.name}.sheets"
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    keys = {name.casefold() for name in requested or [mapping.feed.name]}
    selected = [name for name in names if name.strip().casefold() in keys]
    if selected or len(names) == 1:
        return selected or names
    if requested:
        raise DataError(f"none of its sheets is in {setting}: {names}.")
    visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible] or names
    contents = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    selected = choose_tables({s.name: _find_header(s, mapping)[1] for s in contents}, mapping)
    if selected[1:]:
        raise DataError(
            f"several of its sheets have the columns of {mapping.feed.name}. Keep those to read in "
            f"{setting} = {selected}"
        )
    return selected


def _find_header(sheet: Any, mapping: ColumnMapping) -> tuple[int, list[str]]:
    rows = [list(map(format_cell, row)) for row in sheet.to_python(False, MAX_HEADER_ROW)] or [[]]
    header = max(rows, key=mapping.score_header)
    width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    return rows.index(header) + 1, header[:width] or [""]


def _read_sheet(sheet: Any, merges: Any, metadata: _Metadata, mapping: ColumnMapping) -> Chunk:
    start, header = _find_header(sheet, mapping)
    indices = mapping.find_indices(header)
    values = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    types = {index: mapping.feed.columns.get(name, "") for name, index in indices.items()}
    texts = {
        row + 1: [
            _format_value(value, metadata, (row, index), types.get(index, ""))
            for index, value in enumerate(values[row][: len(header)])
        ]
        for row in range(start, len(values))
        if values[row].count(None) < len(values[row])
    }
    for (top, index), (bottom, _) in merges:  # a cell that is merged downwards fills its rows
        for line in range(top + 2, bottom + 2) if top + 1 in texts and index < len(header) else []:
            if line in texts:
                texts[line][index] = texts[top + 1][index]
    rows = pd.DataFrame(list(texts.values()), list(texts), range(len(header)), dtype="str")
    for index in indices.values():
        days = {row[index].day for row in values[start:] if isinstance(row[index], date)}
        lines = rows.index[rows[index].str.match(_DAY_OVER_12)]
        if days and max(days) <= 12 and len(lines):
            raise DataError(
                f"in {header[index]}, days after the 12th are text (as on line {lines[0]}) and "
                "only the others are dates, so the spreadsheet has probably swapped their day and "
                "month. Load the original export, or import the column again."
            )
    chunk = next(build_chunks([Cells(header, rows)], mapping))
    for row, index in metadata.formulas:
        value = values[row][index] if row < len(values) and index < len(values[row]) else None
        is_read = row >= start and index in indices.values() and row + 1 not in chunk.footer_lines
        if is_read and value in metadata.unsaved_values:
            raise DataError(
                f"{header[index]} on line {row + 1} is a formula with no saved value. Open the "
                "workbook in a spreadsheet program, recalculate it and save it, or export values."
            )
    return replace(chunk, is_1904=metadata.is_1904)


def _format_value(value: Any, metadata: _Metadata, cell: tuple[int, int], column_type: str) -> str:
    """A number format counts where it adds a time of day, leading zeros or a currency."""
    is_price = column_type.endswith("price")
    number_format = metadata.formats.get(cell, metadata.price_format if is_price else "General")
    if type(value) is date and "h" in number_format.lower():
        return str(datetime.combine(value, time()))
    if type(value) not in (int, float):
        return value.value if isinstance(value, calamine.CellError) else format_cell(value)
    currency = _find_currency(number_format)
    if is_price or (currency and not column_type):  # a query may rename any column to a price
        return f"{format_cell(value, is_price=True)} {currency}".strip()
    if abs(value) >= 1e15:  # Excel keeps 15 digits
        return f"{value:E}"
    return format_cell(value).zfill(0 if number_format.strip("0") else len(number_format))


@cache
def _find_currency(number_format: str) -> str:
    """Return the currency in a format such as `#,##0.00 "€"` or `[$USD-409] 0.00`, if any."""
    if (match := _SHARED_SIGN.search(number_format)) and match[1].upper() in _CURRENCIES:
        return _CURRENCIES[match[1].upper()]
    text = re.sub(r"\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|\\", r"\1", number_format.split(";")[0])
    return next(filter(is_currency, re.findall(r'[^\s\d#?.,"()+-]+', text)), "")


def _read_xlsx_metadata(path: Path, name: str) -> _Metadata:
    content = io.BytesIO(path.read_bytes())
    with warnings.catch_warnings(action="ignore"):  # they concern features that are not read
        with ZipFile(content, "a") as archive:
            # XlsxWriter saves 0 for every formula, and asks for a calculation on opening.
            is_stale = re.search(rb'fullCalcOnLoad="[1t]', archive.read("xl/workbook.xml"))
            if "xl/styles.xml" in archive.namelist():  # openpyxl rejects an empty fill
                styles = re.sub(
                    rb"<fill\s*(?:/>|>\s*</fill>)", _FILL, archive.read("xl/styles.xml")
                )
                archive.writestr("xl/styles.xml", styles)
        book = openpyxl.load_workbook(content, read_only=True, keep_links=False)
        metadata = _Metadata(book.epoch == MAC_EPOCH)
        sheet = book[name]
        sheet.reset_dimensions()  # some programs state them wrongly
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
            if cell.data_type != "s" and cell.number_format != "General":
                metadata.formats[cell.row - 1, cell.column - 1] = cell.number_format
            if cell.data_type == "f":
                metadata.formulas.append((cell.row - 1, cell.column - 1))
    return replace(metadata, unsaved_values=(None, 0, time()) if is_stale else (None,))


def _read_xls_metadata(path: Path, name: str) -> _Metadata:
    with xlrd.open_workbook(str(path), io.StringIO(), formatting_info=True) as book:
        formats = [book.format_map[style.format_key].format_str for style in book.xf_list]
        rows = enumerate(book.sheet_by_name(name).get_rows())
        cells = {(r, c): formats[cell.xf_index] for r, row in rows for c, cell in enumerate(row)}
        return _Metadata(bool(book.datemode), cells)


def _read_ods_metadata(path: Path, name: str) -> _Metadata:
    """No reader exposes the formats of single cells, so a file that depends on them is refused."""
    with ZipFile(path) as archive:
        content = archive.read("content.xml").decode()
    currencies = set(re.findall(r'office:currency="(\w+)"', content))
    features = {
        "several currency formats": len(currencies) > 1,
        "cells that are merged downwards": re.search(r'rows-spanned="(?!1")', content),
        "numbers that are padded with zeros": re.search(r'integer-digits="(?![01]")', content),
        "formulas with no saved value": re.search(r"<(?![^>]*value-type)[^>]*:formula=", content),
    }
    for feature in filter(features.get, features):
        raise DataError(f"it has {feature}, which cannot be read from ods. Save it as xlsx.")
    is_1904 = bool(re.search(r'null-date [^>]*"1904-', content))
    return _Metadata(is_1904, price_format=next(iter(currencies), "General"))
