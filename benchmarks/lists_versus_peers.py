"""The published package lists beside tuned peers, on each returning tourist's next new package.

python benchmarks/lists_versus_peers.py [test|development]

tripmix runs its weekly flow with default settings. The peers, the cases and the metrics are worked
out here from the files. Each peer is tuned on the window before, apart for each of the two metrics.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import product
from pathlib import Path

import irspack
import numpy as np
import pandas as pd
from corpora import read_feeds
from scipy import sparse, stats

import tripmix
from tripmix.flows import weekly
from tripmix.packages.fitted import Methods, ModelFolder

WINDOWS = {
    "test": {
        "fukui": (91, ["2024-09-02", "2024-12-02", "2025-03-03", "2025-06-02"]),
        "slantour": (21, ["2018-06-25"]),
    },
    "development": {
        "fukui": (91, ["2023-12-04", "2024-03-04", "2024-06-03"]),
        "slantour": (10, ["2018-06-15"]),
    },
}
METRICS = ["NDCG@10", "1 - DOA"]


@dataclass(frozen=True)
class Window:
    feeds: dict[str, pd.DataFrame]
    as_of: date
    days: int

    @cached_property
    def packages(self) -> pd.Index:
        return pd.Index(self.feeds["packages"]["package_id"])

    @cached_property
    def before(self) -> pd.DataFrame:
        rows = self.feeds["bookings"].query(f"travel_date < '{self.as_of}'")
        rows = rows.assign(package=self.packages.get_indexer(rows["package_id"])).query(
            "package >= 0"
        )
        return rows.assign(tourist=pd.factorize(rows["tourist_id"])[0])

    @cached_property
    def taken(self) -> sparse.csr_matrix:
        return _binary(self.before["tourist"], self.before["package"], len(self.packages))

    @cached_property
    def sights(self) -> sparse.csr_matrix:
        """Landscapes × packages."""
        stops = self.feeds["itineraries"]
        codes = (
            pd.factorize(stops["landscape_id"])[0],
            self.packages.get_indexer(stops["package_id"]),
        )
        return _binary(*codes, len(self.packages))

    @cached_property
    def on_sale(self) -> np.ndarray:
        return (self.feeds["packages"]["available_from"] <= str(self.as_of)).to_numpy()

    @cached_property
    def cases(self) -> pd.DataFrame:
        end = self.as_of + timedelta(self.days)
        rows = self.feeds["bookings"].query(f"'{self.as_of}' <= travel_date < '{end}'")
        rows = rows.merge(self.before[["tourist_id", "tourist"]].drop_duplicates())
        rows["package"] = self.packages.get_indexer(rows["package_id"])
        is_new = np.asarray(self.taken[rows["tourist"], rows["package"]]).ravel() == 0
        on_sale = self.on_sale[rows["package"]] & (rows["package"] >= 0)
        return rows[is_new & on_sale].drop_duplicates("tourist")

    def measure(self, scores: np.ndarray) -> pd.DataFrame:
        """Cases × metrics, from cases × packages. Ties are shuffled."""
        eligible = self.on_sale & (self.taken[self.cases["tourist"]].toarray() == 0)
        own = scores[np.arange(len(scores)), self.cases["package"]][:, None]
        above, level = ((kind & eligible).sum(axis=1) for kind in (scores > own, scores == own))
        gains = np.r_[0, np.cumsum(1 / np.log2(np.arange(10) + 2))]
        ndcg = (gains[(above + level).clip(max=10)] - gains[above.clip(max=10)]) / level
        errors = (above + (level - 1) / 2) / (eligible.sum(axis=1) - 1)
        return pd.DataFrame(dict(zip(METRICS, (ndcg, errors), strict=True)))


def _binary(rows: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_matrix:
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (max(rows) + 1, width))
    return (counts > 0).astype(np.float32)


def recent_popularity(window: Window, half_life: float) -> np.ndarray:
    ages = (pd.Timestamp(window.as_of) - pd.to_datetime(window.before["travel_date"])).dt.days
    counts = np.bincount(window.before["package"], 0.5 ** (ages / half_life), len(window.packages))
    return np.tile(counts, (len(window.cases), 1))


def from_irspack(kind: type) -> Callable[..., np.ndarray]:
    def scores(window: Window, **options: object) -> np.ndarray:
        return kind(window.taken, **options).learn().get_score(window.cases["tourist"].to_numpy())

    return scores


def ease_with_landscapes(window: Window, reg: float, weight: float, as_items: bool) -> np.ndarray:
    """Landscapes are either more tourists, or more items that a tourist has taken."""
    if as_items:
        visited = (window.taken @ window.sights.T > 0).astype(np.float32)
        matrix = sparse.hstack([window.taken, visited * (weight / 3)], "csr")
    else:
        matrix = sparse.vstack([window.taken, window.sights * weight], "csr")
    model = irspack.DenseSLIMRecommender(matrix, reg).learn()
    return np.asarray(model.get_score(window.cases["tourist"].to_numpy()))[
        :, : len(window.packages)
    ]


PEERS = {
    "Recent popularity": (recent_popularity, {"half_life": [1, 3, 7, 14, 28, 56, 112, 224, 1e6]}),
    "EASE": (from_irspack(irspack.DenseSLIMRecommender), {"reg": [10, 100, 300, 1e3, 3e3, 3e4]}),
    "EASE with landscapes": (
        ease_with_landscapes,
        {"reg": [100, 500, 3000], "weight": [1, 3, 10], "as_items": [False, True]},
    ),
    "RP3beta": (
        from_irspack(irspack.RP3betaRecommender),
        {"beta": [0, 0.15, 0.3, 0.5], "top_k": [100, None], "normalize_weight": [False, True]},
    ),
    "iALS": (
        from_irspack(irspack.IALSRecommender),
        {"n_components": [4, 16, 64], "alpha0": [0.03, 0.3], "reg": [0.001, 0.01, 0.1]},
    ),
}


def tuned(window: Window, method: Callable[..., np.ndarray], grid: dict) -> pd.DataFrame:
    earlier = Window(window.feeds, window.as_of - timedelta(window.days), window.days)
    setups = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    tried = pd.DataFrame([earlier.measure(method(earlier, **setup)).mean() for setup in setups])
    best = setups[tried["NDCG@10"].idxmax()], setups[tried["1 - DOA"].idxmin()]
    tests = (window.measure(method(window, **setup)) for setup in best)
    return pd.DataFrame({name: own[name] for name, own in zip(METRICS, tests, strict=True)})


def published(window: Window, workspace: str, folder: Path) -> dict[str, pd.DataFrame]:
    """NDCG is of the published rows. DOA needs all scores, which the release's model gives."""
    release = tripmix.open_release(workspace, weekly(workspace, [folder], window.as_of).name)
    options = release.manifest["settings"]["lists"]
    model = ModelFolder(release.path / "model")
    methods = Methods(
        model, window.as_of, options["new_package_correlation"], options["exact_vote_up_to"]
    )
    trips, found = methods.scene.trips, {}
    tourists = pd.Index(trips.tourists["tourist_id"]).get_indexer(window.cases["tourist_id"])
    tables = {"recommendations": release.manifest["methods"]["packages"], "cocktail": "Cocktail"}
    for table, method in tables.items():
        scores = pd.DataFrame(
            methods.named(method).scores(tourists), columns=trips.packages["package_id"]
        )
        errors = window.measure(scores.reindex(columns=window.packages, fill_value=0).to_numpy())
        ranks = window.cases.merge(release.table(table), "left", ["tourist_id", "package_id"])[
            "rank"
        ]
        found[table] = errors.assign(**{"NDCG@10": (1 / np.log2(ranks + 1)).fillna(0)})
    return {"tripmix": found["recommendations"], "The paper's cocktail": found["cocktail"]}


def compare(name: str, days: int, dates: list[str]) -> pd.Series:
    feeds, parts = read_feeds(name, ("bookings", "itineraries", "packages")), []
    with tempfile.TemporaryDirectory() as workspace:
        for as_of in map(date.fromisoformat, dates):
            window = Window(feeds, as_of, days)
            found = published(window, workspace, Path(os.environ["TRIPMIX_REAL_DATA"]) / name)
            found |= {peer: tuned(window, *setup) for peer, setup in PEERS.items()}
            parts.append(pd.concat(found, axis=1))
    cases = pd.concat(parts, ignore_index=True)
    means = cases.mean().unstack(sort=False)
    print(f"{name}, {len(cases):,} cases\n{means.round(4).to_string()}")
    peers = means.loc[list(PEERS)]
    best = peers["NDCG@10"].idxmax()
    lead = cases["tripmix", "NDCG@10"] - cases[best, "NDCG@10"]
    low, high = stats.bootstrap([lead], np.mean, method="percentile", rng=0).confidence_interval
    print(
        f"Lead in NDCG@10 over {best}: {lead.mean():+.4f} ({low:+.4f} to {high:+.4f})\n", flush=True
    )
    return means.loc["tripmix"] / [peers["NDCG@10"].max(), peers["1 - DOA"].min()]


def main(windows: str = "test") -> None:
    logging.disable(logging.INFO)
    ratios = pd.DataFrame({name: compare(name, *own) for name, own in WINDOWS[windows].items()})
    print(f"tripmix over the best peer\n{ratios.assign(mean=ratios.mean(axis=1)).round(3)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
