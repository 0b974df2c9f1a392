import pytest

FIRST = "tourist_id,package_id,travel_date,status,office\nann,p1,2025-06-01,booked,Ulm\n"
RENAMED = "tourist_id,package_id,travel_date,Lage,office\nbob,p1,2025-06-01,cancelled,Ulm\n"
MOVED = "Booking status,tourist_id,package_id,travel_date\ncancelled,bob,p1,2025-06-01\n"


@pytest.mark.parametrize(("content", "name"), [(RENAMED, "Lage"), (MOVED, "Booking status")])
@pytest.mark.parametrize("together", [False, True])
def test_a_renamed_status_makes_no_trip_of_a_cancellation(desk, content, name, together):
    desk.drop("bookings-1.csv", FIRST)
    if not together:
        desk.ingest()
    desk.drop("bookings-2.csv", content)
    refusal, line = desk.ingest()["bookings-2.csv"].refusal, f'status = ["status", "{name}"]'
    assert line in refusal
    desk.configure(f"[feeds.bookings.columns]\n{line}")
    assert desk.ingest()["bookings-2.csv"].status == "loaded"
    assert desk.trips("2025-09-08") == ["ann:p1"]


def test_a_column_may_be_declared_absent(desk):
    desk.ingest(bookings=FIRST)
    desk.configure('[feeds.bookings.columns]\nstatus = ["status", ""]')
    desk.drop("bookings-2.csv", RENAMED)
    assert desk.ingest()["bookings-2.csv"].status == "loaded"


@pytest.mark.parametrize("more", ["", ",office", ",agent", ",office,agent"])
def test_a_file_that_only_lacks_the_column_loads(desk, more):
    desk.ingest(bookings=FIRST)
    row = "bob,p1,2025-06-01" + ",x" * more.count(",")
    desk.drop("bookings-2.csv", f"tourist_id,package_id,travel_date{more}\n{row}\n")
    assert desk.ingest()["bookings-2.csv"].status == "loaded"
