"""The ingredients that come from what the same tourists took: products, and their sights."""

import numpy as np
from scipy import linalg

from tripmix.arrays import Floats, Ints, Sparse, members, row_shares, scale_rows
from tripmix.history import Trips
from tripmix.packages.blend.content import sight_vectors
from tripmix.packages.blend.histories import Histories
from tripmix.packages.popularity import product_totals

MOST_PRODUCTS = 4000
"""The tables cost the cube of this. Products in less demand than these have no entry."""
_MOST_TRIPS = 200
"""An account with more products than this is an agency's, and shows no one person's taste."""
_RIDGE = 300
_SIGHTS_WEIGHT = 100
_WALK_PRIOR = 2
_WALK_FLOOR = 0.3
_SIGHT_PRIOR = 10


class Together:
    """The tables have a row for each kept product, and a last one of zeros for all the others."""

    def __init__(self, trips: Trips, ages: Ints, offered: Ints) -> None:
        demand = product_totals(trips, 0.5 ** (ages / 365))
        demand[trips.products[offered]] += 1
        kept = np.sort(np.argsort(-demand, kind="stable")[:MOST_PRODUCTS])
        places = np.full(len(demand), len(kept))
        places[kept] = np.arange(len(kept))
        self._places = places[trips.products]
        codes = members(self._places, len(kept) + 1).astype(np.float32)
        self._rows, of_packages = codes.T.tocsr(), row_shares(codes)[:-1]

        sizes = np.diff(trips.taken.indptr)
        taken = trips.taken[(sizes > 0) & (sizes <= _MOST_TRIPS)][:, kept].astype(np.float32)
        counts = (taken.T @ taken).toarray()
        # Each tourist has one unit of weight to give from each of their products.
        shares = (taken.T @ scale_rows(taken, 1 / (np.diff(taken.indptr) - 1).clip(1))).toarray()
        np.fill_diagonal(shares, 0)

        self._columns = columns = self._places[offered]
        self._counts = np.pad(counts.clip(max=2**16 - 1).astype(np.uint16), (0, 1))
        self._regression = _table(_regression(counts, of_packages @ sight_vectors(trips)), columns)
        self._walk = _table(_two_steps(shares) / np.float32(_WALK_FLOOR), columns)
        sights = row_shares(trips.sights)
        lifts = _sight_lifts(shares, of_packages @ sights)
        self._sights = sights @ np.ascontiguousarray((sights[offered] @ lifts.T).T)

    def values(self, people: Histories) -> dict[str, Floats]:
        """People × offered packages."""
        products = people.packages @ self._rows
        regression = products @ self._regression
        regression[products[:, self._columns].nonzero()] = 0
        regression /= np.maximum(np.abs(regression).max(axis=1, keepdims=True, initial=0), 1e-6)
        return {
            "regression": regression,
            "walk": np.log(1 + products @ self._walk),
            "sights_together": people.packages @ self._sights,
        }

    def took_both(self, packages: Ints, others: Ints) -> Ints:
        """How many tourists took both of each pair, agencies aside."""
        return self._counts[self._places[packages], self._places[others]]


def _table(square: Floats, columns: Ints) -> Floats:
    return np.pad(square, (0, 1)).take(columns, axis=1)


def _regression(counts: Floats, sights: Sparse) -> Floats:
    """EASE (Steck 2019): each product by ridge regression on the others. Sights act as tourists."""
    gram = counts + _SIGHTS_WEIGHT * (sights @ sights.T).toarray()
    gram[np.diag_indices_from(gram)] += _RIDGE
    inverse = linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
    weights = -inverse / np.diag(inverse)
    np.fill_diagonal(weights, 0)
    return weights


def _two_steps(shares: Floats) -> Floats:
    """The chance of each product after two steps from each, over its chance from anywhere."""
    totals = shares.sum(axis=1)
    step = shares / (totals[:, None] + _WALK_PRIOR)
    return step @ step * ((totals + 0.5).sum() / (totals + 0.5))


def _sight_lifts(shares: Floats, sights: Sparse) -> Floats:
    """Landscapes × landscapes: the log lift that a trip to one gives another trip to the other."""
    pairs = sights.T @ (sights.T @ shares).T
    totals = pairs.sum(axis=1)
    usual = (totals + 0.1) / (totals + 0.1).sum()
    return np.log((pairs / usual + _SIGHT_PRIOR) / (totals[:, None] + _SIGHT_PRIOR))
