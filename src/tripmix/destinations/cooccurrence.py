"""Who searched which destinations together. Every measure follows from these counts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tripmix.arrays import Bools, Ints, Sparse, grouped, runs, with_rows
from tripmix.destinations.pairs import mirrored, upper_pairs
from tripmix.parallel import thread_stream


@dataclass(frozen=True)
class Cooccurrence:
    """One market in one window, over all the snapshot's destinations."""

    together: Sparse
    """Users who searched both destinations, with no diagonal."""
    searches: Ints
    searchers: Ints
    """For each destination, the users who searched it."""
    users: int

    def only(self, destinations: Ints) -> Cooccurrence:
        """With the pairs of these alone, which are sorted. Their measures are the same."""
        return replace(self, together=with_rows(self.together, destinations))

    def filter_pairs(self, min_users: int) -> Cooccurrence:
        """Drop the pairs below `min_users`. The measures of the other pairs do not change."""
        return replace(self, together=self.together.multiply(self.together >= min_users))


@dataclass(frozen=True)
class Window:
    """Some weeks of a snapshot's interests, without those of crawlers.

    A crawler has over `max_per_user` destinations in the window, in all markets together.
    """

    interests: pd.DataFrame
    is_kept: Bools
    crawlers: int

    @classmethod
    def of(cls, interests: pd.DataFrame, weeks: range, max_per_user: int) -> Window:
        week, users = interests["week"].to_numpy(), interests["user"].to_numpy()
        is_kept = (week >= weeks.start) & (week < weeks.stop)
        if not (is_suspect := np.bincount(users[is_kept], minlength=1) > max_per_user).any():
            return cls(interests, is_kept, 0)
        suspects = interests[is_kept & np.isin(users, np.flatnonzero(is_suspect), kind="table")]
        spread = suspects.groupby("user")["destination"].nunique()
        crawlers = spread.index[spread > max_per_user]
        return cls(interests, is_kept & ~np.isin(users, crawlers, kind="table"), len(crawlers))

    @property
    def markets(self) -> list[int]:
        last = self.interests["market"].to_numpy()[-1:].max(initial=-1)
        return [market for market in range(last + 1) if self.is_kept[self._span(market)].any()]

    def rows(self, market: int) -> pd.DataFrame:
        """Markets are taken one at a time, so that the window is never copied whole."""
        span = self._span(market)
        columns = self.interests.drop(columns="market").items()
        kept = {name: values.to_numpy()[span][self.is_kept[span]] for name, values in columns}
        return pd.DataFrame(kept, copy=False)

    def _span(self, market: int) -> slice:
        markets = self.interests["market"].to_numpy()
        return slice(*markets.searchsorted(np.array([market, market + 1], markets.dtype)))


def by_market(
    window: Window, destinations: int, only: Mapping[int, Ints] | None = None
) -> Iterator[tuple[int, Cooccurrence]]:
    """`only` names some markets, and in each the destinations whose pairs are wanted."""

    def counted(market: int) -> tuple[int, Cooccurrence]:
        return market, count(window.rows(market), destinations, only[market] if only else None)

    return thread_stream(counted, [m for m in window.markets if only is None or m in only])


def interest_matrix(rows: pd.DataFrame, destinations: int) -> Sparse:
    """The binary users × destinations matrix R of one market's rows, which are sorted by user."""
    return grouped(runs(rows["user"].to_numpy()), rows["destination"].to_numpy(), destinations)


def count(rows: pd.DataFrame, destinations: int, only: Ints | None = None) -> Cooccurrence:
    interest = interest_matrix(rows, destinations)
    searches = np.bincount(rows["destination"], rows["searches"], destinations).astype(np.int64)
    searchers = np.bincount(interest.indices, minlength=destinations)
    together = mirrored(upper_pairs(interest), only)
    return Cooccurrence(together, searches, searchers, interest.shape[0])


def pooled(markets: Iterable[Cooccurrence]) -> Cooccurrence:
    """All markets as one. Somebody who searched in two counts in each."""
    first, *others = markets
    return Cooccurrence(
        sum((market.together for market in others), first.together),
        sum((market.searches for market in others), first.searches),
        sum((market.searchers for market in others), first.searchers),
        sum((market.users for market in others), first.users),
    )
