"""Metrics of one test item's place in a ranking.

A tie counts as every place it might be. An item with no score is a miss wherever a list is cut.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tripmix.arrays import Bools, Floats, Ints, top_columns


@dataclass(frozen=True)
class Places:
    """For each case, the other candidates above the test item, level with it and below it."""

    above: Ints
    level: Ints
    below: Ints
    is_scored: Bools

    @classmethod
    def of(cls, scores: Floats, targets: Ints) -> Self:
        """`scores` is cases × items: 0 for no evidence, and -inf for what is no candidate."""
        own = scores[np.arange(len(targets)), targets][:, None]
        above, level = (scores > own).sum(axis=1), (scores == own).sum(axis=1)
        below = (scores > -np.inf).sum(axis=1) - above - level
        return cls(above, level - 1, below, own[:, 0] != 0)


def doa(places: Places) -> Floats:
    """Degree of agreement: the share of other candidates below the test item. A tie is half."""
    others = places.above + places.level + places.below
    return np.where(others > 0, (places.below + places.level / 2) / np.maximum(others, 1), 0.5)


def hit_rate(places: Places, k: int) -> Floats:
    return _expected_gain(places, np.ones(k))


def ndcg(places: Places, k: int) -> Floats:
    """Binary NDCG with one relevant item: 1 / log2(1 + rank) within the top k."""
    return _expected_gain(places, 1 / np.log2(np.arange(k) + 2))


def top_k(places: Places, percents: Floats) -> Floats:
    """Cases × percents: whether the test item's percentile, 0 for the first, is at most that."""
    others = (places.above + places.level + places.below)[:, None]
    within = np.floor(others * percents / 100 + 1e-9) + 1 - places.above[:, None]
    chances = (within / (places.level[:, None] + 1)).clip(0, 1)
    return np.where(percents >= 100, 1, chances * places.is_scored[:, None])


def graded_ndcg(scores: Floats, relevance: Floats, depth: int) -> Floats:
    """Cases × (1 to depth): the paper's NDCG, whose discount is 1 and then 1 / log2(rank)."""
    relevance = relevance * (scores > -np.inf)
    top = top_columns(scores, depth)
    top_scores, gains = (np.take_along_axis(table, top, axis=1) for table in (scores, relevance))
    level = top_scores[:, :, None] == top_scores[:, None, :]
    gains = (level @ gains[:, :, None])[:, :, 0] / level.sum(axis=2)
    with_last = scores == top_scores[:, -1:]
    last_gain = (relevance * with_last).sum(axis=1) / with_last.sum(axis=1)
    gains = np.where(top_scores == top_scores[:, -1:], last_gain[:, None], gains)
    best = np.take_along_axis(relevance, top_columns(relevance, depth), axis=1)

    discounts = 1 / np.log2(np.arange(1, depth + 1).clip(2))
    found, ideal = (
        np.cumsum(np.pad(own, ((0, 0), (0, depth - own.shape[1]))) * discounts, axis=1)
        for own in (gains * (top_scores != 0), best)
    )
    return found / np.maximum(ideal, 1e-12)


def _expected_gain(places: Places, gains: Floats) -> Floats:
    running = np.concatenate([[0], np.cumsum(gains)])
    first, last = places.above, places.above + places.level + 1
    total = running[last.clip(max=len(gains))] - running[first.clip(max=len(gains))]
    return total / (last - first) * places.is_scored
