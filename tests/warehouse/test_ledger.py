import json
import shutil
import subprocess
import sys

import duckdb
import pytest

from helpers import Desk, small_sample, write_feeds
from tripmix import TripmixError, sql
from tripmix.ingest import loading
from tripmix.warehouse import connection

GOOD = "tourist_id,package_id,travel_date,status\nann,A,2025-01-01,\n"
NO_DATE = "tourist_id,package_id\nbob,A\n"
SEARCH = "user_id,destination,searched_at\nu,PAR,2025-01-01\n"


def statuses(outcomes):
    return {name: outcome.status for name, outcome in outcomes.items()}


def test_a_file_is_loaded_once_under_any_name(desk):
    desk.ingest(bookings=GOOD)
    desk.drop("bookings-copy.csv", GOOD)
    assert set(statuses(desk.ingest()).values()) == {"already loaded"}
    assert desk.query("select count(*) from loads") == [(1,)]


def test_a_moved_workspace_reloads_nothing(desk, tmp_path):
    desk.ingest(packages="package_id\nA\n")
    moved = Desk(shutil.move(desk.workspace.root, tmp_path / "moved"))
    assert statuses(moved.ingest()) == {"packages.csv": "already loaded"}


def test_quarantine_holds_file_line_reason_and_the_row_as_written(desk):
    desk.ingest(bookings=GOOD + "bob,A,31/31/2025,\n")
    ((file, line, reason, written),) = desk.query(
        "select file, line, reason, written from quarantine"
    )
    assert (file, line, reason) == ("inbox/bookings.csv", 3, "travel_date is not a date")
    assert json.loads(written)["travel_date"] == "31/31/2025"


def test_refusal_fails_once_and_other_files_load(desk):
    assert statuses(desk.ingest(bookings=NO_DATE, searches=SEARCH)) == {
        "bookings.csv": "refused",
        "searches.csv": "loaded",
    }
    assert desk.query("select count(*) from bookings") == [(0,)]
    next_export = SEARCH.replace("PAR", "ROM")
    assert statuses(desk.ingest(searches=next_export)) == {
        "bookings.csv": "refused earlier",
        "searches.csv": "loaded",
    }
    assert sorted(desk.query("select destination from searches")) == [("PAR",), ("ROM",)]
    assert statuses(desk.ingest(bookings=GOOD))["bookings.csv"] == "loaded"


def test_a_refused_file_that_is_named_again_is_refused_again(desk):
    desk.ingest(bookings=NO_DATE)
    assert statuses(desk.ingest(retry=[desk.workspace.inbox / "bookings.csv"])) == {
        "bookings.csv": "refused"
    }


def test_other_settings_give_a_refused_file_another_try_that_does_not_block(desk):
    desk.ingest(bookings=GOOD + "bob,A,never,\n" * 6)
    desk.configure("[feeds.bookings]\nmax_bad_share = 0.1")
    assert statuses(desk.ingest()) == {"bookings.csv": "refused earlier"}
    desk.configure("[feeds.bookings]\nmax_bad_rows = 6")
    assert statuses(desk.ingest()) == {"bookings.csv": "loaded"}


def test_mapping_a_status_loads_the_rows_that_had_it(desk):
    desk.ingest(bookings=GOOD + "bob,A,2025-01-01,gebucht\n")
    desk.configure("[feeds.bookings]\nstatuses = { gebucht = 'live' }")
    desk.ingest()
    assert desk.trips("2025-09-01") == ["ann:A", "bob:A"]


def test_a_format_we_cannot_read_is_refused_and_not_passed_over(desk):
    desk.drop("bookings.xls", "PK")
    assert "save it as CSV" in desk.ingest()["bookings.xls"].refusal


def test_a_crash_in_the_middle_of_a_load_leaves_nothing(desk, monkeypatch):
    real = loading.merge_delivery

    def crash_on_searches(db, records, context):
        if records[0].source.feed == "searches":
            raise MemoryError
        return real(db, records, context)

    with monkeypatch.context() as patch:
        patch.setattr(loading, "merge_delivery", crash_on_searches)
        with pytest.raises(MemoryError):
            desk.ingest(bookings=GOOD, searches=SEARCH)
    assert desk.query("select count(*) from bookings union all select count(*) from loads") == [
        (0,),
        (0,),
    ]
    assert set(statuses(desk.ingest()).values()) == {"loaded"}


@pytest.mark.integration
def test_a_snapshot_does_not_depend_on_how_the_rows_came(desk, tmp_path):
    feeds, other = small_sample(), Desk(tmp_path / "other")
    write_feeds(desk.workspace.inbox, feeds)
    desk.ingest()
    shuffled = {name: rows.sample(frac=1, random_state=0) for name, rows in feeds.items()}
    for day, part in (("2025-09-10", slice(500, None)), ("2025-10-01", slice(900))):
        events = {name: shuffled[name][part] for name in ("bookings", "searches")}
        write_feeds(other.workspace.inbox, shuffled | events)
        other.ingest(day)
    assert desk.snapshot("2025-06-02").fingerprint() == other.snapshot("2025-06-02").fingerprint()
    assert desk.searches("2025-09-01").fingerprint() == other.searches("2025-09-01").fingerprint()


def test_the_schema_is_versioned_and_a_newer_one_is_refused(desk):
    assert desk.query("select max(version) from schema_versions") == [(len(sql.migrations()),)]
    with duckdb.connect(desk.workspace.warehouse) as db:
        db.execute("insert into schema_versions values (999, now())")
    with pytest.raises(TripmixError, match="Upgrade tripmix"):
        desk.ingest(bookings=GOOD)


def test_a_warehouse_that_another_program_holds_gets_a_message(desk, monkeypatch):
    desk.ingest(bookings=GOOD)
    monkeypatch.setattr(connection, "SECONDS_TO_WAIT", 0.3)
    hold = (
        "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    )
    arguments = [sys.executable, "-c", hold, desk.workspace.warehouse]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(TripmixError, match="Close it there"):
            desk.ingest()


def test_scratch_folders_of_killed_runs_are_cleared_and_live_ones_kept(desk):
    (stale := desk.workspace.internal / "runs" / "killed").mkdir(parents=True)
    with desk.workspace.scratch() as first, desk.workspace.scratch():
        assert first.exists()
        assert not stale.exists()
    assert not first.exists()


def test_the_same_rows_as_parquet_are_all_duplicates(desk):
    feeds = small_sample()
    write_feeds(desk.workspace.inbox, feeds)
    desk.ingest()
    for name, rows in feeds.items():
        rows.to_parquet(desk.workspace.inbox / f"{name}.parquet")
    counts = [outcome.counts for outcome in desk.ingest().values() if outcome.status == "loaded"]
    assert [c.duplicate for c in counts] == [c.read for c in counts]
    assert len(counts) == len(feeds)
