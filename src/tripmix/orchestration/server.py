"""Runs a Prefect server, on loopback, over the run history in a workspace.

Prefect's temporary server has no dashboard, is not restarted, and outlives a killed parent.
"""

import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx

from tripmix.errors import ServerUnavailableError, UsageError
from tripmix.orchestration.credentials import ensure_auth_string
from tripmix.workspace import Workspace

_START_TIMEOUT_SECONDS = 180
_STOP_TIMEOUT_SECONDS = 15
_MAX_RESTARTS = 3

log = logging.getLogger(__name__)


class Server:
    """This process owns the listening socket, so requests wait while the server restarts."""

    def __init__(
        self, workspace: Workspace, listener: socket.socket, role: str, auth_string: str | None
    ) -> None:
        self.url = "http://{}:{}".format(*listener.getsockname())
        self.workspace = workspace
        self.auth_string = auth_string
        self.restart_count = 0
        self.failed = threading.Event()
        self._listener = listener
        self._role = role
        self._is_running = False
        self._lock = threading.Lock()
        self._process = self._spawn()
        threading.Thread(target=self._supervise, daemon=True).start()

    def wait_until_ready(self) -> None:
        try:
            httpx.get(f"{self.url}/api/health", timeout=_START_TIMEOUT_SECONDS, trust_env=False)
        except httpx.TransportError:
            raise self.build_error("did not start") from None
        self._is_running = True

    def build_error(self, problem: str) -> ServerUnavailableError:
        path = self.workspace.prefect / "server.log"
        return ServerUnavailableError(
            f"The workspace's Prefect server {problem}. See {path}. If its database is damaged, "
            "delete the prefect.db* files beside that log, which hold the run history and blocks."
        )

    def stop(self) -> None:
        with self._lock:
            self._is_running = False
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=_STOP_TIMEOUT_SECONDS)
        self._process.kill()

    def _supervise(self) -> None:
        while not self.failed.is_set():
            self._process.wait()
            with self._lock:
                if self._is_running and self.restart_count < _MAX_RESTARTS:
                    log.warning("The Prefect server has died, and is started again")
                    self.restart_count += 1
                    self._process = self._spawn()
                else:
                    self._listener.close()  # waiting requests now fail
                    self.failed.set()

    def _spawn(self) -> subprocess.Popen[bytes]:
        module, descriptor = "tripmix.orchestration.server_process", self._listener.fileno()
        with (self.workspace.prefect / "server.log").open("ab") as output:
            return subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    module,
                    str(descriptor),
                    self._role,
                    self.workspace.root,
                ],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[descriptor],
                cwd=self.workspace.prefect,  # Prefect reads .env and TOML files in this directory
                env=self._build_environment(),
                start_new_session=True,  # Ctrl-C must leave it up to record the interrupted run
            )

    def _build_environment(self) -> dict[str, str]:
        """A user's settings for another Prefect database must not reach this server."""
        inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("PREFECT_")}
        if self.auth_string:
            inherited["PREFECT_SERVER_API_AUTH_STRING"] = self.auth_string
        # Only the dashboard offers block types. A server that skips them must not memoize that.
        with_block_types = str(self._role == "dashboard")
        return inherited | {
            "PREFECT_HOME": str(self.workspace.prefect),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": with_block_types,
            "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": with_block_types,
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": self.url,  # the default is any origin
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
            # Prefect rounds this down to whole seconds, and at 0 its loop takes a whole core.
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.workspace.internal / "dashboard"),
        }


@contextmanager
def workspace_server(
    workspace: Workspace,
    dashboard_port: int | None = None,
    meanwhile: Callable[[], object] | None = None,
    authenticate: bool = True,
) -> Iterator[Server]:
    """Run the server, with the dashboard if there is a port. `meanwhile` runs while it starts.

    It requires the workspace's credentials unless `authenticate` is false, which is for tests.
    """
    workspace.create_directory(workspace.prefect)
    auth_string = ensure_auth_string(workspace) if authenticate else None
    try:
        listener = socket.create_server(("127.0.0.1", dashboard_port or 0))
    except OSError as error:
        raise UsageError(
            f"Port {dashboard_port} cannot be used: {os.strerror(error.errno or 0)}. "
            "Choose another with --port."
        ) from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        role = "api" if dashboard_port is None else "dashboard"
        server = Server(workspace, listener, role, auth_string)
        try:
            if meanwhile:
                meanwhile()
            server.wait_until_ready()
            yield server
        finally:
            server.stop()
            workspace.restore_owner()
