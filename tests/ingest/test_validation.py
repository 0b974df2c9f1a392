"""Placeholders, statuses, future times and missing columns."""

import json
from datetime import date, timedelta

import pytest

from helpers import check, said
from tripmix import DataError, UsageError

ORDERS = "booking_id,tourist_id,package_id,travel_date,status\n"
SEARCHES = "user_id,destination,market,searched_at\n"


def build_orders(*rows):
    return ORDERS + "".join("{},{},{},2025-12-01,{}\n".format(*row.split(",")) for row in rows)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1,ann,A,refunded", "1,ann,B,", "2,bob,A,paid"], "ccl"),
        (["1,ann,B,", "1,bob,A,refunded", "2,cy,A,paid", "2,cy,B,"], "ccll"),
        (["1,ann,A,refunded", "1,ann,B,"], "cc"),
        (["1,ann,A,cancelled", "1,ann,B,", "2,bob,A,"], "cll"),
        (["1,ann,A,cancelled", "1,bob,A,"], "cl"),
    ],
)
def test_empty_status_inherits_cancellation_where_file_shows_it(rows, expected):
    assert "".join(check("bookings", build_orders(*rows)).clean["status"].str[0]) == expected


def test_empty_status_with_both_meanings_is_refused_until_mapped():
    rows = build_orders("1,ann,A,refunded", "1,ann,B,", "2,bob,A,paid", "3,cy,A,")
    with pytest.raises(DataError, match=r'line 3 has no status.*"" = "inherited"'):
        check("bookings", rows)
    for meaning, expected in (("inherited", "cancelled"), ("live", "live")):
        assert check("bookings", rows, statuses={"": meaning}).clean["status"][1] == expected


def test_rebooked_has_no_built_in_meaning():
    checked = check("bookings", build_orders("1,ann,A,rebooked"))
    assert "status is unknown" in checked.quarantine["reason"].item()


def test_dates_in_status_column_suggest_a_query():
    checked = check("bookings", build_orders("1,ann,A,2025-05-06"))
    assert "feeds.bookings.query" in checked.notes[0]


def test_rows_with_placeholder_ids_are_skipped():
    rows = ["null,Rome,DE", "undefined,Rome,DE", "u,(not set),DE", "u,nan,DE", "NA,Nan,None"]
    checked = check("searches", SEARCHES + "".join(f"{row},2025-08-01\n" for row in rows))
    assert (checked.counts.skipped, checked.counts.quarantined) == (4, 0)
    clean_rows = checked.clean[["user_id", "destination", "market"]].fillna("")
    assert clean_rows.values.tolist() == [["NA", "Nan", ""]]


def test_cancellation_with_placeholders_beside_its_key_still_cancels():
    checked = check("bookings", build_orders("1,null,null,cancelled", "2,null,A,paid"))
    assert (checked.clean["booking_id"].tolist(), checked.counts.skipped) == (["1"], 1)


def test_dominant_tourist_is_refused_until_declared(desk):
    rows = [f"{number},{number if number <= 120 else 0},0,paid" for number in range(1, 200)]
    refusal = desk.ingest(bookings=build_orders(*rows))["bookings.csv"].refusal
    desk.configure("[feeds.bookings]" + refusal.rpartition("tripmix.toml:")[2])
    counts = desk.ingest()["bookings.csv"].counts
    assert (counts.loaded, counts.skipped) == (120, 79)
    assert check("bookings", build_orders(*rows), max_person_share=1).counts.loaded == 199


def test_dominant_tourist_refusal_omits_a_personal_id():
    rows = [
        f"{number},{number if number <= 120 else 'ann@example.org'},A,paid" for number in range(200)
    ]
    with pytest.raises(DataError, match="first on line 123") as refusal:
        check("bookings", build_orders(*rows))
    assert "ann@" not in str(refusal.value)


@pytest.mark.parametrize(
    ("feed", "text"),
    [
        ("searches", SEARCHES + "u,Rome,DE,{}\n"),
        ("bookings", "booking_id,status,updated_at\nB1,cancelled,{}\n"),
        ("bookings", "tourist_id,package_id,travel_date,booked_at\nann,A,2025-01-01,{}\n"),
        ("packages", "package_id,updated_at\nA,{}\n"),
    ],
)
def test_future_time_is_quarantined(feed, text):
    checked = check(feed, text.format(date.today() + timedelta(days=400)))
    assert "future" in checked.quarantine["reason"].item()


def test_search_days_ahead_does_not_hide_stale_feed(desk):
    soon = date.today() + timedelta(days=5)
    desk.ingest(searches=f"{SEARCHES}u,Rome,DE,2025-08-01\nu,Oslo,DE,{soon}\n")
    status = json.loads(said("status", "--json", "--workspace", str(desk.workspace.root)))
    assert status["freshness"] == {"searches": "2025-08-01"}


def test_missing_mapped_column_is_refused_unless_allowed():
    rows = build_orders("1,ann,A,cancelled").replace("status", "Booking state")
    with pytest.raises(DataError, match=r'(?s)no column Booking status.*"Booking state"\]'):
        check("bookings", rows, columns={"status": "Booking status"})
    assert check("bookings", rows, columns={"status": ["Booking status", ""]}).counts.loaded == 1


def test_file_of_cancellations_may_lack_mapped_columns():
    columns = {"price": "Total", "tourist_id": "Guest"}
    assert check("bookings", "booking_id,status\n1,void\n", columns=columns).counts.loaded == 1


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "expect_column_values_to_be_betwen", "kwargs": {"column": "market"}},
        {"type": "expect_column_values_to_be_in_set", "kwargs": {"colum": "market"}},
    ],
)
def test_expectation_that_cannot_be_built_stops_the_ingest(desk, rule):
    (directory := desk.workspace.root / "expectations").mkdir()
    (directory / "searches.json").write_text(json.dumps({"name": "ours", "expectations": [rule]}))
    with pytest.raises(UsageError, match=r"searches\.json"):
        desk.ingest(searches=SEARCHES + "u,Rome,DE,2025-08-01\n")
    assert desk.query("from searches") == []
