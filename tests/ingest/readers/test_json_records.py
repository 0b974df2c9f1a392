import gzip
import json

import pandas as pd
import pytest

from helpers import check, lines
from tripmix import DataError

RECORDS = """
    {"touristId":1234567890123456789,"package_id":7.0,"travel_date":"2025-03-14","price":1.234}

    {"travel_date": 1741953600000, "tourist_id": "007", "package_id": "12E3", "more": {"a": 1}}
    {"tourist_id": "cut", "package_id":
    [1, 2]
    {"tourist_id": "Zo\\u00eb", "package_id": "7", "travel_date": "14.03.2025", "price": "9,50"}
    """


@pytest.mark.parametrize("suffix", [".jsonl", ".json.gz"])
def test_read_json_accepts_types_that_change_between_lines(suffix):
    content = lines(RECORDS).encode()
    checked = check("bookings", gzip.compress(content) if "gz" in suffix else content, suffix)
    assert checked.clean[["tourist_id", "package_id", "price"]].fillna(0).values.tolist() == [
        ["1234567890123456789", "7", 1.234],
        ["007", "12E3", 0],
        ["Zoë", "7", 9.5],
    ]
    assert (checked.clean["travel_date"] == pd.Timestamp("2025-03-14")).all()
    assert checked.quarantine["line"].tolist() == [4, 5]


def test_read_json_accepts_single_line_without_line_end():
    assert check("packages", '{"package_id": "A"}', ".jsonl").counts.loaded == 1


def test_read_json_takes_each_column_from_one_key():
    content = '{"package_id": "A", "price_eur": 5, "price": 600, "currency": "JPY"}'
    assert check("packages", content, ".jsonl").clean[["price", "currency"]].values.tolist() == [
        [600, "JPY"]
    ]


def test_read_json_reports_key_of_malformed_line():
    content = '{"package_id": "A"}\n{"package_id": "B", "name": "5" x"}'
    assert check("packages", content, ".jsonl").package_ids == ["A", "B"]


def test_read_json_refuses_object_as_id_and_accepts_empty_file():
    with pytest.raises(DataError, match="package_id holds objects"):
        check("packages", '{"package_id": {"$oid": "ab"}}', ".jsonl")
    assert check("searches", b"", ".jsonl").counts.read == 0


PACKAGES = [{"package_id": "007", "price": 1.234}, {"package_id": 8, "landscape_ids": ["a", 1]}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        PACKAGES,
        {"status": "OK", "item": PACKAGES},
        {"errors": [], "links": [{"href": "x"}], "result": {"data": PACKAGES}},
        {"removed": [{"package_id": "X"}], "packages": PACKAGES},
    ],
)
def test_read_json_finds_array_of_records(read_file, document, indent):
    result = read_file("packages", json.dumps(document, indent=indent), ".json")
    assert result.lines == [1, 2]
    assert result.columns == {
        "package_id": ["007", "8"],
        "price": ["1.234e0", ""],
        "landscape_ids": ["", '["a", 1]'],
    }


@pytest.mark.parametrize("content", ["[]", '{"packages": []}', "\n"])
def test_read_json_accepts_empty_array(read_file, content):
    assert read_file("packages", content, ".json").lines == []


def test_read_json_accepts_concatenated_indented_objects(read_file):
    content = "\n".join(json.dumps(package, indent=2) for package in PACKAGES)
    assert read_file("packages", content, ".json").columns["package_id"] == ["007", "8"]


def test_read_json_refuses_several_matching_arrays(read_file):
    with pytest.raises(DataError, match=r"several of its arrays .*: old, new"):
        read_file("packages", json.dumps({"old": PACKAGES, "new": PACKAGES}), ".json")


def test_read_json_refuses_truncated_array_without_quoting_it(read_file):
    with pytest.raises(DataError, match="Is it whole") as error:
        read_file("packages", json.dumps(PACKAGES)[:-9], ".json")
    assert "007" not in str(error.value)


@pytest.mark.parametrize("template", ["[%s]", "%s\n{}\n"])
@pytest.mark.parametrize("digits", ["1197596843.1673515099", "100.1797240000", "9" * 25])
def test_read_json_keeps_digits_of_numbers(read_file, template, digits):
    result = read_file("packages", template % f'{{"package_id": {digits}}}', ".json")
    assert result.columns["package_id"][0] == digits


def test_check_refuses_json_id_that_was_a_float():
    with pytest.raises(DataError, match="digits are lost"):
        check("packages", '{"package_id": 1.2345678901234568e+18}', ".jsonl")


def test_read_json_maps_dotted_names(read_file):
    content = '{"tour_id": "x", "tour": {"id": 7, "cost": {"eur": 5}}}\n{"tour": null}\n'
    columns = {"package_id": "tour.id", "price": ["tour.cost.eur", ""]}
    result = read_file("packages", content, ".jsonl", columns=columns)
    assert result.columns == {"package_id": ["7", ""], "price": ["5", ""]}


def test_read_json_prefers_top_level_field_to_nested_one(read_file):
    content = '{"package_id": "A", "package": {"id": "B"}, "cost": {"eur": 5}}'
    result = read_file("packages", content, ".jsonl", columns={"price": "cost.eur"})
    assert result.columns["package_id"] == ["A"]


@pytest.mark.parametrize("columns", [{}, {"package_id": "_airbyte_data.package_id"}])
def test_read_json_unwraps_airbyte_records(read_file, columns):
    content = '{"_airbyte_raw_id": "0", "_airbyte_data": {"package_id": "A", "status": "draft"}}'
    result = read_file("packages", content, ".jsonl", columns=columns)
    assert result.columns == {"package_id": ["A"], "status": ["draft"]}


def test_check_suggests_query_for_key_value_list():
    content = '{"params": [{"key": "tour", "value": "A"}]}\n' * 2
    with pytest.raises(DataError, match=r"feeds\.packages\.query"):
        check("packages", content, ".jsonl", columns={"package_id": "params.tour"})


@pytest.mark.parametrize("template", ["[%s]", "%s\n{}\n"])
def test_read_json_reads_nan_as_no_value(read_file, template):
    record = json.dumps({"package_id": "A", "name": ": NaN, ", "price": float("nan")})
    result = read_file("packages", template % record, ".json")
    assert result.rows.values.tolist()[0] == ["A", ": NaN, ", ""]
