"""A new feed needs only a declaration, a suite and a migration.

The test adds three to a copy of the package, and drives that copy through the command line.
"""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

import tripmix
from helpers import command

DECLARATIONS = """
FEEDS["views"] = Feed(
    "views",
    {"user_id": "id", "package_id": "id", "viewed_at": "time"},
    required=("user_id", "package_id", "viewed_at"),
    storage="events",
    key=("user_id", "package_id"),
    person_column="user_id",
    event_time="viewed_at",
)
FEEDS["tourists"] = Feed(
    "tourists",
    {"tourist_id": "id", "market": "text", "updated_at": "time"},
    required=("tourist_id",),
    storage="versions",
    key=("tourist_id",),
    person_column="tourist_id",
)
FEEDS["departures"] = Feed(
    "departures",
    {"package_id": "id", "departure_date": "date", "seats_left": "count"},
    required=("package_id", "departure_date"),
    storage="versions",
    key=("package_id", "departure_date"),
    default_mode="snapshot",
)
"""
COLUMNS = {
    "views": "user_id text, package_id text, viewed_at timestamp, viewed_at_basis text",
    "tourists": "tourist_id text, market text, updated_at timestamp, updated_at_basis text",
    "departures": "package_id text, departure_date date, seats_left integer",
}
DEPARTURES = "package_id,departure_date,seats_left\nA,2026-01-01,4\nA,2026-02-01,{}\n"
FIRST_FILES = {
    "views": "user_id,package_id,viewed_at\nann,A,2025-08-01\nbob,A,2025-08-02\nbob,,2025-08-02\n",
    "tourists": "tourist_id,market\nann,DE\nbob,FR\n",
    "departures": DEPARTURES.format(9) + "B,2026-01-01,1\nC,2026-01-01,1\n",
}
SECOND_FILES = {
    "views": "user_id,package_id,viewed_at\nbob,A,2025-08-02\nann,B,2025-08-03\n",
    "tourists": "tourist_id,market\nbob,IT\n",
    "departures": DEPARTURES.format(8) + "C,2026-01-01,1\n",
}


@pytest.fixture
def run_extended(tmp_path):
    """Return a function that runs a command of the extended package in one workspace."""
    package = shutil.copytree(Path(tripmix.__file__).parent, tmp_path / "source" / "tripmix")
    with (package / "ingest" / "feeds.py").open("a") as file:
        file.write(DECLARATIONS)
    tables = [
        f"create table {prefix}{feed} (load_id integer, {columns});"
        for feed, columns in COLUMNS.items()
        for prefix in ("", "received_")
    ]
    (package / "sql" / "migrations" / "999_feeds.sql").write_text("\n".join(tables))
    for feed, columns in COLUMNS.items():
        rule = {
            "description": "an id is empty",
            "type": "expect_column_values_to_not_be_null",
            "kwargs": {"column": "package_id" if "package_id" in columns else "tourist_id"},
        }
        suite_path = package / "data_contracts" / "feeds" / f"{feed}.json"
        suite_path.write_text(json.dumps({"name": feed, "expectations": [rule]}))

    def run(*arguments):
        environment = {"PYTHONPATH": str(package.parent)}
        process = command(*arguments, "--workspace", tmp_path / "workspace", env=environment)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout) if "--json" in arguments else process.stdout

    return run


@pytest.mark.integration
def test_declared_feeds_load_report_unload_and_erase(run_extended, tmp_path):
    run_extended("init")
    assert "[feeds.departures]" in (tmp_path / "workspace" / "tripmix.toml").read_text()
    for files in (FIRST_FILES, SECOND_FILES):
        for feed, text in files.items():
            (tmp_path / "workspace" / "inbox" / f"{feed}.csv").write_text(text)
        results = run_extended("ingest", "--json")["files"]
    effects = {
        result["feed"]: [result["counts"][name] for name in ("added", "changed", "removed")]
        for result in results
    }
    assert effects == {"views": [1, 0, 0], "tourists": [0, 1, 0], "departures": [0, 1, 1]}
    assert run_extended("status", "--json")["freshness"] == {"views": "2025-08-03"}

    run_extended("unload", "1")
    run_extended("unload", "departures.csv")
    erased = run_extended("forget", "bob", "--json")
    assert (erased["views"], erased["tourists"]) == (1, 2)
    with duckdb.connect(tmp_path / "workspace" / "warehouse.duckdb", read_only=True) as db:
        assert db.sql("select user_id, package_id from views").fetchall() == [("ann", "B")]
        assert db.sql("select tourist_id from received_tourists").fetchall() == [("ann",)]
        assert db.sql("select count(*) from listings").fetchall() == [(0,)]
        assert db.sql("select count(*) from departures").fetchall() == [(4,)]
