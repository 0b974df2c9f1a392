"""The evaluation flow: both papers' experiments on the workspace's own data."""

from datetime import date
from pathlib import Path

from tripmix.orchestration.declare import workspace_flow
from tripmix.orchestration.session import session
from tripmix.release import store
from tripmix.tasks import experiments, ingest, reports
from tripmix.tasks.snapshot import choose_as_of, take_snapshot
from tripmix.topics.corpus import VARIANTS
from tripmix.topics.walk import keep_compiled_programs


@workspace_flow("tripmix-evaluate", run_name="Loading feeds")
def evaluate(
    workspace: Path | None = None,
    inputs: list[str | Path] | str | Path | None = None,
    as_of: date | None = None,
) -> Path:
    """Loads new feeds and runs every experiment. Returns the folder of the report and figures.

    Args:
        workspace: The workspace folder. By default TRIPMIX_WORKSPACE, else ./tripmix-workspace.
        inputs: Files, folders or URLs to load. By default the inbox and feeds.inputs.
        as_of: It sees events before this day. By default the date of the latest release, if any.
    """
    with session(workspace) as run:
        home, settings, scratch = run.home, run.settings, run.scratch
        keep_compiled_programs(home.compiled)
        ingest.load_feeds(home, settings, inputs, scratch)
        as_of = choose_as_of(home, settings, as_of or store.get_latest_date(home), run.today)
        snapshot = take_snapshot(home, settings, as_of, scratch, in_full=True)
        figures, of_lists, of_places = [], None, None
        if week := snapshot.week:
            of_lists = experiments.compare_by_time(snapshot.holdout, week, settings)
            figures = [
                experiments.compare_as_in_paper(week, settings),
                *(
                    experiments.measure_perplexity(week, settings, name.upper())
                    for name in VARIANTS
                ),
                experiments.profile_data(week, settings),
            ]
        if snapshot.searches:
            of_places = experiments.compare_measures(snapshot.searches, as_of, settings)

        folder = scratch / "evaluation"
        sections = experiments.write_report(
            snapshot, settings, figures, of_lists, of_places, folder
        )
        reports.attach_reports(sections)
        return experiments.store_evaluation(home, settings, snapshot, folder, sections[0].summary)
