"""The backfill: every Monday of a range that is missing, failed or stale."""

from datetime import date
from pathlib import Path

from tripmix.errors import TripmixError
from tripmix.flows.many_weeks import build_weeks, listed
from tripmix.operations.planning import backfill_weeks
from tripmix.orchestration.declare import workspace_flow
from tripmix.orchestration.session import session
from tripmix.tasks import backfill as tasks
from tripmix.tasks import ingest


@workspace_flow("tripmix-backfill", run_name="From {from_date} to {to_date}")
def backfill(
    from_date: date,
    to_date: date,
    workspace: Path | None = None,
    inputs: list[str | Path] | str | Path | None = None,
    force: bool = False,
) -> list[date]:
    """Loads new feeds, and builds the weeks that are due. Returns those that it published.

    If a week fails, the others are still built, and then the backfill fails.

    Args:
        from_date: The first day of the range.
        to_date: Its last day.
        workspace: The workspace folder. By default TRIPMIX_WORKSPACE, else ./tripmix-workspace.
        inputs: Files, folders or URLs to load. By default the inbox and feeds.inputs.
        force: Also rebuild the weeks that are up to date.
    """
    with session(workspace) as run:
        wanted = backfill_weeks(from_date, to_date, run.settings)
        loaded = ingest.load_feeds(run.home, run.settings, inputs, run.scratch)
        plan = tasks.plan_weeks(run.home, run.settings, wanted)
        due = [week.as_of for week in plan if week.is_due(force)]
        failed = build_weeks(run, due, loaded) if due else {}
        tasks.summarise(run.home, plan, due, failed)
        if failed:
            raise TripmixError(
                f"{len(failed):,} of {len(due):,} weeks failed, and {len(due) - len(failed):,} "
                f"were published. The same command builds those that are left.{listed(failed)}"
            )
        return due
