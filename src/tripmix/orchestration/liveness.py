"""Marks as Crashed the flow runs that a killed process or a dead server left unfinished.

A run locks a file named after its id, from its first step until its final state is recorded.
Prefect's heartbeats need an automation, and a server that is still running minutes after the kill.
"""

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from itertools import batched
from pathlib import Path
from socket import gethostname

from filelock import FileLock, Timeout
from prefect import runtime, tags
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from tripmix.orchestration.prefect_internals import remove_tag
from tripmix.workspace import Workspace

ID_BATCH_SIZE = 100
_MESSAGE = "Its process or its server ended before it did."
_UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_MARKER_PATTERN = "live/" + "-".join("[0-9a-f]" * count for count in (8, 4, 4, 4, 12)) + ".run"
_LOCK_GRACE_PERIOD = timedelta(minutes=1)

log = logging.getLogger(__name__)
# A deployment's run has no call around it, and keeps its lock until its process ends.
_locks: ContextVar[ExitStack] = ContextVar("locks", default=ExitStack())  # noqa: B039


@contextmanager
def tag_flow_run(workspace: Workspace) -> Iterator[None]:
    """Wrap the call of a flow. The tag identifies a run that is killed before it has a lock."""
    with ExitStack() as stack, _locks.set(stack), tags(_get_tag(workspace)):
        yield


@contextmanager
def hold_run_lock(workspace: Workspace) -> Iterator[None]:
    """Wrap the body of a flow. Its tasks are untagged, because a tagged task needs a slot from
    the server and fails if the server's database is busy for too long."""
    marker = workspace.internal / "live" / f"{runtime.flow_run.id}.run"
    workspace.create_directory(marker.parent)
    _locks.get().enter_context(_create_lock(marker))
    marker.touch()
    with remove_tag(_get_tag(workspace)):
        yield


def crash_dead_runs(workspace: Workspace) -> list[str]:
    """Mark the unfinished runs that hold no lock as Crashed, and return their names."""
    markers = {path.stem: path for path in workspace.internal.glob(_MARKER_PATTERN)}
    unlocked_ids = [run_id for run_id, marker in markers.items() if not _is_locked(marker)]
    with get_client(sync_client=True) as client:
        dead_runs = [
            run
            for run in _read_unfinished_runs(client, tags={"all_": [_get_tag(workspace)]})
            if str(run.id) not in markers
            and run.created
            and datetime.now(UTC) - run.created > _LOCK_GRACE_PERIOD
        ]
        for batch in batched(unlocked_ids, ID_BATCH_SIZE, strict=False):
            dead_runs += _read_unfinished_runs(client, id={"any_": batch})
        if dead_runs:
            time.sleep(2)  # the server may not have stored their last task runs yet
        for run in dead_runs:
            crash_task_runs(client, flow_run_id={"any_": [run.id]})
            client.set_flow_run_state(run.id, Crashed(message=_MESSAGE), force=True)
            log.warning("The run %r never ended, and is now marked as crashed", run.name)
    for run_id in unlocked_ids:  # their files are closed, and the directory stays, as NFS requires
        markers[run_id].unlink(missing_ok=True)
        markers[run_id].with_suffix(".lock").unlink(missing_ok=True)
    return [run.name for run in dead_runs]


def crash_task_runs(client: SyncPrefectClient, **criteria: object) -> None:
    task_run_filter = TaskRunFilter.model_validate(criteria | {"state": _UNFINISHED})
    for task_run in client.read_task_runs(task_run_filter=task_run_filter):
        client.set_task_run_state(task_run.id, Crashed(message=_MESSAGE), force=True)


def _get_tag(workspace: Workspace) -> str:
    digest = hashlib.sha256(f"{gethostname()}:{workspace.root}".encode()).hexdigest()
    return f"workspace-{digest[:8]}"


def _create_lock(marker: Path) -> FileLock:
    return FileLock(marker.with_suffix(".lock"), timeout=0, thread_local=False)


def _is_locked(marker: Path) -> bool:
    with suppress(Timeout), _create_lock(marker):
        return False
    return True


def _read_unfinished_runs(client: SyncPrefectClient, **criteria: object) -> list[FlowRun]:
    flow_run_filter = FlowRunFilter.model_validate(criteria | {"state": _UNFINISHED})
    return client.read_flow_runs(flow_run_filter=flow_run_filter)
