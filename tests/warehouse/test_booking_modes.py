"""What a delivery of bookings means, with and without `feeds.bookings.mode`."""

import pytest

from helpers import said

HEADER = "booking_id,tourist_id,package_id,travel_date,status,updated_at\n"
NOW = "2025-09-01"


def build_row(booking, tourist, package="A", status="booked", updated_at=""):
    return f"{booking},{tourist},{package},2025-12-01,{status},{updated_at}\n"


def build_group(*tourists, updated_at="2025-05-01"):
    return "".join(build_row("B1", tourist, updated_at=updated_at) for tourist in tourists)


def build_table(numbers):
    """One booking a number, booked on that day of July."""
    rows = (f"B{number},t{number:02},A,2025-12-01,2025-07-{number:02}\n" for number in numbers)
    return "booking_id,tourist_id,package_id,travel_date,booked_at\n" + "".join(rows)


def set_mode(desk, mode):
    desk.configure(f"[feeds.bookings]\nmode = '{mode}'")


def get_effect(result):
    return result.counts.added, result.counts.changed, result.counts.removed


@pytest.mark.parametrize("updated_at", ["2025-06-10", ""])
@pytest.mark.parametrize(
    ("change", "expected"),
    [({"status": "cancelled"}, []), ({"package": "B"}, ["cy:B"])],
    ids=["cancelled", "amended"],
)
def test_row_changes_only_its_traveller_even_if_repeated(desk, change, expected, updated_at):
    desk.ingest(
        bookings=HEADER + build_group("ann", "bob", "cy", updated_at=updated_at and "2025-05-01")
    )
    row = build_row("B1", "cy", updated_at=updated_at, **change)
    assert get_effect(desk.ingest(bookings=HEADER + row)["bookings.csv"]) == (0, 1, 0)
    desk.ingest(bookings=HEADER + row + build_row("B2", "di"))
    assert desk.trips(NOW) == ["ann:A", "bob:A", *expected, "di:A"]


@pytest.mark.parametrize(("mode", "expected"), [(None, 2), ("merge", 3)])
def test_repeated_rows_restate_group_unless_mode_is_merge(desk, mode, expected):
    if mode:
        set_mode(desk, mode)
    desk.ingest(bookings=HEADER + build_group("ann", "bob", "cy"))
    result = desk.ingest(bookings=HEADER + build_group("ann", "bob"))["bookings.csv"]
    assert (len(desk.trips(NOW)), result.counts.removed) == (expected, 3 - expected)


def test_late_row_of_one_traveller_survives_newer_version_of_another(desk):
    desk.ingest(bookings=HEADER + build_group("ann", "bob"))
    desk.ingest(bookings=HEADER + build_row("B1", "bob", "C", updated_at="2025-07-01"))
    desk.ingest(bookings=HEADER + build_row("B1", "ann", "B", updated_at="2025-06-01"))
    desk.ingest(bookings=HEADER + build_row("B1", "bob", "D", updated_at="2025-06-15"))
    assert desk.trips("2025-12-08") == ["ann:B", "bob:C"]


def test_changed_leg_leaves_other_leg_of_traveller(desk):
    desk.ingest(bookings=HEADER + build_row("B1", "ann", "A") + build_row("B1", "ann", "B"))
    desk.ingest(bookings=HEADER + build_row("B1", "ann", "B", "cancelled"))
    assert desk.trips(NOW) == ["ann:A"]


@pytest.mark.parametrize("is_one_ingest", [True, False])
def test_restarted_numbering_is_refused_until_ids_are_ignored(desk, is_one_ingest):
    header = "booking_id,tourist_id,package_id,travel_date,booked_at\n"
    for year, tourists in ((2024, "ab"), (2025, "cd")):
        rows = (f"{n},{t},A,{year}-06-01,{year}-01-0{n}\n" for n, t in enumerate(tourists, 1))
        desk.drop(f"bookings-{year}.csv", header + "".join(rows))
        results = {} if is_one_ingest and year == 2024 else desk.ingest()
    assert 'booking_id = ""' in results["bookings-2025.csv"].refusal
    desk.configure('[feeds.bookings.columns]\nbooking_id = ""')
    desk.ingest()
    assert desk.trips(NOW) == ["a:A", "b:A", "c:A", "d:A"]


def test_undated_change_back_is_refused_until_mode_is_snapshot(desk):
    first = HEADER + build_row("B1", "ann") + build_row("B2", "bob")
    desk.ingest(bookings=first + build_row("B3", "cy"))
    second = build_row("B1", "ann", "B") + build_row("B2", "bob", status="cancelled")
    desk.ingest("2025-09-10", bookings=HEADER + second + build_row("B3", "cy"))
    assert "earlier state" in desk.ingest("2025-09-17", bookings=first)["bookings.csv"].refusal
    set_mode(desk, "snapshot")
    assert get_effect(desk.ingest("2025-09-17")["bookings.csv"]) == (0, 2, 1)
    assert desk.trips("2025-09-08") == ["ann:B", "cy:A"]
    assert desk.trips("2025-09-15") == ["ann:A", "bob:A"]


@pytest.mark.parametrize("names", [["bookings.csv"] * 3, [f"bookings-w{n}.csv" for n in "123"]])
def test_snapshot_with_bytes_of_earlier_one_counts_again(desk, names):
    set_mode(desk, "snapshot")
    for name, package in zip(names, "ABA", strict=True):
        desk.drop(name, HEADER + build_row("B1", "ann", package))
        desk.ingest()
    assert desk.trips(NOW) == ["ann:A"]
    assert {result.status for result in desk.ingest().values()} == {"already loaded"}


@pytest.mark.parametrize(("mode", "expected"), [("snapshot", 9), ("merge", 10)])
@pytest.mark.parametrize("name", ["bookings-2025-09-01.csv", "bookings-2025-09-08.csv"])
def test_export_that_lacks_a_middle_row_is_refused_until_mode_is_set(desk, name, mode, expected):
    desk.drop("bookings-2025-09-01.csv", build_table(range(1, 11)))
    desk.ingest()
    desk.drop(name, build_table([1, 2, 3, 4, 6, 7, 8, 9, 10]))
    assert f'mode = "{mode}"' in desk.ingest()[name].refusal
    set_mode(desk, mode)
    desk.ingest()
    assert len(desk.trips(NOW)) == expected


def test_export_that_lacks_only_oldest_rows_removes_nothing(desk):
    desk.ingest(bookings=build_table(range(1, 21)))
    result = desk.ingest(bookings=build_table(range(3, 23)))["bookings.csv"]
    assert (get_effect(result), len(desk.trips(NOW))) == ((2, 0, 0), 22)


@pytest.mark.parametrize("has_ids", [True, False])
def test_snapshot_keeps_booking_whose_row_is_bad(desk, has_ids):
    columns = "" if has_ids else "columns = { booking_id = '' }"
    desk.configure(f"[feeds.bookings]\nmode = 'snapshot'\n{columns}")
    desk.ingest(bookings=build_table(range(1, 6)))
    desk.ingest(bookings=build_table(range(1, 5)).replace("t02,A,2025-12-01", "t02,A,soon"))
    assert desk.trips(NOW) == ["t01:A", "t02:A", "t03:A", "t04:A"]


def test_snapshot_restores_booking_that_returns(desk):
    set_mode(desk, "snapshot")
    for day, numbers in (("09-03", [1, 2, 3]), ("09-10", [1, 3]), ("09-17", [1, 2, 3, 4])):
        desk.ingest(f"2025-{day}", bookings=build_table(numbers))
    assert [len(desk.trips(f"2025-09-{day}")) for day in ("01", "08", "15")] == [4, 3, 4]


@pytest.mark.parametrize("numbers", [[1, 2], range(11, 25)], ids=["fewer", "others"])
def test_snapshot_that_removes_half_of_bookings_is_refused(desk, numbers):
    set_mode(desk, "snapshot")
    desk.ingest(bookings=build_table(range(1, 11)))
    assert "max_shrink" in desk.ingest(bookings=build_table(numbers))["bookings.csv"].refusal
    assert len(desk.trips(NOW)) == 10


def test_old_snapshot_sent_again_removes_nothing(desk):
    set_mode(desk, "snapshot")
    old = build_group("ann", "bob") + build_row("B2", "cy", updated_at="2025-05-01")
    desk.ingest(bookings=HEADER + old)
    new = old.replace("cy,A,2025-12-01,booked,2025-05-01", "cy,B,2025-12-01,booked,2025-06-01")
    desk.ingest(bookings=HEADER + new + build_row("B3", "di", updated_at="2025-06-01"))
    desk.ingest(bookings=HEADER + old)
    assert desk.trips(NOW) == ["ann:A", "bob:A", "cy:B", "di:A"]


def test_export_without_status_does_not_revive_cancellation(desk):
    set_mode(desk, "merge")
    desk.ingest(bookings=build_table([1]))
    desk.drop("bookings-cancelled.csv", "booking_id,status\nB1,cancelled\n")
    desk.ingest()
    desk.ingest(bookings=build_table([1, 2]))
    assert desk.trips(NOW) == ["t02:A"]


@pytest.mark.parametrize("is_one_ingest", [True, False])
def test_newer_dated_name_wins_in_any_order_of_arrival(desk, is_one_ingest):
    desk.drop("bookings-01.06.2025.csv", HEADER + build_row("B1", "ann", "B"))
    if not is_one_ingest:
        desk.ingest()
    desk.drop("bookings-25.05.2025.csv", HEADER + build_row("B1", "ann") + build_row("B2", "bob"))
    desk.ingest()
    assert desk.trips(NOW) == ["ann:B", "bob:A"]


def test_unordered_files_that_disagree_are_refused(desk):
    desk.drop("bookings-may.csv", HEADER + build_row("B1", "ann"))
    desk.drop("bookings-june.csv", HEADER + build_row("B1", "ann", "B"))
    assert "which is newer" in desk.ingest()["bookings-may.csv"].refusal
    assert desk.query("from received_bookings") == []


def test_delivery_with_refused_part_restates_no_group(desk):
    desk.ingest(bookings=HEADER + build_group("ann", "bob"))
    desk.drop("bookings_0.csv", HEADER + build_group("ann"))
    desk.drop("bookings_1.csv", "booking_id,tourist_id\nB1,bob\n")
    assert desk.ingest()["bookings_0.csv"].status == "loaded"
    assert desk.trips(NOW) == ["ann:A", "bob:A"]


def test_snapshot_keeps_legs_that_changed_at_different_times(desk):
    set_mode(desk, "snapshot")
    legs = build_group("ann") + build_row("B1", "ann", "B", updated_at="2025-06-01")
    desk.ingest(bookings=HEADER + legs)
    assert desk.trips(NOW) == ["ann:A", "ann:B"]


def test_late_file_yields_only_for_travellers_of_newer_file(desk):
    desk.drop("bookings-2025-06-08.csv", HEADER + build_row("B1", "cy", status="cancelled"))
    desk.ingest()
    desk.drop("bookings-2025-06-01.csv", HEADER + build_group("ann", "bob", "cy", updated_at=""))
    desk.ingest()
    assert desk.trips(NOW) == ["ann:A", "bob:A"]


def test_corrected_older_file_does_not_override_newer_one(desk):
    for day, package in (("01", "A"), ("08", "B"), ("01", "C")):
        desk.drop(f"bookings-2025-06-{day}.csv", HEADER + build_row("B1", "ann", package))
        desk.ingest()
    assert desk.trips(NOW) == ["ann:B"]


def test_overlapping_export_that_splits_a_group_keeps_older_traveller(desk):
    recent = build_group("bob", updated_at="2025-05-10")
    desk.ingest(bookings=HEADER + build_group("ann") + recent)
    desk.ingest(bookings=HEADER + recent + build_row("B2", "cy", updated_at="2025-05-11"))
    assert desk.trips(NOW) == ["ann:A", "bob:A", "cy:A"]


def test_ambiguous_file_does_not_block_file_of_another_source(desk):
    desk.ingest(**{"bookings-shop": build_table(range(1, 11))})
    files = {"bookings-shop": build_table([1, 2, *range(4, 11)]), "bookings-web": build_table([20])}
    statuses = {name: result.status for name, result in desk.ingest(**files).items()}
    assert statuses == {"bookings-shop.csv": "refused", "bookings-web.csv": "loaded"}


def test_lacking_row_is_noticed_after_prune(desk):
    desk.ingest(bookings=build_table(range(1, 11)))
    said("prune", "--workspace", str(desk.workspace.root))
    assert desk.ingest(bookings=build_table([1, 2, *range(4, 11)]))["bookings.csv"].refusal


def test_unload_reverts_part_that_was_read_again_with_its_sibling(desk):
    for number in (1, 2):
        desk.ingest(**{f"bookings-2025-06-01-{number}": build_table([number])})
    said("unload", "bookings-2025-06-01-1.csv", "--workspace", str(desk.workspace.root))
    assert desk.trips(NOW) == ["t02:A"]


def test_corrected_currency_is_an_amendment(desk):
    desk.configure("[feeds]\nrates = { EUR = 1, JPY = 0.01 }")
    for currency in ("JPY", "EUR"):
        row = f"B1,ann,A,2025-01-01,100,{currency},2025-01-01\n"
        header = "booking_id,tourist_id,package_id,travel_date,price,currency,updated_at\n"
        result = desk.ingest(bookings=header + row)["bookings.csv"]
    assert get_effect(result) == (0, 1, 0)
    assert desk.snapshot(NOW).bookings["price"].tolist() == [100]
