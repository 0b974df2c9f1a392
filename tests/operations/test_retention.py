import json
from datetime import date

import pytest
from erasure_helpers import find_traces

from helpers import files_of, publish_empty_build, said
from tripmix import weeks
from tripmix.errors import DataError, UsageError
from tripmix.operations.inputs import read_fingerprints
from tripmix.operations.planning import plan_backfill
from tripmix.operations.retention import require_unexpired_searches
from tripmix.release.manifest import read_manifest, save_manifest

HEADER = "user_id,destination,searched_at\n"
OLD_ROWS = "expired-1,Rome,2025-06-08 23:59\nexpired-2,,2025-06-01\n"
NEW_ROWS = "ann,Rome,2025-06-09 00:00\nbob,Oslo,2025-08-30\nbob,,2025-08-30\n"
BOOKINGS = "tourist_id,package_id,travel_date,booked_at\ncy,P,2024-03-01,2024-01-01\n"


@pytest.fixture(autouse=True)
def fixed_date(monkeypatch):
    monkeypatch.setattr(weeks, "today", lambda timezone: date(2025, 9, 3))


def invoke_cli(desk, *arguments):
    return said(*arguments, "--workspace", str(desk.workspace.root))


@pytest.mark.integration
def test_expired_searches_are_deleted_everywhere_and_do_not_return(desk):
    desk.ingest(searches=HEADER + OLD_ROWS)
    desk.ingest(searches=HEADER + OLD_ROWS + NEW_ROWS)
    desk.configure("[retention]\nsearch_weeks = 12\nunload_weeks = 5000")
    expected = {"before": "2025-06-09", "stored": 1, "received": 1, "quarantined": 1}
    before = files_of(desk.workspace.root)
    assert json.loads(invoke_cli(desk, "prune", "--dry-run", "--json"))["searches"] == expected
    assert files_of(desk.workspace.root) == before
    assert find_traces(desk.workspace, "expired-") == {"warehouse.duckdb"}
    assert "Deleted 1 searches before 2025-06-09" in invoke_cli(desk, "prune")
    assert find_traces(desk.workspace, "expired-") == set()
    assert desk.query("select count(*) from quarantine") == [(1,)]

    invoke_cli(desk, "unload", "1")
    desk.ingest(searches=HEADER + NEW_ROWS + OLD_ROWS, bookings=BOOKINGS)
    desk.configure("[retention]\nsearch_weeks = 12\n[feeds.searches]\ndate_order = 'ymd'")
    assert "read again" in desk.ingest()["searches.csv"].notes[0]
    assert desk.query("select user_id from searches order by 1") == [("ann",), ("bob",)]
    assert desk.trips("2025-09-01") == ["cy:P"]
    invoke_cli(desk, "prune")
    assert find_traces(desk.workspace, "expired-") == set()

    desk.configure("[feeds.searches]\ndate_order = 'ymd'")
    desk.ingest(searches=HEADER + OLD_ROWS + "di,Rome,2025-01-01\n")
    assert desk.query("select count(*) from searches") == [(4,)]


@pytest.mark.integration
def test_expiry_makes_no_week_stale_and_protects_its_similarities(desk):
    workspace = desk.workspace
    desk.ingest(searches=HEADER + OLD_ROWS + NEW_ROWS)
    dates = [date(2025, 6, 9), date(2025, 6, 16), date(2025, 9, 1)]
    for as_of in dates:
        build = publish_empty_build(workspace, str(as_of))
        with desk.open() as db:
            fingerprints = read_fingerprints(db, as_of, workspace.settings())
        save_manifest(build, read_manifest(build) | fingerprints)
    desk.configure("[retention]\nsearch_weeks = 12")
    invoke_cli(desk, "prune")
    settings = workspace.settings()
    assert [week.state for week in plan_backfill(workspace, settings, dates)] == ["published"] * 3
    with desk.open() as db:
        for as_of in (date(2025, 6, 23), dates[2]):  # no release; a whole window
            require_unexpired_searches(workspace, settings, db, as_of)
        for as_of in dates[:2]:
            with pytest.raises(DataError, match="searches before 2025-06-09"):
                require_unexpired_searches(workspace, settings, db, as_of)
    assert "expired searches before 2025-06-09" in invoke_cli(desk, "forget", "ann", "--dry-run")


def test_retention_shorter_than_the_current_window_is_refused(desk):
    desk.configure("[retention]\nsearch_weeks = 11")
    with pytest.raises(UsageError, match="at least 12"):
        invoke_cli(desk, "prune")
