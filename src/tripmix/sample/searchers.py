"""Visitors in five markets, who compare a few alike destinations within a few days."""

import numpy as np
import pandas as pd

from tripmix.sample.places import CITIES, CITY_AREAS, THEMES

MARKETS = {"DE": 0.32, "GB": 0.26, "FR": 0.2, "ES": 0.13, "CZ": 0.09}
WEEKS = 16
_SEARCHES_A_VISITOR = 4


def make_searches(count: int, end: np.datetime64, rng: np.random.Generator) -> pd.DataFrame:
    visitors = max(1, count // _SEARCHES_A_VISITOR)
    market = rng.choice(len(MARKETS), visitors, p=list(MARKETS.values()))
    fame = rng.normal(0, 0.7, len(CITIES)) + rng.normal(0, 0.5, (len(MARKETS), len(CITIES)))
    first_idea = _draw(fame, market, rng)
    arrival = end - rng.integers(0, WEEKS * 7 * 86_400, visitors).astype("timedelta64[s]")

    keenness = rng.gamma(2, size=visitors)
    visitor = rng.choice(visitors, count, p=keenness / keenness.sum())
    utility = (fame[:, None, :] + _likeness(rng)).reshape(-1, len(CITIES))
    city = _draw(utility, market[visitor] * len(CITIES) + first_idea[visitor], rng)
    when = arrival[visitor] - rng.exponential(86_400, count).astype("timedelta64[s]")
    searches = pd.DataFrame(
        {
            "user_id": ("visitor-" + pd.RangeIndex(1, visitors + 1).astype("str")).take(visitor),
            "destination": pd.Index(CITIES, dtype="str").take(city),
            "market": pd.Index(list(MARKETS)).take(market[visitor]),
            "searched_at": when - np.timedelta64(1, "s"),
        }
    )
    return searches.sort_values("searched_at", kind="stable", ignore_index=True)


def _likeness(rng: np.random.Generator) -> np.ndarray:
    """Cities × cities: near one another, in one area, or known for the same thing."""
    position, known_for = np.arange(len(CITIES)), rng.integers(len(THEMES), size=len(CITIES))
    same_area = CITY_AREAS[:, None] == CITY_AREAS
    nearness = 3 * np.exp(-np.abs(position[:, None] - position) / 2)
    return same_area * (1.5 + nearness) + 1.5 * (known_for[:, None] == known_for)


def _draw(utility: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each of `rows`, by the softmax of that row of utilities."""
    weights = np.exp(utility)
    edges = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
    drawn = np.searchsorted(edges, rows + rng.random(len(rows))) - rows * utility.shape[1]
    return drawn.clip(0, utility.shape[1] - 1)
