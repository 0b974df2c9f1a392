"""With no server set up: a good run and a failed one, then the dashboard in a browser."""

import json
import re
import shlex
import signal
import subprocess
import sys

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from helpers import QUICK, Desk, api, command, files_of, small_sample, write_feeds

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("dashboard")]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory, proxy_environment):
    """The current directory of the runs, with the Prefect settings of another project."""
    directory = tmp_path_factory.mktemp("project")
    database_url = f"sqlite+aiosqlite:///{directory}/other.db"
    (directory / ".env").write_text(
        f"PREFECT_SERVER_DATABASE_CONNECTION_URL={database_url}\n"
        f"PREFECT_API_URL={proxy_environment['http_proxy']}/api\n"
    )
    (directory / "prefect.toml").write_text(
        f"[server.database]\nconnection_url = '{database_url}'\n[logging.to_api]\nenabled = false"
    )
    (directory / "pyproject.toml").write_text("[tool.prefect.server.api]\nbase_path = '/other'")
    return directory


@pytest.fixture(scope="module")
def history(tmp_path_factory, project_directory, proxy_environment):
    desk = Desk(tmp_path_factory.mktemp("history") / "it's a [work] space")
    desk.configure(QUICK)
    write_feeds(desk.workspace.inbox, small_sample())
    arguments = ["run", "--workspace", desk.workspace.root]
    good = command(*arguments, "--json", cwd=project_directory, env=proxy_environment)
    desk.drop("searches-<img src=x>.csv", "user_id\nu\n")
    return desk.workspace, good, command(*arguments)


@pytest.fixture(scope="module")
def start_message(history):
    arguments = ["-m", "tripmix", "dashboard", "--port", "0", "--workspace", history[0].root]
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline() + process.stdout.readline()
        finally:
            process.send_signal(signal.SIGTERM)


@pytest.fixture(scope="module")
def auth_string(start_message):
    """The output of the command that the start message gives."""
    return command(*shlex.split(start_message.partition("of: tripmix")[2])).stdout.strip()


@pytest.fixture(scope="module")
def public_url(start_message):
    return re.search(r"http://127\.0\.0\.1:\d+", start_message)[0]


@pytest.fixture(scope="module")
def url(public_url, auth_string):
    return public_url.replace("//", f"//{auth_string}@")


@pytest.fixture
def logged_in_page(page, public_url, auth_string):
    page.goto(f"{public_url}/runs")
    page.locator("input[type=password]").fill(auth_string)
    page.keyboard.press("Enter")
    expect(page.locator("input[type=password]")).to_have_count(0)
    return page


@pytest.fixture(scope="module")
def manifest(history):
    return json.loads((history[0].releases / "latest" / "manifest.json").read_text())


def read(url, kind, **body):
    return api(url, f"api/{kind}/filter", **body)


def test_results_go_to_standard_output_and_progress_to_standard_error(history):
    _, good, _ = history
    assert (good.returncode, json.loads(good.stdout)["as_of"]) == (0, "2025-09-01")
    assert "Fit TAST\n" in good.stderr


def test_prefect_settings_in_current_directory_are_ignored(history, project_directory):
    """O12."""
    _, good, _ = history
    assert good.returncode == 0, good.stderr
    assert list(project_directory.glob("other.db*")) == []
    (warning,) = [line for line in good.stderr.splitlines() if "Warning" in line]
    assert "export PREFECT_API_URL" in warning


def test_server_requires_credentials(public_url):
    for auth in (None, ("tripmix", "wrong")):
        response = httpx.post(f"{public_url}/api/flow_runs/filter", auth=auth, trust_env=False)
        assert response.status_code == 401


def test_secret_is_stored_in_one_private_file_only(history, start_message, auth_string):
    workspace, good, bad = history
    secret = auth_string.partition(":")[2]
    (path,) = [p for p, content in files_of(workspace.root).items() if secret.encode() in content]
    assert (path, path.stat().st_mode & 0o777) == (workspace.prefect / "credentials", 0o600)
    command_lines = [child.cmdline() for child in psutil.Process().children(recursive=True)]
    assert secret not in str([command_lines, start_message, good, bad])


def test_a_refusal_is_one_message(history):
    *_, bad = history
    assert (bad.returncode, bad.stdout, bad.stderr.count("was refused")) == (1, "", 1)
    assert "Traceback" not in bad.stderr


def test_every_task_run_is_recorded_with_its_logs(url, manifest):
    """O17: the run had proxy variables. Task runs reach the server through a websocket."""
    of_run = {"id": {"any_": [manifest["flow_run"]]}}
    recorded = {run["name"]: run["state_type"] for run in read(url, "task_runs", flow_runs=of_run)}
    assert recorded == dict.fromkeys([*manifest["timings"], "Publish the release"], "COMPLETED")
    assert sorted(run["state_type"] for run in read(url, "flow_runs")) == ["COMPLETED", "FAILED"]
    logs = "\n".join(log["message"] for log in read(url, "logs"))
    assert "Publish the release" in logs
    assert "Traceback" not in logs


def test_the_dashboard_offers_notification_blocks_though_plain_runs_came_first(url):
    assert "slack-webhook" in {kind["slug"] for kind in read(url, "block_types")}


def test_an_idle_server_takes_little_of_a_core(url):
    (server,) = [
        p
        for p in psutil.Process().children(recursive=True)
        if "dashboard" in p.cmdline()[-2:-1] and "-P" in p.cmdline()
    ]
    assert min(server.cpu_percent(interval=1) for _ in range(3)) < 30


def test_other_web_pages_may_not_read_the_history(url):
    answer = httpx.get(
        f"{url}/api/health", headers={"Origin": "http://other.invalid"}, trust_env=False
    )
    assert "access-control-allow-origin" not in answer.headers


def test_the_browser_shows_the_run_and_its_tasks(logged_in_page, public_url):
    page = logged_in_page
    page.goto(f"{public_url}/runs")
    page.get_by_text("As of 2025-09-01").first.click()
    page.get_by_role("tab", name="Task Runs").click()
    expect(page.get_by_text("Publish the release").first).to_be_visible()


def test_the_browser_draws_every_reports_charts(logged_in_page, public_url, url):
    page = logged_in_page
    artifacts = read(url, "artifacts", artifacts={"type": {"any_": ["markdown"]}})
    assert sorted(a["key"] for a in artifacts) == [
        "data-quality",
        "data-quality",
        "evaluation",
        "segmentation",
        "topic-model",
    ]
    for artifact in artifacts:
        page.goto(f"{public_url}/artifacts/artifact/{artifact['id']}")
        expect(page.locator("img[src^='data:image/svg']").first).to_be_visible()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("img[src='x']").count() == 0
