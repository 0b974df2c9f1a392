"""`tripmix serve` and the work pool, against real servers. CI runs these from the wheel."""

import os
import re
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from datetime import date
from pathlib import Path

import httpx
import pytest

from helpers import (
    api,
    publish_empty_build,
    read_until,
    start,
    steady_searches,
    wait_for,
    write_feeds,
)
from tripmix import UsageError
from tripmix.flows.deployments import create_deployments, get_next_run
from tripmix.orchestration.credentials import ensure_auth_string
from tripmix.orchestration.server import workspace_server
from tripmix.release import store
from tripmix.release.sharing import share_releases
from tripmix.settings.schema import Settings

pytestmark = pytest.mark.integration

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"


@pytest.fixture
def home(desk):
    desk.configure("timezone = 'Europe/Berlin'\n[schedule]\ncron = '30 0 * * 1'")
    write_feeds(desk.workspace.inbox, {"searches": steady_searches("2025-08-31", 4)})
    return desk.workspace


def deployments_of(url, home):
    found = api(url, "deployments/filter")
    own = [one for one in found if one["parameters"]["workspace"] == str(home.root)]
    return {one["entrypoint"].rpartition(".")[2]: one for one in own} if len(own) == 3 else None


def run_late(url, deployment, **body):
    """Scheduled for Monday 25 August at 00:30 in Berlin, which is Sunday in UTC."""
    state = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2025-08-24T22:30:00Z"}}
    return api(url, f"deployments/{deployment['id']}/create_flow_run", state=state, **body)["id"]


def final_state(url, run):
    def look():
        state = api(url, "flow_runs/filter", flow_runs={"id": {"any_": [run]}})[0]["state"]
        return state["type"] in ("COMPLETED", "FAILED", "CRASHED") and (
            state["type"],
            state["message"],
        )

    return wait_for(look, 240)


def test_serve_keeps_a_schedule_and_a_late_run_builds_its_own_week(home, proxy_environment):
    """Child runs and their worker processes authenticate, and bypass the proxy (O17)."""
    environment = proxy_environment | {
        "PREFECT_API_AUTH_STRING": "other:server",
        "TRIPMIX_BACKFILL__WORKERS": "2",
    }
    auth_string = ensure_auth_string(home)
    with start("serve", "--port", "0", "--workspace", home.root, env=environment) as serving:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", read_until(serving, "dashboard is at"))[0]
            url = f"http://{auth_string}@{address}/api"
            assert re.search(r"next on Mon [\d-]+ 00:30", read_until(serving, "The schedule is"))
            served = wait_for(lambda: deployments_of(url, home))
            (schedule,) = served["weekly"]["schedules"]
            assert (schedule["schedule"]["cron"], schedule["schedule"]["timezone"]) == (
                "30 0 * * 1",
                "Europe/Berlin",
            )
            fields = served["backfill"]["parameter_openapi_schema"]["properties"]
            assert (fields["from_date"]["format"], fields["to_date"]["description"]) == (
                "date",
                "Its last day.",
            )
            range_ = {"from_date": "2025-08-11", "to_date": "2025-08-18"}
            runs = [
                run_late(url, served["weekly"]),
                run_late(url, served["backfill"], parameters=range_),
            ]
            assert [final_state(url, run)[0] for run in runs] == ["COMPLETED"] * 2
        finally:
            serving.send_signal(signal.SIGTERM)
            output = serving.communicate(timeout=60)[0]
    assert (serving.returncode, "Traceback" in output) == (0, False), output
    assert store.list_release_dates(home) == [date(2025, 8, day) for day in (11, 18, 25)]
    assert auth_string not in output
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{url}/health", trust_env=False)
    history = sqlite3.connect(home.prefect / "prefect.db")
    assert history.execute("select active from deployment_schedule").fetchall() == [(1,)]
    query = "select count(*) from task_run where name = 'Publish the release'"
    assert history.execute(query).fetchall() == [(3,)]
    assert auth_string not in "".join(history.iterdump())


@pytest.mark.parametrize(
    ("cron", "name", "expected_message"),
    [
        ("mondays", "shop", "schedule.cron"),
        ("0 6 30 2 *", "shop", "schedule.cron"),
        ("0 6 * * 1", "a/b", "--name 'a/b'"),
    ],
)
def test_wrong_schedule_or_name_is_usage_error(desk, cron, name, expected_message):
    """O22."""
    settings = Settings(schedule={"cron": cron})
    with pytest.raises(UsageError, match=expected_message):
        (get_next_run(settings), create_deployments(desk.workspace, settings, name))


def test_systemd_unit_is_valid_and_survives_worker_oom(tmp_path):
    """O27."""
    text = (DEPLOYMENTS / "tripmix.service").read_text()
    assert {
        "OOMPolicy=continue",
        "UMask=0077",
        "Wants=network-online.target",
        "After=network-online.target remote-fs.target",
        "RequiresMountsFor=/var/lib/tripmix",
    } <= set(text.splitlines())
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not on PATH")
    unit = tmp_path / "tripmix.service"
    unit.write_text(text.replace("/opt/tripmix/bin/tripmix", sys.executable))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (result.returncode, unit.name in result.stderr) == (0, False), result.stderr


def test_umask_of_systemd_unit_leaves_releases_readable_by_group(desk):
    """O27."""
    umask = os.umask(0o077)
    try:
        share_releases(desk.workspace, str(os.getgid()))
        build = publish_empty_build(desk.workspace, "2025-09-01")
    finally:
        os.umask(umask)
    assert all(path.stat().st_mode & stat.S_IRGRP for path in [build, *build.rglob("*")])
    assert all(path.stat().st_mode & stat.S_IXGRP for path in [build, *build.parents[:3]])


@pytest.fixture
def authenticated_server(home):
    with workspace_server(home) as server:
        yield server


def test_the_work_pool_runs_the_deployments_of_prefect_yaml(home, authenticated_server, tmp_path):
    auth_string = authenticated_server.auth_string
    server = f"{authenticated_server.url}/api".replace("//", f"//{auth_string}@")
    folder = shutil.copytree(DEPLOYMENTS, tmp_path / "deployments")
    variables = os.environ | {
        "PREFECT_API_URL": f"{authenticated_server.url}/api",
        "PREFECT_API_AUTH_STRING": auth_string,
        "TRIPMIX_WORKSPACE": str(home.root),
    }
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    python("create_work_pool.py")
    python("-m", "prefect", "--no-prompt", "deploy", "--all")
    run = run_late(server, deployments_of(server, home)["weekly"])
    python(
        "-m",
        "prefect",
        "worker",
        "start",
        "--pool",
        "tripmix",
        "--run-once",
        "--install-policy",
        "never",
    )
    assert final_state(server, run)[0] == "COMPLETED"
    assert store.list_release_dates(home) == [date(2025, 8, 25)]
    assert auth_string not in "".join(sqlite3.connect(home.prefect / "prefect.db").iterdump())
