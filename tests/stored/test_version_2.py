"""Backward compatibility with a workspace of warehouse schema 3 and release format 2.

`answers.json` in the archive holds the results of the version that wrote the workspace. Do not
regenerate either with later code.
"""

import json
import tarfile
from pathlib import Path

import pytest

from helpers import Desk, said, steady_searches
from tripmix import open_release

RELEASE_DATES = ["2025-08-25", "2025-09-01"]
SCORE_TOLERANCE = 1e-4  # relative; floating-point results depend on the CPU's instruction set
pytestmark = pytest.mark.integration

BOOKINGS_HEADER = (
    "booking_id,Customer no.,package_id,Abreise,price,currency,booked_at,status,updated_at\n"
)


@pytest.fixture
def archive_directory(tmp_path):
    with tarfile.open(Path(__file__).with_name("version-2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def harness(archive_directory):
    return Desk(archive_directory / "workspace")


@pytest.fixture
def answers(archive_directory):
    return json.loads((archive_directory / "answers.json").read_text("utf-8"))


def invoke_cli(harness, *arguments):
    return said(*arguments, "--workspace", str(harness.workspace.root))


def invoke_cli_json(harness, *arguments):
    return json.loads(invoke_cli(harness, *arguments, "--json"))


def ingest_inbox(harness):
    """Run `tripmix ingest` and return the status of each file by name."""
    results = invoke_cli_json(harness, "ingest")["files"]
    return {Path(result["file"]).name: result["status"] for result in results}


def get_week_states(harness):
    first_date, last_date = RELEASE_DATES
    plan = invoke_cli_json(
        harness, "backfill", "--from", first_date, "--to", last_date, "--dry-run"
    )
    return [week["state"] for week in plan["weeks"]]


def count_rows(harness, tables):
    return {table: harness.query(f"select count(*) from {table}")[0][0] for table in tables}


def convert_to_columns(frame):
    """Return `frame` as lists by column name, with ISO dates and None for missing values."""
    columns = frame.to_dict("list")
    text = json.dumps(columns, default=lambda timestamp: timestamp.isoformat())
    return json.loads(text, parse_constant=lambda _: None)


def assert_columns_equal(frame, expected, score_tolerance=0):
    """Compare the columns in `expected`. A later version may add others."""
    actual = convert_to_columns(frame)
    for name, values in expected.items():
        if name == "score" and score_tolerance:
            assert actual[name] == pytest.approx(values, rel=score_tolerance)
        else:
            assert actual[name] == values, name


def assert_records_equal(actual, expected):
    """Compare the keys in `expected`. A later version may add others."""
    assert [{key: record[key] for key in expected[0]} for record in actual] == expected


def assert_snapshots_equal(harness, expected):
    for as_of, snapshot in expected.items():
        assert harness.trips(as_of) == snapshot["trips"], as_of
        assert harness.on_sale(as_of) == snapshot["on_sale"], as_of


@pytest.mark.parametrize("as_of", RELEASE_DATES)
def test_release_tables_are_unchanged(harness, answers, as_of):
    release = open_release(harness.workspace.root, as_of)
    for name in ("recommendations", "cocktail", "similar_destinations"):
        assert_columns_equal(release.table(name), answers["releases"][as_of]["tables"][name])


@pytest.mark.parametrize("as_of", RELEASE_DATES)
@pytest.mark.parametrize(
    ("query_group", "method", "score_tolerance"),
    [
        pytest.param("stored_lists", "recommend", 0, id="stored_lists"),
        pytest.param("histories", "history", 0, id="histories"),
        pytest.param("rescored_lists", "recommend", SCORE_TOLERANCE, id="rescored_lists"),
        pytest.param("similarities", "similar", SCORE_TOLERANCE, id="similarities"),
    ],
)
def test_release_queries_return_recorded_results(
    harness, answers, as_of, query_group, method, score_tolerance
):
    release = open_release(harness.workspace.root, as_of)
    queries = answers["releases"][as_of][query_group]
    assert queries
    for query in queries:
        frame = getattr(release, method)(**query["arguments"])
        assert_columns_equal(frame, query["result"], score_tolerance)


def test_warehouse_keeps_all_rows(harness, answers):
    assert count_rows(harness, answers["row_counts"]) == answers["row_counts"]


def test_warehouse_resolves_recorded_snapshots(harness, answers):
    assert_snapshots_equal(harness, answers["snapshots"])


def test_status_lists_recorded_loads(harness, answers):
    status = invoke_cli_json(harness, "status")
    assert status["latest"] == RELEASE_DATES[-1]
    assert_records_equal(status["loads"], answers["loads"])


def test_quarantine_lists_recorded_rows(harness, answers):
    assert_records_equal(invoke_cli_json(harness, "quarantine")["rows"], answers["quarantine"])


def test_ingest_of_stored_inbox_changes_no_stored_row(harness, answers):
    # The valid part of a refused catalogue now loads, and removes nothing.
    assert ingest_inbox(harness) == answers["inbox"] | {"packages-w37-a.csv": "loaded"}
    row_counts = {name: count for name, count in answers["row_counts"].items() if name != "loads"}
    assert count_rows(harness, row_counts) == row_counts


def test_ingest_retries_refused_catalogue_once_invalid_part_is_removed(harness):
    (harness.workspace.inbox / "packages-w37-b.csv").unlink()
    assert ingest_inbox(harness)["packages-w37-a.csv"] == "loaded"


def test_ingest_with_new_status_mapping_loads_quarantined_row_and_duplicates_none(harness, answers):
    settings_file = harness.workspace.settings_file
    settings = settings_file.read_text("utf-8")
    settings = settings.replace("\nstatuses = {", '\nstatuses = {"waitlisted" = "live", ')
    settings_file.write_text(settings, "utf-8")
    assert ingest_inbox(harness)["bookings-agency-1.csv"] == "loaded"
    expected_trips = [*answers["snapshots"]["2025-09-01"]["trips"], "quarantined-2:P0008"]
    assert harness.trips("2025-09-01") == sorted(expected_trips)
    assert count_rows(harness, ["quarantine"]) == {"quarantine": len(answers["quarantine"]) - 1}


def test_ingest_skips_erased_person_in_new_export(harness):
    harness.drop(
        "bookings-new.csv",
        BOOKINGS_HEADER
        + "E2,erased-1,P0008,05/12/2025,800,EUR,2025-09-02 10:00,confirmed,2025-09-02 10:00\n"
        + "N2,added-2,P0008,05/12/2025,800,EUR,2025-09-02 10:00,confirmed,2025-09-02 10:00\n",
    )
    harness.drop(
        "searches-new.csv",
        "user_id,destination,market,searched_at\n"
        "erased-1,Rome,DE,2025-09-02 10:00\nadded-2,Rome,DE,2025-09-02 10:00\n",
    )
    ingest_inbox(harness)
    for table, column in (("bookings", "tourist_id"), ("searches", "user_id")):
        query = f"select {column} from {table} where {column} in ('erased-1', 'added-2')"
        assert harness.query(query) == [("added-2",)]


def test_stored_weeks_are_stale_only_for_their_single_user_pairs(harness, monkeypatch):
    assert get_week_states(harness) == ["stale", "stale"]
    monkeypatch.setenv("TRIPMIX_DESTINATIONS__MIN_USERS", "1")
    assert get_week_states(harness) == ["published", "published"]


def test_stored_weeks_are_not_stale_when_fingerprints_are_recomputed(harness, monkeypatch):
    monkeypatch.setenv("TRIPMIX_DESTINATIONS__MIN_USERS", "1")
    # An unload invalidates `manifest.basis`, so the check compares the snapshots' fingerprints.
    harness.drop(
        "bookings-late.csv",
        BOOKINGS_HEADER
        + "L1,late-1,P0008,05/12/2025,800,EUR,2025-08-12 10:00,confirmed,2025-08-12 10:00\n",
    )
    ingest_inbox(harness)
    assert get_week_states(harness) == ["stale", "stale"]
    invoke_cli(harness, "unload", "bookings-late.csv")
    assert get_week_states(harness) == ["published", "published"]


@pytest.mark.parametrize(
    "file_name", ["bookings-agency-2.csv", "bookings-w34.csv", "packages-w36.csv"]
)
def test_unload_reverts_stored_load(harness, answers, file_name, monkeypatch):
    monkeypatch.setenv("TRIPMIX_DESTINATIONS__MIN_USERS", "1")
    expected = answers["after_unload"][file_name]
    invoke_cli(harness, "unload", file_name)
    assert_snapshots_equal(harness, expected["snapshots"])
    assert get_week_states(harness) == expected["week_states"]
    assert ingest_inbox(harness)[file_name] == "unloaded earlier"


def test_weekly_flow_publishes_next_week_from_new_files(harness, answers, run_weekly, monkeypatch):
    harness.drop(
        "bookings-w37.csv",
        BOOKINGS_HEADER
        + "N2,added-2,P0008,05/12/2025,800,USD,2025-09-02 10:00,pending,2025-09-02 10:00\n"
        + "N1,added-1,P0008,07/11/2025,800,EUR,2025-08-22 12:00,no show,2025-09-03 10:00\n",
    )
    searches = steady_searches("2025-09-07", 1, markets=["DE"])
    harness.drop("searches-w37.csv", searches.to_csv(index=False))
    release = run_weekly(harness.workspace.root, "2025-09-08")

    expected_trips = {*answers["snapshots"]["2025-09-08"]["trips"], "added-2:P0008"}
    expected_trips.remove("added-1:P0008")
    assert set(harness.trips("2025-09-08")) == expected_trips
    assert str(open_release(harness.workspace.root).as_of) == "2025-09-08"
    history = convert_to_columns(release.history("added-2"))
    assert (history["travel_date"], history["price"]) == (["2025-12-05T00:00:00"], [720])
    lists = release.recommendations()
    assert set(lists["tourist_id"].value_counts()) == {6}
    assert "added-2" in set(lists["tourist_id"])
    assert "P0012" not in set(lists["package_id"])  # removed from the catalogue on 2025-09-01
    assert release.similar("A", "DE", k=1)["similar_destination"].tolist() == ["B"]
    monkeypatch.setenv("TRIPMIX_DESTINATIONS__MIN_USERS", "1")
    assert get_week_states(harness) == ["published", "published"]
