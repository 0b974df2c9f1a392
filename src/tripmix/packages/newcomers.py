"""Cocktail step 3: packages that nobody has booked (Liu et al. 2011, section IV.B)."""

import numpy as np
from scipy import sparse

from tripmix.arrays import Floats, Sparse, members, top_columns
from tripmix.history import Trips
from tripmix.packages.neighbours import standardise
from tripmix.topics.corpus import Corpus
from tripmix.topics.estimates import TopicCounts

TOP_CANDIDATES = 10


def new_package_counts(sights: Sparse, corpus: Corpus, counts: TopicCounts, season: int) -> Floats:
    """New packages × topics: their landscapes' counts; if all are new, their areas' in season."""
    by_landscapes = (sights[:, corpus.vocabulary] @ counts.words).toarray()
    areas = corpus.landscape_areas
    in_areas = sights @ members(areas, areas.max() + 1).T
    visited_areas = np.unique(areas[corpus.vocabulary])
    in_season = counts.area_seasons[season :: corpus.season_count]
    by_areas = ((in_areas[:, visited_areas] > 0) @ in_season).toarray()
    return np.where(by_landscapes.any(axis=1, keepdims=True), by_landscapes, by_areas)


def product_counts(trips: Trips, counts: TopicCounts) -> Floats:
    """Products × topics: the tokens of their bookings."""
    return (members(trips.products, trips.taken.shape[1]) @ counts.packages).toarray()


class Newcomers:
    """A new package enters at the mean score of the top candidates that its topics are like."""

    def __init__(self, product_topics: Floats, new_topics: Floats, threshold: float) -> None:
        correlations = standardise(product_topics) @ standardise(new_topics).T
        self._alike = (correlations > threshold).astype(np.float32)

    def scores(self, candidates: Floats) -> Floats:
        """Tourists × new packages, from tourists × products with 0 for what is no candidate."""
        top = top_columns(candidates, TOP_CANDIDATES)
        top_scores = np.take_along_axis(candidates, top, axis=1).ravel()
        layout = top.ravel(), np.arange(len(top) + 1) * top.shape[1]
        sums, counts = (
            sparse.csr_array((values, *layout), shape=candidates.shape) @ self._alike
            for values in (top_scores, np.sign(top_scores))
        )
        return sums / np.maximum(counts, 1)
