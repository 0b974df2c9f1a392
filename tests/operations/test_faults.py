"""After a fault no row is lost or doubled, readers see a whole release, and the next run works."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import psutil
import pytest
from prefect.settings import temporary_settings

from helpers import (
    Desk,
    api,
    command,
    files_of,
    read_until,
    start,
    steady_searches,
    wait_for,
    write_feeds,
)
from tripmix import open_release
from tripmix.flows import weekly
from tripmix.operations.access import lock_workspace
from tripmix.orchestration.prefect_internals import flush_logs_and_events
from tripmix.orchestration.server import workspace_server
from tripmix.release import store
from tripmix.workspace import Workspace

pytestmark = pytest.mark.integration

SEARCHES = steady_searches("2025-08-31", 4)
RUN = ("run", "--as-of", "2025-09-01", "--workspace")


def killed_copies(work, workspace, folder):
    script = Path(__file__).with_name("kill_everywhere.py")
    steps = int(subprocess.check_output([sys.executable, script, work, workspace, folder]))
    return [Desk(folder / str(number)) for number in range(steps)]


def test_sigkill_before_every_step_of_an_ingest(desk, tmp_path):
    desk.drop("itineraries.csv", "package_id,landscape_id\nA,x\nB,\n")
    desk.drop("searches.csv", "user_id,destination,searched_at\nu,A,2025-01-01\n")
    copies = killed_copies("ingest", desk.workspace.root, tmp_path / "killed")
    tables = ("itineraries", "received_itineraries", "quarantine", "searches", "loads")
    counts, outcomes = "select " + ", ".join(f"(select count(*) from {t})" for t in tables), set()
    for copy in copies:
        outcomes.add(copy.query(counts)[0])
        copy.ingest()
        assert copy.query(counts) == [(1, 1, 1, 1, 2)]
        assert list(copy.workspace.internal.glob("runs/*")) == []
    assert outcomes == {(0, 0, 0, 0, 0), (1, 1, 1, 1, 2)}
    assert len(copies) > 20


def test_sigkill_before_every_step_of_a_publication(copy, tmp_path):
    build = shutil.copytree(open_release(copy.workspace.root).path, copy.workspace.root / "build")
    manifest = json.loads((build / "manifest.json").read_text()) | {"as_of": "2025-09-08"}
    (build / "manifest.json").write_text(json.dumps(manifest))
    copies = killed_copies("publish", copy.workspace.root, tmp_path / "killed")
    for home in (own.workspace for own in copies):
        assert len(open_release(home.root).recommend("tourist-7")) == 10
        with lock_workspace(home, home.settings()):
            assert store.get_latest_date(home) == store.list_release_dates(home)[-1]
    assert {store.get_latest_date(own.workspace) for own in copies} == {
        date(2025, 9, 1),
        date(2025, 9, 8),
    }


@pytest.fixture
def home(desk):
    write_feeds(desk.workspace.inbox, {"searches": SEARCHES})
    return desk.workspace


def assert_the_next_run_mends_all(home, server):
    weekly(home.root, as_of=date(2025, 9, 1))
    assert Desk(home.root).query("select count(*) from searches") == [(len(SEARCHES),)]
    runs = [
        r
        for r in api(server, "flow_runs/filter")
        if r["parameters"].get("workspace") == str(home.root)
    ]
    tasks = api(server, "task_runs/filter", flow_runs={"id": {"any_": [run["id"] for run in runs]}})
    assert not any(task["tags"] for task in tasks)
    assert "RUNNING" not in {
        task["state_type"]
        for task in tasks
        if task["flow_run_id"] != open_release(home.root).manifest["flow_run"]
    }
    return sorted(run["state_type"] for run in runs)


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_run_that_is_killed_or_interrupted(home, on_server, sign, status):
    with start(*RUN, home.root, env={"PREFECT_API_URL": on_server}) as run:
        read_until(run, "Tune and evaluate")
        os.killpg(run.pid, sign)
        output = run.communicate(timeout=180)[0]
    assert (run.returncode, "Traceback" in output, store.list_release_dates(home)) == (
        status,
        False,
        [],
    )
    assert assert_the_next_run_mends_all(home, on_server) == ["COMPLETED", "CRASHED"]


def test_backfill_workers_print_no_prefect_logs(home, on_server):
    arguments = ["backfill", "--from", "2025-08-25", "--to", "2025-09-01", "--workspace", home.root]
    result = command(
        *arguments, env={"PREFECT_API_URL": on_server, "TRIPMIX_BACKFILL__WORKERS": "2"}
    )
    assert "Published 2 of 2" in result.stdout
    assert "| INFO" not in result.stderr + result.stdout


def test_interrupt_while_backfill_workers_start_prints_no_traceback(home, on_server):
    arguments = ["backfill", "--from", "2025-08-25", "--to", "2025-09-01", "--workspace", home.root]
    environment = {"PREFECT_API_URL": on_server, "TRIPMIX_BACKFILL__WORKERS": "2"}
    with start(*arguments, env=environment) as run:
        list_children = psutil.Process(run.pid).children
        wait_for(
            lambda: any(
                "spawn_main" in str(child.cmdline()) and child.cpu_times().user > 0.2
                for child in list_children()
            )
        )
        os.killpg(run.pid, signal.SIGINT)
        output = run.communicate(timeout=180)[0]
    assert (run.returncode, "Traceback" in output) == (130, False), output


@pytest.mark.parametrize("room", [8_000, 25_000])
def test_a_full_disk(home, on_server, room):
    """A limit on the size of files stands for it: while staging, and in the warehouse."""
    Desk(home.root).query("select 1")
    with start(*RUN, home.root, env={"PREFECT_API_URL": on_server}) as run:
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (room, room))
        output = run.communicate(timeout=120)[0]
    assert (run.returncode, "too large" in output, "Traceback" in output) == (1, True, False), (
        output
    )
    assert assert_the_next_run_mends_all(home, on_server) == ["COMPLETED", "FAILED"]


def test_the_server_dying_in_the_middle_of_a_run(home):
    with start(*RUN, home.root) as run:
        read_until(run, "Tune and evaluate")
        (server,) = psutil.Process(run.pid).children()
        server.kill()
        output = run.communicate(timeout=180)[0]
    assert (run.returncode, "started again" in output, "Traceback" in output) == (0, True, False), (
        output
    )
    assert store.list_release_dates(home) == [date(2025, 9, 1)]
    history = sqlite3.connect(home.prefect / "prefect.db")
    assert history.execute("select state_type from flow_run").fetchall() == [("COMPLETED",)]
    assert ("RUNNING",) not in history.execute("select state_type from task_run").fetchall()


def test_a_users_own_server_dying_in_the_middle_of_a_run(home, tmp_path):
    theirs = Workspace(tmp_path / "theirs")
    with ExitStack() as stack:
        server = stack.enter_context(workspace_server(theirs, authenticate=False))
        # Few retries make the end quick. With none, a busy database would end the run too early.
        variables = {"PREFECT_API_URL": f"{server.url}/api", "PREFECT_CLIENT_MAX_RETRIES": "1"}
        with start(*RUN, home.root, env=variables) as run:
            read_until(run, "Find new files")
            with home.lock("warehouse"):  # which keeps the run from ending first
                stack.close()
            output = run.communicate(timeout=180)[0]
    assert (run.returncode, "server stopped answering" in output) == (1, True), output
    assert "Traceback" not in output
    with (
        workspace_server(theirs, authenticate=False) as server,
        temporary_settings({"api.url": f"{server.url}/api"}),
    ):
        assert assert_the_next_run_mends_all(home, f"{server.url}/api") == ["COMPLETED", "CRASHED"]
        flush_logs_and_events()


def test_a_second_command_says_who_holds_the_workspace_and_waits(home):
    with ExitStack() as stack:
        with lock_workspace(home, home.settings()):
            second = stack.enter_context(start("ingest", "--workspace", home.root))
            assert f"process {os.getpid()} " in read_until(second, "which holds the workspace")
            assert not home.warehouse.exists()
        assert f"{len(SEARCHES):,} loaded" in second.communicate(timeout=60)[0]


@pytest.mark.parametrize("newer", ["warehouse", "release"])
def test_a_workspace_from_a_newer_format_is_refused_untouched(copy, newer):
    if newer == "warehouse":
        copy.query("insert into schema_versions values (999, now())")
    else:
        (open_release(copy.workspace.root).path / "manifest.json").write_text(
            '{"format_version": 99}'
        )
    before = files_of(copy.workspace.root)
    for arguments in (["run"], ["forget", "tourist-7"], ["status"]):
        done = command(*arguments, "--workspace", copy.workspace.root)
        assert (done.returncode, "Upgrade" in done.stderr) == (1, True)
    assert files_of(copy.workspace.root) == before
