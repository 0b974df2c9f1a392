from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.parsing.columns import ColumnParser
from tripmix.ingest.parsing.nested_feeds import extract_nested_rows
from tripmix.settings.feeds import Feeds


def get_values(rows):
    return [None if pd.isna(value) else value for value in rows["value"]]


@pytest.mark.parametrize("column_type", ["id", "optional id"])
@pytest.mark.parametrize("fraction", [".0", ",0", ".00"])
def test_id_loses_fraction_when_whole_column_has_one(parse, column_type, fraction):
    rows = parse(column_type, [f"5001{fraction}", None], ["nan", "NULL"], [f"70{fraction}"])
    assert get_values(rows) == ["5001", None, None, None, "70"]


@pytest.mark.parametrize("ids", [["1.0", "1.1"], ["7.0", "7"], ["1.000", "2.000"], ["007.0"]])
def test_id_keeps_fraction_in_mixed_column(parse, ids):
    assert get_values(parse("id", ids)) == ids
    assert get_values(parse("id", *([value] for value in ids))) == ids
    assert get_values(parse("id", *([value] for value in reversed(ids)))) == ids[::-1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.0|2.0", "3.0"], ["1", "2", "3"]),
        (["[1.0, 2.0]", "[3.0, nan]"], ["1", "2", "3"]),
        (["[1. 2.]", "[ 3. nan]"], ["1", "2", "3"]),
        (["1.0|1.1", "3.0"], ["1.0", "1.1", "3.0"]),
        (pa.array([[1.0, 2.0], [3.0, None]]), ["1", "2", "3"]),
        (pa.array([[Decimal("1.000")], [Decimal("3.000")]]), ["1", "3"]),
    ],
)
def test_list_items_follow_rule_for_ids(cells, expected):
    dtype = pd.ArrowDtype(cells.type) if isinstance(cells, pa.Array) else "str"
    raw = pd.DataFrame({"package_id": ["A", "B"], "landscape_ids": pd.array(cells, dtype)})
    settings = Feeds().get_feed("packages")
    rows = ColumnParser(FEEDS["packages"], settings).parse_table(raw)
    feed, items = extract_nested_rows(FEEDS["packages"], rows, settings)
    parsed = ColumnParser(feed, Feeds().get_feed(feed.name)).parse_table(items)
    assert parsed["landscape_id"].tolist() == expected


def test_placeholder_in_required_id_is_flagged(parse):
    rows = parse("id", ["null", "(not set)", "NULL", "\\N", "#N/A", None, "NA", "Nan"])
    assert get_values(rows) == [None] * 6 + ["NA", "Nan"]
    assert rows["has_placeholder"].tolist() == [True] * 2 + [False] * 6


@pytest.mark.parametrize("column_type", ["optional id", "text"])
def test_placeholder_in_other_column_is_only_missing(parse, column_type):
    rows = parse(column_type, ["undefined", "a"])
    assert get_values(rows) == [None, "a"]
    assert not rows["has_placeholder"].any()


def test_configured_placeholder_covers_float_spelling(parse):
    rows = parse("id", ["0.0", "0", "10.0"], placeholders={"value": ["0"]})
    assert get_values(rows) == [None, None, "10"]
    assert rows["has_placeholder"].tolist() == [True, True, False]


def test_status_maps_built_in_and_configured_spellings(parse):
    text = ["Confirmed", "CXL.", "No_Show", "no-show", "paid", "Rebooked", None]
    rows = parse("status", text, statuses={"No show": "void", "paid": "cancelled"})
    assert get_values(rows) == ["live", *["cancelled"] * 4, "Rebooked", "live"]
    assert rows["value_given"].tolist() == [True] * 6 + [False]


@pytest.mark.parametrize(("setting", "expected"), [("void", "cancelled"), ("inherited", "live")])
def test_empty_status_follows_setting(parse, setting, expected):
    rows = parse("status", [" ", "NULL", "-"], statuses={"": setting})
    assert get_values(rows) == [expected, expected, "-"]


def test_count_is_whole_and_not_negative(parse):
    text = ["0", "12", "3.0", "2.6", "-1", "many", "1.000", "9" * 30, "N/A"]
    rows = parse("count", text, pa.array([4.0, 2.6, None]))
    assert get_values(rows) == [0, 12, 3, *[None] * 6, 4, None, None]
    assert rows["value_given"].tolist() == [True] * 8 + [False, True, True, False]
    assert rows["value"].dtype == "Int64"


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("row_count", [0, 2])
def test_column_parser_returns_every_column_when_all_are_absent(feed, row_count):
    parser = ColumnParser(FEEDS[feed], Feeds().get_feed(feed))
    rows = parser.parse_table(pd.DataFrame(index=range(row_count)))
    assert set(rows) >= {*FEEDS[feed].columns, "has_placeholder"}
    assert len(rows) == row_count
