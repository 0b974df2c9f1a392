"""Input past a limit is refused in a process with capped memory and processor time."""

import gzip
import io
import json
import resource
import subprocess
import sys
import zipfile
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tripmix import DataError
from tripmix.ingest import feeds

SEARCHES = b"user_id,destination,searched_at\n"
MAX_SECONDS = 90
MAX_BYTES = 4 << 30


def make_compressed_workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (80 << 20))
    return content.getvalue()


def make_repeated_text():
    names = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 500_000])
    pq.write_table(pa.table({"package_id": names}), content := io.BytesIO(), store_schema=False)
    return content.getvalue()


def make_numbered_rows(header, row, count):
    return header + b"".join(row % number for number in range(count))


FILES = {
    "searches-line.csv": ("line 2 has more than 1,048,576", lambda: SEARCHES + b"x" * (60 << 20)),
    "searches-one-line.csv": ("line 1 has more than", lambda: b"x" * (30 << 20)),
    "searches-quote.csv": (
        "quote there never closed",
        lambda: SEARCHES + b'"' + b"u,A,1\n" * 10**6,
    ),
    "searches-line.jsonl": ("a line has more than", lambda: b'{}\n{"a": "' + b"x" * (30 << 20)),
    "searches-value.json": ("a value has more than", lambda: b'[{"a": "' + b"x" * (30 << 20)),
    "searches-wide.csv": ("more than 2,000 columns", lambda: b"a," * 100_000 + b"\n"),
    "searches-id.csv": ("user_id has more than 2,000", lambda: SEARCHES + b"x" * 9999 + b",A,\n"),
    "searches.csv.gz": (
        "unpacks to more than",
        lambda: (
            gzip.compress(SEARCHES) + gzip.compress((b"u," + b"A" * 999 + b",\n") * 30_000) * 500
        ),
    ),
    "searches-bad.csv": ("of its first", lambda: SEARCHES + b"u,A,never\n" * 3_000_000),
    "searches-many.csv": (
        "more than 200,000 destinations",
        lambda: make_numbered_rows(SEARCHES, b"u,D%d,2025-01-01\n", 200_001),
    ),
    "packages.csv": (
        "200,000 packages",
        lambda: make_numbered_rows(b"package_id\n", b"%d\n", 200_001),
    ),
    "packages.xlsx": ("unpacks to more than", make_compressed_workbook),
    "packages.parquet": ("package_id has more than", make_repeated_text),
    "itineraries.csv": (
        "more than 1,000 landscapes",
        lambda: make_numbered_rows(b"package_id,landscape_id\n", b"A,%d\n", 1_001),
    ),
}


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))


@pytest.mark.integration
def test_validate_refuses_each_file_with_its_limit(tmp_path):
    for name, (_, content) in FILES.items():
        (tmp_path / name).write_bytes(content())
    arguments = [sys.executable, "-m", "tripmix", "validate", "--json", "--workspace", ".", "."]
    process = subprocess.run(
        arguments, cwd=tmp_path, capture_output=True, text=True, preexec_fn=limit_resources
    )
    assert (process.returncode, "Traceback" in process.stderr) == (1, False), process.stderr
    refusals = {item["file"]: item["refusal"] for item in json.loads(process.stdout)["files"]}
    assert {name: refusals[name] for name in FILES if FILES[name][0] not in refusals[name]} == {}


def test_weekly_refuses_files_that_exceed_limit_together(desk, monkeypatch, run_weekly):
    monkeypatch.setattr(feeds, "DESTINATION_LIMIT", replace(feeds.DESTINATION_LIMIT, max_count=1))
    for name in "AB":
        desk.drop(f"searches-{name}.csv", f"{SEARCHES.decode()}u,{name},2025-08-30\n")
    with pytest.raises(DataError, match="loaded files name more than 1 destinations"):
        run_weekly(desk.workspace.root)
