"""The first paper's other methods (Liu et al. 2011, section V.A), on binary visits.

UCF and SVD predict a tourist's products. LUCF, LSVD and LItemRank predict their landscapes, and a
package gets the mean of its own.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from tripmix.arrays import Floats, Ints, Sparse, blocks, members, reciprocal, row_shares, tally
from tripmix.history import Trips

NEIGHBOURS = 1000
DIMENSIONS = 100
DECAY = 0.85
_SIMILARITIES_AT_A_TIME = 4_000_000
_ROUNDING = 12
"""Decimals kept, so that what is equal or zero on paper is so here."""

Predictor = Callable[[Ints], Floats]
"""From tourists to tourists × the columns of the matrix that it was made from."""


class Projected:
    """A predictor of products or landscapes, as a scorer of packages."""

    def __init__(self, predict: Predictor, packages: Sparse) -> None:
        self._predict, self._packages = predict, packages

    def scores(self, tourists: Ints) -> Floats:
        return (self._packages @ self._predict(tourists).T).T.round(_ROUNDING)


def baselines(trips: Trips) -> dict[str, Projected]:
    count, bookings = len(trips.packages), trips.bookings
    products = members(trips.products, trips.taken.shape[1]).T.tocsr()
    sights = sparse.diags_array(reciprocal(trips.sights.sum(axis=1))) @ trips.sights
    booked = tally(bookings["tourist"], bookings["package"], (len(trips.tourists), count))
    visits = booked @ trips.sights
    visited, taken = (visits > 0).astype(float), trips.taken.astype(float)
    return {
        "UCF": Projected(user_cf(taken), products),
        "SVD": Projected(svd(taken), products),
        "LUCF": Projected(user_cf(visited), sights),
        "LSVD": Projected(svd(visited), sights),
        "LItemRank": Projected(item_rank(visits), sights),
    }


def user_cf(visited: Sparse, neighbours: int = NEIGHBOURS) -> Predictor:
    """The weighted share of the nearest tourists, by Pearson correlation, who took each column.

    All who tie with the last neighbour are neighbours too, so that no order decides.
    """
    width, sizes = visited.shape[1], visited.sum(axis=1)
    scales, by_column = reciprocal(np.sqrt(sizes * (width - sizes))), visited.T.tocsr()
    last = min(neighbours, len(sizes))

    def predict(tourists: Ints) -> Floats:
        # A correlation above zero takes a shared column, so the others are never worked out.
        similarity = visited[tourists] @ by_column
        for row, tourist in enumerate(tourists):
            own = slice(*similarity.indptr[row : row + 2])
            others = similarity.indices[own]
            spread = width * similarity.data[own] - sizes[tourist] * sizes[others]
            values = (spread * scales[tourist] * scales[others]).round(_ROUNDING)
            values[others == tourist] = 0
            least = np.partition(values, -last)[-last] if len(values) > last else 0
            similarity.data[own] = values * (values >= max(least, 0))
        similarity.eliminate_zeros()
        return (similarity @ visited).toarray() * reciprocal(similarity.sum(axis=1))[:, None]

    step = _SIMILARITIES_AT_A_TIME // len(sizes) + 1
    return lambda tourists: np.vstack([predict(tourists[b]) for b in blocks(len(tourists), step)])


def svd(visited: Sparse, dimensions: int = DIMENSIONS) -> Predictor:
    """The matrix's best approximation of that rank, which must be below the matrix's own size."""
    rank = min(dimensions, min(visited.shape) - 1)
    axes = svds(visited, rank, rng=0)[2] if rank > 0 else np.zeros((1, visited.shape[1]))
    return lambda tourists: visited[tourists] @ axes.T @ axes


def item_rank(visits: Sparse) -> Predictor:
    """The fixed point of r = 0.85 C r + 0.15 d, where d is the tourist's share of visits."""
    visited = (visits > 0).astype(float)
    together = (visited.T @ visited).toarray()
    np.fill_diagonal(together, 0)
    steps = together * reciprocal(together.sum(axis=0))
    walk = (1 - DECAY) * np.linalg.inv(np.eye(len(steps)) - DECAY * steps)
    starts, ends = row_shares(visits), np.ascontiguousarray(walk.T)
    return lambda tourists: starts[tourists] @ ends
