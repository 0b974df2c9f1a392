"""What a delivery of a catalogue feed means, with and without `feeds.<feed>.mode`."""

import shutil
from datetime import date

import pytest

from helpers import check

NOW = "2025-09-01"
NEXT_WEEK = "2025-09-08"


def build_catalogue(package_ids, price=10):
    return "package_id,price\n" + "".join(f"{package_id},{price}\n" for package_id in package_ids)


def list_on_sale(desk, as_of=NEXT_WEEK):
    return "".join(desk.on_sale(as_of))


@pytest.mark.parametrize(
    "target", ["archive/packages-w1.csv", "2025/packages-w1.csv", "packages-old.csv"]
)
@pytest.mark.parametrize("transfer", [shutil.move, shutil.copy])
def test_moved_catalogue_changes_nothing(desk, target, transfer):
    old_path = desk.drop("packages-w1.csv", build_catalogue("ABC"))
    desk.ingest()
    desk.drop("packages-w2.csv", build_catalogue("AB"))
    desk.ingest("2025-09-10")
    transfer(old_path, desk.drop(target, ""))
    assert desk.ingest("2025-09-10")[target].status == "already loaded"
    assert list_on_sale(desk) == "AB"


@pytest.mark.parametrize("name", ["archive/packages.csv", "packages-2025-08-25.csv"])
def test_older_catalogue_that_arrives_late_is_superseded(desk, name):
    desk.drop("packages-2025-09-01.csv", build_catalogue("AB"))
    desk.ingest()
    desk.drop(name, build_catalogue("ABC"))
    assert desk.ingest()[name].status == "superseded"
    assert list_on_sale(desk) == "AB"


@pytest.mark.parametrize(
    "names",
    [
        ("packages-2026-05-25.csv", "packages-2026-06-01.csv"),
        ("packages-9.csv", "packages-10.csv"),
        ("archive/packages.csv", "packages.csv"),
    ],
)
def test_two_catalogues_in_one_ingest_are_versions(desk, names):
    desk.drop(names[0], build_catalogue("ABC"))
    desk.drop(names[1], build_catalogue("AB", price=20))
    counts = desk.ingest()[names[1]].counts
    assert (counts.added, counts.changed, counts.removed) == (0, 2, 1)
    assert desk.snapshot(NEXT_WEEK).packages.query("on_sale")["price"].tolist() == [20, 20]


@pytest.mark.parametrize(
    "suffixes", [("1", "2"), ("2025", "2026"), ("2025-09-01-a", "2025-09-01-b")]
)
def test_disjoint_files_are_parts_of_one_catalogue(desk, suffixes):
    for suffix, package_ids in zip(suffixes, ("AB", "CD"), strict=True):
        desk.drop(f"packages-{suffix}.csv", build_catalogue(package_ids))
    desk.ingest()
    assert list_on_sale(desk) == "ABCD"


def test_unchanged_part_of_new_catalogue_stays_on_sale(desk):
    for day, german_ids in (("2025-08-25", "ABCDE"), ("2025-09-01", "ABCDEH")):
        desk.drop(f"packages-de-{day}.csv", build_catalogue(german_ids))
        desk.drop(f"packages-fr-{day}.csv", build_catalogue("FG"))
        desk.ingest()
    assert list_on_sale(desk) == "ABCDEFGH"


def test_identical_catalogue_left_in_inbox_never_returns(desk):
    for number, package_ids in enumerate(("ABCD", "ABCD", "ABC"), 1):
        desk.drop(f"packages-{number}.csv", build_catalogue(package_ids))
        desk.ingest()
    (desk.workspace.inbox / "packages-1.csv").rename(desk.workspace.inbox / "packages-001.csv")
    assert {result.status for result in desk.ingest().values()} == {"already loaded"}


def test_week_counter_may_restart(desk):
    for week, package_ids in ((25, "AB"), (52, "ABC"), (1, "ABD")):
        desk.drop(f"packages-w{week}.csv", build_catalogue(package_ids))
        desk.ingest()
    assert list_on_sale(desk) == "ABD"


def test_numbered_part_that_arrives_later_joins_its_catalogue(desk):
    for number, package_ids in enumerate(("AB", "CD"), 1):
        desk.drop(f"packages-part{number}.csv", build_catalogue(package_ids))
        desk.ingest()
    assert list_on_sale(desk) == "ABCD"


def test_file_of_changes_keeps_columns_that_it_lacks(desk):
    desk.configure("[feeds.packages]\nmode = 'merge'")
    desk.ingest(packages="package_id,status,available_to\nA,archived,\nB,,2025-01-01\nC,,\n")
    desk.ingest(packages=build_catalogue("ABC"))
    assert desk.snapshot(NEXT_WEEK).packages.query("on_sale")["price"].tolist() == [10]


def test_overlapping_catalogues_with_unordered_names_are_refused(desk):
    desk.drop("packages-final.csv", build_catalogue("ABC"))
    desk.drop("packages-latest.csv", build_catalogue("AB"))
    assert "which is newer" in desk.ingest()["packages-final.csv"].refusal


@pytest.mark.parametrize(("mode", "expected"), [("merge", "ABCDEF"), ("snapshot", "CDEF")])
def test_catalogue_with_only_changes_is_refused_until_mode_is_set(desk, mode, expected):
    desk.ingest(packages=build_catalogue("ABCDE"))
    refusal = desk.ingest(packages=build_catalogue("CDEF", price=20))["packages.csv"].refusal
    assert f'mode = "{mode}"' in refusal
    desk.configure(f"[feeds.packages]\nmode = '{mode}'")
    desk.ingest()
    assert list_on_sale(desk) == expected


def test_snapshots_remove_absent_itineraries_and_landscapes(desk):
    desk.configure("[feeds]\nitineraries.mode = 'snapshot'\nlandscapes.mode = 'snapshot'")
    itineraries = "package_id,landscape_id\nA,x\nB,y\n"
    landscapes = "landscape_id,area\nx,North\nz,North\n"
    desk.ingest(itineraries=itineraries + "C,z\n", landscapes=landscapes + "y,South\n")
    results = desk.ingest("2025-09-10", itineraries=itineraries, landscapes=landscapes)
    assert [result.counts.removed for result in results.values()] == [1, 1]
    assert (list_on_sale(desk, NOW), list_on_sale(desk)) == ("ABC", "AB")
    assert desk.snapshot(NEXT_WEEK).landscapes["area"].isna().tolist() == [False, True]


@pytest.mark.parametrize("feed", ["packages", "itineraries"])
def test_new_package_counts_from_its_load_or_first_booking(desk, feed):
    rows = "package_id,landscape_id\nA,x\n"
    desk.ingest(**{feed: rows}, bookings="tourist_id,package_id,travel_date\nann,C,2025-08-20\n")
    fingerprint = desk.snapshot("2025-08-18").fingerprint()
    desk.ingest("2025-09-10", **{feed: rows + "B,x\nC,x\n"})
    assert desk.snapshot("2025-08-18").fingerprint() == fingerprint
    assert (list_on_sale(desk, NOW), list_on_sale(desk)) == ("AC", "ABC")


def test_status_takes_package_off_sale_from_its_load(desk):
    rows = "package_id,status\nA,Active\nB,{}\nC,\nD,draft\n"
    desk.ingest(packages=rows.format("published"))
    desk.ingest("2025-09-10", packages=rows.format("archived"))
    assert (list_on_sale(desk, NOW), list_on_sale(desk)) == ("ABC", "AC")
    assert desk.snapshot(NEXT_WEEK).before(date(2025, 9, 1)).packages["on_sale"].all()


def test_unknown_package_status_is_bad_until_mapped():
    rows = "package_id,status\nA,ausgebucht\n"
    assert "feeds.packages.statuses" in check("packages", rows).quarantine["reason"].item()
    clean = check("packages", rows, statuses={"ausgebucht": "off sale"}).clean
    assert clean["status"].tolist() == ["off sale"]
