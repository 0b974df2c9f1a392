"""Which loaded files are read again, and what becomes of their earlier loads."""

import fsspec
import pytest

from helpers import Desk, said

pytestmark = pytest.mark.integration

TRIPS = "booking_id,tourist_id,package_id,travel_date\n"
SEARCHES = "user_id,searched_at,destination\n"


def test_changed_date_order_corrects_loaded_searches(desk):
    desk.configure("[feeds.searches]\ndate_order = 'dmy'")
    desk.ingest(searches=SEARCHES + "u,25/08/14,Rome\n")
    desk.configure("[feeds.searches]\ndate_order = 'ymd'")
    assert desk.ingest()["searches.csv"].status == "loaded"
    assert desk.query("select searched_at::date::text from searches") == [("2025-08-14",)]
    assert desk.ingest()["searches.csv"].status == "already loaded"


def test_reread_file_keeps_its_position_in_the_history(desk):
    desk.configure("[feeds.bookings]\ndate_order = 'dmy'")
    desk.drop("bookings-w1.csv", TRIPS + "1,ann,A,01/02/2025\n2,bob,A,01/03/2025\n")
    desk.ingest()
    later_path = desk.drop("bookings-w2.csv", TRIPS + "1,ann,B,2025-01-02\n")
    desk.ingest("2025-09-10")
    later_path.unlink()
    desk.configure("[feeds.bookings]\ndate_order = 'mdy'")
    desk.ingest("2025-10-01")
    assert desk.trips("2025-01-06") == ["ann:A", "bob:A"]
    assert desk.trips("2025-09-08") == ["ann:B", "bob:A"]


def test_file_that_contradicts_new_setting_stays_as_loaded(desk):
    desk.ingest(bookings=TRIPS + "1,ann,A,25/01/2025\n2,bob,A,01/03/2025\n")
    desk.configure("[feeds.bookings]\ndate_order = 'mdy'")
    assert "stays as it was loaded" in desk.ingest()["bookings.csv"].notes[0]
    assert desk.trips("2025-02-03") == ["ann:A"]
    assert desk.ingest()["bookings.csv"].notes == []


def test_changed_list_separator_replaces_nested_itineraries(desk):
    desk.ingest(packages='package_id,landscape_ids\nA,"x,y/z"\n')
    desk.configure("[feeds.packages]\nlist_separator = '/'")
    desk.ingest()
    assert desk.snapshot("2025-09-01").landscapes["landscape_id"].tolist() == ["x,y", "z"]


def test_truncated_remote_file_is_replaced_when_complete(desk, tmp_path):
    url = f"memory://{tmp_path.name}/searches.csv"
    desk.configure(f"[feeds]\ninputs = '{url}'")
    for ending in ("Bar", "Barce", "Barcelona\n"):
        with fsspec.open(url, "w") as file:
            file.write(f"{SEARCHES}u,2025-08-01,{ending}")
        desk.ingest()
    assert desk.query("select destination from searches") == [("Barcelona",)]


def test_truncated_part_is_replaced_when_complete(desk):
    desk.drop("bookings/part-0.csv", "travel_date,package_id,tourist_id\n2025-01-01,A,ann\n")
    for ending in ("bo", "bob\n"):
        desk.drop(
            "bookings/part-1.csv", f"travel_date,package_id,tourist_id\n2025-01-01,A,{ending}"
        )
        desk.ingest()
    assert desk.trips("2025-09-01") == ["ann:A", "bob:A"]


@pytest.mark.parametrize("is_one_ingest", [True, False])
def test_numbered_parts_give_their_union(desk, is_one_ingest):
    for index, (tourist, landscape) in enumerate((("ann", "x"), ("bob", "y"))):
        name = f"2025_09_01_1756684800000_{index}.csv"
        desk.drop(f"bookings/{name}", f"{TRIPS}1,{tourist},A,2025-01-01\n")
        desk.drop(f"itineraries/{name}", f"package_id,landscape_id\nA,{landscape}\n")
        if index or not is_one_ingest:
            desk.ingest()
    assert desk.trips("2025-09-01") == ["ann:A", "bob:A"]
    assert len(desk.snapshot("2025-09-01").itineraries) == 2


def test_itinerary_part_waits_until_refused_part_is_removed(desk):
    desk.drop("itineraries_0.csv", "package_id,landscape_id\nA,x\n")
    bad_path = desk.drop("itineraries_1.csv", "package_id\nA\n")
    assert "one table with" in desk.ingest()["itineraries_0.csv"].refusal
    bad_path.unlink()
    assert desk.ingest()["itineraries_0.csv"].status == "loaded"


def test_refused_file_in_named_directory_fails_again_under_new_settings(desk):
    desk.ingest(bookings="a,b,c\n")
    desk.configure("[feeds.bookings.columns]\ntourist_id = 'a'")
    assert desk.ingest(retry=[desk.workspace.inbox])["bookings.csv"].status == "refused"


def test_ignore_patterns_silence_other_files(desk):
    for name in ("notes.pdf", "drafts/packages.csv", "packages-template.csv", "other.txt"):
        desk.drop(name, "package_id\nA\n")
    desk.configure("[feeds]\nignore = ['*.PDF', 'drafts', '*-template.*']")
    assert {name: result.status for name, result in desk.ingest().items()} == {
        "other.txt": "not a feed"
    }


@pytest.mark.parametrize("directory", ["market=DE", "env=prod"])
def test_directories_above_workspace_have_no_effect(tmp_path, directory):
    desk = Desk(tmp_path / directory / "workspace")
    rows = "user_id,destination,market,searched_at\nu,Rome,FR,2025-08-30\nv,,FR,2025-08-30\n"
    desk.ingest(searches=rows, packages="package_id\nA\n")
    assert desk.searches("2025-09-01").markets["market"].tolist() == ["FR"]
    assert "Rows in quarantine: 1" in said("quarantine", "--workspace", str(desk.workspace.root))
