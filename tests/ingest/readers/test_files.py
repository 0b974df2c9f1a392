import io
import subprocess
import sys
import zipfile
from compression import bz2, gzip, lzma, zstd
from pathlib import PurePath

import pandas as pd
import pytest

from tripmix import DataError
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.readers.files import read_header
from tripmix.ingest.readers.formats import has_data_suffix
from tripmix.settings.feeds import Feeds

PACKAGES = pd.DataFrame({"package_id": ["A", "B"], "name": ["Rome", "Zürich"]})
FORMATS = ["csv", "jsonl", "json", "parquet", "xlsx"]


def serialize_table(table, name):
    content = io.BytesIO()
    if name.startswith("json"):
        table.to_json(content, orient="records", lines=name == "jsonl")
    else:
        getattr(table, "to_excel" if name == "xlsx" else f"to_{name}")(content, index=False)
    return content.getvalue()


def make_zip(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, "package_id\nA\n")
    return content.getvalue()


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("suffix", ["", ".csv", ".json", ".parquet", ".xls", ".gz"])
def test_read_chunks_detects_format_by_content(read_file, name, suffix):
    result = read_file("packages", serialize_table(PACKAGES, name), suffix)
    assert result.columns == PACKAGES.to_dict("list")


@pytest.mark.parametrize("codec", [bz2, gzip, lzma, zstd])
@pytest.mark.parametrize("name", ["csv", "jsonl", "json"])
def test_read_chunks_detects_compression_by_content(read_file, codec, name):
    content = codec.compress(serialize_table(PACKAGES, name))
    assert read_file("packages", content, ".jsonl").columns == PACKAGES.to_dict("list")
    with pytest.raises(DataError, match="Is it whole"):
        read_file("packages", content[:-12], ".jsonl")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (make_zip("packages.csv"), "format is zip"),
        (make_zip("xl/workbook.bin"), "format is xlsb"),
        (b"Obj\x01\x04", "format is Avro"),
        (b"ORC\n\x06", "format is ORC"),
        (b"<html><table>", "format is HTML"),
        (gzip.compress(b"PAR1"), "compressed parquet"),
        (b"\x89PNG\0\0\x01", "not utf-8 text"),
    ],
    ids=range(7),
)
def test_read_chunks_refuses_other_formats_by_name(read_file, content, cause):
    with pytest.raises(DataError, match=cause):
        read_file("packages", content, ".csv")


def test_read_chunks_prefers_format_setting_to_content(read_file):
    content = "PAR1 report\npackage_id\nA\n"
    assert read_file("packages", content, format="csv").columns == {"package_id": ["A"]}


@pytest.mark.parametrize("name", FORMATS)
def test_read_header_needs_no_matching_column(tmp_path, name):
    path = tmp_path / "export"
    path.write_bytes(serialize_table(PACKAGES.set_axis(["Tour", "Title"], axis=1), name))
    assert read_header(path, ColumnMapping(FEEDS["bookings"]), Feeds().bookings) == [
        "Tour",
        "Title",
    ]


@pytest.mark.parametrize("marker", ["_ab_cdc_deleted_at", "_fivetran_deleted", "Cancelled at"])
def test_read_chunks_refuses_set_marker_and_suggests_query(read_file, marker):
    content = f"package_id,{marker}\nA,\nB,false\n"
    assert read_file("packages", content).columns == {"package_id": ["A", "B"]}
    with pytest.raises(DataError, match=rf"{marker} marks rows .* feeds.packages.query"):
        read_file("packages", content + "C,2026-01-05\n")


def test_read_chunks_suggests_query_for_date_parts(read_file):
    columns = {"available_to": ["end_year", "end_month", "end_day"]}
    with pytest.raises(DataError, match=r"feeds.packages.query.*make_date"):
        read_file("packages", "package_id,end_year,end_month,end_day\nA,2026,7,4", columns=columns)


def test_read_chunks_adds_partition_columns_and_header_currency(read_file):
    result = read_file("packages", "Price (€)\n5\n", partitions=[{"package_id": "A", "dt": "1"}])
    assert result.columns == {"price": ["5"], "package_id": ["A"], "currency": ["EUR"]}


def test_has_data_suffix_includes_refused_formats():
    names = ["a.CSV", "a.csv.gz", "a.ods", "a.avro", "a.pdf", "a"]
    assert [has_data_suffix(PurePath(name)) for name in names] == [True] * 4 + [False] * 2


def test_formats_module_imports_no_data_library():
    script = "import sys, tripmix.ingest.readers.formats; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"pandas", "pyarrow", "duckdb"}.isdisjoint(modules)


def test_read_chunks_suggests_query_for_date_mapped_to_status(read_file):
    with pytest.raises(DataError, match=r"holds dates.*feeds.packages.query"):
        read_file("packages", "package_id,EndDate\nA,2026-01-05", columns={"status": "EndDate"})
