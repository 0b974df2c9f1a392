"""Splits CSV into text cells, block by block, and finds the line on which each row starts."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from tripmix.arrays import Ints
from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.column_mapping import MAX_HEADER_ROW, ColumnMapping, normalize_header
from tripmix.ingest.readers.chunks import Chunk
from tripmix.ingest.readers.decoding import TextFile
from tripmix.ingest.readers.layout import Cells, build_chunks
from tripmix.settings.feeds import FeedSettings

_MAX_EMPTY_CELLS = 50_000_000
# Spark and MySQL escape a quote as \". At the end of a cell, that may close a Windows path.
_ESCAPED_QUOTE = re.compile(rb'\\"(?![,;\t|\r\n"]|$)')
_QUOTED = rb'"(?:[^"]++|"")*+"'


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str = ","
    last_line: int = 0
    end_offset: int = 0
    is_spaced: bool = False
    """Whether a space follows the separators."""


def read_delimited(path: Path, mapping: ColumnMapping, settings: FeedSettings) -> Iterator[Chunk]:
    """Yield the rows of the CSV file at `path`, in chunks of the columns in `mapping`."""
    text = TextFile(path, settings)
    for chunk in build_chunks(_read_cells(text.read_blocks(), mapping), mapping):
        yield replace(chunk, encoding=text.encoding)


def _read_cells(blocks: Iterator[bytes], mapping: ColumnMapping) -> Iterator[Cells]:
    block = next(blocks, b"")
    header = _find_header(block, mapping)
    blocks = chain([block[header.end_offset :]], blocks)
    if _ESCAPED_QUOTE.search(block, 0, limits.MAX_LINE_BYTES):
        blocks = (re.sub(rb'\\(\\)|\\(")', rb"\1\2\2", block) for block in blocks)
    line = header.last_line + 1
    rest = b""
    for current_block, next_block in pairwise(chain(blocks, [None])):
        block = rest + (current_block or b"")
        if next_block is None:
            block = block.rstrip(b"\r\n\x1a\0") + b"\n"
        body = block[: max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1]
        table, ragged = _parse_rows(body, header)
        lines, end = _find_row_lines(body, len(table) + len(ragged), header, line)
        line = int(lines[-1])
        rest = block[end:]  # a block may end inside quotes
        _require_row_size(len(rest), line)
        if rest and next_block is None:
            raise _build_quote_error(line)
        yield _build_cells(table, ragged, lines[:-1], header, body)


def _find_header(block: bytes, mapping: ColumnMapping) -> _Header:
    """Choose the line and the separator that name the most columns, else the first widest line."""
    _require_row_size(
        len(re.split(rb"[\r\n]", block[: 2 * limits.MAX_LINE_BYTES], maxsplit=1)[0]), 1
    )
    text = block[: csv.field_size_limit()].decode(errors="ignore")
    lines = list(islice(io.StringIO(text, newline=""), 3 * MAX_HEADER_ROW))
    if "\0" in "".join(lines[:1]):
        raise DataError(f"it is not text. Check its format and feeds.{mapping.feed.name}.encoding.")
    best = _Header([""], end_offset=len(block))
    best_score = (0, 0)
    for index, line in enumerate(lines[:MAX_HEADER_ROW]):
        for separator in ",;\t|" if line.strip() else "":
            reader = csv.reader(lines[index:], delimiter=separator, skipinitialspace=True)
            names = next(reader)
            score = mapping.score_header(names)
            # A title may name one column, as in `Package ID, all`.
            is_below_title = score[0] == 1 and len(names) > 1 and not lines[index - 1].strip()
            is_repeated = [*map(normalize_header, names)] == [*map(normalize_header, best.names)]
            if score > best_score or (score == best_score and is_below_title and not is_repeated):
                last_line = index + reader.line_num
                rows = [row for row in islice(reader, MAX_HEADER_ROW) if len(row) >= len(names)]
                if len(rows) > 1 and all(row[len(names) :] == [""] for row in rows):
                    names.append("")  # the rows end in a separator that the header lacks
                end_offset = len("".join(lines[:last_line]).encode())
                best = _Header(names, separator, last_line, end_offset, f"{separator} " in line)
                best_score = score
    limits.require_at_most(len(best.names), limits.MAX_COLUMNS, "it has {} columns")
    return best


def _parse_rows(body: bytes, header: _Header) -> tuple[pa.Table, dict[int, str]]:
    """Return the rows that fit the header, and the text of the others by row index."""
    names = [str(index) for index in range(len(header.names))]
    line_count = np.count_nonzero(
        np.frombuffer(body, np.uint8) == ord("\n" if b"\n" in body else "\r")
    )
    if line_count * len(names) > len(body) + _MAX_EMPTY_CELLS:
        raise DataError("nearly all of its lines are empty or malformed.")
    ragged = {}

    def record_row(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip" if len(ragged) <= 2 * limits.MAX_BAD_ROWS else "error"

    try:
        return arrow_csv.read_csv(
            pa.BufferReader(body or b"\n"),
            # Arrow numbers the invalid rows only when it reads in one thread.
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(body) + 2),
            arrow_csv.ParseOptions(
                delimiter=header.separator, ignore_empty_lines=False, invalid_row_handler=record_row
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        ), ragged
    except pa.ArrowInvalid:
        template = "{} of its rows do not fit the header"
        raise limits.LimitExceededError(template, limits.MAX_BAD_ROWS) from None


def _find_row_lines(body: bytes, row_count: int, header: _Header, line: int) -> tuple[Ints, int]:
    """Return the first line of each complete row and of the next row, and the offset of that."""
    if b'"' not in body:
        return np.arange(line, line + row_count * bool(body) + 1), len(body)
    separator = re.escape(header.separator).encode()
    cell = rb'(?:%b|(?!"))[^%b\r\n]*+' % (_QUOTED, separator)
    pattern = re.compile(rb"(?s)(%b(?:%b%b)*+(?:\r\n?|\n))|.+" % (cell, separator, cell))
    line_count = body.count(b"\n") + (b"\r" in body and body.count(b"\r") - body.count(b"\r\n"))
    last_line = body[body.rfind(b"\n", 0, -1) + 1 :]
    if row_count == line_count and all(pattern.findall(last_line)):
        return np.arange(line, line + row_count + 1), len(body)
    rows = list(filter(None, pattern.findall(body)))
    lines = np.cumsum([line, *map(len, map(bytes.splitlines, rows))])
    valid_cell = rb'(?:%b *|(?!")[^%b\r\n]*+)' % (_QUOTED, separator)
    valid_row = re.compile(rb"%b(?:%b%b)*+\s+" % (valid_cell, separator, valid_cell))
    for index in np.flatnonzero(np.diff(lines) > 1):
        if not valid_row.fullmatch(rows[index]) or _is_several_rows(rows[index].decode(), header):
            raise _build_quote_error(lines[index])
    return lines, sum(map(len, rows))


def _is_several_rows(row: str, header: _Header) -> bool:
    """Whether the lines of `row` are rows themselves, which two stray quotes have joined."""
    lines = list(filter(None, re.split(r"[\r\n]", row)))
    # In prose, a space follows a comma. Deliberate quoting shows in adjacent or doubled quotes.
    prose = header.separator + " " if header.separator in ",;" and not header.is_spaced else "\n"
    counts = [line.count(header.separator) - line.count(prose) + 1 for line in lines]
    width = len(header.names)
    return (
        lines[0].count(header.separator) + 1 >= width
        and 2 * counts[1:].count(width) > len(lines) - 1
        and not re.search(rf'"[{header.separator}]"|""\w', row)
    )


def _build_cells(
    table: pa.Table, ragged: dict[int, str], lines: Ints, header: _Header, body: bytes
) -> Cells:
    texts = {int(lines[index]): text for index, text in ragged.items() if index < len(lines)}
    lines = np.delete(lines, [index for index in ragged if index < len(lines)])
    table = table[: len(lines)]
    sizes = reduce(np.add, (pc.binary_length(column).to_numpy() for column in table.columns))
    for index in np.flatnonzero(sizes > limits.MAX_LINE_BYTES):
        _require_row_size(int(sizes[index]), int(lines[index]))
    rows = table.to_pandas().set_axis(range(table.num_columns), axis=1).set_axis(lines)
    if b'"' in body and f'{header.separator} "'.encode() in body:  # Arrow keeps these quotes
        rows = rows.apply(lambda cells: cells.str.replace(r'^ +"(.*)" *$', r"\1", regex=True))
    malformed = {}
    padded = {}
    for line, text in texts.items():
        _require_row_size(len(text), line)
        source = io.StringIO(text[: csv.field_size_limit()], newline="")
        row = next(csv.reader(source, delimiter=header.separator, skipinitialspace=True), [])
        # A separator at the end of the header, and not of the row, shifts no cell.
        if len(row) <= len(header.names) and not "".join(header.names[len(row) :]).strip():
            padded[line] = row + [""] * (len(header.names) - len(row))
        else:
            malformed[line] = row
    if padded:
        rows = pd.concat([rows, pd.DataFrame.from_dict(padded, "index", "str")]).sort_index()
    return Cells(header.names, rows, malformed)


def _require_row_size(size: int, line: int) -> None:
    template = f"the row on line {line} has {{}} bytes"
    limits.require_at_most(size, limits.MAX_LINE_BYTES, template, "Is a quote there never closed?")


def _build_quote_error(line: int) -> DataError:
    return DataError(
        f"line {line} has a quote that is not closed at the end of its cell, so the rows after it "
        'cannot be told apart. Remove the quote, or write it as "" inside a quoted cell.'
    )
