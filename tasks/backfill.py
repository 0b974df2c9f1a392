"""A backfill's plan and its summary."""

from collections.abc import Sequence
from datetime import date

from tripmix.operations.planning import plan_backfill
from tripmix.operations.quality import published_headlines
from tripmix.operations.states import WeekState
from tripmix.orchestration.declare import step
from tripmix.release import store
from tripmix.report.backfill import backfill_section
from tripmix.settings.schema import Settings
from tripmix.tasks.reports import attach
from tripmix.workspace import Workspace


@step("Plan the weeks")
def plan_weeks(workspace: Workspace, settings: Settings, wanted: Sequence[date]) -> list[WeekState]:
    return plan_backfill(workspace, settings, wanted)


@step("Summarise the backfill")
def summarise(
    workspace: Workspace, plan: list[WeekState], due: list[date], failed: dict[date, str]
) -> None:
    published = sorted({week.as_of for week in plan} & set(store.list_release_dates(workspace)))
    attach(backfill_section(plan, due, failed, published_headlines(workspace, published)))
