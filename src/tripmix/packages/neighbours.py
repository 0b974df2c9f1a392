"""Cocktail steps 1 and 2: the vote of seasonal neighbours (Liu et al. 2011, section IV.A)."""

from typing import Protocol

import numpy as np
from scipy import sparse

from tripmix.arrays import Floats, Ints, Sparse, blocks
from tripmix.topics.corpus import Corpus
from tripmix.topics.estimates import TopicCounts, tourist_counts

# Rounding leaves uncorrelated rows a hair above zero. A vote as small as that is none.
_LEAST_SIMILARITY = np.float32(1e-6)
LEAST_SAMPLE = 2048
_PIVOTS = 56
_VOTERS_AT_A_TIME = 16_384
_RIDGE = 1e-3


def standardise(rows: Floats) -> Floats:
    """Rows whose dot products are their Pearson correlations. A constant row correlates with none.

    A symmetric prior only shifts and scales a row, so counts correlate as their θ do.
    """
    centred = rows - rows.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    varies = (rows != rows[:, :1]).any(axis=1, keepdims=True)
    return np.divide(centred, norms, out=np.zeros_like(centred), where=varies).astype(np.float32)


def tourist_profiles(
    corpus: Corpus, counts: TopicCounts, tourists: int, season: int | None
) -> Floats:
    """Tourists × topics: counts in the season, or in all seasons for one who never went in it."""
    profiles = tourist_counts(corpus, counts.documents, tourists).astype(np.float32).toarray()
    documents = np.flatnonzero(corpus.document_seasons == season)
    profiles[corpus.document_tourists[documents]] = counts.documents[documents].toarray()
    return profiles


class Voter(Protocol):
    def shares(self, tourists: Ints) -> Floats:
        """Tourists × products."""


class Vote:
    """A product's score is the similarity-weighted share of neighbours who took it.

    Each tourist costs time in proportion to the number of all tourists.
    """

    def __init__(self, profiles: Floats, taken: Sparse) -> None:
        self.profiles = standardise(profiles)
        everyone = np.ones((len(profiles), 1))
        ballots = sparse.hstack([taken, everyone], format="csr", dtype=np.float32)
        self._ballots = {
            first: ballots[first : first + _VOTERS_AT_A_TIME].T
            for first in range(0, len(profiles), _VOTERS_AT_A_TIME)
        }

    def shares(self, tourists: Ints) -> Floats:
        return _shares(self.totals(tourists))

    def totals(self, tourists: Ints) -> Floats:
        """Tourists × products: summed similarities. One more column sums all the neighbours'."""
        own, totals = self.profiles[tourists].T, np.zeros((1, 1), np.float32)
        for first, ballots in self._ballots.items():
            similarity = self.profiles[first : first + _VOTERS_AT_A_TIME] @ own
            np.maximum(similarity, 0, out=similarity)
            among = np.flatnonzero((tourists >= first) & (tourists < first + len(similarity)))
            similarity[tourists[among] - first, among] = 0
            totals = totals + ballots @ similarity
        return np.ascontiguousarray(totals.T)


class FittedVote:
    """The vote at a cost that does not grow with the number of tourists.

    A product's total is a piecewise linear function of the tourist's profile. It is worked out
    exactly for a sample of tourists, and fitted to theirs by least squares.
    """

    def __init__(self, vote: Vote) -> None:
        self._profiles = profiles = vote.profiles
        size = max(LEAST_SAMPLE, 8 * (2 * profiles.shape[1] + _PIVOTS))
        sample = np.random.default_rng(0).permutation(len(profiles))[:size]
        self._pivots = profiles[sample[:_PIVOTS]].T
        terms = self._terms(sample).astype(float)
        solver = np.linalg.solve(terms.T @ terms + _RIDGE * np.eye(terms.shape[1]), terms.T)
        totals = np.vstack([vote.totals(sample[part]) for part in blocks(len(sample))])
        self._coefficients = (solver @ totals).astype(np.float32)

    def shares(self, tourists: Ints) -> Floats:
        return _shares(self._terms(tourists) @ self._coefficients)

    def _terms(self, tourists: Ints) -> Floats:
        own = self._profiles[tourists]
        return np.hstack([own, own.clip(0), (own @ self._pivots).clip(0)])


class EqualVote:
    """Every other tourist is a neighbour, and all count alike."""

    def __init__(self, taken: Sparse) -> None:
        self._taken, self._takers = taken, taken.sum(axis=0)

    def shares(self, tourists: Ints) -> Floats:
        others = self._takers - self._taken[tourists].toarray()
        return others.astype(np.float32) / max(self._taken.shape[0] - 1, 1)


class Likeness:
    """In place of a vote: the correlation of the tourist's topics with the product's, above 0."""

    def __init__(self, profiles: Floats, product_topics: Floats) -> None:
        self._profiles, self._products = standardise(profiles), standardise(product_topics)

    def shares(self, tourists: Ints) -> Floats:
        correlations = self._profiles[tourists] @ self._products.T
        return correlations * (correlations >= _LEAST_SIMILARITY)


def _shares(totals: Floats) -> Floats:
    shares = totals[:, :-1] / np.maximum(totals[:, -1:], _LEAST_SIMILARITY)
    shares *= totals[:, :-1] >= _LEAST_SIMILARITY
    return shares
