"""Cocktail step 5, for every scorer: only what may be offered, and one code a product."""

import numpy as np

from tripmix.arrays import Floats, Ints, Sparse, members
from tripmix.packages.popularity import Popularity
from tripmix.packages.rules import Rules
from tripmix.packages.scorer import Scene


class Shelf:
    """The packages on offer, most popular first: that order breaks ties and fills short lists."""

    def __init__(self, scene: Scene, rules: Rules) -> None:
        trips = scene.trips
        offered = np.flatnonzero(rules.permits(trips.packages))
        ever = trips.taken.sum(axis=0)[trips.products[offered]]
        self.packages: Ints = offered[np.lexsort((-ever, -Popularity(scene).shares[offered]))]
        self.products: Ints = trips.products[self.packages]
        self._repeats = rules.repeats
        self._places = members(self.products, trips.taken.shape[1])

        by_product = np.argsort(self.products, kind="stable")
        self._rivals = by_product[np.bincount(self.products)[self.products[by_product]] > 1]

    def offers(self, scores: Floats, taken: Sparse) -> Floats:
        """Tourists × shelf, with -inf for what the tourist cannot be offered.

        `scores` is tourists × packages, and `taken` tourists × products.
        """
        offers = scores.take(self.packages, axis=1)
        if not self._repeats:
            offers[(taken @ self._places).nonzero()] = -np.inf
        return self._one_code_a_product(offers)

    def _one_code_a_product(self, scores: Floats) -> Floats:
        """Keeps each product's best code, and of equal ones the first."""
        if len(self._rivals):
            opens = np.diff(self.products[self._rivals], prepend=-1) != 0
            starts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
            rivals = scores[:, self._rivals]
            is_best = rivals == np.maximum.reduceat(rivals, starts, axis=1)[:, group]
            columns = np.where(is_best, self._rivals, len(self.packages))
            winners = np.minimum.reduceat(columns, starts, axis=1)[:, group]
            scores[:, self._rivals] = np.where(winners == self._rivals, rivals, -np.inf)
        return scores
