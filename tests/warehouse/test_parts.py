"""Tables that come as several files."""

import pandas as pd
import pytest

from tripmix import UsageError
from tripmix.ingest import digests, staging

STOPS = "package_id,landscape_id\n"


@pytest.mark.parametrize(
    "names",
    [
        ("itineraries/part-00000-ab12-c000.csv", "itineraries/part-00001-ab12-c000.csv"),
        ("itineraries/country=IT/data_0.csv", "itineraries/country=FR/data_0.csv"),
        (
            "itineraries/part-00000-tid-1-ab-12-1-c000.csv",
            "itineraries/part-00001-tid-1-ab-13-1-c000.csv",
        ),
        ("itineraries-000000000000.csv", "itineraries-000000000001.csv"),
        ("itineraries/0000_part_00.csv", "itineraries/0001_part_00.csv"),
        ("itineraries/data_0_0_0.csv", "itineraries/data_0_1_0.csv"),
        ("itineraries/excursion=no/a.csv", "itineraries/excursion=yes/a.csv"),
        ("itineraries_part1.csv", "itineraries_part2.csv"),
    ],
)
def test_an_itinerary_that_is_spread_over_parts_stays_whole(desk, names):
    desk.drop(names[0], STOPS + "A,x\n")
    desk.drop(names[1], STOPS + "A,y\nB,\n")
    (outcome,) = desk.ingest().values()
    assert len(desk.snapshot("2025-09-08").itineraries) == 2
    assert (outcome.problems[0].lines, names[1].split("/")[-1] in outcome.problems[0].reason) == (
        [3],
        True,
    )
    assert [outcome.status for outcome in desk.ingest().values()] == ["already loaded"]


@pytest.mark.parametrize(
    "names",
    [
        ("itineraries/dt=2025-08-01/part-0.csv", "itineraries/dt=2025-08-08/part-0.csv"),
        ("itineraries_depart_2024.csv", "itineraries_depart_2025.csv"),
        ("itineraries-w1.csv", "itineraries-w2.csv"),
    ],
)
def test_a_later_delivery_replaces_it(desk, names):
    desk.drop(names[0], STOPS + "A,x\n")
    desk.drop(names[1], STOPS + "A,y\n")
    desk.ingest()
    assert desk.snapshot("2025-09-08").landscapes["landscape_id"].tolist() == ["y"]


def test_a_booking_that_is_spread_over_partitions_keeps_its_travellers(desk):
    rows = {"tourist_id": [7, 8], "package_id": ["A", "B"], "travel_date": "2025-01-01"}
    trips = pd.DataFrame(rows).assign(booking_id=1)
    trips.to_parquet(desk.workspace.inbox / "bookings", partition_cols=["package_id"])
    desk.ingest()
    assert desk.trips("2025-09-08") == ["7:A", "8:B"]


def test_an_empty_part_has_no_rows(desk):
    desk.drop("itineraries/part-00000.csv", "")
    desk.drop("itineraries/part-00001.csv", STOPS + "A,x\n")
    assert [outcome.counts.loaded for outcome in desk.ingest().values()] == [1]


def test_a_delta_table_is_refused(desk):
    desk.drop("bookings/_delta_log/0.json", "{}")
    with pytest.raises(UsageError, match="deleted rows"):
        desk.ingest()


def test_an_unchanged_file_is_not_read_again_and_a_change_of_one_byte_is_seen(desk, monkeypatch):
    monkeypatch.setattr("tripmix.ingest.sources.LocalFile.is_signature_stable", lambda _: True)
    desk.ingest(itineraries=STOPS + "A,x\n")
    with monkeypatch.context() as patch:
        patch.setattr(digests, "_hash_part", None)
        assert desk.ingest()["itineraries.csv"].status == "already loaded"
    assert desk.ingest(itineraries=STOPS + "A,y\n")["itineraries.csv"].status == "loaded"


def test_a_file_that_changes_while_it_is_read_waits(desk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(staging, "require_rates", lambda *_: desk.drop("itineraries.csv", STOPS))
        outcomes = desk.ingest(itineraries=STOPS + "A,x\n")
    assert outcomes["itineraries.csv"].status == "still being written"
    assert desk.query("from loads") == []
