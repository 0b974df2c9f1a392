"""The second paper's measures. A matrix has the entries of `together`, in the same order."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from tripmix.arrays import Floats, Sparse, entry_rows, reciprocal, with_values
from tripmix.destinations.cooccurrence import Cooccurrence

NAMES = ("PCCS", "CCS_norm", "CCS", "Cosine", "Pearson", "Jaccard", "Kulsinski")

Ranker = Callable[[Sparse], Floats | Sparse]
"""From users × given destinations to users × destinations: scores, with 0 for no evidence."""


def ranker(name: str, market: Cooccurrence, w: float) -> Ranker:
    """Sums the given destinations' rows, which ranks as their mean does."""
    if name == "Popularity":
        return lambda given: np.tile(market.searches.astype(float), (given.shape[0], 1))
    if name == "Pearson":
        return lambda given: pearson_sums(market, given)
    measures: dict[str, Callable[[Cooccurrence], Sparse]] = {
        "PCCS": partial(pccs, w=w),
        "CCS_norm": ccs_norm,
        "CCS": ccs,
        "Cosine": cosine,
        "Jaccard": jaccard,
        "Kulsinski": kulsinski,
    }
    return lambda given: given @ measures[name](market.only(np.unique(given.indices)))


def ccs(market: Cooccurrence) -> Sparse:
    """RᵀR / users, with a zero diagonal."""
    return with_values(market.together, market.together.data / market.users)


def ccs_norm(market: Cooccurrence) -> Sparse:
    """Each row of CCS over its maximum."""
    counts, starts = market.together.data, np.unique(market.together.indptr)
    return with_values(
        market.together, counts / np.maximum.reduceat(counts, starts[:-1]).repeat(np.diff(starts))
    )


def pccs(market: Cooccurrence, w: float) -> Sparse:
    """Each row of CCS_norm times its destination's popularity."""
    weights = popularity(market, w).repeat(np.diff(market.together.indptr))
    return with_values(market.together, ccs_norm(market).data * weights)


def popularity(market: Cooccurrence, w: float) -> Floats:
    """p = 1 − w (b − 1) / (n − 1), where b ranks the market's n destinations by searches.

    The formula is our reconstruction from the paper's prose. Ties share their mean rank.
    """
    searched = market.searches > 0
    ranks = rankdata(-market.searches)
    return (1 - w * (ranks - 1) / max(np.count_nonzero(searched) - 1, 1)) * searched


def cosine(market: Cooccurrence) -> Sparse:
    both, first, second = _pair_counts(market)
    return with_values(market.together, both / np.sqrt(first * second))


def jaccard(market: Cooccurrence) -> Sparse:
    both, first, second = _pair_counts(market)
    return with_values(market.together, both / (first + second - both))


def kulsinski(market: Cooccurrence) -> Sparse:
    """One less the Kulsinski distance: c11 / (users + c10 + c01)."""
    both, first, second = _pair_counts(market)
    return with_values(market.together, both / (market.users + first + second - 2 * both))


def pearson_sums(market: Cooccurrence, given: Sparse) -> Floats:
    """The matrix would be dense, since pairs that nobody searched together correlate below zero."""
    searchers = market.searchers.astype(float)
    scales = reciprocal(np.sqrt(searchers * (market.users - searchers)))
    scaled = given @ sparse.diags_array(scales)
    together = market.only(np.unique(given.indices)).together
    expected = np.outer(scaled @ searchers, searchers)
    return (market.users * (scaled @ together).toarray() - expected) * scales


def _pair_counts(market: Cooccurrence) -> tuple[Floats, Floats, Floats]:
    """For each pair: who searched both, the first, and the second."""
    pairs, searchers = market.together, market.searchers.astype(float)
    return pairs.data.astype(float), searchers[entry_rows(pairs)], searchers[pairs.indices]
