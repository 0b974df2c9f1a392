"""HTTP sources, against a loopback server that has no range requests and is also a proxy."""

import hashlib
import io
import logging
import os
import socket
import threading
import traceback
import zipfile
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import fsspec
import pytest

from helpers import files_of, said, start, wait_for
from tripmix import TripmixError
from tripmix.ingest import limits, remote_files
from tripmix.ingest.pipeline import finish_ingest, plan_ingest, stage_files
from tripmix.ingest.sources import list_files

SEARCHES = b"user_id,searched_at,destination\nu,2025-08-01,%s\n"
ROME = SEARCHES % b"Rome"
OSLO = SEARCHES % b"Oslo"
SECRETS = ("hunter2", "s1gnature", b64encode(b"ann:hunter2").decode())


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        server = self.server
        server.requests.append((self.command, self.path))
        self.send_response(server.status)
        headers = {
            "Content-Length": len(server.content),
            "ETag": hashlib.sha256(server.content).hexdigest(),
        }
        for name, value in (headers | server.headers).items():
            if value:
                self.send_header(name, value)
        self.end_headers()

    do_CONNECT = do_HEAD

    def do_GET(self):
        self.server.content = self.server.next_content or self.server.content
        self.do_HEAD()
        with suppress(ConnectionError):
            self.wfile.write(self.server.content)
        if self.server.is_stalled:
            self.rfile.read()

    def log_message(self, *_):
        pass


@pytest.fixture
def origin(monkeypatch):
    """A server with the same content at every path. Its attributes configure its responses."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setitem(fsspec.config.conf, "http", {"retry_wait": 0})
    monkeypatch.setitem(fsspec.config.conf, "https", {"retry_wait": 0})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(
            content=ROME, next_content=None, status=200, headers={}, is_stalled=False, requests=[]
        )
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"http://ann:hunter2@{server.address}/searches.csv?sig=s1gnature"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_address():
    """A loopback port that is reserved, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def download_files(url, scratch):
    return [file.fetch_path().read_bytes() for file in list_files(url, lambda _: False, scratch)]


def count_downloads(origin):
    return sum(method == "GET" for method, _ in origin.requests)


def make_zip(content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        archive.writestr("searches.csv", content)
    return buffer.getvalue()


def assert_download_fails(url, scratch, cause, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(
        TripmixError, match=rf"http://127\.0\.0\.1:\d+/searches\.csv .*{cause}"
    ) as e:
        download_files(url, scratch)
    output = "".join(traceback.format_exception(e.value)) + caplog.text
    assert [secret for secret in SECRETS if secret in output] == []


@pytest.mark.parametrize(
    "headers", [{}, {"ETag": None, "Last-Modified": "Mon, 01 Sep 2025 00:00:00 GMT"}]
)
def test_object_is_downloaded_once(desk, origin, headers):
    """O16: an unchanged object is not downloaded again, and no copy remains."""
    origin.headers = headers
    desk.configure(f'[feeds]\ninputs = "{origin.url}"')
    statuses = [result.status for _ in range(2) for result in desk.ingest().values()]
    assert statuses == ["loaded", "already loaded"]
    assert count_downloads(origin) == 1
    assert ROME not in files_of(desk.workspace.root).values()


@pytest.mark.integration
def test_overwritten_object_is_logged_under_the_digest_of_its_rows(desk, origin):
    """O16: it changes after the listing, and changes back before staging."""
    workspace = desk.workspace
    desk.configure(f'[feeds]\ninputs = "{origin.url}"')
    settings = workspace.settings()
    origin.next_content = OSLO
    with workspace.scratch() as scratch:
        plan = plan_ingest(workspace, settings, [], scratch)
        origin.content = origin.next_content = ROME
        staged = stage_files(plan.pending, workspace, settings, scratch)
        finish_ingest(workspace, settings, plan, staged)
    assert desk.query("select destination from searches") == [("Oslo",)]
    assert desk.query("select digest from loads") == [(hashlib.sha256(OSLO + b"{}").hexdigest(),)]
    desk.ingest()
    assert desk.query("select destination from searches order by 1") == [("Oslo",), ("Rome",)]


def test_urls_that_differ_only_in_their_query_are_two_files(desk, origin):
    desk.configure(f'[feeds]\ninputs = ["{origin.url}&page=1", "{origin.url}&page=2"]')
    with desk.workspace.scratch() as scratch:
        plan = plan_ingest(desk.workspace, desk.workspace.settings(), [], scratch)
        assert len({file.file.parts[0].location.fetch_path() for file in plan.pending}) == 2


@pytest.mark.integration
@pytest.mark.parametrize("command", ["ingest", "validate"])
def test_download_of_a_killed_command_is_removed(desk, origin, command):
    """O16."""
    origin.headers = {"Content-Length": 1000}
    origin.is_stalled = True
    runs = desk.workspace.internal / "runs"
    with start(command, origin.url, "--workspace", desk.workspace.root):
        wait_for(lambda: list(runs.glob("*/*-partial")), 60)
    assert list(runs.glob("*/*-partial"))
    desk.ingest()
    assert list(runs.iterdir()) == []


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("chain", ["", "zip://::"])
@pytest.mark.integration
def test_large_file_needs_no_range_requests(origin, tmp_path, chain, has_length):
    """O20."""
    content = ROME * 330_000
    origin.content = make_zip(content) if chain else content
    origin.headers = {} if has_length else {"Content-Length": None}
    assert download_files(chain + origin.url, tmp_path) == [content]


@pytest.mark.parametrize("chain", ["", "zip://::"])
@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "401 Unauthorized"), (403, "403 Forbidden"), (404, "does not exist"), (503, "HTTP 503")],
)
def test_http_status_is_named(origin, tmp_path, caplog, chain, status, cause):
    """O20 and O9."""
    origin.status = status
    assert_download_fails(chain + origin.url, tmp_path, cause, caplog)


def test_transport_failure_is_named(origin, closed_address, tmp_path, caplog, monkeypatch):
    """O20 and O9: a refused connection, a truncated body and a timeout."""
    refused_url = origin.url.replace(origin.address, closed_address)
    assert_download_fails(refused_url, tmp_path, "Cannot connect", caplog)
    origin.headers = {"Content-Length": 1000}
    assert_download_fails(origin.url, tmp_path, "not completed", caplog)
    origin.is_stalled = True
    monkeypatch.setattr(remote_files, "HTTP_TIMEOUT_SECONDS", 0.2)
    assert_download_fails(origin.url, tmp_path, "timed out", caplog)


@pytest.mark.parametrize("mark", "/?#")
def test_unescaped_password_gives_advice(origin, tmp_path, caplog, mark):
    """O9."""
    url = origin.url.replace("hunter2", f"hunter2{mark}hunter2")
    assert_download_fails(url, tmp_path, "write / as %2F", caplog)


def test_downloads_respect_the_size_limits(origin, tmp_path, caplog, monkeypatch):
    """O16: with a declared size, without one, and for a member of an archive."""
    monkeypatch.setattr(limits, "SMALL_FILE_BYTES", 10)
    origin.content = make_zip(bytes(1 << 20), zipfile.ZIP_DEFLATED)
    with pytest.raises(TripmixError, match="unpacks to more than"):
        download_files(f"zip://::{origin.url}", tmp_path)
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10)
    origin.requests.clear()
    assert_download_fails(origin.url, tmp_path, "more than 10 bytes", caplog)
    assert count_downloads(origin) == 0
    origin.headers = {"Content-Length": None}
    assert_download_fails(origin.url, tmp_path, "more than 10 bytes", caplog)


def test_proxy_variables_are_honoured(origin, closed_address, tmp_path, monkeypatch):
    """O17: only the proxy can answer for the closed port."""
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://{origin.address}")
    assert download_files(f"http://{closed_address}/searches.csv", tmp_path) == [ROME]
    assert {urlsplit(target).netloc for _, target in origin.requests} == {closed_address}
    origin.status = 407
    with pytest.raises(TripmixError, match="407 Proxy Authentication Required"):
        download_files(f"https://{closed_address}/searches.csv", tmp_path)
    assert origin.requests[-1] == ("CONNECT", closed_address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(TripmixError, match="Cannot connect"):
        download_files(f"http://{closed_address}/searches.csv", tmp_path)


@pytest.mark.integration
def test_commands_neither_store_nor_print_credentials(desk, origin, caplog):
    """O9."""
    caplog.set_level(logging.DEBUG)
    url = origin.url
    outputs = [
        said(*arguments, "--workspace", str(desk.workspace.root))
        for arguments in (
            ("init", "--from", url),
            ("validate", url, "--json"),
            ("backfill", "--from", "2025-09-01", "--to", "2025-09-01", "--dry-run", "--input", url),
            ("ingest", url, "--json"),
            ("unload", url),
        )
    ]
    assert all(f"http://{origin.address}/searches.csv" in output for output in outputs)
    stored = b"".join(files_of(desk.workspace.root).values()).decode("latin-1")
    everything = "".join([*outputs, caplog.text, stored, str(desk.query("from loads"))])
    assert [secret for secret in SECRETS if secret in everything] == []
