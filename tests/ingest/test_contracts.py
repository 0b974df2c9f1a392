import pandas as pd
import pytest

from helpers import check
from tripmix import DataError
from tripmix.data_contracts import gate

HEADERS = {
    "bookings": "tourist_id,package_id,travel_date,price,booked_at,booking_id,status,updated_at\n"
    "t,p,2025-01-01,10,,,,\n",
    "itineraries": "package_id,landscape_id\nA,x\n",
    "packages": "package_id,price,available_from,available_to,updated_at\nA,1,,9999-12-31,\n",
    "landscapes": "landscape_id,area\nx,NA\n",
    "searches": "user_id,destination,searched_at\nu,PAR,2025-01-01\n",
}


@pytest.mark.parametrize(
    ("feed", "row", "reason"),
    [
        ("bookings", ",p,2025-01-01,,,B,,", "tourist_id is empty"),
        ("bookings", "t,,2025-01-01,,,,cancelled,", "package_id is empty"),
        ("bookings", "t,p,,,,,,", "travel_date is empty"),
        ("bookings", "t,p,soon,,,,,", "travel_date is not a date"),
        ("bookings", "t,p,1900-01-01,,,,,", "travel_date is a placeholder"),
        ("bookings", "t,p,9999-12-31,,,,,", "travel_date is a placeholder"),
        ("bookings", "t,p,2025-01-01,free,,,,", "price is not a number"),
        ("bookings", "t,p,2025-01-01,-5,,,,", "price is negative"),
        ("bookings", "t,p,2025-01-01,1e99,,,,", "price is too large"),
        ("bookings", "t,p,2025-01-01,,once,,,", "booked_at is not"),
        ("bookings", "t,p,2025-01-01,,1970-01-01,,,", "booked_at is a placeholder"),
        ("bookings", "t,p,2025-01-01,,,,maybe,", "status is unknown"),
        ("bookings", "t,p,2025-01-01,,,,,once", "updated_at is not"),
        ("bookings", "t,p,2025-01-01,,,,,0001-01-01", "updated_at is a placeholder"),
        ("itineraries", ",x", "package_id is empty"),
        ("itineraries", "B,", "landscape_id is empty"),
        ("packages", ",1,,,", "package_id is empty"),
        ("packages", "B,-1,,,", "price is negative"),
        ("packages", "B,1.2.3,,,", "price is not a number"),
        ("packages", "B,1,x,,", "available_from is not"),
        ("packages", "B,1,,x,", "available_to is not"),
        ("packages", "B,1,2025-02-01,2025-01-31,", "available_to is before"),
        ("packages", "B,1,,,x", "updated_at is not"),
        ("packages", "B,1,,,\nB,2,,,", "listed twice"),
        ("packages", "B,1,,,2025-01-01\nB,2,,,2025-01-01", "listed twice"),
        ("landscapes", "y,", "area is empty"),
        ("landscapes", ",A", "landscape_id is empty"),
        ("landscapes", "y,A\ny,B", "listed twice"),
        ("searches", "u,,2025-01-01", "destination is empty"),
        ("searches", "u,PAR,never", "searched_at is empty, or not"),
        ("searches", "u,PAR,1970-01-01", "searched_at is a placeholder"),
    ],
)
def test_a_bad_row_is_quarantined_with_its_line_and_reason(feed, row, reason):
    checked = check(feed, HEADERS[feed] + row)
    assert len(checked.clean) == 1
    assert checked.quarantine["line"][0] == 3
    assert reason in checked.quarantine["reason"][0]


@pytest.mark.parametrize(
    ("feed", "row"),
    [
        ("bookings", ",,,,,B1,Canceled,"),
        ("bookings", "t,q,2025-01-01,-10,,,refunded,"),
        ("bookings", "t,q,2025-01-01,0,NULL,NULL,CONFIRMED,\\N"),
        ("packages", "B,,2025-01-01,2025-01-01,"),
        ("packages", "B,1,,,2025-01-01\nB,2,,,2025-02-01"),
        ("landscapes", "x,NA"),
    ],
)
def test_a_good_row_passes(feed, row):
    assert check(feed, HEADERS[feed] + row).quarantine.empty


def test_a_setting_maps_a_status():
    checked = check(
        "bookings",
        HEADERS["bookings"] + "u,p,2025-01-01,,,,Storno,",
        statuses={"storno": "cancelled"},
    )
    assert checked.clean["status"].tolist() == ["live", "cancelled"]


def test_a_search_with_no_user_is_skipped_and_not_bad():
    counts = check("searches", HEADERS["searches"] + ",PAR,2025-01-01\n" * 20).counts
    assert (counts.read, counts.loaded, counts.skipped, counts.quarantined) == (21, 1, 20, 0)


@pytest.mark.parametrize(
    ("feed", "rows"),
    [
        ("itineraries", "B,x\nB,\n"),
        ("itineraries", "B,x\nB,y,z\n"),
        ("bookings", "u,p,2025-01-01,,,B1,,\nv,p,never,,,B1,,\n"),
    ],
)
def test_a_set_is_quarantined_whole(feed, rows):
    checked = check(feed, HEADERS[feed] + rows)
    assert checked.quarantine["line"].tolist() == [3, 4]
    assert "another row" in checked.quarantine["reason"][0]


def test_one_booking_id_for_a_whole_file_is_refused():
    with pytest.raises(DataError, match="share this booking_id"):
        check(
            "bookings",
            HEADERS["bookings"] + "".join(f"t{n},p,2025-01-01,,,0,,\n" for n in range(1001)),
        )


def searches(good, bad, **options):
    rows = "u,PAR,2025-01-01\n" * good + "u,,2025-01-01\n" * bad
    return check("searches", "user_id,destination,searched_at\n" + rows, **options)


@pytest.mark.parametrize(("good", "bad"), [(1, 5), (490, 10)])
def test_a_few_or_two_percent_of_bad_rows_are_let_through(good, bad):
    assert searches(good, bad).counts.quarantined == bad


@pytest.mark.parametrize(("good", "bad"), [(1, 6), (489, 11)])
def test_more_refuse_the_file_unless_the_feed_allows_them(good, bad):
    with pytest.raises(DataError, match=rf"(?s){bad} of its.*max_bad_share.*destination is empty"):
        searches(good, bad)
    assert searches(good, bad, max_bad_share=0.9).counts.quarantined == bad


@pytest.mark.parametrize(
    ("feed", "text", "message"),
    [
        (
            "bookings",
            "tourist,package_id,travel_date\nt,p,2025-01-01",
            r'(?s)are tourist, package_id.*\[feeds.bookings.columns\]\s+tourist_id = "tourist"',
        ),
        ("searches", "destination,searched_at\nPAR,2025-01-01", "no column user_id"),
        ("bookings", "booking_id,status\nB1,cancelled\nB2,confirmed", "no column tourist_id"),
    ],
)
def test_a_missing_column_refuses_the_file(feed, text, message):
    with pytest.raises(DataError, match=message):
        check(feed, text)


def test_a_file_of_cancellations_needs_only_their_keys():
    assert check("bookings", "booking_id,status\nB1,cancelled").counts.loaded == 1


def test_a_rule_that_crashes_stops_the_gate():
    with pytest.raises(RuntimeError, match="could not be checked"):
        gate.failures(pd.DataFrame({"package_id": ["A"]}), "feeds/itineraries")


def test_rows_of_later_batches_keep_their_index(monkeypatch):
    monkeypatch.setattr(gate, "_BATCH_ROWS", 2)
    rows = pd.DataFrame(
        {"package_id": "A", "landscape_id": ["x", None, "y", "z", None]}, range(10, 15)
    )
    assert gate.failures(rows, "feeds/itineraries").index.tolist() == [11, 14]
