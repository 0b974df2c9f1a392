"""Chooses the server that records a run: the user's own, or else the workspace's."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from uuid import UUID

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
from prefect.context import FlowRunContext
from prefect.settings import Settings, get_current_settings

from tripmix.errors import ServerUnavailableError, TripmixError, UsageError
from tripmix.ingest.urls import redact_url
from tripmix.operations.access import require_known_formats
from tripmix.orchestration.liveness import ID_BATCH_SIZE, crash_task_runs
from tripmix.orchestration.prefect_internals import flush_logs_and_events, override_client_settings
from tripmix.orchestration.proxies import bypass_proxy
from tripmix.orchestration.server import Server, workspace_server
from tripmix.orchestration.url_redaction import redact_text
from tripmix.platforms import require_supported_platform
from tripmix.workspace import Workspace

_RECORD_TIMEOUT_SECONDS = 60

log = logging.getLogger(__name__)
started_tasks: ContextVar[list[UUID]] = ContextVar("started_tasks")


@contextmanager
def recorded(
    workspace: Workspace,
    meanwhile: Callable[[], object] | None = None,
    dashboard_port: int | None = None,
) -> Iterator[Server | None]:
    """Connect Prefect's clients to a server. Yield it if it is the workspace's and started here."""
    require_supported_platform()
    require_known_formats(workspace)
    try:
        with ExitStack() as stack:
            server = None
            if url := get_current_settings().api.url:
                bypass_proxy(url)
                if not FlowRunContext.get():
                    _check_server(url)
            elif not FlowRunContext.get():
                _warn_of_ignored_url()
                server = stack.enter_context(workspace_server(workspace, dashboard_port, meanwhile))
                stack.enter_context(_connect_clients(server))
            yield server
    except httpx.TransportError:
        raise ServerUnavailableError(
            "The Prefect server stopped answering. Loads and releases are whole or absent. Run "
            "again: that also marks this run as crashed."
        ) from None


def get_user_dashboard_url() -> str | None:
    """Return the dashboard of the server that the user has configured Prefect with, if any."""
    settings = get_current_settings()
    return settings.api.url and redact_url(settings.ui_url or settings.api.url)


@contextmanager
def _connect_clients(server: Server) -> Iterator[None]:
    assert server.auth_string
    bypass_proxy(server.url)
    flush_logs_and_events()  # the events client stays connected to the previous server
    # Prefect stores a failed run's exception as a file, by default in the home directory.
    storage_directory = server.workspace.prefect / "storage"
    with (
        override_client_settings(f"{server.url}/api", server.auth_string, storage_directory),
        started_tasks.set([]),
    ):
        try:
            yield
        finally:
            if not server.failed.is_set():  # a restart loses the events that were in memory
                _wait_for_task_runs(2 if server.restart_count else _RECORD_TIMEOUT_SECONDS)


def _check_server(url: str) -> None:
    with get_client(sync_client=True) as client:
        try:
            if not (error := client.api_healthcheck()):  # it needs no credentials
                client.read_flows(limit=1)
                return
        except httpx.HTTPStatusError as status_error:
            error = status_error
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
        raise UsageError(
            f"Your Prefect server at {redact_url(url)} refused the credentials (HTTP "
            f"{error.response.status_code}). Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY. For "
            "a server of tripmix, `tripmix dashboard --print-credentials` prints the former."
        )
    reason = redact_text(str(error)).partition("\n")[0]
    raise TripmixError(
        f"Your Prefect server at {redact_url(url)} does not answer ({reason}). Start it, or unset "
        "PREFECT_API_URL in your environment and Prefect profile to keep the history in the "
        "workspace."
    )


def _warn_of_ignored_url() -> None:
    with suppress(OSError, ValueError):  # the files may be unreadable or invalid
        if url := Settings().api.url:
            log.warning(
                "The Prefect server %s, from .env, prefect.toml or pyproject.toml in the current "
                "directory, is not used. To use it, export PREFECT_API_URL.",
                redact_url(url),
            )


def _wait_for_task_runs(timeout_seconds: float) -> None:
    """The server stores task runs in the background, and loses them if it stops first."""
    flush_logs_and_events()
    deadline = time.monotonic() + timeout_seconds
    pending = set(started_tasks.get())
    with get_client(sync_client=True) as client:
        while pending and time.monotonic() < deadline:
            batch = TaskRunFilter(id=TaskRunFilterId(any_=list(pending)[:ID_BATCH_SIZE]))
            task_runs = client.read_task_runs(task_run_filter=batch)
            pending -= {run.id for run in task_runs if run.state and run.state.is_final()}
            time.sleep(0.05)
        if pending:
            crash_task_runs(client, id={"any_": list(pending)[:ID_BATCH_SIZE]})
            log.warning("The run history lacks the end of %d task runs", len(pending))
