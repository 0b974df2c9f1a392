"""What every method of scoring packages is given, and what it gives back."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Protocol

import pandas as pd

from tripmix.arrays import Bools, Floats, Ints, Sparse, Texts
from tripmix.history import Trips, in_a_pile
from tripmix.prices import PriceBands, find_price_bands
from tripmix.seasons import Seasons, find_seasons
from tripmix.settings.schema import SeasonSettings, Settings


class Scorer(Protocol):
    def scores(self, tourists: Ints) -> Floats:
        """Tourists × packages. Higher is better, and exactly 0 means that there is no evidence."""


class Recommender(Scorer, Protocol):
    """A scorer that can be published. Its scores lie between 0 and 1."""

    source: str

    def reasons(self, tourists: Ints, rows: Ints, packages: Ints) -> Texts:
        """Why each of `packages` has its score, for the tourist at that one of `rows`."""


@dataclass(frozen=True)
class Scene:
    """The trips, their segmentations, and the season that the lists are for."""

    trips: Trips
    seasons: Seasons
    bands: PriceBands
    season: int

    @cached_property
    def taken_in_season(self) -> Sparse:
        """Tourists × products."""
        bookings = self.trips.bookings
        in_season = self.seasons.of_dates(bookings["travel_date"]) == self.season
        return self.trips.taken_in(bookings[in_season])

    @cached_property
    def is_new(self) -> Bools:
        """For each package, whether nobody has taken its product."""
        return self.trips.taken.sum(axis=0)[self.trips.products] == 0

    @property
    def when(self) -> str:
        """' in Jun-Aug', or nothing if there is one season."""
        return f" in {self.seasons.name(self.season)}" if len(self.seasons) > 1 else ""


def segment(trips: Trips, as_of: date, settings: Settings) -> Scene:
    seasons = seasons_of(trips, settings.seasons)
    season = coming_season(seasons, as_of, usual_lead_days(trips.bookings))
    return Scene(trips, seasons, find_price_bands(trips.bookings["price"], settings.prices), season)


def seasons_of(trips: Trips, settings: SeasonSettings) -> Seasons:
    """Trips whose travel date is only that of a migration have no say."""
    dated = trips.bookings[~in_a_pile(trips.bookings["travel_date"])]
    return find_seasons(dated["travel_date"], trips.products[dated["package"]], settings)


def usual_lead_days(bookings: pd.DataFrame) -> int:
    """The median time from booking to travel; 0 where no booking tells it."""
    told = bookings["lead_days"].dropna()
    return max(0, round(told.median())) if len(told) else 0


def coming_season(seasons: Seasons, as_of: date, lead_days: int) -> int:
    """The season in which a booking made at the as-of date would travel."""
    return int(seasons.of_month((as_of + timedelta(days=lead_days)).month))
