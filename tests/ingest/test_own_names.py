"""Users' own names for files and columns, and one feed in a column of another."""

import pandas as pd
import pytest

from helpers import check, said
from tripmix import DataError, UsageError
from tripmix.ingest.results import raise_refusals
from tripmix.operations.undo import unload
from tripmix.settings.file import template

ORDERS = "Export\nKunde;Reise;Abreise;Preis;price\nann;A;14.03.2025;9,50;0\n"
MAPPED = """
    [feeds.bookings]
    files = "Auftr*"
    [feeds.bookings.columns]
    tourist_id = ["Customer", "kunde"]
    package_id = "Reise"
    travel_date = "Abreise"
    """


def test_the_lines_that_a_refusal_shows_are_the_ones_to_add(desk):
    refusal = desk.ingest(bookings="Tourist,package_id,travel_date\nann,A,2025-01-01")
    desk.configure(refusal["bookings.csv"].refusal.partition("tripmix.toml:")[2])
    desk.ingest()
    assert desk.trips("2025-09-01") == ["ann:A"]


def test_a_column_that_is_mapped_later_is_read_from_the_loaded_file(desk):
    desk.configure(MAPPED)
    desk.drop("Aufträge 2025.csv", ORDERS)
    assert desk.ingest()["Aufträge 2025.csv"].notes == [
        "columns not read: Preis",
        "[feeds.bookings.columns] can map them to: "
        "currency, booked_at, booking_id, status, updated_at",
    ]
    desk.configure(MAPPED + 'price = "Preis"')
    desk.ingest(on="2025-10-01")
    assert desk.snapshot("2025-09-01").bookings["price"].tolist() == [9.5]
    desk.configure(MAPPED + 'price = "Preis"\n    status = "Storno"')
    assert desk.ingest()["Aufträge 2025.csv"].status == "already loaded"


def test_a_refusal_names_the_statuses_that_recur_unknown():
    statuses = ["gebucht"] * 4 + ["storniert"] * 2 + ["ask for Ann", "paid", "paid"]
    rows = "".join(f"t{n},A,2025-01-01,{status}\n" for n, status in enumerate(statuses))
    with pytest.raises(DataError, match=r'statuses = { "gebucht" = "\?", "storniert" = "\?" }$'):
        check("bookings", "tourist_id,package_id,travel_date,status\n" + rows)


def test_files_that_are_refused_alike_share_a_message(desk):
    for day in range(3):
        desk.drop(f"searches/{day}.csv", f"uid,query\nu{day},Rome\n")
    with pytest.raises(DataError, match=r"0.csv \(and 2 more\) was refused") as refusal:
        raise_refusals(list(desk.ingest().values()))
    assert str(refusal.value).count("has no column") == 1


def test_lists_of_sights_that_are_taken_for_itineraries_get_a_warning():
    rows = "package_id;landscape_id\nA;Dom, Burg\nB;See, Burg\n"
    assert "column landscape_ids" in check("itineraries", rows).notes[0]
    assert check("itineraries", rows + "B;Park\n").notes == []


def test_a_pattern_matches_a_name_as_a_mac_writes_it(desk):
    desk.configure(MAPPED.replace("Auftr*", "Aufträge*"))
    desk.drop("Auftra\u0308ge.csv", ORDERS)
    desk.ingest()
    assert desk.trips("2025-09-01") == ["ann:A"]


def test_a_first_run_on_unknown_names_points_to_the_settings(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Aufträge.csv").write_text(ORDERS)
    (tmp_path / "tripmix.toml").write_text(MAPPED)
    with pytest.raises(DataError, match=r"No feed was found.*tripmix init"):
        said("run", "--input", ".")
    assert "tripmix.toml is not read" in caplog.text
    assert not (tmp_path / "tripmix-workspace").exists()


def test_a_section_that_is_pasted_below_the_template_gets_a_hint(desk):
    desk.configure(template() + MAPPED)
    with pytest.raises(UsageError, match="to the first section of that name"):
        desk.ingest()


def test_a_mapping_the_wrong_way_round_is_named(desk):
    desk.configure('[feeds.bookings.columns]\nKunde = "tourist_id"')
    with pytest.raises(UsageError, match="Kunde is not one of tourist_id"):
        desk.ingest()


@pytest.mark.parametrize(
    "cell",
    [
        "Rome, Forum|007",
        "Rome, Forum; 007;",
        "Rome, Forum\n007",
        '["Rome, Forum", "007"]',
        "['Rome, Forum', '007']",
        '{"Rome, Forum",007}',
        "['Rome, Forum' '007']",
        "('Rome, Forum', '007', None)",
    ],
)
def test_itineraries_in_a_column_of_the_packages(cell):
    rows = pd.DataFrame({"package_id": ["A", "B", "C"], "landscape_ids": [cell, "Oslo", "N/A"]})
    carried = check("packages", rows.to_csv(index=False).encode()).carried
    assert carried.clean.values.tolist() == [["A", "Rome, Forum"], ["A", "007"], ["B", "Oslo"]]


def test_a_typed_list_of_numbers():
    saved = pd.DataFrame({"package_id": ["A", "B"], "landscape_ids": [[7, 8], []]}).to_parquet()
    assert check("packages", saved, ".parquet").carried.clean["landscape_id"].tolist() == ["7", "8"]


def test_a_column_of_itineraries_is_loaded_once_and_unloaded_with_its_file(desk):
    outcomes = desk.ingest(packages='package_id,landscape_ids\nA,"x,y"\nB,y\n')
    assert outcomes["packages.csv, column landscape_ids"].counts.loaded == 3
    assert len(desk.snapshot("2025-09-01").itineraries) == 3
    assert [outcome.status for outcome in desk.ingest().values()] == ["already loaded"]
    unload(desk.workspace, desk.workspace.settings(), "packages.csv", dry_run=False)
    assert desk.query("from itineraries") == []


def test_areas_in_the_itineraries_yield_to_a_landscapes_file(desk):
    desk.ingest(
        itineraries="package_id,landscape_id,area\nA,x,North\nB,x,North\nB,y,North\nB,z,\n",
        landscapes="landscape_id,area\ny,South\n",
    )
    assert desk.snapshot("2025-09-01").landscapes["area"].fillna("").tolist() == [
        "North",
        "South",
        "",
    ]


def test_areas_that_disagree_refuse_the_file_until_the_column_is_turned_off():
    rows = "package_id,landscape_id,area\n" + "".join(f"P{n},x,area {n}\n" for n in range(6))
    with pytest.raises(DataError, match=r'(?s)in its column area.*listed twice.*area = ""'):
        check("itineraries", rows)
    assert check("itineraries", rows, columns={"area": ""}).carried is None


def test_a_folder_that_is_mapped_later_doubles_no_row(desk):
    desk.drop("searches/country=DE/a.csv", "user_id,destination,searched_at\nu,A,2025-08-01\n")
    desk.ingest()
    desk.configure('[feeds.searches.columns]\nmarket = "country"')
    desk.ingest()
    assert desk.query("select market from searches") == [("DE",)]


def test_a_loaded_file_is_never_read_under_another_date_order(desk):
    desk.configure('[feeds.bookings]\ndate_order = "dmy"')
    desk.ingest(bookings="tourist_id,package_id,travel_date\nann,A,01/02/2025\nbob,A,\n")
    desk.configure('[feeds.bookings]\ndate_order = "mdy"\nstatuses = { gebucht = "live" }')
    desk.ingest()
    assert desk.trips("2025-09-01") == ["ann:A"]
