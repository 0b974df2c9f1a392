"""The state of each week. What a backfill does is a function of these."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from tripmix.files import list_directory, write_text
from tripmix.operations.damage import describe_damage
from tripmix.operations.staleness import Staleness
from tripmix.release import layout
from tripmix.workspace import Workspace

State = Literal["published", "stale", "damaged", "failed", "missing", "no data"]


@dataclass(frozen=True)
class WeekState:
    as_of: date
    state: State
    reason: str | None = None

    def is_due(self, force: bool = False) -> bool:
        return force if self.state == "published" else self.state != "no data"


def list_week_states(
    workspace: Workspace, weeks: Iterable[date], staleness: Staleness, first_event: date | None
) -> list[WeekState]:
    """Write nothing. A week whose rebuild failed keeps its release, and that release's state."""
    builds = layout.scan_weeks(workspace.releases)
    failures = read_failures(workspace)

    def get_state(week: date) -> WeekState:
        if week in builds:
            if damage := describe_damage(workspace, builds[week], update_cache=False):
                return WeekState(week, "damaged", damage)
            reason = staleness.get_reason(builds[week])
            return WeekState(week, "stale" if reason else "published", reason)
        if first_event and week <= first_event:
            return WeekState(week, "no data", f"the first event is of {first_event}")
        return WeekState(week, "failed" if week in failures else "missing", failures.get(week))

    return [get_state(week) for week in weeks]


def read_failures(workspace: Workspace) -> dict[date, str]:
    """Return the error message of each week whose last run failed."""
    paths = list_directory(_get_failure_file(workspace, date.min).parent)
    return {
        date.fromisoformat(path.stem): path.read_text("utf-8", "replace")
        for path in paths
        if path.match("????-??-??.txt")
    }


def note_outcome(workspace: Workspace, as_of: date, failure: str | None) -> None:
    path = _get_failure_file(workspace, as_of)
    if failure is None:
        path.unlink(missing_ok=True)
        return
    with suppress(OSError):  # the failure may be a full disk
        workspace.create_directory(path.parent)
        write_text(path, failure)


def _get_failure_file(workspace: Workspace, as_of: date) -> Path:
    return workspace.internal / "failed" / f"{as_of}.txt"
