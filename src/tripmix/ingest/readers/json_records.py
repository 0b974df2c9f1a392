"""Reads JSON Lines and JSON arrays. A field may be absent, or change its type between records."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import batched, chain
from pathlib import Path
from typing import Any

import ijson
import pandas as pd

from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.column_mapping import ColumnMapping, normalize_header
from tripmix.ingest.readers.chunks import Chunk, choose_tables, format_cell, needs_nested_names
from tripmix.ingest.readers.decoding import TextFile
from tripmix.settings.feeds import FeedSettings

RECORD_COLUMN = "__tripmix_record"
"""For a query, `Chunk.rows` has only this column, with each record as JSON text."""
_BATCH_SIZE = 100_000
# A document starts with an array, with a line that must continue, or with its only line.
_DOCUMENT = re.compile(rb"\s*+(?:\[|\{[^\r\n]*+(?:(?<=[{\[,:])|\s*\Z))")
_NOT_A_NUMBER = re.compile(rb'(?<=[^\\\s:,\[])":\s*NaN\b')  # Python writes it for no value
_FIELD = re.compile(r'"([^"]{1,200})"\s*:\s*"?([^",}]+)')
_DECODER = json.JSONDecoder(
    parse_float=Decimal, parse_constant={"Infinity": "inf", "-Infinity": "-inf"}.get, strict=False
)

type Record = dict[str, Any]


def read_json(path: Path, mapping: ColumnMapping, settings: FeedSettings) -> Iterator[Chunk]:
    """Yield the records of the JSON file at `path`, in chunks of the columns in `mapping`."""
    text = TextFile(path, settings)
    is_document = _DOCUMENT.match(next(text.read_blocks(), b""))
    values = _read_document(text, mapping) if is_document else _read_lines(text)
    batches = map(dict, batched(values, _BATCH_SIZE, strict=False))
    names: dict[str, None] = {}
    for batch in chain([next(batches, {})], batches):
        records = [value if isinstance(value, dict) else {} for value in batch.values()]
        malformed = {line: value for line, value in batch.items() if not isinstance(value, dict)}
        names |= dict.fromkeys(chain.from_iterable(records) if batch else mapping.feed.required)
        header = list(names)
        if settings.query:
            columns = {RECORD_COLUMN: list(map(_encode_record, records))}
        else:
            header, columns = _select_columns(records, header, mapping)
        fields = {field for value in malformed.values() for field in _FIELD.findall(str(value))}
        key_names = {n for n in dict(fields) if mapping.find_column(n) == mapping.feed.key[0]}
        keys = frozenset(v.strip() for name, v in fields if settings.query or name in key_names)
        rows = pd.DataFrame(columns, list(batch), dtype="str")
        yield Chunk(header, rows, list(malformed), keys, encoding=text.encoding)


def _read_lines(text: TextFile) -> Iterator[tuple[int, Any]]:
    """Yield the number and the value of each line. The value of an invalid line is its text."""
    number = 0
    rest = b""
    for block in chain(text.read_blocks(), [b"\n"]):
        lines = (rest + block).splitlines(keepends=True) or [b""]
        limits.require_at_most(max(map(len, lines)), limits.MAX_LINE_BYTES, "a line has {} bytes")
        rest = b"" if lines[-1].endswith(b"\n") else lines.pop()
        for line in map(bytes.decode, lines):
            number += 1
            try:
                yield number, _DECODER.decode(line)
            except ValueError, ArithmeticError, RecursionError:
                if line.strip().strip("\x1a"):
                    yield number, line


def _read_document(text: TextFile, mapping: ColumnMapping) -> Iterator[tuple[int, Any]]:
    """Yield the number and the value of each element of the array of records, or of the root."""
    keys: dict[str, dict[str, None]] = {"": {}}  # by ijson's prefix, for the root and outer arrays
    for prefix, event, value in _parse_events(text):
        if event == "start_array" and not any(f"{prefix}.".startswith(f"{p}.") for p in keys if p):
            keys.setdefault(f"{prefix}.item".lstrip("."), {})
            if not prefix:
                return enumerate(ijson.items(_parse_events(text), "item"), 1)
        elif event == "map_key" and prefix in keys:
            keys[prefix][value] = None
    feed = mapping.feed.name
    headers = {prefix.removesuffix(".item"): list(names) for prefix, names in keys.items()}
    paths = choose_tables({p: h for p, h in headers.items() if h or p in ("", feed)}, mapping)
    if paths[1:] and "" not in paths:
        raise DataError(
            f"several of its arrays have the columns of {feed}: {', '.join(paths)}. Put the "
            f'records in one array, or under the key "{feed}".'
        )
    return enumerate(ijson.items(_parse_events(text), paths[0] and f"{paths[0]}.item"), 1)


def _parse_events(text: TextFile) -> Iterator[tuple[str, str, Any]]:
    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, multiple_values=True)
    token_size = 0
    try:
        for block in text.read_blocks():
            block = _NOT_A_NUMBER.sub(b'":null', block) if b"NaN" in block else block
            for start in range(0, len(block), 1 << 16):
                parser.send(block[start : start + (1 << 16)])
                token_size = 0 if events else token_size + (1 << 16)
                limits.require_at_most(token_size, limits.MAX_LINE_BYTES, "a value has {} bytes")
                yield from events
                events.clear()
        parser.close()
    except ijson.JSONError, UnicodeError, ArithmeticError:  # the message would quote the data
        raise DataError(
            "it is neither JSON Lines nor a valid JSON document. Is it whole?"
        ) from None
    yield from events


def _select_columns(
    records: list[Record], names: list[str], mapping: ColumnMapping
) -> tuple[list[str], dict[str, list[str]]]:
    """Return the header, with one spelling of each name, and the cells of the mapped columns."""
    distinct = list({normalize_header(name): name for name in names}.values())
    if needs_nested_names(distinct, mapping):
        records = [dict(_flatten_record(record)) for record in records]
        names = list(dict.fromkeys(chain(names, *records)))
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(normalize_header(name), []).append(name)
    aliases = set(chain(*mapping.aliases.values()))
    # `customer.id` and `customer_id` are different fields, unlike `customerId` and `customer_id`.
    groups = [
        [n for n in group if "." in n and n in aliases]
        or [n for n in group if "." not in n]
        or group
        for group in spellings.values()
    ]
    header = [group[0] for group in groups]
    columns = {}
    for column, index in mapping.find_indices(header).items():
        values = [record.get(header[index]) for record in records]
        for name in groups[index][1:]:
            values = [record.get(name, old) for record, old in zip(records, values, strict=True)]
        column_type = mapping.feed.columns.get(column, "")
        if column_type != "list" and not {dict, list}.isdisjoint(map(type, values)):
            raise DataError(
                f"{header[index]} holds objects or lists. Map {column} to a field, such as "
                f'"{header[index]}.id", or set feeds.{mapping.feed.name}.query.'
            )
        is_price = column_type.endswith("price")
        columns[column] = [
            value if type(value) is str and value.isascii() else format_cell(value, is_price)
            for value in values
        ]
    return header, columns


def _flatten_record(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield prefix + name, value
        if isinstance(value, dict) and prefix.count(".") < 10:
            yield from _flatten_record(value, f"{prefix}{name}.")
            if name == "_airbyte_data":  # Airbyte wraps each whole record in this field
                yield from _flatten_record(value)


def _encode_record(record: Record) -> str:
    """Return JSON text in which the numbers that a BIGINT or a DOUBLE would alter are strings."""
    text = json.dumps(record, ensure_ascii=False, default=_encode_decimal)
    if re.search(r"\d{19}[,}\]]", text):
        record = json.loads(text, parse_int=lambda digits: digits if digits[18:] else int(digits))
        text = json.dumps(record, ensure_ascii=False)
    return format_cell(text)


def _encode_decimal(value: Decimal) -> float | str:
    is_short = re.fullmatch(r"-?\d{1,9}(?:\.\d{1,6})?", text := format_cell(value))
    return float(value) if is_short else text
