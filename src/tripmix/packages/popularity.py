"""The baselines that are the same for everybody. The first also fills short lists."""

from datetime import date

import numpy as np
import pandas as pd

from tripmix.arrays import Floats, Ints, Texts
from tripmix.history import Trips
from tripmix.packages.scorer import Scene

_HALF_LIFE = 56
_AGE_OF_UNDATED = 365


class Popularity:
    """A package's score is the share of the season's travellers who took it."""

    source = "popular"

    def __init__(self, scene: Scene) -> None:
        taken = scene.taken_in_season
        travellers = max(1, np.count_nonzero(np.diff(taken.indptr)))
        self.shares: Floats = (taken.sum(axis=0) / travellers)[scene.trips.products]
        reasons = [
            f"Popular{scene.when or ' with all travellers'}",
            "Popular in other seasons",
            "On sale, and not yet booked by anyone",
        ]
        self._reasons = np.array(reasons, object)[(self.shares == 0).astype(int) + scene.is_new]

    def scores(self, tourists: Ints) -> Floats:
        return np.tile(self.shares, (len(tourists), 1))

    def reasons(self, tourists: Ints, rows: Ints, packages: Ints) -> Texts:
        return self._reasons[packages]


class RecentPopularity:
    """A package's score is its share of the bookings, whose weight halves every eight weeks."""

    def __init__(self, trips: Trips, as_of: date) -> None:
        weights = 0.5 ** (booking_ages(trips, as_of) / _HALF_LIFE)
        self._shares = product_totals(trips, weights / weights.sum())[trips.products]

    def scores(self, tourists: Ints) -> Floats:
        return np.tile(self._shares, (len(tourists), 1))


def booking_ages(trips: Trips, as_of: date) -> Ints:
    """In days. An undated booking is taken to be a year older than its date says."""
    days = (pd.Timestamp(as_of) - trips.bookings["booked_on"]).dt.days.to_numpy()
    return days.clip(0, 36_500) + _AGE_OF_UNDATED * trips.undated


def product_totals(trips: Trips, weights: Floats) -> Floats:
    """For each product, the sum of its bookings' weights."""
    products = trips.products[trips.bookings["package"]]
    return np.bincount(products, weights, trips.taken.shape[1]).astype(float)
