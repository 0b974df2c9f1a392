import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from importlib.metadata import PackageNotFoundError
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

from helpers import QUICK, api, command, files_of, steady_searches, wait_for, write_feeds
from tripmix import TripmixError, open_release
from tripmix.flows import backfill, many_weeks, weekly
from tripmix.operations.planning import plan_backfill
from tripmix.orchestration import pools
from tripmix.orchestration.session import Session
from tripmix.release import store
from tripmix.settings.schema import BackfillSettings, Settings
from tripmix.tasks import publish

WEEKS = [date(2025, 8, 11) + timedelta(weeks=n) for n in range(4)]
TABLES = ("recommendations", "cocktail", "similar_destinations", "pccs")
ONE_AT_A_TIME = "[backfill]\nworkers = 1\n"
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


@pytest.fixture
def searched(desk, on_server):
    desk.configure(ONE_AT_A_TIME)
    write_feeds(desk.workspace.inbox, {"searches": steady_searches("2025-08-31", 5)})
    return desk


def states(desk):
    return [week.state for week in plan_backfill(desk.workspace, desk.workspace.settings(), WEEKS)]


def assert_same_lists(first, second):
    for table in TABLES:
        pd.testing.assert_frame_equal(first.table(table), second.table(table), check_exact=True)


def test_weeks_built_in_parallel_are_runs_of_their_own_with_a_single_runs_lists(
    copy, published, on_server
):
    server = on_server
    copy.configure(f"{QUICK}[backfill]\nworkers = 2")
    assert backfill("2025-08-20", "2025-09-01", copy.workspace.root, force=True) == WEEKS[2:]
    release = open_release(copy.workspace.root)
    assert release.path.name == "2025-09-01.2"
    assert_same_lists(release, open_release(published))
    own = {"id": {"any_": [release.manifest["flow_run"]]}}
    (run,) = api(server, "flow_runs/filter", flow_runs=own)
    assert (run["name"], run["state_type"]) == ("As of 2025-09-01", "COMPLETED")
    assert "evaluation" in {
        artifact["key"] for artifact in api(server, "artifacts/filter", flow_runs=own)
    }
    wait_for(
        lambda: "Publish the release" in str(api(server, "task_runs/filter", flow_runs=own)), 30
    )
    (parent,) = api(
        server, "task_runs/filter", task_runs={"id": {"any_": [run["parent_task_run_id"]]}}
    )
    artifacts = api(server, "artifacts/filter", flow_runs={"id": {"any_": [parent["flow_run_id"]]}})
    by_key = {artifact["key"]: artifact["data"] for artifact in artifacts}
    assert by_key["backfill-progress"] == 100
    assert "![Accuracy by week]" in by_key["backfill"]


def test_one_failing_week_stops_no_other_and_the_same_call_resumes(searched, monkeypatch):
    home, real = searched.workspace, publish.write_manifest
    weekly(home.root, as_of=WEEKS[3])
    monkeypatch.setattr(
        publish, "write_manifest", lambda *a, **k: 1 / (a[1] != WEEKS[1]) and real(*a, **k)
    )
    with pytest.raises(
        TripmixError, match=r"(?s)1 of 3 weeks failed.*2025-08-18: ZeroDivisionError"
    ):
        backfill(WEEKS[0], WEEKS[3], home.root)
    assert states(searched) == ["published", "failed", "published", "published"]
    monkeypatch.undo()
    assert backfill(WEEKS[0], WEEKS[3], home.root) == [WEEKS[1]]
    assert store.get_latest_date(home) == WEEKS[3]

    late = "user_id,destination,searched_at\nlate,A,{}\n"
    searched.ingest(**{"searches-next": late.format("2025-09-01 00:00")})
    assert states(searched) == ["published"] * 4
    searched.ingest(**{"searches-late": late.format("2025-08-18 00:00")})
    assert states(searched) == ["published", "published", "stale", "stale"]
    assert command("unload", "searches-late.csv", "--workspace", home.root).returncode == 0
    searched.configure("[lists]\nlength = 3\n[retention]\nweeks = 9")  # neither bears on searches
    assert states(searched) == ["published"] * 4
    searched.configure("[destinations]\nignore_users = ['DE-250826-1']")
    assert states(searched) == ["published"] * 3 + ["stale"]
    searched.configure("[destinations]\nlength = 3")
    assert {week.reason for week in plan_backfill(home, home.settings(), WEEKS)} == {
        "settings changed: destinations.length"
    }


def test_a_worker_that_is_killed_fails_no_week(searched):
    searched.configure("[backfill]\nworkers = 2")

    def kill_a_worker():
        children = psutil.Process().children
        wait_for(lambda: [p for p in children() if "spawn_main" in " ".join(p.cmdline())])[0].kill()

    with ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_a_worker)
        assert backfill(WEEKS[2], WEEKS[3], searched.workspace.root) == WEEKS[2:]
        killing.result()


def test_a_change_to_bookings_makes_stale_only_the_weeks_that_see_it(copy):
    cancellation = "booking_id,status,updated_at\nB0000001,cancelled,{}\n"
    copy.ingest("2025-09-20", **{"bookings-a": cancellation.format("2025-09-01 08:00")})
    assert states(copy)[-1] == "published"
    copy.ingest("2025-09-20", **{"bookings-b": cancellation.format("2025-08-31 08:00")})
    assert states(copy)[-1] == "stale"


def test_a_dry_run_says_why_and_writes_nothing(copy, tmp_path):
    copy.configure(QUICK.replace("30", "31"))
    copy.drop("searches-new.csv", "user_id,destination,searched_at\nu,A,2025-08-01\n")
    before, range_ = (
        files_of(copy.workspace.root),
        ["--from", "2025-08-25", "--to", "2025-09-01", "--dry-run"],
    )
    lines = command("backfill", *range_, "--workspace", copy.workspace.root).stdout.splitlines()
    assert lines[:2] == [
        "2025-08-25  build  missing",
        "2025-09-01  build  stale: settings changed: topics.sweeps",
    ]
    assert "inbox/searches-new.csv" in lines[3]
    assert files_of(copy.workspace.root) == before
    assert command("backfill", *range_, "--workspace", tmp_path / "new").returncode == 0
    assert not (tmp_path / "new").exists()
    assert (
        plan_backfill(copy.workspace, copy.workspace.settings(), [date(2001, 1, 1)])[0].state
        == "no data"
    )


def test_weeks_in_flight_equal_worker_count(tmp_path, monkeypatch):
    """O26."""
    in_flight, counts = set(), []

    def submit(task, parameters):
        in_flight.add(parameters["directory"])
        counts.append(len(in_flight))
        return SimpleNamespace(result=lambda: in_flight.remove(parameters["directory"]))

    monkeypatch.setattr(many_weeks, "take_snapshot", lambda *_: None)
    run = Session(None, Settings(backfill={"workers": 2}), tmp_path, WEEKS[0])
    outcomes = many_weeks._submit_weeks(SimpleNamespace(submit=submit), run, WEEKS, None, "weeks")
    assert list(outcomes) == [(week, None) for week in WEEKS]
    assert counts == [1, 2, 2, 2]


def test_wrong_dask_address_is_tried_once(searched, caplog):
    """O25."""
    from distributed.config import dask  # with the defaults of `distributed`

    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}):
        closed.bind(("127.0.0.1", 0))
        searched.configure(f"[backfill]\ndask_address = '127.0.0.1:{closed.getsockname()[1]}'")
        with pytest.raises(TripmixError, match="4 of 4 weeks failed") as error:
            backfill(WEEKS[0], WEEKS[3], searched.workspace.root)
    assert str(error.value).count("backfill.dask_address") == 1
    assert "Plan the weeks" in caplog.messages
    assert "Take the snapshot" not in caplog.messages


@pytest.mark.integration
def test_dask_cluster_without_tripmix_is_refused(monkeypatch):
    """O25. The scheduler and the worker run in threads, where tripmix appears to be missing."""
    from distributed import LocalCluster

    def get_version(name):
        if threading.current_thread() is not threading.main_thread():
            raise PackageNotFoundError(name)
        return "1.0"

    monkeypatch.setattr(pools, "version", get_version)
    with LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        settings = BackfillSettings(dask_address=cluster.scheduler_address)
        with pytest.raises(TripmixError, match=r"lacks tripmix 1\.0 on tcp://.*, the scheduler"):
            pools.open_task_runner(settings, 1).__enter__()


def test_dask_cluster_gives_same_lists_although_worker_is_killed(copy, published):
    """O25, and O29. The workers report to the workspace's server, which needs credentials."""
    from distributed import LocalCluster

    def kill_busy_worker():
        wait_for(lambda: list(copy.workspace.internal.glob(f"runs/*/weeks-{WEEKS[3]}/started")))
        worker = wait_for(lambda: list(cluster.scheduler.tasks.values())[-1].processing_on)
        os.kill(worker.pid, signal.SIGKILL)

    variable = "XLA_PYTHON_CLIENT_PREALLOCATE"
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        cluster.get_client() as client,
        ThreadPoolExecutor() as threads,
    ):
        client.run(lambda: os.environ.pop(variable, None))
        copy.configure(f"{QUICK}[backfill]\ndask_address = '{cluster.scheduler_address}'")
        killing = threads.submit(kill_busy_worker)
        assert backfill(WEEKS[2], WEEKS[3], copy.workspace.root, force=True) == WEEKS[2:]
        killing.result()
        assert cluster.scheduler.n_tasks >= 4  # two weeks, the resubmission and the retry
        assert set(client.run(os.getenv, variable).values()) - {None} == {"false"}
    assert open_release(copy.workspace.root).path.name == "2025-09-01.2"
    assert_same_lists(open_release(copy.workspace.root), open_release(published))
