"""The weekly flow: from feeds to a published release."""

from datetime import date
from pathlib import Path

from tripmix import weeks
from tripmix.errors import describe
from tripmix.flows.many_weeks import build_weeks, listed
from tripmix.flows.week import build_week
from tripmix.operations.planning import missed_weeks
from tripmix.operations.states import WeekState, note_outcome
from tripmix.orchestration.alerts import notify
from tripmix.orchestration.declare import timings, workspace_flow
from tripmix.orchestration.session import session
from tripmix.tasks import ingest
from tripmix.tasks.backfill import summarise
from tripmix.tasks.snapshot import choose_as_of, take_snapshot


@workspace_flow("tripmix-weekly", run_name="Loading feeds")
def weekly(
    workspace: Path | None = None,
    inputs: list[str | Path] | str | Path | None = None,
    as_of: date | None = None,
    accept_drift: str | None = None,
) -> Path:
    """Loads new feeds, then builds, evaluates, audits and publishes a release. Returns its folder.

    Args:
        workspace: The workspace folder. By default TRIPMIX_WORKSPACE, else ./tripmix-workspace.
        inputs: Files, folders or URLs to load. By default the inbox and feeds.inputs.
        as_of: The release sees events before this day. By default the Monday of the week for
            which the run was scheduled; missed weeks before it are then built too.
        accept_drift: The code from a run that drift blocked. It accepts only those changes, in
            that week.
    """
    with session(workspace) as run, timings() as seconds:
        home, settings, week = run.home, run.settings, as_of or weeks.monday_of(run.today)
        try:
            loaded = ingest.load_feeds(home, settings, inputs, run.scratch)
            week = choose_as_of(home, settings, as_of, run.today)
            snapshot = take_snapshot(home, settings, week, run.scratch)
            release = build_week(run, snapshot, loaded, seconds, accept_drift)
        except Exception as error:
            note_outcome(home, week, describe(error))
            raise
        for mended in {week, as_of or weeks.monday_of(run.today)}:
            note_outcome(home, mended, None)
        if not as_of and (missed := missed_weeks(home, week, settings)):
            failed = build_weeks(run, missed, loaded)
            summarise(home, [WeekState(own, "missing") for own in missed], missed, failed)
            if failed:
                notify(settings, "tripmix could not catch up", f"In {home.root}: {listed(failed)}")
        return release
