"""Separates the rows of a CSV file or a sheet from blank rows, repeated headers and footers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from tripmix.errors import DataError
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.parsing.currencies import SIGN
from tripmix.ingest.readers.chunks import Chunk

_MAX_FOOTER_ROWS = 12
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # U+3000 is the last
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?tota(?:l[est]?|al)|sum|summe|zwischensumme"
    r"|(?:ins)?gesamt(?:summe|ergebnis)?|celkem|razem|toplam|összesen|итого"
    r"|合計|合计|総計|总计|小計|합계|count|average|anzahl|eof|trailer)"
    r"(?: (?:rows|records|count|\w+ings|packages|searches|price|sum|g[eé]n[eé]ral\w*|\(\w+\)))?"
    r"[\s:=\d.,()]*"
)
_SUBTOTAL = r"(?i)\s*(?:sub-?total|zwischensumme|小計):?\s*"
_NOTE = re.compile(
    r"[#*©]\W|\(?\d[\d.,]* (?:rows?|records?|lines?|entries|items|zeilen|datensätze)\b"
    r"|(?:report |file )?(?:generated|exported|printed|created|erstellt|exportiert)\b"
    r"|(?:source|note|quelle|stand|rows|records|completion time):"
    r"|page \d|seite \d|end of (?:report|file|export)"
)
_NUMBER = re.compile(rf"(?:{SIGN})? ?-?\d[\d.,' ]*(?:e0)? ?(?:{SIGN}|%| \w+s)?")


@dataclass(frozen=True)
class Cells:
    """The text cells below a header. `rows` is indexed by line, and its columns by position."""

    header: list[str]
    rows: pd.DataFrame
    malformed: dict[int, list[str]] = field(default_factory=dict)
    """By line, the rows with more or fewer cells than the header."""


def build_chunks(blocks: Iterable[Cells], mapping: ColumnMapping) -> Iterator[Chunk]:
    """Yield the columns in `mapping` from one or more `blocks`. Only the last has a footer."""
    blocks = map(_drop_filler_rows, blocks)
    previous = next(blocks)
    for block in blocks:
        if len(block.rows) > _MAX_FOOTER_ROWS:
            yield _build_chunk(previous, mapping, [])
            previous = block
        else:
            rows = pd.concat([previous.rows, block.rows])
            previous = Cells(block.header, rows, previous.malformed | block.malformed)
    yield _build_chunk(previous, mapping, _find_footer_lines(previous, mapping))


def _drop_filler_rows(cells: Cells) -> Cells:
    """Drop blank rows, rules and repeated headers, and add an empty row for each malformed one."""
    rows = cells.rows
    names = [name.strip() for name in cells.header]
    first = rows[0].str.strip(_SPACES + '\ufeff"')
    filler = rows[(first == "") | first.str.startswith(("--", "=="))]
    for index in rows:
        filler = filler[filler[index].str.fullmatch(rf"[{_SPACES}]*(?:[-=+]{{2,}}\s*)*")]
    dropped = filler.index
    for line, row in rows[first.isin(set(names) - {""})].drop_duplicates().iterrows():
        values = [cell.strip(' \ufeff"') for cell in row]
        if values == names:
            dropped = dropped.union(rows.index[(rows == row).all(axis=1)])
        elif sorted(values) == sorted(names):
            raise DataError(f"line {line} is a second header in another order. Split the file.")
    rows = rows.drop(dropped) if len(dropped) else rows
    ignored = _SPACES + "-=+\x1a"
    malformed = {line: row for line, row in cells.malformed.items() if "".join(row).strip(ignored)}
    if malformed:
        empty_rows = pd.DataFrame("", list(malformed), rows.columns, dtype="str")
        rows = pd.concat([rows, empty_rows]).sort_index()
    return Cells(cells.header, rows, malformed)


def _find_footer_lines(cells: Cells, mapping: ColumnMapping) -> list[int]:
    """Return the last lines, from the first that has a total or a note and no other values."""
    indices = mapping.find_indices(cells.header)
    required = [indices[name] for name in mapping.feed.required if name in indices]
    required = required or list(indices.values())  # a query renames the columns later
    tail = cells.rows.index[-_MAX_FOOTER_ROWS:].tolist()
    footer_lines = []
    for line in reversed(tail):
        row = [cell.strip().lower() for cell in cells.malformed.get(line) or cells.rows.loc[line]]
        values = [cell for cell in row if cell]
        words = [cell for cell in values if not _NUMBER.fullmatch(cell)]
        is_incomplete = line in cells.malformed or not all(row[index] for index in required)
        has_label = is_incomplete or (required and row[required[0]] == values[0])
        is_total = has_label and words == values[:1] and _TOTAL.fullmatch(values[0])
        is_note = (is_incomplete or len(values) < 2) and _NOTE.match(values[0])
        is_sentence = len(values) == 1 < len(cells.header) and values[0].count(" ") > 1
        if not (is_total or is_note or is_sentence):
            break
        if is_total or is_note or is_incomplete or _is_caption(cells, line, row.index(values[0])):
            footer_lines = tail[tail.index(line) :]
    return footer_lines


def _is_caption(cells: Cells, line: int, index: int) -> bool:
    """Whether a lone sentence is no id: it follows an empty line, or ids that have no spaces."""
    above = cells.rows[index].loc[: line - 1].iloc[-1000:].str.strip()
    if len(above) and above.index[-1] < line - 1 and not above.str.contains("\n").any():
        return True
    return len(above) > 1 and not above.str.contains(" ").any()


def _build_chunk(cells: Cells, mapping: ColumnMapping, footer_lines: list[int]) -> Chunk:
    indices = mapping.find_indices(cells.header)
    if not mapping.feed.event_time:  # in such a feed, a lone word would be a valid row
        is_subtotal = cells.rows[0].str.fullmatch(_SUBTOTAL)
        footer_lines = sorted({*footer_lines, *cells.rows.index[is_subtotal].tolist()})
    rows = cells.rows[list(indices.values())].set_axis(list(indices), axis=1)
    rows = rows.drop(footer_lines) if footer_lines else rows
    malformed = {line: row for line, row in cells.malformed.items() if line not in footer_lines}
    key_index = indices.get(mapping.feed.key[0])
    keys: set[str] = set()
    for row in malformed.values():
        if key_index is not None:  # each extra or missing cell may have shifted the key by one
            shifted = max(0, key_index + len(row) - len(cells.header)) if key_index else 0
            row = row[min(key_index, shifted) : max(key_index, shifted) + 1]
        keys.update(map(str.strip, row))
    return Chunk(cells.header, rows, list(malformed), frozenset(keys), footer_lines)
