"""The ingredients that compare a package with the tourist's own trips."""

import numpy as np
from scipy import sparse

from tripmix.arrays import (
    Floats,
    Ints,
    Sparse,
    blocks,
    incidence,
    members,
    reciprocal,
    row_shares,
    scale_rows,
)
from tripmix.history import Trips
from tripmix.packages.blend.demand import sight_totals
from tripmix.packages.blend.histories import Histories
from tripmix.topics.corpus import code_areas

_TWIN_FLOOR = np.float32(0.01)
_LEAST_TWIN = 0.002
_WIDEST_GAP = np.float32(2)
_REGULARS_PRIOR = 10


class Content:
    def __init__(self, trips: Trips, offered: Ints) -> None:
        self._sights = trips.sights
        self._offered_sights = row_shares(trips.sights)[offered].T.tocsr()
        known = np.flatnonzero(trips.landscapes["area"].notna())
        areas = code_areas(trips.landscapes["area"])
        of_sights = incidence(known, areas[known], (len(areas), areas.max(initial=0) + 1))
        self._areas = row_shares(trips.sights @ of_sights)
        self._offered_areas = np.ascontiguousarray(self._areas[offered].T.toarray())

        prices = np.log1p(trips.packages["price"])
        self._prices = prices.fillna(prices.median()).fillna(0).to_numpy(np.float32)
        self._offered_prices = self._prices[offered]
        self._sizes = np.log1p(trips.sights.sum(axis=1), dtype=np.float32)
        self._offered_sizes = self._sizes[offered]
        self._regulars = _regulars(trips)[offered]
        self._twins = _twins(sight_vectors(trips), self._prices, offered)
        self._codes = members(trips.products[offered], trips.taken.shape[1])

    def values(self, people: Histories) -> dict[str, Floats]:
        """People × offered packages."""
        trips = people.packages
        usual = np.where(np.isnan(people.log_price), trips @ self._prices, people.log_price)
        seen = (trips @ self._sights > 0).astype(np.float32)
        return {
            "twin": np.log((trips @ self._twins).toarray() + _TWIN_FLOOR),
            "seen": (seen @ self._offered_sights).toarray(),
            "area": np.sqrt(trips @ self._areas @ self._offered_areas),
            "price_gap": np.minimum(np.abs(usual[:, None] - self._offered_prices), _WIDEST_GAP),
            "size_gap": np.abs((trips @ self._sizes)[:, None] - self._offered_sizes),
            "regulars": np.outer(np.log(people.trips, dtype=np.float32), self._regulars),
            "taken": (people.taken @ self._codes).astype(np.float32).toarray(),
        }


def sight_vectors(trips: Trips) -> Sparse:
    """Packages × landscapes, in rows of length one. A sight that many packages have counts less."""
    rarity = np.log((len(trips.packages) + 2) / (trips.sights.sum(axis=0) + 1))
    vectors = trips.sights @ sparse.diags_array(rarity)
    return scale_rows(vectors, reciprocal(np.sqrt((vectors * vectors).sum(axis=1))))


def _regulars(trips: Trips) -> Floats:
    """For each package: how many more trips than usual its sights' visitors have, in logs."""
    tourists = trips.bookings["tourist"]
    logs = np.log(np.bincount(tourists)[tourists])
    leads = sight_totals(trips, logs - logs.mean())
    visits = sight_totals(trips, np.ones(len(logs))) + _REGULARS_PRIOR
    return (row_shares(trips.sights) @ (leads / visits)).astype(np.float32)


def _twins(vectors: Sparse, log_prices: Floats, offered: Ints) -> Sparse:
    """Packages × offered: their cosine to the fourth, times their prices' ratio squared."""
    others, parts = vectors[offered].T.tocsr(), []
    for block in blocks(len(log_prices), 1024):
        pairs = (vectors[block] @ others).tocoo()
        gaps = np.abs(log_prices[block[pairs.row]] - log_prices[offered[pairs.col]])
        pairs.data = np.square(np.square(pairs.data) * np.exp(-gaps))
        pairs.data[pairs.data < _LEAST_TWIN] = 0
        pairs.eliminate_zeros()
        parts.append(pairs.tocsr())
    return sparse.vstack(parts, format="csr")
