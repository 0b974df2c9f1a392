"""Scores lists that were published against what happened afterwards."""

from datetime import date
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from tripmix.evaluation.figures import join, means
from tripmix.evaluation.lists import HIT_RATE, NDCG, K
from tripmix.evaluation.masking import ACCURACY, Method, Trial
from tripmix.history import Searches, Trips
from tripmix.packages.purchases import next_purchases
from tripmix.weeks import WEEK

MOST_RELEASES = 26
HORIZON = 13 * WEEK


def settled(figures: pd.DataFrame, weeks: list[date]) -> pd.DataFrame:
    """Of the last week's figures, those whose span had been over for a week, and so are kept."""
    rows = figures[figures["task"] == "published"]
    if rows.empty:
        return join([])
    is_of_lists = (rows["method"] == "recommendations") & (rows["metric"] != "changed")
    last = np.where(is_of_lists, str(weeks[-1] - HORIZON - WEEK), str(weeks[-1] - 2 * WEEK))
    return rows[rows["week"].isin(list(map(str, weeks))) & (rows["week"] <= last)]


def purchases_since(trips: Trips, as_of: date) -> pd.DataFrame:
    """tourist_id, product: the next purchases within the horizon, on sale then or not."""
    earlier = trips.with_only(trips.bookings["booked_on"] < pd.Timestamp(as_of), on_sale=True)
    cases = next_purchases(earlier, trips, as_of, as_of + HORIZON)
    return trips.tourists.iloc[cases.tourists].assign(product=cases.products)


def score_lists(
    lists: pd.DataFrame, purchases: pd.DataFrame, trips: Trips, as_of: date
) -> pd.DataFrame:
    """A purchase that was not on sale then, or of a tourist who had no list, is a miss."""
    listed = lists[lists["rank"] <= K].merge(trips.packages[["package_id", "product"]])
    ranks = purchases.merge(listed, how="left").groupby("tourist_id")["rank"].min()
    values = pd.DataFrame({HIT_RATE: ranks.notna(), NDCG: (1 / np.log2(ranks + 1)).fillna(0)})
    return _figures(values, "recommendations", as_of)


def score_similar(
    table: pd.DataFrame, trial: Trial, searches: Searches, as_of: date
) -> pd.DataFrame:
    return _figures(
        pd.DataFrame({ACCURACY: trial.hits(_looked_up(table, searches))}),
        "similar_destinations",
        as_of,
    )


def change(
    before: pd.DataFrame, after: pd.DataFrame, keys: list[str], item: str, table: str, as_of: date
) -> pd.DataFrame:
    """The share of each list that was not in the list before, for lists that both have."""
    after = after.merge(before[keys].drop_duplicates())
    marked = after.merge(before[[*keys, item]], how="left", indicator=True)
    if marked.empty:
        return join([])
    shares = (marked["_merge"] == "left_only").groupby([marked[key] for key in keys]).mean()
    return _figures(pd.DataFrame({"changed": shares}), table, as_of)


def _looked_up(table: pd.DataFrame, searches: Searches) -> Method:
    def codes(known: pd.Series, names: pd.Series) -> np.ndarray:
        which, distinct = pd.factorize(names)
        return pd.Index(known.str.lower()).get_indexer(distinct.str.lower())[which]

    places = searches.destinations["destination"]
    markets = codes(searches.markets["market"], table["market"])
    rows, columns = codes(places, table["destination"]), codes(places, table["similar_destination"])

    def of_market(market: int) -> sparse.csr_array:
        own = (markets == market) & (rows >= 0) & (columns >= 0)
        cells = table["score"].to_numpy()[own], (rows[own], columns[own])
        return sparse.csr_array(cells, shape=(len(places), len(places)))

    return lambda market: partial(lambda matrix, given: given @ matrix, of_market(market))


def _figures(values: pd.DataFrame, table: str, as_of: date) -> pd.DataFrame:
    labels = {"task": "published", "method": table, "week": str(as_of)}
    return means(values.rename_axis(columns="metric"), **labels)
