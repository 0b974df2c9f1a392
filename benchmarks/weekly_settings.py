"""What the weekly fit's settings do to the lists: their accuracy, and their overlap between seeds.

python benchmarks/weekly_settings.py WORKSPACE DAYS AS_OF...

The workspace must have the data loaded. Each as-of date is tested on the DAYS that follow it. On a
corpus that is large enough for a pilot, it compares the default with and without one instead.
"""

import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from tripmix.evaluation import lists
from tripmix.history import Trips
from tripmix.packages.fitted import Methods, ModelFolder
from tripmix.packages.lists import Lister
from tripmix.packages.purchases import next_purchases
from tripmix.packages.rules import Rules
from tripmix.seasons import Seasons
from tripmix.settings.schema import Settings, TopicSettings
from tripmix.tasks import packages
from tripmix.tasks.snapshot import Week
from tripmix.topics import pilot
from tripmix.topics.corpus import corpus_of
from tripmix.warehouse.connection import open_warehouse
from tripmix.warehouse.snapshot import read_trips
from tripmix.workspace import Workspace

SETUPS = {
    "one chain, last of 1,001 sweeps": TopicSettings(chains=1, stop_early=False, samples=1),
    "one chain, plateau, 10 samples": TopicSettings(chains=1),
    "weekly default": TopicSettings(),
    "weekly default, fitted priors": TopicSettings(fit_priors=True),
}
TOURISTS_COMPARED = 1024


def measure(
    home: Workspace, as_of: date, trips: Trips, later: Trips, topics: TopicSettings
) -> dict:
    some = np.array_split(
        np.random.default_rng(0).permutation(len(trips.tourists))[:TOURISTS_COMPARED], 8
    )
    runs, tops = [], []
    for seed in (0, 1):
        settings = Settings(topics=topics, seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            week = Week(as_of, ModelFolder(Path(folder)))
            trips.save(week.model.path)
            packages.segment_seasons.fn(week, settings)
            packages.segment_prices.fn(week, settings)
            start = time.perf_counter()
            packages.fit_tast.fn(week, settings, home)
            seconds = time.perf_counter() - start
            methods = Methods(week.model, as_of, settings.lists.new_package_correlation)
            scene, cocktail = methods.scene, methods.cocktail
        cases = next_purchases(trips, later, as_of).sample(
            lists.MOST_CASES, np.random.default_rng(0)
        )
        gains = lists.measure(scene, {"Cocktail": cocktail}, cases)
        ndcg = gains.of(lists.NDCG)["Cocktail"]
        runs.append({"NDCG@10": ndcg.mean(), "cases": len(ndcg), "fit seconds": seconds})
        lister = Lister(scene, cocktail, Rules())
        rows = pd.concat(lister.of_tourists(block, 10).to_pandas() for block in some)
        tops.append(rows[["tourist_id", "package_id"]])
    return dict(pd.DataFrame(runs).mean()) | {"overlap": len(pd.merge(*tops)) / len(tops[0])}


def main(workspace: str, days: str, *dates: str) -> None:
    home, rows = Workspace.locate(workspace), []
    for as_of in map(date.fromisoformat, dates):
        with open_warehouse(home, home.settings()) as db:
            trips, later = read_trips(db, as_of), read_trips(db, as_of + timedelta(int(days)))
        if pilot.pilot_of(corpus_of(trips, Seasons()), np.random.default_rng(0)):
            rows.append({"setup": "pilot"} | measure(home, as_of, trips, later, TopicSettings()))
            with patch.object(pilot, "LEAST_TOKENS", 10**12):
                rows.append({"setup": "none"} | measure(home, as_of, trips, later, TopicSettings()))
            continue
        rows += [
            {"setup": name} | measure(home, as_of, trips, later, topics)
            for name, topics in SETUPS.items()
        ]
    print(pd.DataFrame(rows).groupby("setup", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
