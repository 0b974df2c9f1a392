"""All that the blend knows of a person: their trips."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from tripmix.arrays import Floats, Ints, Sparse, incidence, row_shares
from tripmix.history import Trips
from tripmix.packages.scorer import Scene
from tripmix.prices import NO_BAND

_EXTRA_WEIGHT = 3
_HALF_LIFE = 60


@dataclass(frozen=True)
class Histories:
    packages: Sparse
    """People × packages: weights that sum to one. A trip just booked counts four times."""
    taken: Sparse
    """People × products."""
    last_band: Ints
    trips: Ints
    log_price: Floats
    """The mean of log(1 + price) over the trips; NaN if none has a price."""

    @classmethod
    def of_tourists(cls, trips: Trips, ages: Ints, last_band: Ints) -> Self:
        cells = trips.bookings["tourist"].to_numpy(), trips.bookings["package"].to_numpy()
        weights = sparse.csr_array(
            (1 + _EXTRA_WEIGHT * 0.5 ** (ages / _HALF_LIFE), cells),
            shape=(len(trips.tourists), len(trips.packages)),
        )
        count = len(trips.tourists)
        paid = np.log1p(trips.bookings["price"]).groupby(cells[0]).mean().reindex(range(count))
        sizes = np.bincount(cells[0], minlength=count)
        return cls(row_shares(weights), trips.taken, last_band, sizes, paid.to_numpy(np.float32))

    @classmethod
    def of_stranger(cls, scene: Scene, packages: Ints) -> Self:
        """One person who took these packages, in this order."""
        trips, row = scene.trips, np.zeros_like(packages)
        prices = trips.packages["price"].take(packages)
        bands = scene.bands.of(prices)
        return cls(
            row_shares(incidence(row, packages, (1, len(trips.packages)))),
            incidence(row, trips.products[packages], (1, trips.taken.shape[1])),
            np.concatenate([[NO_BAND], bands[bands != NO_BAND]])[-1:],
            np.array([len(packages)]),
            np.array([np.log1p(prices).mean()], np.float32),
        )

    def __getitem__(self, people: Ints) -> Histories:
        return Histories(*(values[people] for values in vars(self).values()))
