"""Scores ways of ranking packages on held-out purchases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from tripmix.arrays import Bools, Floats, Ints, Sparse, blocks, incidence, reciprocal, top_columns
from tripmix.evaluation import metrics
from tripmix.evaluation.figures import bounds, figures, interval, join, means, resamples
from tripmix.evaluation.metrics import Places
from tripmix.packages.purchases import Purchases
from tripmix.packages.rules import Rules
from tripmix.packages.scorer import Scene, Scorer
from tripmix.packages.shelf import Shelf
from tripmix.parallel import thread_map
from tripmix.prices import NO_BAND

K = 10
HIT_RATE, NDCG = f"hit_rate@{K}", f"NDCG@{K}"
DEPTH = 30
PERCENTS = np.array([0, 1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100], float)
MOST_CASES = 5000
FEW_CASES = 100

_LIGHT = [(metric, np.nan) for metric in ("DOA", HIT_RATE, NDCG)]
_FULL = [
    *_LIGHT,
    ("popularity_bias", np.nan),
    *(("Top-K", percent) for percent in PERCENTS),
    *(("graded_NDCG", float(rank)) for rank in range(1, DEPTH + 1)),
]


@dataclass(frozen=True)
class Outcomes:
    values: pd.DataFrame
    """Cases × (method, metric, at)."""
    is_new: Bools
    """For each case, whether nobody had taken the test package."""
    listed: dict[str, Sparse]
    """For each method, cases × products: its top ten."""
    on_sale: int
    """Products."""

    @classmethod
    def concat(cls, parts: Sequence[Outcomes]) -> Self:
        return cls(
            pd.concat([part.values for part in parts], ignore_index=True),
            np.concatenate([part.is_new for part in parts]),
            {m: sparse.vstack([part.listed[m] for part in parts], "csr") for m in parts[0].listed},
            parts[0].on_sale,
        )

    def of(self, metric: str) -> pd.DataFrame:
        """Cases × methods."""
        return self.values.xs(metric, axis=1, level="metric").droplevel("at", axis=1)

    def clearly_beats(self, method: str, rival: str) -> bool:
        """In NDCG@10, by the 95% interval of the paired differences, on enough cases."""
        gains = self.of(NDCG)
        lead = (gains[method] - gains[rival]).to_numpy()[:, None]
        return len(lead) >= FEW_CASES and bool(interval(lead)[0, 0] > 0)

    def leads(self, method: str, metric: str, split: str) -> pd.DataFrame:
        """How far the method is ahead of each other one, with the paired interval."""
        gains = self.of(metric)
        leads = gains.drop(columns=method).rsub(gains[method], axis=0).add_prefix("over ")
        labels = {"task": "packages", "split": split, "method": method}
        return means(leads.rename_axis(columns="subset"), metric=f"{metric}_lead", **labels)

    def figures(self, split: str) -> pd.DataFrame:
        return means(self.values, task="packages", split=split)

    def full_figures(self, split: str) -> pd.DataFrame:
        labels = {"task": "packages", "split": split}
        new = means(self.values[self.is_new], subset="new packages", **labels)
        coverage = [
            {"method": method, "metric": "coverage"} | _coverage(listed, self.on_sale)
            for method, listed in self.listed.items()
            if len(self.values)
        ]
        return join([self.figures(split), new, figures(coverage, **labels)])


def no_outcomes(methods: Sequence[str], full: bool = False) -> Outcomes:
    names = [(method, *metric) for method in methods for metric in (_FULL if full else _LIGHT)]
    columns = pd.MultiIndex.from_tuples(names, names=["method", "metric", "at"])
    return Outcomes(pd.DataFrame(columns=columns, dtype=float), np.empty(0, bool), {}, 0)


def measure(
    scene: Scene, scorers: Mapping[str, Scorer], cases: Purchases, full: bool = False
) -> Outcomes:
    """Each scorer ranks all that is on sale and that the tourist has not taken."""
    empty = no_outcomes(list(scorers), full)
    if len(cases) == 0:
        return empty
    trips, shelf = scene.trips, Shelf(scene, Rules())
    contents, product_count = _contents(scene), trips.taken.shape[1]
    first_codes = np.unique(trips.products, return_index=True)[1]
    takers = pd.Series(trips.taken.sum(axis=0)[shelf.products])
    percentiles = ((takers.rank() - 0.5) / len(takers)).to_numpy()

    def measure_block(block: Ints) -> Outcomes:
        tourists, products = cases.tourists[block], cases.products[block]
        relevance = _relevance(contents, first_codes[products], shelf.packages) if full else None
        columns, listed = [], {}
        for method, scorer in scorers.items():
            offers = shelf.offers(scorer.scores(tourists), trips.taken[tourists])
            targets = ((shelf.products == products[:, None]) & (offers > -np.inf)).argmax(axis=1)
            places = Places.of(offers, targets)
            columns += [metrics.doa(places), metrics.hit_rate(places, K), metrics.ndcg(places, K)]
            if relevance is not None:
                rows, top = _listed(offers)
                listed[method] = incidence(rows, shelf.products[top], (len(block), product_count))
                columns += [
                    _row_means(rows, percentiles[top], len(block)),
                    metrics.top_k(places, PERCENTS),
                    metrics.graded_ndcg(offers, relevance, DEPTH),
                ]
        values = pd.DataFrame(np.column_stack(columns), columns=empty.values.columns)
        is_new = scene.is_new[first_codes[products]]
        return Outcomes(values, is_new, listed, len(np.unique(shelf.products)))

    return Outcomes.concat(thread_map(measure_block, blocks(len(cases))))


def _contents(scene: Scene) -> Sparse:
    """Packages × their landscapes, and their price band as one more."""
    bands = scene.bands.of(scene.trips.packages["price"])
    priced = np.flatnonzero(bands != NO_BAND)
    in_band = incidence(priced, bands[priced], (len(bands), len(scene.bands)))
    return sparse.hstack([scene.trips.sights, in_band], format="csr")


def _relevance(contents: Sparse, tested: Ints, offered: Ints) -> Floats:
    """Cases × offered: the share of the test package's contents that each has too."""
    own = contents[tested]
    return (own @ contents[offered].T).toarray() * reciprocal(own.sum(axis=1))[:, None]


def _listed(offers: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the scored packages in each top ten."""
    top = top_columns(offers, K)
    scores = np.take_along_axis(offers, top, axis=1)
    rows, places = np.nonzero((scores != 0) & (scores > -np.inf))
    return rows, top[rows, places]


def _row_means(rows: Ints, values: Floats, count: int) -> Floats:
    """An empty list has no bias either way."""
    sizes = np.bincount(rows, minlength=count)
    return np.where(sizes > 0, np.bincount(rows, values, count) * reciprocal(sizes), 0.5)


def _coverage(listed: Sparse, on_sale: int) -> dict[str, float]:
    """A resample repeats cases and so covers less: its spread is kept, and moved to the value."""
    value, cases = len(np.unique(listed.indices)) / on_sale, listed.shape[0]
    covered = [np.count_nonzero(counts @ listed, axis=1) for counts in resamples(cases)]
    replicates = np.concatenate(covered) / on_sale
    low, high = (bounds(replicates) - np.median(replicates) + value).clip(0, 1)
    return {"value": value, "low": low, "high": high, "cases": cases}
