"""Which weeks to build."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date

from tripmix import weeks
from tripmix.errors import UsageError
from tripmix.ingest.digests import DigestCache
from tripmix.ingest.pipeline import open_preview_scratch, resolve_inputs
from tripmix.ingest.planning import exclude_loaded_files, plan_all_files
from tripmix.ingest.sources import Input
from tripmix.operations.staleness import Staleness
from tripmix.operations.states import WeekState, list_week_states
from tripmix.release import store
from tripmix.settings.schema import Settings
from tripmix.warehouse import extent, load_log
from tripmix.warehouse.connection import inspect_warehouse
from tripmix.workspace import Workspace


def backfill_weeks(first: date, last: date, settings: Settings) -> list[date]:
    """The Mondays of the range, both ends included, that have begun."""
    if first > last:
        raise UsageError(f"The range ends on {last}, before it begins on {first}.")
    if not (found := weeks.mondays(first, min(last, weeks.today(settings.timezone)))):
        raise UsageError(f"No Monday from {first} to {last} has begun.")
    return found


def plan_backfill(
    workspace: Workspace, settings: Settings, wanted: Sequence[date]
) -> list[WeekState]:
    """It writes nothing."""
    has_data = workspace.warehouse.exists()
    with inspect_warehouse(workspace, settings) if has_data else nullcontext() as db:
        first_event = extent.get_first_event_date(db) if db else None
        return list_week_states(workspace, wanted, Staleness(workspace, settings, db), first_event)


def files_to_load(workspace: Workspace, settings: Settings, inputs: Sequence[Input]) -> list[str]:
    """It writes nothing."""
    inputs = resolve_inputs(inputs, workspace, settings)
    with open_preview_scratch(workspace, inputs) as scratch:
        plan = plan_all_files(inputs, workspace, settings, DigestCache(workspace), scratch)
        if workspace.warehouse.exists():
            with inspect_warehouse(workspace, settings) as db:
                plan = exclude_loaded_files(plan, load_log.read_records(db), settings)
    return [pending.source.file for pending in plan.pending]


def missed_weeks(workspace: Workspace, as_of: date, settings: Settings) -> list[date]:
    """The recent Mondays before a date that lack a release, though an earlier week has one."""
    published = store.list_release_dates(workspace)
    first = max(
        min(published, default=as_of), as_of - settings.schedule.catch_up_weeks * weeks.WEEK
    )
    return [week for week in weeks.mondays(first, as_of) if week < as_of and week not in published]
