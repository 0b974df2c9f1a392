"""Identifies the compression and the format of a file by its content.

Discovery imports this module, so it imports no reader.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PurePath
from typing import BinaryIO

from tripmix.errors import DataError

EXPORT_ADVICE = "Extract its data, or save it as CSV, JSON, Parquet or xlsx."
_SUFFIXES = {
    "csv": (".csv", ".tsv", ".tab", ".psv", ".txt"),
    "json": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"),
    "other": (".gz", ".bz2", ".zst", ".xz", ".zip", ".7z", ".tar", ".orc", ".avro", ".feather"),
}
_COMPRESSION_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d(?:1AY|\x17rE)",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lzma": rb"\xfd7zXZ",
}
_FORMAT_SIGNATURES = {
    "parquet": rb"PAR1",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "7-Zip": rb"7z\xbc\xaf",
    "tar": rb"(?s).{257}ustar[\0 ]",
    "ORC": rb"ORC[^ -~]",
    "Avro": rb"Obj\x01",
    "Arrow IPC": rb"ARROW1|FEA1",
    "SQLite": rb"SQLite format",
    "PDF": rb"%PDF-",
    # The classes skip a byte-order mark, and the zero bytes of UTF-16.
    "HTML or XML": rb"(?i)[\s\xbb-\xff]*<(?:[?!]|html|table|meta)",
    "json": rb'[\s\0\xbb-\xff]*(?:\{[\s\0]*["}]|\[[\s\0]*[]{])',
}


def has_data_suffix(path: PurePath) -> bool:
    """Return whether the suffix of `path` promises rows, even in a format that is refused."""
    return any(path.suffix.lower() in suffixes for suffixes in _SUFFIXES.values())


def is_workbook_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES["workbook"])


@contextmanager
def open_decompressed(file: BinaryIO) -> Iterator[BinaryIO]:
    """Yield the decompressed content of `file`, or `file` itself if it is not compressed."""
    codec = _match_signature(file.read(16), _COMPRESSION_SIGNATURES)
    file.seek(0)
    try:
        yield import_module(f"compression.{codec}").open(file) if codec else file
    except Exception as error:  # each codec has its own error types
        if not codec or isinstance(error, DataError | MemoryError) or getattr(error, "errno", None):
            raise
        raise DataError(f"it cannot be decompressed as {codec}. Is it whole?") from None


def detect_format(path: Path, setting: str) -> str:
    """Return the format of `path`, or raise a `DataError` that names `setting` if it has no reader.

    The suffix decides only if the file starts with neither a signature nor delimited text.
    """
    with path.open("rb") as file, open_decompressed(file) as stream:
        head = stream.read(4096)
    name = _match_signature(head, _FORMAT_SIGNATURES)
    if name is None:
        name = next((key for key in _SUFFIXES if path.suffix.lower() in _SUFFIXES[key]), "csv")
        is_delimited = re.search(rb"[,;\t|\n]", head.strip()) and b'{"' not in head
        return "csv" if is_delimited or name == "other" else name
    if name in ("parquet", "workbook") and stream is not file:
        raise DataError(f"it is a compressed {name} file. Decompress it first.")
    if name not in _SUFFIXES:
        advice = f'{EXPORT_ADVICE} If it is CSV already, set {setting} = "csv".'
        raise DataError(f"its format is {name}, which cannot be read. {advice}")
    return name


def _match_signature(head: bytes, signatures: dict[str, bytes]) -> str | None:
    return next((name for name, pattern in signatures.items() if re.match(pattern, head)), None)
