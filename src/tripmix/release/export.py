"""Writes a release's table to a file of the user's."""

import codecs
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tripmix.errors import TripmixError, UsageError
from tripmix.files import replace_file
from tripmix.release.checksums import find_damaged_files
from tripmix.release.format import TABLES
from tripmix.release.integrity import require_no_damage
from tripmix.release.reader import Reader, Release
from tripmix.release.restrictions import find_releases_directory

# A spreadsheet runs a cell that begins with one of these.
_FORMULA = r"^([=+\-@\t\r＝＋－＠])"


def export_table(release: Release, table: str, target: Path, season: str | None = None) -> int:
    """The format follows the suffix. The file appears whole or not at all. Returns its rows."""
    writers = {".csv": _csv, ".jsonl": _json_lines, ".ndjson": _json_lines, ".parquet": _parquet}
    if target.suffix.lower() not in writers:
        raise UsageError(f"{target.name} must end in .csv, .jsonl or .parquet.")
    if not target.parent.is_dir():
        raise UsageError(f"The folder {target.parent} does not exist.")
    releases = find_releases_directory(release.path).resolve()
    if any(path.resolve().is_relative_to(releases) for path in (target, target.parent)):
        raise UsageError(f"{target} is inside the releases in {releases}. Export elsewhere.")
    if target.exists() and not target.is_file():
        raise UsageError(f"{target} exists and is not a regular file.")

    def read_verified_table(reader: Reader) -> pd.DataFrame:
        if table in TABLES:
            require_no_damage(reader.path, find_damaged_files(reader.path, [f"{table}.parquet"]))
        return reader.read_table(table, season or None)

    rows = release.run_query(read_verified_table)
    try:
        with replace_file(target, inherit=False) as temporary_path:
            writers[target.suffix.lower()](rows, temporary_path)
    except OSError as error:
        raise TripmixError(f"{target} cannot be written: {error.strerror or error}.") from None
    return len(rows)


def _csv(rows: pd.DataFrame, path: Path) -> None:
    """With a byte-order mark, without which Excel garbles accents."""
    text = rows.select_dtypes("str")
    safe = {
        name: cells.str.replace(_FORMULA, r"'\1", regex=True)
        for name, cells in text.items()
        if cells.drop_duplicates().str.match(_FORMULA).any()
    }
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)
        table = pa.Table.from_pandas(rows.assign(**safe), preserve_index=False)
        csv.write_csv(table, file, csv.WriteOptions(quoting_header="none"))


def _json_lines(rows: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        if len(rows):
            rows.to_json(file, orient="records", lines=True, force_ascii=False, double_precision=15)


def _parquet(rows: pd.DataFrame, path: Path) -> None:
    rows.to_parquet(path, index=False)
