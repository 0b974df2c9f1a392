"""What the borrowed similarities rest on: pairs by market and age, and demand."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from tripmix.arrays import Bools, Floats, Ints, Sparse, load_sparse, save_sparse, shares

ALL = -1
"""In place of a market's code."""
_PRIOR_SEARCHES = 5
_DAMPING = 0.15
_TILTS_KEPT = 64


@dataclass(frozen=True)
class Evidence:
    """The pair tables stack one destinations × destinations block for each market, then their sum.

    A pair is two destinations that a user searched in one week. Each gives one unit of weight
    from each of their destinations, so that a long spree counts no more than a short one.
    """

    recent: Sparse
    """Of the window."""
    older: Sparse
    interest: Sparse
    """Markets × destinations: users, week by week, over all the weeks."""
    demand: Sparse
    """Rows over destinations: users weighted towards the last weeks; and popularity, which is 0
    for a destination that too few people searched."""

    def save(self, path: Path) -> None:
        save_sparse(path, {field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_sparse(path))

    def select_destinations(self, codes: Ints) -> Evidence:
        """Return the evidence of the sorted `codes` only, renumbered from 0."""
        market_count, width = self.interest.shape
        rows = (np.arange(market_count + 1)[:, None] * width + codes).ravel()
        tables = self.recent[rows], self.older[rows], self.interest, self.demand
        return Evidence(*(table[:, codes] for table in tables))

    @cached_property
    def is_known(self) -> Bools:
        """For each destination, whether it has searches that meet the minimum support."""
        return self.interest.sum(axis=0) > 0

    def rows(self, markets: Ints, destinations: Ints) -> tuple[Sparse, Sparse]:
        """The recent and the older pairs of each destination in its market, or in ALL."""
        count, width = self.interest.shape
        rows = markets.astype(np.int64) % (count + 1) * width + destinations
        return self.recent[rows], self.older[rows]

    @cached_property
    def popular(self) -> Floats:
        return self.demand[[1]].toarray()[0]

    def tilts(self, markets: Ints) -> Floats:
        """Markets × destinations: how far each is in fashion now, and to the market's taste.

        Both are ratios of observed to expected interest. They are noisy and overlap with what the
        pairs say, so their square roots are taken. Popular destinations are damped a little, since
        they are in every row and gain when rows are averaged.
        """
        return np.array([self._tilt(market) for market in markets.tolist()]).reshape(
            -1, self.interest.shape[1]
        )

    @cached_property
    def _tilt(self) -> Callable[[int], Floats]:
        """By market. It does not refer to `self`, which would keep the pairs until a collection."""
        interest, usual = self.interest, shares(self.interest.sum(axis=0))
        trend = _ratios(self.demand[[0]].toarray(), usual)
        damping = (self.popular * np.count_nonzero(usual) + 0.1) ** -_DAMPING

        @lru_cache(_TILTS_KEPT)
        def tilt(market: int) -> Floats:
            tastes = _ratios(interest[[market]].toarray() * (market != ALL), usual)
            return (np.sqrt(tastes * trend) * damping)[0]

        return tilt


def _ratios(observed: Floats, usual: Floats) -> Floats:
    expected = observed.sum(axis=1, keepdims=True) * usual
    return (observed + _PRIOR_SEARCHES) / (expected + _PRIOR_SEARCHES)
