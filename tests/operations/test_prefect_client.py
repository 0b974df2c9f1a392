"""Credentials, proxies and stray files, between tripmix and a Prefect server."""

import base64
import os
import socket
import threading
import uuid
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock
from urllib.request import proxy_bypass

import httpx
import psutil
import pytest
from prefect.settings import temporary_settings

from helpers import api
from tripmix import TripmixError, UsageError
from tripmix.flows import backfill, evaluate, weekly
from tripmix.orchestration.credentials import ensure_auth_string
from tripmix.orchestration.liveness import crash_dead_runs
from tripmix.orchestration.prefect_internals import flush_logs_and_events
from tripmix.orchestration.proxies import bypass_proxy
from tripmix.orchestration.recording import get_user_dashboard_url, recorded
from tripmix.orchestration.url_redaction import redact_error
from tripmix.tasks import ingest

URL = "https://user:hunter2@feeds.invalid/searches.csv?signature=hunter2"


@pytest.fixture
def proxied_urls(monkeypatch):
    """The URLs that reach a proxy, which answers as a Prefect server with other credentials."""
    urls = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            urls.append(self.path)
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(200 if self.path.endswith("/health") else 401)
            self.send_header("content-length", "0")
            self.end_headers()

        def do_POST(self):
            self.do_GET()

    def resolve_loopback_only(host, *arguments, resolve=socket.getaddrinfo):
        assert host == "127.0.0.1"
        return resolve(host, *arguments)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy, mock.patch.dict(os.environ):
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
        os.environ["http_proxy"] = f"http://127.0.0.1:{proxy.server_port}"
        os.environ["no_proxy"] = "intranet.invalid"
        yield urls
        proxy.shutdown()


def test_auth_string_is_private_and_stable_in_world_readable_workspace(desk):
    desk.workspace.prefect.mkdir(0o755)
    path = desk.workspace.prefect / "credentials"
    auth_string = ensure_auth_string(desk.workspace)
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    assert ensure_auth_string(desk.workspace) == auth_string
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("")
    assert ensure_auth_string(desk.workspace) not in ("", auth_string)


def test_proxy_is_bypassed_for_loopback_server_only(proxied_urls):
    """O17."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        bypass_proxy(f"http://{address}/api")
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"http://{address}/api/health")
    httpx.get("http://feeds.invalid/searches.csv")
    assert proxied_urls == ["http://feeds.invalid/searches.csv"]
    hosts = [address, "intranet.invalid", "127.0.0.1:1"]
    assert [bool(proxy_bypass(host)) for host in hosts] == [True, True, False]


def test_remote_server_is_proxied_and_wrong_credentials_get_message(desk, proxied_urls):
    """O17, O22, and O9 for a password in PREFECT_API_URL."""
    with temporary_settings({"api.url": "http://user:hunter2@prefect.invalid/api"}):
        with pytest.raises(UsageError, match="PREFECT_API_AUTH_STRING") as error:
            recorded(desk.workspace).__enter__()
        assert "hunter2" not in f"{error.value} {get_user_dashboard_url()}"
    assert "http://prefect.invalid/api/health" in proxied_urls


def test_redact_error_drops_suppressed_context():
    """O9."""
    error = TripmixError("The feed cannot be read.")
    error.__context__ = OSError(URL)
    error.__suppress_context__ = True
    assert redact_error(error) is error
    assert error.__context__ is None


@pytest.mark.parametrize(
    ("flow", "arguments"), [(weekly, []), (evaluate, []), (backfill, [date(2025, 9, 1)] * 2)]
)
def test_input_credentials_never_reach_prefect(desk, on_server, monkeypatch, flow, arguments):
    """O9, with a library that quotes the URL in its exception."""
    plan_ingest = mock.Mock(side_effect=RuntimeError(f"GET {URL} failed"))
    monkeypatch.setattr(ingest, "plan_ingest", plan_ingest)
    storage = desk.workspace.prefect / "storage"
    with temporary_settings({"results.local_storage_path": storage}):
        with pytest.raises(TripmixError, match=r"GET https://feeds\.invalid/searches\.csv failed"):
            flow(*arguments, desk.workspace.root, inputs=[URL])
        flow(*arguments, desk.workspace.root, inputs=[URL, 5], return_state=True)
    assert plan_ingest.call_args.args[2] == [URL]
    flush_logs_and_events()
    runs = api(on_server, "flow_runs/filter", sort="START_TIME_DESC")
    runs = [run for run in runs if run["parameters"].get("workspace") == str(desk.workspace.root)]
    assert [run["parameters"]["inputs"][0] for run in runs] == [
        "https://feeds.invalid/searches.csv"
    ] * 2
    run_ids = {"any_": [run["id"] for run in runs]}
    logs = api(on_server, "logs/filter", logs={"flow_run_id": run_ids})
    assert "feeds.invalid" in str(logs)
    exceptions = [base64.b64decode(path.read_bytes()) for path in storage.iterdir()]
    assert "feeds.invalid" in str(exceptions)
    files = [path.read_bytes() for path in desk.workspace.root.rglob("*") if path.is_file()]
    assert "hunter2" not in str([runs, logs, exceptions, files])


def test_interrupted_duckdb_query_crashes_flow_run(desk, on_server, monkeypatch):
    """O21. Such a run is not a failure of its week."""
    error = RuntimeError("Query interrupted")
    monkeypatch.setattr(ingest, "plan_ingest", mock.Mock(side_effect=error))
    with pytest.raises(KeyboardInterrupt):
        weekly(desk.workspace.root)
    runs = api(on_server, "flow_runs/filter", sort="START_TIME_DESC")
    assert [
        run["state_type"]
        for run in runs
        if run["parameters"].get("workspace") == str(desk.workspace.root)
    ] == ["CRASHED"]


def test_crash_dead_runs_ignores_stray_files_and_removes_closed_files_only(
    desk, on_server, monkeypatch
):
    """O18 and O23, for `.tripmix/live`."""
    directory = desk.workspace.internal / "live"
    directory.mkdir()
    stray_names = {".DS_Store", "notes.run", f"._{uuid.uuid4()}.run", ".nfs0000000000000001"}
    for name in [*stray_names, f"{uuid.uuid4()}.run"]:
        (directory / name).touch()

    def unlink_closed_file(path, missing_ok=False, unlink=Path.unlink):
        assert str(path) not in [file.path for file in psutil.Process().open_files()]
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", unlink_closed_file)
    assert crash_dead_runs(desk.workspace) == []
    assert {path.name for path in directory.iterdir()} == stray_names
