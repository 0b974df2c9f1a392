"""Generated search logs of any size: one file a week, with a long tail of destinations."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

END = date(2025, 9, 1)
MARKETS = ["DE", "GB", "FR", "ES", "IT", "NL", "PL", "CZ", "AT", "CH"]
_SEARCHES_A_VISIT = 4
_VISITS_A_USER = 2


def write_weeks(folder: Path, searches: int, destinations: int, weeks: int = 8) -> list[Path]:
    """So many searches in all, in the weeks before END, oldest first."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for back in range(weeks, 0, -1):
        start = END - timedelta(weeks=back)
        paths.append(folder / f"searches-{start}.csv")
        rows = week_of_searches(start, searches // weeks, destinations, searches)
        csv.write_csv(
            rows, paths[-1], csv.WriteOptions(quoting_style="none", quoting_header="none")
        )
    return paths


def week_of_searches(start: date, count: int, destinations: int, of_all: int) -> pa.Table:
    """Destinations lie on a ring, and fame follows Zipf's law. A visit compares its user's usual
    one with its neighbours and with famous ones. Each market has favourites of its own."""
    rng, world = np.random.default_rng(start.toordinal()), np.random.default_rng(0)
    users = max(1, of_all // (_SEARCHES_A_VISIT * _VISITS_A_USER))
    by_fame = world.permutation(destinations)
    fame = np.cumsum(1 / np.arange(10, destinations + 10))
    market = np.searchsorted(np.cumsum(1 / np.arange(1, 11)), world.random(users) * 2.928)
    usual = np.searchsorted(fame, world.random(users) * fame[-1])
    usual = by_fame[(usual + market * (world.random(users) < 0.3) * 7) % destinations]

    visits = max(1, count // _SEARCHES_A_VISIT)
    visit = rng.integers(visits, size=count)
    user = rng.integers(users, size=visits)[visit]
    near = (usual[user] + rng.laplace(0, 3, count).round().astype(int)) % destinations
    famous = by_fame[np.searchsorted(fame, rng.random(count) * fame[-1])]
    place = np.where(rng.random(count) < 0.8, near, famous)
    second = rng.integers(7 * 86_400 - 3_600, size=visits)[visit] + rng.integers(3_600, size=count)
    order = np.argsort(second, kind="stable")
    return pa.table(
        {
            "user_id": _named("visitor-", user[order]),
            "destination": _named("D", place[order]),
            "market": pa.array(MARKETS).take(market[user[order]]),
            "searched_at": np.datetime64(start, "s") + second[order].astype("m8[s]"),
        }
    )


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")
