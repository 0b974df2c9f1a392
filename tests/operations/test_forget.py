"""Erasure from the warehouse and from messages. test_forget_builds.py covers stored builds."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import pytest
from erasure_helpers import find_traces

from helpers import command, files_of, publish_empty_build, said, small_sample, write_feeds
from tripmix import open_release
from tripmix.operations.forget import forget
from tripmix.operations.planning import plan_backfill
from tripmix.operations.undo import unload
from tripmix.redaction import Redactor
from tripmix.release.checksums import find_damaged_files, record_checksums
from tripmix.release.manifest import read_manifest, save_manifest

PERSON, WEEKS = "Zoë-8Qx7Kd", [date(2025, 8, 25), date(2025, 9, 1)]
BOOKINGS = "booking_id,tourist_id,package_id,travel_date,status,updated_at\n"
SEARCHES = "user_id,destination,searched_at\n"


def traces(workspace):
    return find_traces(workspace, PERSON[-6:])


def invoke_cli(desk, *arguments):
    return said(*map(str, arguments), "--workspace", str(desk.workspace.root))


def list_users(desk):
    return [user for (user,) in desk.query("select distinct user_id from searches order by 1")]


def test_a_person_is_erased_everywhere_and_stays_so(copy, run_weekly):
    home, package = copy.workspace, small_sample()["bookings"]["package_id"][0]
    copy.drop("itineraries-new.csv", "package_id,landscape_id\ntheirs alone,a sight of their own\n")
    trips = f"X1,{PERSON},{package},2025-03-01,,\n,{PERSON},theirs alone,2025-04-01,,\n"
    copy.drop(
        "bookings-new.csv",
        BOOKINGS + trips + f"X2, {PERSON} ,P,never,,\nX3,2025-01-01,P,{PERSON},,\nX4,bob,P,no,,\n",
    )
    copy.drop(
        "searches-new.csv", "user_id,destination,searched_at\n" + f"{PERSON},Rome,2025-08-20\n" * 2
    )
    for week in WEEKS:
        before = run_weekly(home.root, week)
    others = before.recommendations().query("tourist_id != @PERSON").reset_index(drop=True)
    assert traces(home) >= {"recommendations.parquet", "cocktail.parquet", "tourists.parquet"}

    done = command("forget", PERSON, "--workspace", home.root)
    assert "2 booking rows, 1 searches and 2 quarantined rows" in done.stdout, done.stderr
    assert f"the feed files in {home.inbox}" in done.stdout
    release = open_release(home.root)
    assert (traces(home), len(release.history(PERSON))) == (set(), 0)
    pd.testing.assert_frame_equal(release.recommendations(), others)
    assert len(release.recommend("tourist-7", k=15)) == 15
    assert copy.query("select count(*) from quarantine") == [(1,)]

    for name in ("bookings-new.csv", "searches-new.csv"):  # the next exports have them again
        copy.drop(name, (home.inbox / name).read_text("utf-8") + "\n")
    assert copy.ingest()["bookings-new.csv"].counts.skipped == 4
    (home.internal / "checked.json").unlink(missing_ok=True)
    assert [week.state for week in plan_backfill(home, home.settings(), WEEKS)] == ["published"] * 2
    assert traces(home) == set()
    assert copy.query(f"from received_bookings where tourist_id = '{PERSON}'") == []


def test_a_shared_booking_keeps_the_others_and_revives_nobody(desk):
    desk.ingest(
        bookings=BOOKINGS + "1,ann,P,2025-03-01,,\n1,bob,P,2025-03-01,,\n2,cy,P,2025-03-01,,\n"
    )
    desk.configure("[feeds.bookings]\nmode = 'snapshot'")
    first_booking = "1,ann,P,2025-03-01,,\n1,bob,P,2025-03-01,,\n"
    desk.ingest(bookings=BOOKINGS + first_booking + "2,ann,P,2025-03-01,,2025-04-01\n")
    forget(desk.workspace, desk.workspace.settings(), "ann")
    assert desk.trips("2025-09-08") == ["bob:P"]


def test_a_co_traveller_can_still_drop_out_and_stays_out(desk):
    desk.ingest(bookings=BOOKINGS + "9,zed,P,2025-03-01,,\n")
    both = "{0},ann,P,2025-03-01,,2025-02-02\n{0},{1},P,2025-03-01,,2025-02-01\n"
    desk.ingest(bookings=BOOKINGS + both.format(1, "bob") + both.format(2, "cy"))
    forget(desk.workspace, desk.workspace.settings(), "ann")
    desk.ingest(
        bookings=BOOKINGS
        + "1,ann,P,2025-03-01,,2025-02-02\n"
        + both.format(2, "cy")
        + both.format(3, "di")
    )
    assert desk.trips("2025-09-08") == ["cy:P", "di:P", "zed:P"]
    unload(desk.workspace, desk.workspace.settings(), "1", dry_run=False)
    assert desk.trips("2025-09-08") == ["cy:P", "di:P"]


def test_a_quarantined_id_that_parquet_holds_as_a_float_is_found(desk):
    rows = pd.DataFrame({"user_id": [7654321, None], "destination": "A", "searched_at": "never"})
    rows.to_parquet(desk.workspace.inbox / "searches.parquet")
    desk.ingest()
    assert (
        forget(desk.workspace, desk.workspace.settings(), "7654321").row_counts["quarantine"] == 1
    )


@pytest.mark.parametrize("written", ['="ann b"', "ann\xa0b", "\u200b ann b", "ann b\u3000\ufeff"])
def test_a_quarantined_id_is_found_however_a_loaded_one_may_be_written(desk, written):
    rows = f"{written},A,2025-08-01\n{written},A,never\nann,A,never\n"
    desk.ingest(searches="user_id,destination,searched_at\n" + rows)
    assert desk.query("select user_id from searches") == [("ann b",)]
    assert forget(desk.workspace, desk.workspace.settings(), "ann b").row_counts["quarantine"] == 1


def test_unloading_does_not_bring_them_back(desk):
    header = "user_id,destination,searched_at\n"
    desk.ingest(searches=header + "ann,A,2025-08-01\n")
    desk.ingest(searches=header + "ann,A,2025-08-01\nbob,A,2025-08-01\n")
    forget(desk.workspace, desk.workspace.settings(), "ann")
    unload(desk.workspace, desk.workspace.settings(), "1", dry_run=False)
    assert desk.query("select user_id from searches") == [("bob",)]


@pytest.mark.parametrize("day", ["2025-08-01", "1 Sep 2025", "1 Sep 25"])
def test_a_file_with_no_header_puts_no_id_in_its_refusal(desk, day):
    write_feeds(desk.workspace.inbox, {"searches": pd.DataFrame(columns=[PERSON, "Rome", day])})
    refusal = desk.ingest()["searches.csv"].refusal
    assert "rows is a header" in refusal
    assert PERSON not in refusal


def test_o7_id_in_shifted_cells_and_unparsed_lines_is_erased_and_stays_erased(desk):
    desk.configure("[feeds.bookings]\nmax_bad_rows = 20")
    rows = f"""\
        booking_id,tourist_id,package_id,travel_date,price
        B1,bob,P,2025-03-01,100
        x,B2,{PERSON},P,2025-03-01
        {PERSON},P,2025-03-01,,
        B3;{PERSON};P;2025-03-01;100,,,,
        B4;{PERSON};P;2025-03-01;100
        B5,"B5 {PERSON} P 2025-03-01",,,
        x,B6,7,P,2025-03-01
        B7,bob,P,never,100
        7,bob,100,never,7
        B8,bob,2025-03-01,P,100
        B9,{PERSON}2,P,never,100
        """
    assert not desk.ingest(bookings=rows)["bookings.csv"].refusal
    result = forget(desk.workspace, desk.workspace.settings(), [PERSON, "7", "100"])
    assert result.row_counts["quarantine"] == 5
    assert "4 rows in quarantine that have the id in a column" in " ".join(result.out_of_reach)
    query = "select distinct line from quarantine order by line"
    assert desk.query(query) == [(6,), (9,), (10,), (11,), (12,)]  # line 6 has no stored cells
    assert find_traces(desk.workspace, f"{PERSON[-6:]}(?!2)") == set()
    desk.ingest(bookings=rows + "B10,cy,P,2025-03-01,100\n")
    assert desk.query(query) == [(6,), (9,), (10,), (11,), (12,)]
    assert find_traces(desk.workspace, f"{PERSON[-6:]}(?!2)") == set()


@pytest.mark.integration
def test_o7_refusal_is_redacted_in_every_copy(desk):
    workspace = desk.workspace
    person = "zoe_Q&xKd"
    refusal = desk.ingest(searches=f"{person},Rome,yesterday\n")["searches.csv"].refusal
    invoke_cli(desk, "status")
    build = publish_empty_build(workspace, "2025-09-01")
    save_manifest(build, read_manifest(build) | {"notes": [refusal]})
    (build / "report.html").write_text("<p>7 columns are zoe_Q&amp;xKd, Rome</p>")
    record_checksums(build)
    shutil.copytree(build, workspace.evaluations / "2025-09-01")
    for name in (
        ".tripmix/failed/2025-09-01.txt",
        ".tripmix/new-warehouse/warehouse.duckdb.wal",
        ".tripmix/runs/0123/clean.csv",
        ".tripmix/.summary.json.0123.new",
        "warehouse.duckdb.tmp/spill",
        "prefect/server.log",
        "prefect/storage/0123",
    ):
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).write_text(refusal)
    with closing(sqlite3.connect(workspace.prefect / "prefect.db", autocommit=True)) as db:
        db.executescript("pragma journal_mode = wal; create table artifact (data json)")
        db.execute("insert into artifact values (?)", [json.dumps(r"7 of zoe\_Q\&xKd")])
        assert len(find_traces(workspace, "xKd")) == 12
        assert "Nothing had this id: '7'." in invoke_cli(desk, "forget", person, "7")
        assert find_traces(workspace, "xKd") == set()
        assert db.execute("select data from artifact").fetchall() == [('"7 of (erased)"',)]
    assert (build / "report.html").read_text() == "<p>7 columns are (erased), Rome</p>"
    assert find_damaged_files(build) == []
    desk.ingest(searches=f"{person},Oslo,today\n")
    assert invoke_cli(desk, "status").count("Its columns are (erased), Oslo") > 0
    assert find_traces(workspace, "xKd") == set()


def test_o7_short_number_is_redacted_as_a_value_and_not_as_a_count():
    text = "7 rows: travel_date has 7 on line 7, and '7' or 17 is no date."
    expected = "7 rows: travel_date has (erased) on line 7, and '(erased)' or 17 is no date."
    assert Redactor(["7"]).redact_text(text) == expected


def test_o6_linked_warehouse_is_erased_at_its_target(desk):
    desk.ingest(searches=SEARCHES + f"{PERSON},Rome,2025-08-01\nbob,Rome,2025-08-01\n")
    link = desk.workspace.warehouse
    target = link.rename(link.with_name("elsewhere.duckdb"))
    link.symlink_to(target)
    (spill_directory := target.with_suffix(".duckdb.tmp")).mkdir()
    (spill_directory / "spill").write_text(PERSON)
    assert traces(desk.workspace) >= {target.name, "spill"}
    forget(desk.workspace, desk.workspace.settings(), PERSON)
    assert (link.resolve(), traces(desk.workspace), list_users(desk)) == (target, set(), ["bob"])


@pytest.mark.integration
def test_o8_dry_run_blocks_nobody_and_lift_unblocks_a_mistyped_id(desk):
    desk.ingest(searches=SEARCHES + "ann,Rome,2025-08-01\n")
    shutil.rmtree(desk.workspace.internal)
    before = files_of(desk.workspace.root)
    output = invoke_cli(desk, "forget", "ann", "bob", "--dry-run")
    assert "Would erase 0 booking rows, 1 searches" in output
    assert "Nothing had this id: 'bob'" in output
    assert files_of(desk.workspace.root) == before

    assert "forget --lift ID" in invoke_cli(desk, "forget", "5001", "cy")
    assert "None of these ids is blocked" in invoke_cli(desk, "forget", "--lift", "bob")
    assert "Lifted the block on '5001.0'" in invoke_cli(desk, "forget", "--lift", "5001.0")
    desk.ingest(searches=SEARCHES + "".join(f"{u},Rome,2025-08-02\n" for u in (5001, "bob", "cy")))
    assert list_users(desk) == ["5001", "ann", "bob"]


@pytest.mark.integration
def test_erased_people_stay_erased_when_the_warehouse_is_deleted_or_restored(desk, tmp_path):
    workspace = desk.workspace
    users = (PERSON, "bob", "cy", "di")
    desk.ingest(searches=SEARCHES + "".join(f"{user},Rome,2025-08-01\n" for user in users))
    invoke_cli(desk, "forget", "di")
    backup = shutil.copy(workspace.warehouse, tmp_path)
    (workspace.root / "erased.json").unlink()  # so that the next register has another salt
    workspace.warehouse.unlink()
    assert "warehouse.duckdb, which is missing" in invoke_cli(desk, "forget", PERSON)
    assert not workspace.warehouse.exists()
    assert (workspace.root / "erased.json").stat().st_mode & 0o777 == 0o600

    shutil.copy(backup, workspace.warehouse)
    assert (list_users(desk), traces(workspace)) == (["bob", "cy"], set())
    workspace.warehouse.unlink()
    desk.ingest()
    assert list_users(desk) == ["bob", "cy"]
