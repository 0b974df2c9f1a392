"""The tasks that turn one snapshot into a release, for the weekly flow and the backfill alike."""

from pathlib import Path

from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.ingest.pipeline import IngestResult
from tripmix.orchestration.session import Session
from tripmix.parallel import both
from tripmix.settings.schema import Settings
from tripmix.tasks import destinations, packages, publish, reports, tracking
from tripmix.tasks.drift import check_drift
from tripmix.tasks.snapshot import Snapshot, Week
from tripmix.topics.trace import Trace


def build_week(
    run: Session,
    snapshot: Snapshot,
    loaded: IngestResult,
    seconds: dict[str, float],
    accept_drift: str | None = None,
) -> Path:
    home, settings, notes = run.home, run.settings, list(snapshot.notes)
    traces = _fit(run, snapshot.week)
    _fit(run, snapshot.holdout)
    of_lists, of_places = both(
        lambda: _build_lists(snapshot, settings),
        lambda: _build_similarities(snapshot, settings, notes),
        at_once=snapshot.halves_fit_together,
    )

    drift = check_drift(home, settings, snapshot, loaded, accept_drift)
    notes += drift.list_notes()
    record = tracking.score_earlier_releases(home, settings, snapshot)
    notes += tracking.watch_quality(home, settings, snapshot.as_of, of_lists, of_places)
    sections = reports.write_reports(
        snapshot, loaded, notes, traces, of_lists, of_places, record, drift
    )
    reports.attach_reports(sections)
    publish.audit(snapshot, settings)
    notes = loaded.refusals + notes
    return publish.publish(home, settings, snapshot, of_lists, of_places, drift, notes, seconds)


def _fit(run: Session, week: Week | None) -> list[Trace]:
    """The holdout is an earlier week, fitted by the same tasks as the one that is published."""
    if not week:
        return []
    packages.segment_seasons(week, run.settings)
    packages.segment_prices(week, run.settings)
    return packages.fit_tast(week, run.settings, run.home)


def _build_lists(snapshot: Snapshot, settings: Settings) -> ListEvaluation | None:
    if not snapshot.week:
        return None
    found = packages.evaluate_and_learn(snapshot.holdout, snapshot.week, settings)
    packages.write_lists(snapshot.week, settings, found.method, snapshot.build)
    return found


def _build_similarities(
    snapshot: Snapshot, settings: Settings, notes: list[str]
) -> DestinationEvaluation | None:
    if not (searches := snapshot.searches):
        return None
    found = destinations.tune_and_evaluate(searches, settings)
    notes.extend(destinations.build_pccs(searches, settings, found.tuning.w, snapshot.build))
    if settings.destinations.method == "borrowed":
        destinations.build_borrowed(searches, settings, found.tuning.borrowing, snapshot.build)
    return found
