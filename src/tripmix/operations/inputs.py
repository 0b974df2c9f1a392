"""What a week is built from. A release is stale exactly when this has changed."""

from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Self

from tripmix.evaluation import destination_study, tuning
from tripmix.evaluation.destinations import MOST_TEST_WEEKS
from tripmix.evaluation.splits import choose_cutoff
from tripmix.history import Searches, Trips
from tripmix.ingest import feeds, limits
from tripmix.settings.schema import DestinationSettings, Settings
from tripmix.warehouse import snapshot
from tripmix.warehouse.connection import Connection

_MOST_SEARCHES_TO_BORROW = 5_000_000
_MODEST_BOOKINGS = 500_000
_MODEST_INTERESTS = 25_000_000


class Holdout(NamedTuple):
    """The trips as of an earlier date, on which a build evaluates its methods and fits weights."""

    cutoff: date
    trips: Trips


@dataclass(frozen=True)
class Inputs:
    trips: Trips
    searches: Searches
    has_searches: bool
    """In the window."""

    @classmethod
    def read(cls, db: Connection, as_of: date, settings: Settings, in_full: bool = False) -> Self:
        """`in_full` reads the further searches that the papers' experiments need."""
        options = settings.destinations
        weeks = weeks_to_read(db, as_of, options, in_full)
        searches = snapshot.read_searches(db, as_of, weeks, options.ignore_users)
        has_searches = bool((searches.interests["week"] < options.weeks).any())
        return cls(snapshot.read_trips(db, as_of), searches, has_searches)

    @property
    def are_modest(self) -> bool:
        """Up to these sizes, the two halves together take less memory than the largest run."""
        return (
            len(self.trips.bookings) <= _MODEST_BOOKINGS
            and len(self.searches.interests) <= _MODEST_INTERESTS
        )

    def require_within_limits(self) -> None:
        """Files that each keep to the limits may pass them together."""
        tables = (self.trips.packages, self.trips.landscapes, self.searches.destinations)
        table_limits = (feeds.PACKAGE_LIMIT, feeds.LANDSCAPE_LIMIT, feeds.DESTINATION_LIMIT)
        for limit, rows in zip(table_limits, tables, strict=True):
            limits.require_distinct_count(len(rows), limit, "The loaded files name")

    def compute_fingerprints(self, holdout: Holdout | None) -> dict[str, Any]:
        """Return the manifest's `inputs`, by branch that can be built, and its `holdout`."""
        fingerprints = {}
        if self.trips.can_be_modelled:
            fingerprints["packages"] = self.trips.fingerprint()
        if self.has_searches:
            fingerprints["destinations"] = self.searches.fingerprint()
        return {"inputs": fingerprints, "holdout": holdout.trips.fingerprint() if holdout else None}


def read_holdout(db: Connection, trips: Trips, as_of: date) -> Holdout | None:
    """Return None if no earlier date has trips that can be modelled."""
    cutoff = choose_cutoff(trips, as_of) if trips.can_be_modelled else None
    if cutoff and (holdout_trips := snapshot.read_trips(db, cutoff)).can_be_modelled:
        return Holdout(cutoff, holdout_trips)
    return None


def read_fingerprints(db: Connection, as_of: date, settings: Settings) -> dict[str, Any]:
    """Return the fingerprints that a build as of `as_of` would record now."""
    inputs = Inputs.read(db, as_of, settings)
    return inputs.compute_fingerprints(read_holdout(db, inputs.trips, as_of))


def weeks_to_read(db: Connection, as_of: date, options: DestinationSettings, in_full: bool) -> int:
    """With millions of searches, older weeks would add only time."""
    tested = destination_study.TEST_WEEKS if in_full else MOST_TEST_WEEKS
    needed = options.weeks + 2  # with so many searches, one week tests and one tunes
    if in_full:
        needed = tested + max(1 + options.weeks, destination_study.YEAR + 8)
    wanted = tested + tuning.MOST_WEEKS + max(options.weeks, options.history_weeks)
    return max(needed, snapshot.weeks_within(db, as_of, wanted, _MOST_SEARCHES_TO_BORROW))
