"""The second paper's test: mask one of a user's destinations in a week, and look for it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from tripmix.arrays import Floats, Ints, Sparse, blocks
from tripmix.destinations import cooccurrence, measures
from tripmix.destinations.borrowing import Borrowed
from tripmix.destinations.cooccurrence import Cooccurrence, Window
from tripmix.evaluation.metrics import Places, hit_rate
from tripmix.history import Searches
from tripmix.parallel import thread_map
from tripmix.settings.schema import DestinationSettings

K = 5
ACCURACY = f"top{K}_accuracy"
_MOST_CASES_A_MARKET = 2000
_MOST_CASES = 5000
_CELLS_AT_A_TIME = 1 << 22
_TIED = 5e-13

Method = Callable[[int], measures.Ranker | None]
"""For a market's code, its ranker; None if it has no earlier search, so that every case misses."""


@dataclass(frozen=True)
class Trial:
    """One week's users with two or more destinations in a market. Each is a case."""

    week: int
    markets: Ints
    given: Sparse
    masked: Ints

    @classmethod
    def of(cls, searches: Searches, week: int, settings: DestinationSettings, seed: int) -> Self:
        window = Window.of(searches.interests, range(week, week + 1), settings.max_per_user)
        rng, count = np.random.default_rng([seed, week]), len(searches.destinations)
        markets, parts = [], [sparse.csr_array((0, count), dtype=np.int32)]
        for market in window.markets:
            interest = cooccurrence.interest_matrix(window.rows(market), count)
            users = np.flatnonzero(np.diff(interest.indptr) > 1)
            parts.append(interest[np.sort(rng.permutation(users)[:_MOST_CASES_A_MARKET])])
            markets += [market] * parts[-1].shape[0]
        given = sparse.vstack(parts, format="csr")
        entries = rng.integers(given.indptr[:-1], given.indptr[1:])
        masked = given.indices[entries]
        given.data[entries] = 0
        given.eliminate_zeros()
        some = np.sort(rng.permutation(len(masked))[:_MOST_CASES])
        return cls(week, np.array(markets, int)[some], given[some], masked[some])

    def __len__(self) -> int:
        return len(self.masked)

    @cached_property
    def has_several(self) -> np.ndarray:
        """With one destination given, CCS, CCS_norm and PCCS rank alike, whatever w is."""
        return np.diff(self.given.indptr) > 1

    @property
    def destinations(self) -> Ints:
        """Those that are given."""
        return np.unique(self.given.indices)

    def only(self, cases: np.ndarray) -> Trial:
        return Trial(self.week, self.markets[cases], self.given[cases], self.masked[cases])

    def by_market(self) -> dict[int, Ints]:
        return {int(m): np.flatnonzero(self.markets == m) for m in np.unique(self.markets)}

    def hits(self, method: Method) -> Floats:
        """For each case, the chance that the masked one is in the top five, with ties shuffled."""
        step = max(1, _CELLS_AT_A_TIME // self.given.shape[1])
        jobs = [
            (rank, own[block])
            for market, own in self.by_market().items()
            if (rank := method(market))
            for block in blocks(len(own), step)
        ]

        def hit(rank: measures.Ranker, cases: Ints) -> Floats:
            given = self.given[cases]
            return hit_rate(_places(rank(given), given, self.masked[cases]), K)

        found = np.zeros(len(self))
        for (_, cases), hits in zip(jobs, thread_map(lambda job: hit(*job), jobs), strict=True):
            found[cases] = hits
        return found

    def table(self, methods: Mapping[str, Method]) -> pd.DataFrame:
        """Cases × methods, indexed by week, market and whether several were given."""
        keys = {"week": self.week, "market": self.markets, "several": self.has_several}
        index = pd.MultiIndex.from_frame(pd.DataFrame(keys))
        hits = pd.DataFrame({name: self.hits(method) for name, method in methods.items()}, index)
        return hits.rename_axis(columns="method")


def training(
    searches: Searches, trial: Trial, weeks: range, settings: DestinationSettings
) -> dict[int, Cooccurrence]:
    """The counts of these weeks, with the pairs of the trial's given destinations."""
    window = Window.of(searches.interests, weeks, settings.max_per_user)
    given = {market: trial.only(own).destinations for market, own in trial.by_market().items()}
    return dict(cooccurrence.by_market(window, len(searches.destinations), given))


def _places(scores: Floats | Sparse, given: Sparse, masked: Ints) -> Places:
    """Among the destinations that have a score and were not given. Rounding breaks no tie."""
    if isinstance(scores, np.ndarray):
        scores = scores.round(12)
        scores[given.nonzero()] = 0
        own = scores[np.arange(len(masked)), masked][:, None]
        above = np.count_nonzero((scores > own) & (scores != 0), axis=1)
        level = np.count_nonzero(scores == own, axis=1)
        return Places(above, level - 1, np.zeros_like(above), own[:, 0] != 0)
    own = scores[np.arange(len(masked)), masked]
    of_given = sparse.csr_array((scores[given.nonzero()], given.indices, given.indptr), given.shape)
    above, from_level = (
        _count_above(scores, least) - _count_above(of_given, least)
        for least in (own + _TIED, own - _TIED)
    )
    return Places(above, (from_level - above - 1).clip(0), np.zeros_like(above), own != 0)


def _count_above(table: Sparse, least: Floats) -> Ints:
    found = np.flatnonzero(table.data > least.repeat(np.diff(table.indptr)))
    return np.diff(found.searchsorted(table.indptr))


def weeks_before(week: int, count: int) -> range:
    return range(week + 1, week + 1 + count)


def paper_methods(
    markets: dict[int, Cooccurrence], names: Iterable[str], w: float
) -> dict[str, Method]:
    def method(name: str) -> Method:
        return lambda code: measures.ranker(name, markets[code], w) if code in markets else None

    return {name: method(name) for name in names}


def borrowed_method(model: Borrowed, min_users: int = 1) -> Method:
    """With `min_users` above 1, a given destination that a release would omit adds no score."""
    is_published = model.evidence.is_known | (min_users == 1)
    selection = sparse.diags_array(is_published, dtype=np.int32, format="csr")
    return lambda market: lambda given: model.scores(market, given @ selection)


def trials(
    searches: Searches, weeks: range, settings: DestinationSettings, seed: int
) -> Iterable[Trial]:
    """Of the weeks that have a case, and a search in the window before them."""
    known = np.flatnonzero(np.bincount(searches.interests["week"]))
    for week in weeks:
        has_training = np.isin(known, weeks_before(week, settings.weeks)).any()
        if has_training and len(trial := Trial.of(searches, week, settings, seed)):
            yield trial
