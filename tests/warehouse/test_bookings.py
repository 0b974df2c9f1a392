"""The desk loads on Wednesday 2025-09-03 unless told otherwise, in the week of Monday 09-01."""

import pytest

PLAIN = "tourist_id,package_id,travel_date\n"
KEYED = "booking_id,tourist_id,package_id,travel_date,status\n"
DATED = "booking_id,tourist_id,package_id,travel_date,booked_at,status,updated_at\n"
BOOKED = "B1,ann,A,2025-12-01,2025-05-01,confirmed,2025-05-01\n"
CANCELLED = "B1,ann,A,2025-12-01,2025-05-01,cancelled,2025-06-10\n"
NOW, NEXT_WEEK = "2025-09-01", "2025-09-08"


def test_overwritten_and_overlapping_files_neither_lose_nor_double_a_row(desk):
    desk.ingest(bookings=PLAIN + "ann,A,2025-01-01\nbob,A,2025-01-02\n")
    counts = desk.ingest(bookings=PLAIN + "bob,A,2025-01-02\ncy,B,2025-01-03\n" * 2)[
        "bookings.csv"
    ].counts
    assert (counts.read, counts.loaded, counts.duplicate) == (4, 1, 3)
    assert desk.trips(NOW) == ["ann:A", "bob:A", "cy:B"]


def test_a_booking_counts_from_booked_at_and_the_window_is_half_open(desk):
    desk.ingest(
        bookings=DATED
        + "B1,ann,A,2025-12-01,2025-05-05 00:00,,\nB2,bob,A,2025-12-01,2025-05-04 23:59,,\n"
    )
    assert desk.trips("2025-05-05") == ["bob:A"]


def test_without_booked_at_it_counts_from_its_travel_or_its_load(desk):
    desk.ingest(bookings=PLAIN + "ann,A,2025-08-20\nbob,A,2025-12-24\n")
    assert desk.trips("2025-08-18") == []
    assert desk.trips("2025-08-25") == ["ann:A"]
    assert desk.trips(NOW) == ["ann:A", "bob:A"]


def test_a_late_booking_belongs_to_its_own_time(desk):
    desk.ingest("2025-10-01", bookings=DATED + BOOKED)
    assert desk.trips("2025-05-05") == ["ann:A"]


@pytest.mark.parametrize(
    "files",
    [
        [BOOKED, CANCELLED],
        [CANCELLED, BOOKED],
        [BOOKED + CANCELLED],
        [CANCELLED],
        [BOOKED, "B1,,,,,cancelled,2025-06-10\n"],
        ["B1,,,,,cancelled,2025-06-10\n", BOOKED],
        ["B1,,,,,cancelled,2025-06-10\n" + BOOKED],
        [BOOKED, CANCELLED, BOOKED + "B2,bob,A,2026-12-01,2026-05-01,,\n"],
        [BOOKED, ",ann,A,2025-12-01,,cancelled,2025-06-10\n"],
    ],
)
def test_a_dated_cancellation_counts_from_its_date_however_it_arrives(desk, files):
    for rows in files:
        desk.ingest(bookings=DATED + rows)
    assert desk.trips("2025-06-09") == ["ann:A"]
    assert desk.trips("2025-06-16") == []


@pytest.mark.parametrize("key", ["B1", ""])
def test_an_undated_cancellation_counts_from_its_load_and_an_old_export_cannot_undo_it(desk, key):
    live = f"{key},ann,A,2025-01-01,confirmed\n"
    desk.ingest(bookings=KEYED + live)
    desk.ingest("2025-09-10", bookings=KEYED + live.replace("confirmed", "cancelled"))
    old_export = desk.ingest("2025-09-17", bookings=KEYED + live + "B3,cy,A,2025-01-01,\n")
    assert 'mode = "snapshot"' in old_export["bookings.csv"].refusal
    desk.ingest("2025-09-17", bookings=KEYED + "B2,bob,A,2025-01-01,\n")
    assert desk.trips(NOW) == ["ann:A", "bob:A"]
    assert desk.trips(NEXT_WEEK) == desk.trips("2025-09-22") == ["bob:A"]


def test_a_booking_first_seen_as_cancelled_with_no_date_was_never_a_trip(desk):
    desk.ingest(bookings=KEYED + "B1,ann,A,2025-01-01,cancelled\n")
    assert desk.trips("2025-02-03") == desk.trips(NOW) == []


def test_an_undated_cancellation_that_arrives_before_its_booking_still_cancels(desk):
    desk.ingest(bookings="booking_id,status\nB1,cancelled\n")
    desk.ingest("2025-09-10", bookings=KEYED + "B1,ann,A,2025-01-01,\n")
    assert desk.trips(NEXT_WEEK) == []


def test_an_undated_cancellation_wins_over_a_booking_of_the_same_week(desk):
    desk.ingest(bookings=DATED + "B1,ann,A,2025-12-01,2025-09-02,,\n")
    desk.ingest("2025-09-04", bookings="booking_id,status\nB1,cancelled\n")
    assert desk.trips(NEXT_WEEK) == []


@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_cancelled_trip_can_be_booked_again(desk, in_one_file):
    rows = [",ann,A,2025-12-01,2025-05-01,cancelled,\n", ",ann,A,2025-12-01,2025-09-09,,\n"]
    if not in_one_file:
        desk.ingest(bookings=DATED + rows.pop(0))
    desk.ingest("2025-09-10", bookings=DATED + "".join(rows))
    assert (desk.trips(NEXT_WEEK), desk.trips("2025-09-15")) == ([], ["ann:A"])


def test_an_amendment_leaves_earlier_weeks_alone(desk):
    desk.ingest(bookings=DATED + BOOKED)
    desk.ingest(bookings=DATED + "B1,ann,B,2025-12-08,2025-05-01,,2025-07-01\n")
    assert (desk.trips("2025-06-30"), desk.trips("2025-07-07")) == (["ann:A"], ["ann:B"])


def test_the_rows_of_a_booking_are_replaced_as_a_set(desk):
    ann, bob, cy = (f"B1,{name},A,2025-01-01,\n" for name in ("ann", "bob", "cy"))
    desk.ingest(bookings=KEYED + ann + bob)
    desk.ingest("2025-09-10", bookings=KEYED + ann + cy)
    desk.ingest("2025-09-17", bookings=KEYED + cy)
    desk.ingest("2025-09-24", bookings=KEYED + bob + ann)
    assert desk.trips(NOW) == ["ann:A", "bob:A"]
    assert desk.trips(NEXT_WEEK) == ["ann:A", "cy:A"]
    assert desk.trips("2025-09-15") == desk.trips("2025-09-29") == ["cy:A"]


def test_part_of_an_old_export_cannot_revive_a_group(desk):
    ann, bob = "B1,ann,A,2025-01-01,\n", "B1,bob,A,2025-01-01,\n"
    for rows in (ann + bob, "B1,,,,cancelled\n", ann):
        desk.ingest(bookings=KEYED + rows)
    assert desk.trips(NOW) == []


def test_a_change_to_one_travellers_row_keeps_the_others(desk):
    bob = BOOKED.replace("ann", "bob")
    desk.ingest(bookings=DATED + BOOKED + bob)
    desk.ingest(bookings=DATED + CANCELLED + bob)
    assert (desk.trips("2025-06-09"), desk.trips(NOW)) == (["ann:A", "bob:A"], ["bob:A"])


def test_one_traveller_can_have_two_trips_in_a_booking_and_cancel_one(desk):
    desk.ingest(
        bookings=KEYED
        + "B1,ann,A,2025-01-01,\nB1,ann,B,2025-01-05,\nB1,ann,C,2025-01-09,cancelled\n"
    )
    assert desk.trips(NOW) == ["ann:A", "ann:B"]


def test_a_new_price_without_a_booking_id_amends_the_trip(desk):
    header = "tourist_id,package_id,travel_date,price\n"
    desk.ingest(bookings=header + "ann,A,2025-01-01,200\n")
    desk.ingest("2025-09-10", bookings=header + "ann,A,2025-01-01,150\n")
    assert [desk.snapshot(day).bookings["price"].item() for day in (NOW, NEXT_WEEK)] == [200, 150]


def test_exports_that_gain_a_booking_id_double_nothing(desk):
    desk.ingest(bookings=PLAIN + "ann,A,2025-01-01\n")
    desk.ingest(bookings=KEYED + "B1,ann,A,2025-01-01,\n")
    assert desk.trips(NOW) == ["ann:A"]


def test_a_later_export_with_a_booking_id_leaves_earlier_weeks_alone(desk):
    desk.ingest(bookings=PLAIN + "ann,A,2025-12-01\n")
    desk.ingest("2025-09-17", bookings=KEYED + "B1,ann,A,2025-12-01,cancelled\n")
    assert (desk.trips(NEXT_WEEK), desk.trips("2025-09-15")) == (["ann:A"], [])


def test_files_of_one_ingest_load_in_the_order_of_their_names(desk):
    desk.drop("bookings-2.csv", KEYED + "B1,ann,B,2025-01-01,\n")
    desk.drop("bookings-1.csv", KEYED + "B1,ann,A,2025-01-01,\n")
    desk.ingest()
    assert desk.trips(NOW) == ["ann:B"]


def test_times_are_in_their_feeds_zone_and_dates_are_never_converted(desk):
    desk.configure("timezone = 'Asia/Tokyo'\n[feeds.bookings]\ntimezone = 'Europe/London'")
    rows = "B1,ann,A,2025-12-01,2025-05-04 15:59,,\nB2,bob,A,2025-12-01,2025-05-04 16:00,,\n"
    desk.ingest(
        bookings=DATED + rows + "B3,cy,A,2025-05-04,,,\nB4,di,A,2025-12-01,2025-05-04T15:00Z,,\n"
    )
    assert desk.trips("2025-05-05") == ["ann:A", "cy:A"]


def row(tourist, package, updated_at, status=""):
    return f"B1,{tourist},{package},2025-12-01,2025-05-01,{status},{updated_at}\n"


def test_travellers_whose_rows_change_on_different_days_are_all_there_between(desk):
    changed = row("ann", "A", "2025-06-04", "paid") + row("bob", "B", "2025-06-11")
    desk.ingest(bookings=DATED + row("ann", "A", "2025-05-01") + row("bob", "A", "2025-05-01"))
    desk.ingest(bookings=DATED + changed)
    assert (desk.trips("2025-06-09"), desk.trips(NOW)) == (["ann:A", "bob:A"], ["ann:A", "bob:B"])


def test_every_traveller_of_a_first_export_counts_from_booked_at(desk):
    rows = (
        row("ann", "A", "2025-05-01")
        + row("bob", "A", "2025-06-11")
        + row("cy", "A", "2025-07-01", "cancelled")
    )
    desk.ingest(bookings=DATED + rows)
    assert desk.trips("2025-05-05") == desk.trips("2025-06-16") == ["ann:A", "bob:A", "cy:A"]
    assert desk.trips(NOW) == ["ann:A", "bob:A"]


def test_an_amendment_in_the_same_file_replaces_the_trip(desk):
    desk.ingest(bookings=DATED + row("ann", "B", "2025-06-11") + row("ann", "A", "2025-05-01"))
    assert (desk.trips("2025-06-09"), desk.trips(NOW)) == (["ann:A"], ["ann:B"])


@pytest.mark.parametrize(
    ("status", "left"), [("paid", ["ann:A", "ann:B"]), ("cancelled", ["ann:A"])]
)
def test_one_leg_of_a_booking_can_change_alone(desk, status, left):
    first = row("ann", "A", "2025-05-01 10:00:00")
    desk.ingest(bookings=DATED + first + row("ann", "B", "2025-05-01 10:00:01"))
    desk.ingest(bookings=DATED + first + row("ann", "B", "2025-06-11", status))
    assert (desk.trips("2025-06-09"), desk.trips(NOW)) == (["ann:A", "ann:B"], left)


def test_a_dated_cancellation_beats_an_undated_change_loaded_before_it(desk):
    desk.ingest(bookings=DATED + row("ann", "A", ""))
    desk.ingest("2025-09-10", bookings=DATED + row("ann", "B", ""))
    desk.ingest("2025-09-17", bookings=DATED + "B1,,,,,cancelled,2025-09-09\n")
    assert (desk.trips(NEXT_WEEK), desk.trips("2025-09-15")) == (["ann:B"], [])


@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_cancellation_with_a_bare_date_is_the_last_thing_of_its_day(desk, in_one_file):
    rows = [row("ann", "A", "2025-06-10 10:00"), "B1,,,,,cancelled,2025-06-10\n"]
    for text in ["".join(rows)] if in_one_file else rows:
        desk.ingest(bookings=DATED + text)
    assert desk.trips(NOW) == []


def test_one_travellers_cancellation_sent_again_leaves_the_others(desk):
    bob = row("bob", "A", "", "cancelled")
    desk.ingest(bookings=DATED + row("ann", "A", "") + bob)
    desk.ingest(bookings=DATED + bob)
    assert desk.trips(NOW) == ["ann:A"]


def test_a_file_that_is_read_again_cannot_undo_a_later_cancellation(desk):
    for week, rows in enumerate(
        [row("ann", "B", "", "pending"), row("ann", "A", ""), "B1,,,,,cancelled,\n"]
    ):
        desk.drop(f"bookings-{week}.csv", DATED + rows)
        desk.ingest()
    desk.configure("[feeds.bookings]\nstatuses = { pending = 'live' }")
    assert desk.ingest("2025-09-04")["bookings-0.csv"].status == "loaded"
    assert desk.trips(NOW) == []


def test_a_bare_date_in_booked_at_is_not_converted(desk):
    desk.configure("timezone = 'Europe/London'\n[feeds.bookings]\ntimezone = 'Europe/Berlin'")
    desk.ingest(
        bookings=DATED
        + "B1,ann,A,2025-12-01,2025-09-01,,\nB2,bob,A,2025-12-01,2025-09-01 00:00,,\n"
    )
    assert desk.trips(NOW) == ["bob:A"]


def test_a_trip_cancelled_under_its_id_can_be_booked_again_without_one(desk):
    desk.ingest(bookings=DATED + CANCELLED + ",ann,A,2025-12-01,2025-08-25,,\n")
    assert (desk.trips("2025-08-04"), desk.trips(NOW)) == ([], ["ann:A"])
