"""Generated feeds, for the demo and the benchmarks. They simulate travellers, not the model."""

from datetime import date

import numpy as np
import pandas as pd

from tripmix.sample.catalogue import make_catalogue
from tripmix.sample.searchers import make_searches
from tripmix.sample.travellers import make_bookings

SAMPLE_END = date(2025, 9, 1)


def make_sample(
    scale: float = 1.0,
    seed: int = 0,
    packages: int = 900,
    searches: int | None = None,
    end: date = SAMPLE_END,
) -> dict[str, pd.DataFrame]:
    """The five feeds, by name. Scale 1 is the size of Liu et al.'s data, with 100,000 searches."""
    streams = np.random.default_rng(seed).spawn(3)
    last = np.datetime64(end, "D")
    catalogue = make_catalogue(packages, last, streams[0])
    searches = round(100_000 * scale) if searches is None else searches
    return catalogue.feeds() | {
        "bookings": make_bookings(catalogue, max(1, round(5_200 * scale)), last, streams[1]),
        "searches": make_searches(searches, last, streams[2]),
    }
