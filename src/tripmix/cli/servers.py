"""Commands that keep running: the dashboard and the schedule."""

import logging
import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tripmix.cli.options import WorkspaceOption
from tripmix.cli.output import command_line
from tripmix.orchestration.start_up import lasting_objects
from tripmix.workspace import Workspace

if TYPE_CHECKING:
    from tripmix.orchestration.server import Server

PortOption = Annotated[
    int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 picks a free one.")
]

log = logging.getLogger(__name__)


def dashboard(
    port: PortOption = 4200,
    print_credentials: Annotated[
        bool,
        typer.Option("--print-credentials", help="Print the dashboard's user:password, and exit."),
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Serve the Prefect dashboard on this workspace's history, until Ctrl-C."""
    from tripmix.operations.access import require_workspace
    from tripmix.orchestration.credentials import ensure_auth_string
    from tripmix.orchestration.server import workspace_server

    target = Workspace.locate(workspace)
    if print_credentials:
        if not target.prefect.is_dir():  # `serve` may be running before there is a warehouse
            require_workspace(target)
        print(ensure_auth_string(target))
        return
    with lasting_objects():
        from tripmix.orchestration.recording import get_user_dashboard_url

    if url := get_user_dashboard_url():
        print(f"Runs are recorded on your own Prefect server: {url}")
        return
    require_workspace(target)
    log.info("Starting the dashboard; Ctrl-C stops it")
    with suppress(KeyboardInterrupt), workspace_server(target, port) as server:
        _print_address(f"{server.url}/runs", workspace)
        server.failed.wait()
        raise server.build_error("keeps stopping")


def serve(
    port: PortOption = 4200,
    name: Annotated[
        str | None, typer.Option(help="Of the deployments. By default the workspace directory's.")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Serve the dashboard, the weekly schedule, and backfills and evaluations on request."""
    target = Workspace.locate(workspace)
    settings = target.settings()
    with lasting_objects():
        from tripmix.flows.deployments import create_deployments, get_next_run, serve_deployments
        from tripmix.operations.access import require_known_formats
        from tripmix.orchestration.heap import reuse_freed_memory
        from tripmix.orchestration.liveness import crash_dead_runs
        from tripmix.orchestration.recording import get_user_dashboard_url, recorded

        next_run = get_next_run(settings)
        name = name or re.sub(r"[^\w.-]+", "-", target.root.name)
        deployments = create_deployments(target, settings, name)
    require_known_formats(target)
    target.create()
    reuse_freed_memory()
    if not settings.feeds.inputs and not any(target.inbox.iterdir()):
        log.warning(
            "Scheduled runs load only %s, which is empty. For files that arrive elsewhere, set "
            "feeds.inputs in %s.",
            target.inbox,
            target.settings_file,
        )
    log.info("Starting Prefect")
    with (
        suppress(KeyboardInterrupt),
        recorded(target, dashboard_port=port) as server,
        _exit_on_failure(server),
    ):
        crash_dead_runs(target)
        if server:
            _print_address(f"{server.url}/deployments", workspace)
        else:
            print(f"The dashboard is at {get_user_dashboard_url()}/deployments", flush=True)
        log.info(
            "The schedule is %r in %s, next on %s; Ctrl-C stops it",
            settings.schedule.cron,
            settings.timezone,
            f"{next_run:%a %Y-%m-%d %H:%M}",
        )
        serve_deployments(deployments)


def _print_address(url: str, workspace: Path | None) -> None:
    """The credentials themselves are not printed, because this output may go to a journal."""
    if workspace or "TRIPMIX_WORKSPACE" in os.environ:
        workspace = Workspace.locate(workspace).root
    command = command_line("dashboard --print-credentials", workspace)
    print(f"The dashboard is at {url}\nLog in with the output of: {command}", flush=True)


@contextmanager
def _exit_on_failure(server: Server | None) -> Iterator[None]:
    """Fail when `server` is no longer restarted, so that a service manager starts afresh."""
    is_serving = True

    def terminate_after(failed: threading.Event) -> None:
        if failed.wait() and is_serving:
            os.kill(os.getpid(), signal.SIGTERM)

    if server:
        threading.Thread(target=terminate_after, args=[server.failed], daemon=True).start()
    try:
        yield
    finally:
        is_serving = False
        if server and server.failed.is_set():
            raise server.build_error("keeps stopping")
