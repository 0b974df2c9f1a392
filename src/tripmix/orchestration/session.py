"""What every flow does around its work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

from prefect import runtime

from tripmix.errors import describe, is_interrupt
from tripmix.operations.access import lock_workspace
from tripmix.orchestration.alerts import notify
from tripmix.orchestration.liveness import crash_dead_runs, hold_run_lock
from tripmix.parallel import configure_native_libraries
from tripmix.settings.schema import Settings
from tripmix.workspace import Workspace


@dataclass(frozen=True)
class Session:
    home: Workspace
    settings: Settings
    scratch: Path
    today: date
    """The day for which the run was scheduled, so that a late run builds its own week."""


@contextmanager
def session(workspace: Path | None) -> Iterator[Session]:
    """Holds the workspace, ends dead runs, and notifies of them and of this one's failure."""
    home = Workspace.locate(workspace)
    settings = home.settings()
    scheduled = runtime.flow_run.scheduled_start_time.astimezone(ZoneInfo(settings.timezone))
    configure_native_libraries()
    try:
        with hold_run_lock(home), lock_workspace(home, settings), home.scratch() as scratch:
            if crashed := crash_dead_runs(home):
                notify(settings, "A tripmix run crashed", f"In {home.root}: {', '.join(crashed)}")
            yield Session(home, settings, scratch, scheduled.date())
    except Exception as error:
        if is_interrupt(error):
            raise KeyboardInterrupt from None
        subject = f"{runtime.flow_run.flow_name} failed"
        notify(settings, subject, f"{subject} in {home.root}: {describe(error)}")
        raise
