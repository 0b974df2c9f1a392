"""The ingredients that are the same for every tourist."""

from collections.abc import Collection
from datetime import date

import numpy as np
import pandas as pd

from tripmix.arrays import Bools, Floats, Ints, Sparse, row_shares
from tripmix.history import Trips, in_a_pile
from tripmix.packages.popularity import product_totals
from tripmix.seasons import months_spanned

_SEASON_PRIOR = 5
"""Bookings of no particular season that every package and sight is given."""


def demand(trips: Trips, as_of: date, ages: Ints, months: Collection[int]) -> dict[str, Floats]:
    """A value for each package. `months` are those of travel that the lists are for."""
    tourists = trips.bookings["tourist"].to_numpy()
    oldest = np.zeros(len(trips.tourists), ages.dtype)
    np.maximum.at(oldest, tourists, ages)
    is_returning = ages < oldest[tourists]
    sights, packages_with = row_shares(trips.sights), trips.sights.sum(axis=0) + 1

    def booked(weights: Floats) -> Floats:
        return np.log(product_totals(trips, weights) + 0.5)[trips.products]

    def sights_booked(half_life: int) -> Floats:
        return sights @ np.log(
            (sight_totals(trips, 0.5 ** (ages / half_life)) + 0.5) / packages_with
        )

    days_on_sale = (pd.Timestamp(as_of) - trips.packages["available_from"]).dt.days.clip(lower=0)
    return _seasonal(trips, ages, months) | {
        "month": booked(0.5 ** (ages / 28)),
        "quarter": booked(0.5 ** (ages / 112)),
        "ever": booked(np.ones(len(ages))),
        "returning": booked(is_returning * 0.5 ** (ages / 224)),
        "sights_fortnight": sights_booked(14),
        "sights_quarter": sights_booked(112),
        "weakest_sight": _least(
            trips.sights, np.log1p(2 * sight_totals(trips, 0.5 ** (ages / 14)))
        ),
        "young": (0.5 ** (days_on_sale / 365)).fillna(0).to_numpy(),
        "size": np.log1p(trips.sights.sum(axis=1)),
    }


def _seasonal(trips: Trips, ages: Ints, months: Collection[int]) -> dict[str, Floats]:
    """The log of how much more of a package's travel falls in the months than of all travel."""
    dates = trips.bookings["travel_date"]
    known = ~in_a_pile(dates)
    known &= months_spanned(dates[known]) >= 12
    month = dates.dt.month.to_numpy()
    first = next((own for own in months if (own - 2) % 12 + 1 not in months), 1)
    ahead = known & np.isin(month, list(months))
    # Last year's trips alone, or this would only say again what is popular now.
    behind = known & ((first - month - 1) % 12 < 2) & (ages > 180)

    def lift(chosen: Bools, of_sights: bool) -> Floats:
        total = sight_totals if of_sights else product_totals
        share = max(int(chosen.sum()), 1e-9) / max(int(known.sum()), 1)
        inside, every = total(trips, chosen * 1.0), total(trips, known * 1.0)
        lifts = np.log((inside / share + _SEASON_PRIOR) / (every + _SEASON_PRIOR)) * chosen.any()
        return row_shares(trips.sights) @ lifts if of_sights else lifts[trips.products]

    return {
        "season": lift(ahead, of_sights=False),
        "sights_season": lift(ahead, of_sights=True),
        "sights_last_season": lift(behind, of_sights=True),
    }


def _least(sights: Sparse, values: Floats) -> Floats:
    """For each package, the least value of its sights; 0 if it has none."""
    least = np.zeros(sights.shape[0])
    has_some = np.diff(sights.indptr) > 0
    least[has_some] = np.minimum.reduceat(values[sights.indices], sights.indptr[:-1][has_some])
    return least


def sight_totals(trips: Trips, weights: Floats) -> Floats:
    return np.bincount(trips.bookings["package"], weights, len(trips.packages)) @ trips.sights
