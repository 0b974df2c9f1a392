"""The migration of ids that schema version 3 stored as 5001.0."""

import hashlib

import duckdb
import pytest

from helpers import said
from tripmix import sql

SALT = "salt"
LOAD = """
    insert into loads (
        load_id, ingest_id, feed, file, digest, rules, loaded_at,
        rows_read, rows_loaded, rows_duplicate, rows_skipped, rows_quarantined
    ) values ($1, $1, $2, $2 || $1, $1, '{}', '2025-08-06 12:00Z', 9, 9, 0, 0, 0)
    """
BOOKING = """
    insert into bookings (
        load_id, booking_key, booking_id, tourist_id, package_id, cancelled, travel_date, step,
        step_at_basis, booked_at_basis, updated_at_basis
    ) values ($1, json_array($2), $2, $3, $4, $5, '2025-01-01', 1, 'local', 'local', 'local')
    """
SEARCH = "insert into searches values ($1, $2, 'Rome', '2025-08-01', 'local', null)"
PACKAGE = "insert into packages (load_id, package_id, updated_at_basis) values ($1, $2, 'local')"


@pytest.fixture
def old_desk(desk):
    """A warehouse of schema version 3, in which every second load came from pandas."""
    with duckdb.connect(desk.workspace.warehouse) as db:
        for version, migration in enumerate(sql.migrations()[:3], 1):
            sql.run(db, migration)
            sql.run(db, "record_schema_version", version=version)
        feeds = ["bookings"] * 3 + ["searches"] * 2 + ["packages"] * 2
        db.executemany(LOAD, list(enumerate(feeds, 1)))
        db.executemany(
            BOOKING,
            [
                (1, "5001", "101", "7", False),
                (1, "5002", "102", "8", False),
                (2, "5001.0", "101.0", "7.0", True),
                (2, "5003.0", "102.0", "7.0", False),
                (2, "5004.0", "103.0", "7.0", False),
                (3, "B1", "1.0", "7", False),
                (3, "B2", "1.1", "7", False),
            ],
        )
        db.executemany(SEARCH, [(4, "101"), (5, "101.0"), (5, "102.0"), (5, "103.0")])
        db.executemany(PACKAGE, [(6, "7"), (6, "8"), (7, "7.0")])
        db.execute("insert into listings values (7, '7', false), (7, '8', false)")
        for erased_id in ("103", "104.0"):
            digest = hashlib.sha256((SALT + erased_id).encode()).hexdigest()
            db.execute("insert into forgotten values (?, ?)", [SALT, digest])
    return desk


def test_migration_joins_both_spellings_and_keeps_real_decimals(old_desk):
    assert old_desk.trips("2025-09-01") == ["1.0:7", "1.1:7", "102:7", "102:8"]
    assert sorted(old_desk.query("select user_id from searches")) == [("101",), ("102",)]
    assert old_desk.on_sale("2025-09-01") == ["7"]


def test_erased_people_stay_erased_under_both_spellings(old_desk):
    header = "user_id,destination,searched_at\n"
    for ids in (["103", "104"], ["103.0", "104.0"], ["103.0", "104", "guest"]):
        old_desk.ingest(searches=header + "".join(f"{id_},Oslo,2025-08-02\n" for id_ in ids))
    assert old_desk.query("select user_id from searches where destination = 'Oslo'") == [("guest",)]


def test_forget_finds_migrated_id_under_old_spelling(old_desk):
    output = said("forget", "102.0", "--workspace", str(old_desk.workspace.root))
    assert "2 booking rows, 1 searches" in output


def test_cancellation_with_float_ids_reaches_its_booking(desk):
    header = "booking_id,tourist_id,package_id,travel_date,status\n"
    desk.ingest(bookings=header + "5001,101,7,2025-06-14,ok\n5002,102,8,2025-06-14,ok\n")
    desk.ingest(bookings=header + "5001.0,101.0,7,2025-06-14,void\n5003.0,102.0,9,2025-06-14,ok\n")
    assert desk.trips("2025-09-01") == ["102:8", "102:9"]
