"""Supervision of the workspace's server, with a stub in place of Prefect."""

import signal
import subprocess
import sys
import time

import httpx
import pytest

from tripmix.cli.servers import _exit_on_failure
from tripmix.errors import ServerUnavailableError
from tripmix.orchestration.server import Server, workspace_server

ANSWER_ONCE = """
import socket, sys, time
connection, _ = socket.socket(fileno=int(sys.argv[1])).accept()
connection.recv(4096)
connection.sendall(b"HTTP/1.1 200 OK\\r\\ncontent-length: 0\\r\\n\\r\\n")
time.sleep(1)
"""


def replace_server_program(monkeypatch, program):
    def spawn(server):
        descriptor = server._listener.fileno()
        arguments = [sys.executable, "-c", program, str(descriptor)]
        return subprocess.Popen(arguments, pass_fds=[descriptor])

    monkeypatch.setattr(Server, "_spawn", spawn)


def test_server_that_exits_on_start_is_reported_with_its_log(desk, monkeypatch):
    replace_server_program(monkeypatch, "pass")
    with pytest.raises(ServerUnavailableError, match=r"did not start\. See .*server\.log"):
        workspace_server(desk.workspace).__enter__()


@pytest.mark.integration
def test_serve_fails_after_three_restarts(desk, monkeypatch):
    replace_server_program(monkeypatch, ANSWER_ONCE)

    def serve(server):
        with _exit_on_failure(server):
            for _ in range(3):
                httpx.get(server.url, trust_env=False, timeout=60).raise_for_status()
            time.sleep(60)  # until SIGTERM

    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            workspace_server(desk.workspace) as server,
            pytest.raises(ServerUnavailableError, match="keeps stopping") as error,
        ):
            serve(server)
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert isinstance(error.value.__context__, KeyboardInterrupt)
    assert server.restart_count == 3
