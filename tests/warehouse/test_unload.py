"""After a load is taken back, the warehouse is as if it had never been."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import Desk
from tripmix import TripmixError, UsageError
from tripmix.operations import prune
from tripmix.operations.inputs import read_fingerprints
from tripmix.operations.undo import unload
from tripmix.warehouse import extent, load_log

DATES = [date(2025, 7, 7), date(2025, 8, 4), date(2025, 9, 8)]
SEARCHES = "user_id,destination,searched_at\n"


def rows_of(header, *columns, key=None):
    rows = st.lists(
        st.tuples(*map(st.sampled_from, columns)), min_size=1, max_size=4, unique_by=key
    )
    return rows.map(lambda rows: "\n".join([header, *map(",".join, rows)]) + "\n")


def first(row):
    return row[0]


FILES = {
    "bookings": rows_of(
        "booking_id,tourist_id,package_id,travel_date,status,updated_at",
        ["1", "2", ""], "ab", "PQ", ["2025-06-01", "2025-08-10"], ["live", "cancelled"],
        ["", "2025-07-20", "2025-08-12"],
    ),
    "searches": rows_of(SEARCHES.strip(), "uv", "AB", ["2025-07-01", "2025-08-10"]),
    "packages": rows_of(
        "package_id,price,available_from,updated_at",
        "PQR", "12", ["", "2025-08-15"], ["", "2025-07-20"], key=first,
    ),
    "itineraries": rows_of("package_id,landscape_id", "PQR", "xy"),
    "landscapes": rows_of("landscape_id,area", "xy", "NS", key=first),
}  # fmt: skip
BASE = {
    "bookings": "tourist_id,package_id,travel_date\nz,P,2025-01-01\n",
    "itineraries": "package_id,landscape_id\nP,x\n",
}


def new_desk(factory):
    desk = Desk(factory.mktemp("unload"))
    desk.configure("[feeds.packages]\nmax_shrink = 1\n[feeds.bookings]\nmode = 'merge'")
    desk.ingest("2025-07-02", **BASE)
    return desk


def load(desk, number, feed, text):
    """The extra column makes every file new, as a later export would be."""
    header, *rows = text.splitlines()
    desk.drop(
        f"{feed}-w{number}.csv",
        "\n".join([f"{header},export", *(f"{row},{number}" for row in rows)]) + "\n",
    )
    desk.ingest(f"2025-08-{6 + 7 * number:02}")


def fingerprints(desk):
    with desk.open() as db:
        return [read_fingerprints(db, day, desk.workspace.settings()) for day in DATES]


@pytest.mark.integration
@pytest.mark.parametrize("feed", FILES)
@settings(max_examples=2)
@given(st.data())
def test_any_load_of_a_history_can_be_taken_back(tmp_path_factory, feed, data):
    files, wrong = [data.draw(FILES[feed]) for _ in range(3)], data.draw(st.integers(0, 1))
    mended, clean = new_desk(tmp_path_factory), new_desk(tmp_path_factory)
    for number, text in enumerate(files):
        before = fingerprints(clean) if number == 2 else None
        with clean.open() as db:
            last_load = load_log.get_revision(db)[0]
        for desk in [mended] if number == wrong else [mended, clean]:
            load(desk, number, feed, text)
    unload(mended.workspace, mended.workspace.settings(), f"{feed}-w{wrong}.csv", dry_run=False)
    after = fingerprints(clean)
    assert fingerprints(mended) == after
    counts = (
        "select rows_loaded, rows_duplicate from loads where unloaded_at is null order by load_id"
    )
    assert mended.query(counts) == clean.query(counts)

    with clean.open() as db:  # and the last load's reach is no later than what it changed
        reach = extent.get_earliest_affected_date(db, last_load)
    assert all(
        day > reach for day, old, new in zip(DATES, before, after, strict=True) if old != new
    )


def take_back(desk, which, dry_run=False):
    return unload(desk.workspace, desk.workspace.settings(), which, dry_run)


def test_a_row_that_a_later_file_repeats_stays_even_if_that_file_is_gone(desk):
    desk.ingest(searches=SEARCHES + "u,Rome,2025-08-01\nu,Oops,2025-08-01\nu,,x\n")
    desk.ingest(searches=SEARCHES + "u,Rome,2025-08-01\nv,Oslo,2025-08-02\n")
    (desk.workspace.inbox / "searches.csv").unlink()
    assert take_back(desk, "searches.csv", dry_run=True).load_id == 2
    take_back(desk, "1")
    assert sorted(desk.query("select destination from searches")) == [("Oslo",), ("Rome",)]
    assert desk.query("from quarantine") == []


@pytest.mark.parametrize(
    ("feed", "text"), [("searches", SEARCHES + "u,A,2025-08-01\n"), ("packages", "package_id\nP\n")]
)
def test_the_inbox_does_not_bring_it_back_unless_it_is_named(desk, feed, text):
    desk.ingest(**{feed: text})
    take_back(desk, str(desk.workspace.inbox / f"{feed}.csv"))
    renamed = (desk.workspace.inbox / f"{feed}.csv").rename(desk.workspace.inbox / f"{feed}-2.csv")
    assert desk.ingest()[renamed.name].status == "unloaded earlier"
    assert desk.query(f"from {feed}") == []
    assert desk.ingest(retry=[renamed])[renamed.name].counts.loaded == 1
    assert desk.ingest()[renamed.name].status == "already loaded"


def test_unloading_one_part_of_a_catalogue_retires_nothing(desk):
    desk.ingest(**{"packages-a": "package_id\nP\n", "packages-b": "package_id,price\nQ,5\n"})
    desk.ingest(**{"packages-b": "package_id,price\nQ,500\n"})
    take_back(desk, "packages-b.csv")
    assert desk.snapshot("2025-09-08").packages.query("on_sale")["price"].fillna(0).tolist() == [
        0,
        5,
    ]


def test_past_its_retention_a_load_that_others_build_on_is_refused_untouched(desk):
    desk.ingest(searches=SEARCHES + "u,A,2025-08-01\n")
    desk.ingest(searches=SEARCHES + "u,A,2025-08-01\nu,B,2025-08-01\n")
    settings = desk.workspace.settings()
    prune.prune(desk.workspace, settings, prune.plan_pruning(desk.workspace, settings))
    assert desk.query("from received_searches") == []
    with pytest.raises(TripmixError, match=r"Load 2 .* builds on that one"):
        take_back(desk, "1")
    with pytest.raises(UsageError, match="Did you mean inbox/searches"):
        take_back(desk, "inbox/serches.csv")
    assert len(desk.query("from searches")) == 2


def test_a_file_that_is_open_for_writing_waits_for_the_next_run(desk):
    with (desk.workspace.inbox / "searches.csv").open("w") as file:
        file.write(SEARCHES + "u,A,2025-08-01\n")
        file.flush()
        assert desk.ingest()["searches.csv"].status == "still being written"
    assert desk.ingest()["searches.csv"].counts.loaded == 1


@pytest.mark.parametrize(
    ("rest", "expected"), [("is\n", ["Paris", "Rome"]), ("\n", ["Par", "Rome"])]
)
def test_a_row_that_was_loaded_half_written_is_taken_back(desk, rest, expected):
    half = "user_id,searched_at,destination\nu,2025-08-01,Rome\nu,2025-08-01,Par"
    desk.ingest(searches=half)
    desk.ingest(searches=half + rest)
    assert sorted(row[0] for row in desk.query("select destination from searches")) == expected
