"""Answers `similar` from a release, by the method that it was published with."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tripmix.arrays import Bools, Floats, Ints, top_columns
from tripmix.columns import NO_MARKET
from tripmix.destinations.borrowing import SOURCES, Borrowed, Borrowing, Parts
from tripmix.destinations.evidence import ALL, Evidence
from tripmix.errors import UsageError
from tripmix.release.format import EVIDENCE, read_table
from tripmix.release.lookup import Rows, whole_table
from tripmix.release.names import Name, Names, Spellings, clean, listed, positive
from tripmix.release.restrictions import read_restrictions

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class Similarity(ABC):
    def __init__(
        self,
        path: Path,
        manifest: dict[str, Any],
        names: list[str],
        known: Iterable[str],
        markets: Iterable[str],
    ) -> None:
        """A destination's code is its place in `names`. Only the `known` can be asked for."""
        self._path, self._names = path, names
        self._denied_at_build = manifest["settings"]["destinations"].get("deny", [])
        self._code_of = {name: code for code, name in enumerate(names)}
        self._market_names = list(dict.fromkeys(markets))
        self._destinations = Spellings(known, "destination")
        self._markets = Spellings(self._market_names, "market")

    @cached_property
    def _searched(self) -> pd.DataFrame:
        return read_table(self._path, "model/searched")

    @cached_property
    def _searches(self) -> pd.Series:
        """In the order of the codes."""
        searches = self._searched.groupby("destination")["searches"].sum()
        return searches.reindex(self._names, fill_value=0)

    def similar(
        self,
        destinations: Names,
        market: Name | None,
        k: int,
        only: Names | None = None,
        exclude: Names = (),
        less_searched: bool = False,
    ) -> Rows:
        k = positive(k)
        if not self._names:  # no destination has the minimum support
            return []
        names = sorted({self._destinations.find(name) for name in listed(destinations)})
        if not names:
            raise UsageError("Name at least one destination.")
        market = None if market is None else self._market(clean(market) or NO_MARKET)
        others = self._names
        is_kept = np.ones(len(others), bool)
        excluded = [*names, *self._destinations.among(exclude), *self._find_denied()]
        is_kept[self._codes(excluded)] = False
        if only is not None:
            is_kept &= np.isin(np.arange(len(others)), self._codes(self._destinations.among(only)))
        if less_searched:
            searches = self._searches.to_numpy()
            is_kept &= searches < searches[self._codes(names)].min()
        best, scores, sources = self._best(names, market, is_kept, k)
        return [
            {
                "similar_destination": others[code],
                "rank": rank,
                "score": float(score),
                "source": SOURCES[source],
            }
            for rank, (code, score, source) in enumerate(zip(best, scores, sources, strict=True), 1)
        ]

    def competitors(
        self, destinations: Names, k: int, only: Names | None, exclude: Names, less_searched: bool
    ) -> Rows:
        names, exclude = listed(destinations), listed(exclude)
        only = None if only is None else listed(only)
        return [
            {"market": market} | row
            for market in self._market_names
            for row in self.similar(names, market, k, only, exclude, less_searched)
        ]

    @abstractmethod
    def list_neighbours(self, keys: pd.DataFrame, k: int) -> pd.DataFrame:
        """Return current rows of similar_destinations for at least each market and destination."""

    def _find_denied(self) -> list[str]:
        deny = [*self._denied_at_build, *read_restrictions(self._path).destinations]
        return self._destinations.select(deny)

    def _codes(self, names: Iterable[str]) -> Ints:
        return np.array([self._code_of[name] for name in names], int)

    def _market(self, name: str) -> str | None:
        if (found := self._markets.get(name)) is None:
            log.warning("%s The answer is that of all markets.", self._markets.complaint(name))
        return found

    @abstractmethod
    def _best(
        self, names: list[str], market: str | None, is_kept: Bools, k: int
    ) -> tuple[Ints, Floats, Ints]:
        """The first k of the kept ones that score above zero: codes, scores and sources."""


class BorrowedSimilarity(Similarity):
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self._model = Borrowed(Evidence.load(path / EVIDENCE), Borrowing(**manifest["borrowing"]))
        markets = whole_table(path, "model/markets")["market"].to_pylist()
        names = whole_table(path, "model/destinations")["destination"].to_pylist()
        self._market_codes = {market: code for code, market in enumerate(markets)}
        interest = self._model.evidence.interest
        super().__init__(
            path,
            manifest,
            names,
            compress(names, self._model.evidence.is_known),
            compress(markets, interest.sum(axis=1) > 0),
        )

    def list_neighbours(self, keys: pd.DataFrame, k: int) -> pd.DataFrame:
        import pandas as pd  # `similar` needs neither of these

        from tripmix.destinations.tables import list_neighbours

        requested = {
            self._market_codes[market]: self._codes(destinations)
            for market, destinations in keys.groupby("market")["destination"]
        }
        markets = list(self._market_codes)
        denied = self._find_denied()
        return pd.concat(list_neighbours(self._model, markets, self._names, requested, k, denied))

    def _best(
        self, names: list[str], market: str | None, is_kept: Bools, k: int
    ) -> tuple[Ints, Floats, Ints]:
        code = ALL if market is None else self._market_codes[market]
        parts = Parts.of(self._model.evidence, code, self._codes(names))
        scores = self._model.means(parts, np.full((1, len(names)), 1 / len(names))) * is_kept
        best = top_columns(scores, min(k, int(np.count_nonzero(scores))))[0]
        rows, columns = np.meshgrid(np.arange(len(names)), best)
        sources = parts.sources(rows.ravel(), columns.ravel()).reshape(rows.shape)
        return best, scores[0, best], sources.min(axis=1)


class PccsSimilarity(Similarity):
    """A destination that only other markets searched adds a row of zeros."""

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        searched = self._searched = read_table(path, "model/searched")
        names = searched["destination"].unique().tolist()
        super().__init__(path, manifest, names, names, searched["market"].unique())

    def list_neighbours(self, keys: pd.DataFrame, k: int) -> pd.DataFrame:
        from tripmix.destinations.tables import nearest

        pairs = read_table(self._path, "pccs", destination=keys["destination"].unique().tolist())
        return nearest(pairs[~pairs["other"].isin(self._find_denied())], k)

    def _best(
        self, names: list[str], market: str | None, is_kept: Bools, k: int
    ) -> tuple[Ints, Floats, Ints]:
        searches = self._searches
        if market is None:
            pairs = read_table(self._path, "model/pooled_pccs", destination=names)
        else:
            pairs = read_table(self._path, "pccs", market=[market], destination=names)
            own = self._searched[self._searched["market"] == market]
            searches = own.set_index("destination")["searches"]
        scores = pairs.groupby("other")["pccs"].sum() / len(names)
        scores = scores[is_kept[self._codes(scores.index)]]
        order = (-scores.round(12)).to_frame("score")
        order["searches"] = -searches.reindex(scores.index)
        order["name"] = scores.index.str.lower()
        best = scores[order.sort_values(list(order)).index[:k]]
        return self._codes(best.index), best.to_numpy(), np.full(len(best), int(market is None))


def open_similarity(path: Path, manifest: dict[str, Any]) -> Similarity:
    if manifest.get("methods", {}).get("destinations") == "Borrowed":
        return BorrowedSimilarity(path, manifest)
    return PccsSimilarity(path, manifest)
