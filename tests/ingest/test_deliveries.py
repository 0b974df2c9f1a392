import pytest

from tripmix.ingest.deliveries import Delivery, compare_names, group_deliveries
from tripmix.settings.feeds import Feeds

SETTINGS = Feeds().packages
UUIDS = ["5b1f0c7e-0d52-4c1b-9a57-20260101abcd", "c9e4a1d0-77aa-4f03-8b1c-0e5d12345678"]


@pytest.mark.parametrize(
    "names",
    [
        ("b-2026-05-25.csv", "b-2026-06-01.csv"),
        ("b-25.05.2026.csv", "b-01.06.2026.csv"),
        ("b-12.05.2026.csv", "b-01.06.2026.csv"),
        ("b-25-05-2026.csv", "b-01-06-2026.csv"),
        ("b_12-28-2025.csv", "b_01-04-2026.csv"),
        ("b25052026.csv", "b01062026.csv"),
        ("b_20260525_093000.csv", "b_20260601_080000.csv"),
        ("b-25May2026.csv", "b-01Jun2026.csv"),
        ("b December 2025.xlsx", "b February 2026.xlsx"),
        ("b-12-2025.csv", "b-01-2026.csv"),
        ("2026/05/25/b.csv", "2026/06/01/b.csv"),
        ("b/dt=2026-05-25/part-0.csv", "b/dt=2026-06-01/part-0.csv"),
        ("b/2026_06_01_1780300000000_0.jsonl", "b/2026_06_01_1780310000000_0.jsonl"),
        ("b-2026-06-01_08-00-00.csv", "b-2026-06-01_17-00-00.csv"),
        ("b_202606010800.csv", "b_202606011700.csv"),
        ("b-2026-05-25-final.csv", "b_2026-06-01.csv"),
        ("b-w9.csv", "b-w10.csv"),
        ("b-w52-2025.csv", "b-w01-2026.csv"),
        ("b_v2.csv", "b_v11.csv"),
        ("archive/b.csv", "b.csv"),
    ],
)
def test_group_deliveries_orders_versions(names):
    deliveries = group_deliveries(names[::-1], SETTINGS)
    assert [delivery.names for delivery in deliveries] == [[name] for name in names]
    assert compare_names(*names, SETTINGS) == -1


@pytest.mark.parametrize(
    "names",
    [
        ["b/2026_12_28_1798416000000_0.jsonl", "b/2026_12_28_1798416000000_1.jsonl"],
        [f"b/20261228_144951_00037_ab1cd_{uuid}.gz" for uuid in UUIDS],
        ["b/1798416000.123456.0a1b2c3d4e.jsonl", "b/1798416000.123456.f00dfeed12.jsonl"],
        ["b-00000-of-00002.csv", "b-00001-of-00002.csv"],
        ["b/2026_06_01_1780272000000_0.csv", "b/2026_06_01_1780272004321_1.csv"],
        ["b-2026-06-01-0000.csv", "b-2026-06-01-0001.csv"],
        ["b_0.csv", "b_1.csv"],
        ["b-page1.json", "b-page2.json"],
        [f"b/{uuid}.parquet" for uuid in UUIDS],
    ],
)
def test_group_deliveries_joins_parts(names):
    assert group_deliveries(names, SETTINGS) == [Delivery(names, "parts")]


@pytest.mark.parametrize(
    "names",
    [
        ["b-01-06-2026.csv", "b-05-05-2026.csv"],
        ["b-june.csv", "b-may.csv"],
        ["b-2026-06-01.csv", "b.csv"],
        ["b-w1.csv", "b-w52.csv"],
        ["b_010626.csv", "b_250526.csv"],
        ["b-01.06.csv", "b-25.05.csv"],
        ["b-Q1-2026.csv", "b-Q4-2025.csv"],
    ],
)
def test_group_deliveries_does_not_guess_an_order(names):
    assert group_deliveries(names, SETTINGS) == [Delivery(names, "unknown")]
    assert compare_names(*names, SETTINGS) is None


def test_compare_names_ignores_archive_directory_above_an_unrelated_input():
    assert compare_names("/srv/archive/exports/b.csv", "inbox/b.csv", SETTINGS) is None


def test_group_deliveries_uses_date_order():
    names = ["b-05-05-2026.csv", "b-01-06-2026.csv"]
    deliveries = group_deliveries(names, Feeds(bookings={"date_order": "dmy"}).bookings)
    assert [delivery.names for delivery in deliveries] == [[name] for name in names]
