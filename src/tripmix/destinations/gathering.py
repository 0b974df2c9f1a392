"""Counts the evidence for the borrowed similarities from a snapshot's searches."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tripmix.arrays import Ints, Sparse, grouped, reciprocal, runs, shares
from tripmix.destinations import support
from tripmix.destinations.cooccurrence import Window
from tripmix.destinations.evidence import Evidence
from tripmix.destinations.pairs import mirrored, upper_pairs
from tripmix.history import Searches
from tripmix.parallel import thread_map
from tripmix.settings.schema import DestinationSettings

_MIN_USERS_FLOOR = 2
"""The support of a borrowed pair or neighbour, even if `destinations.min_users` is 1."""
_TREND_HALF_LIFE = 3


def gather_evidence(
    searches: Searches, settings: DestinationSettings, first_week: int = 0, only: Ints | None = None
) -> Evidence:
    """From `first_week` back. A test needs the pairs of `only` some destinations, sorted."""
    markets = len(searches.markets)
    windows = support.select_windows(searches, settings, first_week)
    min_users = max(settings.min_users, _MIN_USERS_FLOOR)
    user_matrix = support.build_user_matrix(windows, len(searches.destinations))
    supported_pairs = support.find_supported_pairs(user_matrix, min_users)
    is_neighbour = support.find_supported_destinations(user_matrix, min_users)
    is_published = support.find_supported_destinations(user_matrix, settings.min_users)
    del user_matrix

    def count(job: tuple[Window, int]) -> _Counts:
        return _count(job[0].rows(job[1]), supported_pairs, first_week, only)

    counts = thread_map(count, product(windows, range(markets)))
    recent, older = counts[:markets], counts[markets:]
    interest = sparse.vstack([a.users + b.users for a, b in zip(recent, older, strict=True)], "csr")
    fading, comparing = sum((own.sums for own in counts[1:]), counts[0].sums).toarray()
    # Half by all users, and half by those who compare destinations, whose tastes differ.
    popular = shares(shares(interest.sum(axis=0)) + shares(comparing)) * is_neighbour
    stacks = [_with_sum([own.pairs for own in half]) for half in (recent, older)]
    interest.data *= is_published[interest.indices]
    interest.eliminate_zeros()
    demand = sparse.csr_array(np.array([fading * is_published, popular]))
    return Evidence(stacks[0], stacks[1], interest, demand)


class _Counts(NamedTuple):
    """Of one market in one window."""

    pairs: Sparse
    users: Sparse
    """One row: users, week by week."""
    sums: Sparse
    """Two rows: those users weighted towards the last weeks, and those of them who compare."""


def _count(
    rows: pd.DataFrame, supported_pairs: Sparse, first_week: int, only: Ints | None
) -> _Counts:
    places, weeks, width = (
        rows["destination"].to_numpy(),
        rows["week"].to_numpy(),
        supported_pairs.shape[1],
    )
    starts = runs(rows["user"].to_numpy(), weeks)
    sprees = grouped(starts, places, width)
    fading = 0.5 ** ((weeks[starts[:-1]] - first_week) / _TREND_HALF_LIFE) @ sprees
    others = np.diff(sprees.indptr) - 1
    table = upper_pairs(sprees, reciprocal(others))
    table = mirrored(table.multiply(supported_pairs) if table.nnz else table, only)
    users, comparing = np.bincount(places, minlength=width), (others > 0).astype(float) @ sprees
    return _Counts(
        table, sparse.csr_array([users]), sparse.csr_array(np.array([fading, comparing]))
    )


def _with_sum(tables: list[Sparse]) -> Sparse:
    return sparse.vstack([*tables, sum(tables[1:], tables[0])], "csr")
