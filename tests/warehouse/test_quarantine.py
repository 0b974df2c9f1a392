"""The quarantine command, and users' own expectations."""

import json

import great_expectations as gx
import pytest
from great_expectations import expectations as gxe

from helpers import command
from tripmix import UsageError
from tripmix.ingest.readers import decoding

SEARCHES = "user_id,destination,market,searched_at\nu,A,DE,2025-08-01\nv,B,XX,2019-08-01\n"


def listed(desk, *options):
    done = command("quarantine", "--json", "--workspace", desk.workspace.root, *options)
    return [(row["file"], row["line"], row["reason"]) for row in json.loads(done.stdout)["rows"]]


def expect(desk, *expectations):
    suite = gx.ExpectationSuite(name="ours", expectations=list(expectations))
    (folder := desk.workspace.root / "expectations").mkdir(exist_ok=True)
    (folder / "searches.json").write_text(json.dumps(suite.to_json_dict()))


@pytest.mark.integration
def test_a_corrected_file_loads_its_bad_rows_and_leaves_the_others_listed(desk):
    rows = "tourist_id,package_id,travel_date,price\nann,A,2025-01-01,{}\nbob,A,soon,1\n"
    desk.ingest(bookings=rows.format(-5))
    shown = command("quarantine", "--workspace", desk.workspace.root).stdout
    assert all(text in shown for text in ("inbox/bookings.csv", "price is negative", '"-5"'))
    desk.ingest(bookings=rows.format(5))
    assert desk.trips("2025-09-01") == ["ann:A"]
    assert listed(desk) == [("inbox/bookings.csv", 3, "travel_date is not a date")]
    assert [row[1] for row in listed(desk, "bookings", "--all")] == [2, 3]


@pytest.mark.parametrize(
    "expectation",
    [
        gxe.ExpectColumnValuesToBeInSet(column="market", value_set=["DE"]),
        gxe.ExpectColumnValuesToBeBetween(column="searched_at", min_value="2020-01-01"),
        gxe.ExpectColumnValuesToNotBeInSet(column="searched_at", value_set=["2019-08-01"]),
    ],
)
def test_an_own_expectation_quarantines_rows_until_it_is_lifted(desk, expectation):
    expect(desk, expectation)
    (problem,) = desk.ingest(searches=SEARCHES)["searches.csv"].problems
    assert (problem.lines, "(searches.json)" in problem.reason) == ([3], True)
    expect(desk)
    assert desk.ingest()["searches.csv"].counts.quarantined == 0
    assert sorted(desk.query("select user_id from searches")) == [("u",), ("v",)]


def test_severity_and_mostly_mean_what_they_do_in_great_expectations(desk):
    rule = {"column": "market", "value_set": ["DE"]}
    expect(
        desk,
        gxe.ExpectColumnValuesToBeInSet(**rule, mostly=0.5),
        gxe.ExpectColumnValuesToBeInSet(**rule, severity="warning", description="odd market"),
    )
    outcome = desk.ingest(searches=SEARCHES)["searches.csv"]
    assert (outcome.counts.loaded, outcome.notes) == (2, ["warning: odd market (searches.json)"])


def test_an_expectation_of_the_table_sees_all_of_it_and_refuses_the_file(desk, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 500)
    expect(desk, gxe.ExpectTableRowCountToBeBetween(max_value=50))
    refusal = desk.ingest(searches=SEARCHES + "w,C,DE,2025-08-01\n" * 98)["searches.csv"].refusal
    assert "observed: 100" in refusal


def test_a_suite_that_cannot_be_applied_stops_the_ingest(desk):
    expect(desk, gxe.ExpectColumnValuesToNotBeNull(column="email"))
    with pytest.raises(UsageError, match=r"searches.json.*The columns of searches are"):
        desk.ingest(searches=SEARCHES)
    (desk.workspace.root / "expectations" / "searches.json").write_text("{")
    with pytest.raises(UsageError, match="not a Great Expectations suite"):
        desk.ingest()
