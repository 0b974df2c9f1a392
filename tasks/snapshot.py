"""The as-of date, and the warehouse resolved as of it."""

import logging
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext

from tripmix import weeks
from tripmix.data_contracts.drift import require_known_metrics
from tripmix.errors import DataError
from tripmix.ingest.discovery import NAMING_RULE
from tripmix.ingest.parsing.currencies import require_rates
from tripmix.operations.drift_metrics import InputProfile, read_input_profile
from tripmix.operations.freshness import complaints
from tripmix.operations.inputs import Inputs, read_holdout
from tripmix.operations.retention import require_unexpired_searches
from tripmix.operations.staleness import get_basis
from tripmix.orchestration.declare import step
from tripmix.packages.fitted import ModelFolder
from tripmix.packages.rules import Rules
from tripmix.release import store
from tripmix.release.format import start_release
from tripmix.settings.schema import Settings
from tripmix.warehouse import extent, load_log, snapshot
from tripmix.warehouse.connection import Connection, open_warehouse
from tripmix.warehouse.notes import trip_notes
from tripmix.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Week:
    """An as-of date to build package lists for."""

    as_of: date
    model: ModelFolder
    label: str = ""
    """Tells the holdout's task runs from the release's."""


@dataclass(frozen=True)
class Snapshot:
    as_of: date
    build: Path
    """The folder that becomes the release."""
    week: Week | None
    holdout: Week | None
    searches: Path | None
    provenance: dict[str, Any]
    """The manifest's `inputs`, `holdout` and `basis`, by which a stale week is detected."""
    notes: list[str]
    halves_fit_together: bool
    """Whether lists and similarities are built at once, which takes the memory of both."""
    input_profile: InputProfile


@step("Choose the as-of date")
def choose_as_of(workspace: Workspace, settings: Settings, asked: date | None, today: date) -> date:
    """Also names the flow run after the date."""
    with open_warehouse(workspace, settings) as db:
        last_event = extent.get_last_event_date(db)
    if last_event is None:
        raise DataError(
            f"There are no bookings or searches yet. Put feeds in {workspace.inbox}, or name "
            f"their folder with --input. {NAMING_RULE}"
        )
    as_of = asked or weeks.default_as_of(
        today, last_event, bool(store.list_release_dates(workspace))
    )
    log.info("Working as of %s; the last event is of %s", as_of, last_event)
    if context := FlowRunContext.get():
        assert context.flow_run
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(context.flow_run.id, f"As of {as_of}")
    return as_of


@step("Take the snapshot")
def take_snapshot(
    workspace: Workspace, settings: Settings, as_of: date, scratch: Path, in_full: bool = False
) -> Snapshot:
    """One visit to the warehouse reads all that the run needs, the holdout's past included.

    `in_full` is for the papers' experiments, which read more searches and publish nothing.
    """
    require_known_metrics(settings.checks.ignore_drift)
    with open_warehouse(workspace, settings) as db:
        if not in_full:
            require_unexpired_searches(workspace, settings, db, as_of)
        require_rates(
            load_log.collect_currencies(load_log.read_records(db)),
            settings.feeds.rates,
            "The loaded",
        )
        inputs = Inputs.read(db, as_of, settings, in_full)
        inputs.require_within_limits()
        trips, doubts = (
            inputs.trips,
            complaints(snapshot.daily_events(db, as_of), as_of, settings.checks),
        )
        if doubts and not in_full and weeks.is_current(as_of, settings.timezone):
            raise DataError(_refusal(doubts, as_of, extent.get_last_event_date(db) or as_of))
        input_profile = read_input_profile(db, inputs.searches, as_of)
        holdout_inputs = read_holdout(db, trips, as_of)
        notes = doubts + _notes(db, inputs, as_of, settings)
        basis = get_basis(db, settings)

    provenance = inputs.compute_fingerprints(holdout_inputs) | {"basis": basis}
    if not provenance["inputs"]:
        raise DataError(
            f"There is nothing to publish as of {as_of}: that takes bookings with itineraries, or "
            f"recent searches. {''.join(note + ' ' for note in notes)}"
            "Load what is missing, or choose another date with --as-of."
        )
    build, week, holdout, searches = scratch / "release", None, None, None
    start_release(build)
    if trips.can_be_modelled:
        week = Week(as_of, ModelFolder(build / "model"))
        trips.save(week.model.path)
    if holdout_inputs:
        holdout = Week(holdout_inputs.cutoff, ModelFolder(scratch / "holdout"), " (holdout)")
        holdout_inputs.trips.save(holdout.model.path)
    if inputs.has_searches:
        inputs.searches.save(searches := scratch / "searches")
    if workspace.sample_marker.exists():
        notes.append("This workspace holds the demo's generated data.")
    for note in notes:
        log.warning("%s", note)
    fit = inputs.are_modest
    return Snapshot(as_of, build, week, holdout, searches, provenance, notes, fit, input_profile)


def _refusal(doubts: list[str], as_of: date, last_event: date) -> str:
    earlier = min(weeks.monday_of(last_event) + weeks.WEEK, as_of - weeks.WEEK)
    return (
        f"{' '.join(doubts)} So nothing was published as of {as_of}, and the last release stands. "
        f"Load what is missing or, if this is expected, name the feed or market in "
        f"checks.ignore. To build an earlier week, use --as-of {earlier}."
    )


def _notes(db: Connection, inputs: Inputs, as_of: date, settings: Settings) -> list[str]:
    notes = trip_notes(inputs.trips, as_of, snapshot.unseen_changes(db, as_of))
    if unknown := Rules.of(settings.lists.model_dump()).unknown(inputs.trips.packages):
        notes.append(
            f"lists.allow or lists.deny names {len(unknown):,} ids that are neither on sale "
            f"nor booked, such as {unknown[0]}."
        )
    if not inputs.has_searches and (last_search := extent.get_last_event_dates(db).get("searches")):
        notes.append(
            f"There is no search in the {settings.destinations.weeks} weeks before {as_of}, so "
            f"there are no destination similarities. The last search is of {last_search}."
        )
    return notes
