"""Earlier releases' lists, as first published, against what has happened since."""

import logging
from datetime import date
from functools import cache
from itertools import pairwise
from pathlib import Path

import pandas as pd

from tripmix.evaluation import tracking
from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.evaluation.figures import join
from tripmix.evaluation.masking import K, Trial
from tripmix.history import Searches, Trips
from tripmix.operations.damage import list_intact_builds
from tripmix.operations.quality import quality_drops
from tripmix.orchestration.alerts import notify
from tripmix.orchestration.declare import step
from tripmix.release import store
from tripmix.release.format import read_table, row_count
from tripmix.settings.schema import Settings
from tripmix.tasks.publish import published_methods
from tripmix.tasks.snapshot import Snapshot
from tripmix.weeks import is_current
from tripmix.workspace import Workspace

_LISTED = ["tourist_id", "rank", "package_id"]
_TOURISTS_COMPARED = 2000
_DESTINATIONS_COMPARED = 50

log = logging.getLogger(__name__)


@step("Score earlier releases")
def score_earlier_releases(
    workspace: Workspace, settings: Settings, snapshot: Snapshot
) -> pd.DataFrame:
    earlier_dates = [week for week in store.list_release_dates(workspace) if week < snapshot.as_of]
    intact = list_intact_builds(workspace, earlier_dates[-tracking.MOST_RELEASES :])
    if not (weeks := list(intact)):
        return join([])
    builds = {week: intact[week][0] for week in weeks}
    settled = tracking.settled(read_table(intact[weeks[-1]][-1], "metrics"), weeks)
    parts = [settled]
    if snapshot.week:
        record = _Record("recommendations", builds, snapshot, settled)
        parts += _of_packages(record, snapshot.week.model.trips())
    if snapshot.searches:
        record = _Record("similar_destinations", builds, snapshot, settled)
        parts += _of_destinations(record, Searches.load(snapshot.searches), settings)
    return join(parts).sort_values(["method", "week"], kind="stable")


@step("Compare with earlier weeks")
def watch_quality(
    workspace: Workspace,
    settings: Settings,
    as_of: date,
    lists: ListEvaluation | None,
    destinations: DestinationEvaluation | None,
) -> list[str]:
    """Returns notes for the report. Of the current week's, it also notifies."""
    figures = join(result.figures for result in (lists, destinations) if result)
    drops = quality_drops(workspace, as_of, figures, published_methods(lists, destinations))
    for drop in drops:
        log.warning("%s", drop)
    if drops and is_current(as_of, settings.timezone):
        notify(settings, f"tripmix as of {as_of}", f"In {workspace.root}: {' '.join(drops)}")
    return drops


class _Record:
    """One table's builds, and which of their figures are still to be worked out."""

    def __init__(
        self, table: str, builds: dict[date, Path], now: Snapshot, settled: pd.DataFrame
    ) -> None:
        self.table, self.as_of = table, now.as_of
        earlier = {week: build for week, build in builds.items() if row_count(build, table)}
        self._builds = earlier | {now.as_of: now.build}
        own = settled[settled["method"] == table]
        scored, compared = (
            set(own["week"][(own["metric"] == "changed") == kind]) for kind in (False, True)
        )
        self.unscored = [week for week in earlier if str(week) not in scored]
        self._uncompared = [pair for pair in pairwise(self._builds) if str(pair[1]) not in compared]

    def read(self, week: date, columns: list[str] | None = None, **wanted: list) -> pd.DataFrame:
        return read_table(self._builds[week], self.table, columns, **wanted)

    def changes(self, keys: list[str], item: str, **wanted: list) -> list[pd.DataFrame]:
        lists = cache(lambda week: self.read(week, [*keys, item], **wanted))
        return [
            tracking.change(lists(last), lists(week), keys, item, self.table, week)
            for last, week in self._uncompared
        ]


def _of_packages(record: _Record, trips: Trips) -> list[pd.DataFrame]:
    parts, some = [], _some(trips.tourists["tourist_id"], _TOURISTS_COMPARED)
    for week in record.unscored:
        purchases = tracking.purchases_since(trips, week)
        rows = record.read(week, _LISTED, tourist_id=purchases["tourist_id"].tolist())
        parts.append(tracking.score_lists(rows, purchases, trips, week))
    return parts + record.changes(["tourist_id"], "package_id", tourist_id=some)


def _of_destinations(record: _Record, searches: Searches, settings: Settings) -> list[pd.DataFrame]:
    """A release is tested on the first whole week of searches after its date."""
    parts, names = [], searches.destinations["destination"]
    for week in record.unscored:
        if whole_weeks := (record.as_of - week).days // 7:
            trial = Trial.of(searches, whole_weeks - 1, settings.destinations, settings.seed)
            rows = record.read(week, destination=names[trial.given.indices].unique().tolist())
            parts.append(tracking.score_similar(rows, trial, searches, week))
    wanted: dict[str, list] = {
        "destination": _some(names, _DESTINATIONS_COMPARED),
        "rank": list(range(1, K + 1)),
    }
    return parts + record.changes(["market", "destination"], "similar_destination", **wanted)


def _some(names: pd.Series, most: int) -> list[str]:
    return names.sample(min(most, len(names)), random_state=0).tolist()
