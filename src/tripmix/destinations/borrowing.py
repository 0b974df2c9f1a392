"""Similarities in which a market borrows from the other markets and from older weeks.

A destination's row is the chance of each other one among those searched with it:

    shared = tilt × (all markets' pairs + `popular` × popularity), as shares of its sum
    row    = the market's own pairs + `markets` × shared, as shares of its sum

So a market with many pairs of its own keeps its taste, and one with none gets the shared row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from tripmix.arrays import (
    Floats,
    Ints,
    Sparse,
    entries_at,
    entry_rows,
    incidence,
    near_the_top,
    order_within_rows,
    reciprocal,
    top_columns,
    with_values,
)
from tripmix.destinations.evidence import ALL, Evidence

SOURCES = ("market", "all markets", "older weeks", "popular")
_DECIMALS = 12
_LEAST_CHANCE = 1e-5


class Borrowing(NamedTuple):
    """How much is borrowed, in units of one user's pairs."""

    markets: float = 50.0
    own_older: float = 0.3
    shared_older: float = 0.3
    popular: float = 10.0


@dataclass(frozen=True)
class Parts:
    """What some destinations' rows are mixed from, one part a table."""

    own_recent: Sparse
    own_older: Sparse
    shared_recent: Sparse
    shared_older: Sparse
    popular: Floats
    """Markets × destinations."""
    markets: Ints
    """For each row, its place in `popular`."""
    destinations: Ints

    @classmethod
    def of(cls, evidence: Evidence, market: Ints | int, destinations: Ints) -> Self:
        """`market` is one code, or one for each row. ALL has no pairs or taste of its own."""
        markets = np.broadcast_to(market, destinations.shape)
        distinct, places = np.unique(markets, return_inverse=True)
        tilts = evidence.tilts(distinct)
        own = [
            _scaled(table, (markets != ALL).astype(float))
            for table in evidence.rows(markets, destinations)
        ]
        shared = [
            with_values(table, table.data * _of_rows(tilts, places, table))
            for table in evidence.rows(np.full_like(markets, ALL), destinations)
        ]
        return cls(
            own[0], own[1], shared[0], shared[1], evidence.popular * tilts, places, destinations
        )

    @property
    def tables(self) -> tuple[Sparse, ...]:
        return self.own_recent, self.own_older, self.shared_recent, self.shared_older

    def totals(self) -> Floats:
        """Parts × rows. A destination is no part of its own row."""
        popular = (
            self.popular.sum(axis=1)[self.markets] - self.popular[self.markets, self.destinations]
        )
        return np.array([*(table.sum(axis=1) for table in self.tables), popular.clip(0)])

    def cells(self, rows: Ints, others: Ints) -> Floats:
        """Parts × cells."""
        if len(rows) == 0:
            return np.empty((len(self.tables) + 1, 0))
        return np.array(
            [
                *(entries_at(table, rows, others) for table in self.tables),
                self.popular[self.markets[rows], others],
            ]
        )

    def mix(self, borrowing: Borrowing) -> tuple[list[Sparse], Floats]:
        """The rows are the sum of these matrices, plus these multiples of `popular`."""
        *factors, of_popular = _factors(self.totals(), borrowing)
        terms = zip(self.tables, factors, strict=True)
        return [_scaled(table, own) for table, own in terms if table.nnz], of_popular

    def sources(self, rows: Ints, others: Ints) -> Ints:
        """The nearest evidence for each cell, as a place in SOURCES."""
        own, _, shared, older, _ = self.cells(rows, others) > 0
        return np.argmax([own, shared, older, np.ones_like(own)], axis=0)


@dataclass(frozen=True)
class Borrowed:
    evidence: Evidence
    borrowing: Borrowing

    def scores(self, market: int, given: Sparse) -> Floats:
        """Users × destinations: the mean of the rows of each user's given destinations."""
        if given.nnz == 0:
            return np.zeros(given.shape)
        destinations = np.unique(given.indices)
        parts = Parts.of(self.evidence, market, destinations)
        shares = sparse.diags_array(reciprocal(given.sum(axis=1))) @ given[:, destinations]
        return self.means(parts, shares)

    def means(self, parts: Parts, shares: Sparse | Floats) -> Floats:
        """Users × destinations, from each user's shares of one market's rows."""
        terms, of_popular = parts.mix(self.borrowing)
        scores = np.outer(shares @ of_popular, parts.popular[0])
        for term in terms:
            scores = scores + shares @ term
        return scores.round(_DECIMALS)

    def nearest(
        self, market: int, destinations: Ints, k: int, denied: Sequence[int] = ()
    ) -> tuple[Ints, Ints, Ints, Floats, Ints]:
        """Each one's k best, ties by code: destination, rank, other, score and source.

        The destination codes in `denied` are skipped, and the other scores stay as they are.
        """
        parts = Parts.of(self.evidence, market, destinations)
        terms, of_popular = parts.mix(self.borrowing)
        is_allowed = ~np.isin(np.arange(parts.popular.shape[1]), denied)
        # Whatever has no pair ranks by popularity, so only the most popular can enter.
        top, count = top_columns(parts.popular * is_allowed, k + 1)[0], len(destinations)
        shape = count, parts.popular.shape[1]
        matrix = sum(
            terms, incidence(np.arange(count).repeat(len(top)), np.tile(top, count), shape) * 1e-300
        )
        matrix.data += of_popular.repeat(np.diff(matrix.indptr)) * parts.popular[0].take(
            matrix.indices
        )
        matrix.data *= is_allowed.take(matrix.indices)
        matrix = near_the_top(matrix, k + 1, slack=10**-_DECIMALS)
        rows, others, scores = entry_rows(matrix), matrix.indices, matrix.data.round(_DECIMALS)
        scores[others == destinations[rows]] = 0
        order = order_within_rows(matrix, (scores * 10**_DECIMALS).round(), others)
        ranks = np.arange(len(order)) - matrix.indptr[rows] + 1
        is_kept = (ranks <= k) & (scores[order] > 0)
        rows, others, scores = (column[order[is_kept]] for column in (rows, others, scores))
        return destinations[rows], ranks[is_kept], others, scores, parts.sources(rows, others)


def fit_borrowing(cells: Floats, totals: Floats, weights: Floats) -> Borrowing:
    """The amounts under which held-out pairs are likeliest. Arguments are parts × pairs.

    A prior holds each within about a factor of e of its default until the pairs say otherwise.
    """
    from scipy.optimize import minimize  # look-ups do without it

    default = np.log(Borrowing())

    def cost(logs: Floats) -> float:
        chances = (_factors(totals, Borrowing(*np.exp(logs))) * cells).sum(axis=0)
        return float(((logs - default) ** 2).sum() / 2 - weights @ np.log(chances + _LEAST_CHANCE))

    found = minimize(cost, default, method="L-BFGS-B", bounds=[(-8, 12)] * len(default)).x
    return Borrowing(*(float(f"{amount:.3g}") for amount in np.exp(found)))


def _factors(totals: Floats, borrowing: Borrowing) -> Floats:
    """Parts × rows: what each part is multiplied by, so that a row sums to one."""
    own = np.array([[1], [borrowing.own_older]])
    shared = np.array([[1], [borrowing.shared_older], [borrowing.popular]])
    shared = shared * borrowing.markets * reciprocal((shared * totals[2:]).sum(axis=0))
    factors = np.vstack([np.broadcast_to(own, totals[:2].shape), shared])
    return factors * reciprocal((factors * totals).sum(axis=0))


def _scaled(table: Sparse, factors: Floats) -> Sparse:
    return with_values(table, factors.repeat(np.diff(table.indptr)) * table.data)


def _of_rows(values: Floats, places: Ints, table: Sparse) -> Floats:
    """For each entry of the table, the value in its column and at its row's place."""
    return values.take((places * values.shape[1]).repeat(np.diff(table.indptr)) + table.indices)
