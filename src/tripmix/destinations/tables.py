"""The published tables, in parts: every pair's measures, and each destination's nearest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from tripmix.arrays import Bools, Ints, blocks, entry_rows, order_within_rows, row_blocks
from tripmix.destinations import measures
from tripmix.destinations.borrowing import SOURCES, Borrowed
from tripmix.destinations.cooccurrence import Cooccurrence
from tripmix.history import Searches
from tripmix.parallel import thread_stream

MOST_LISTS = 100_000
_LISTS_AT_A_TIME = 2000
_PAIRS_AT_A_TIME = 1_000_000


def pair_table(
    name: str, market: Cooccurrence, destinations: pd.Series, w: float, denied: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """One market's non-zero pairs: by destination, then best first, then most searched first.

    Pairs whose `other` is in `denied` are dropped after the measures are computed.
    """
    places = np.argsort(np.argsort(-market.searches, kind="stable"))
    names = pd.CategoricalDtype(destinations)
    for block in row_blocks(market.together, _PAIRS_AT_A_TIME):
        pairs = market.only(block).together
        order = order_within_rows(pairs, pairs.data, places[pairs.indices])
        pairs = sparse.csr_array(
            (pairs.data[order], pairs.indices[order], pairs.indptr), pairs.shape
        )
        rows, own = entry_rows(pairs), replace(market, together=pairs)
        table = pd.DataFrame(
            {
                "market": pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [name]),
                "destination": pd.Categorical.from_codes(
                    rows - block[0], destinations.array[block]
                ),
                "other": pd.Categorical.from_codes(pairs.indices, dtype=names),
                "users": pairs.data.astype(np.int64),
                "ccs": measures.ccs(own).data,
                "ccs_norm": measures.ccs_norm(own).data,
                "pccs": measures.pccs(own, w).data,
            },
            copy=False,
        )
        table = table[~table["other"].isin(denied)] if denied else table
        # Parquet stores every category, also the name of a destination that has no row.
        yield table.assign(
            **{key: table[key].cat.remove_unused_categories() for key in ("destination", "other")}
        )


def nearest(pairs: pd.DataFrame, k: int) -> pd.DataFrame:
    """The first k of each destination's pairs in each market."""
    ranks = pairs.groupby(["market", "destination"], sort=False).cumcount() + 1
    named = pairs.assign(rank=ranks).rename(
        columns={"other": "similar_destination", "pccs": "score"}
    )
    return named[ranks <= k].assign(source=SOURCES[0])


def borrowed_table(
    model: Borrowed, searches: Searches, k: int, denied: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """Every destination in every market or, if that is too many, in those that searched it."""
    interest = model.evidence.interest
    markets = np.flatnonzero(interest.sum(axis=1)).tolist()
    known = np.flatnonzero(model.evidence.is_known)
    everywhere = len(markets) * len(known) <= MOST_LISTS
    requested = {market: known if everywhere else interest[[market]].indices for market in markets}
    names = searches.destinations["destination"]
    return list_neighbours(model, searches.markets["market"], names, requested, k, denied)


def list_neighbours(
    model: Borrowed,
    market_names: Sequence[str],
    destination_names: Sequence[str],
    requested: Mapping[int, Ints],
    k: int,
    denied: Collection[str],
) -> Iterator[pd.DataFrame]:
    """Yield the lists of the destination codes that `requested` holds for each market code."""
    markets = pd.array(market_names, "str")
    names = pd.array(destination_names, "str")
    denied_codes = np.flatnonzero(names.isin(list(denied))).tolist()

    def rows(market: int, destinations: Ints) -> pd.DataFrame:
        given, ranks, others, scores, sources = model.nearest(market, destinations, k, denied_codes)
        return pd.DataFrame(
            {
                "market": markets.take(np.full(len(ranks), market)),
                "destination": names.take(given),
                "rank": ranks,
                "similar_destination": names.take(others),
                "score": scores,
                "source": pd.array(SOURCES, "str").take(sources),
            },
            copy=False,
        )

    jobs = [
        (market, codes[block])
        for market, codes in requested.items()
        for block in blocks(len(codes), _LISTS_AT_A_TIME)
    ]
    return thread_stream(lambda job: rows(*job), jobs)


def search_table(
    name: str, market: Cooccurrence, destinations: pd.Series, is_published: Bools
) -> pd.DataFrame:
    """Every published destination that was searched in the market, with or without a pair."""
    searched = np.flatnonzero(market.searches * is_published)
    names = destinations.array.take(searched)
    return pd.DataFrame(
        {"market": name, "destination": names, "searches": market.searches[searched]}
    )
