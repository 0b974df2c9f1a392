"""Corpora for the sampler's benchmarks, with a tenth of the tokens held out one by one."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

FEEDS = ("bookings", "itineraries", "landscapes")
_SEED = 2011


def read_feeds(name: str, feeds: tuple[str, ...] = FEEDS) -> dict[str, pd.DataFrame]:
    """'sample-10' is the generated sample at scale 10; other names are in $TRIPMIX_REAL_DATA."""
    if name.startswith("sample-"):
        from tripmix.sample import make_sample

        sample = make_sample(float(name.removeprefix("sample-")), _SEED, searches=1)
        return sample | {"bookings": sample["bookings"].query("status == 'confirmed'")}
    folder = Path(os.environ["TRIPMIX_REAL_DATA"]) / name
    return {
        feed: pd.read_csv(folder / f"{feed}.csv", dtype=str, keep_default_na=False)
        for feed in feeds
    }


def write_split(name: str, folder: Path) -> int:
    """Each booking becomes a package of its own, less its held-out tokens. Counts the rest."""
    feeds = read_feeds(name)
    bookings = feeds["bookings"][["tourist_id", "package_id", "travel_date"]].reset_index(drop=True)
    tokens = bookings.reset_index(names="booking").merge(feeds["itineraries"])
    is_held_out = np.random.default_rng(_SEED).random(len(tokens)) < 0.1
    training, held_out = tokens[~is_held_out], tokens[is_held_out]
    for column in ("tourist_id", "landscape_id"):  # tomotopy knows only those it was trained on
        held_out = held_out[held_out[column].isin(training[column])]
    bookings.assign(package_id=bookings.index).to_parquet(folder / "bookings.parquet")
    stops = training[["booking", "landscape_id"]].rename(columns={"booking": "package_id"})
    stops.to_parquet(folder / "itineraries.parquet", index=False)
    held_out[["tourist_id", "landscape_id"]].to_parquet(folder / "held_out.parquet", index=False)
    return len(training)


def perplexity(folder: Path, theta: pd.DataFrame, phi: pd.DataFrame) -> float:
    held_out = pd.read_parquet(folder / "held_out.parquet")
    landscapes = held_out["landscape_id"]
    if not landscapes.isin(phi.index).all():  # tripmix trims and normalises ids
        landscapes = landscapes.str.strip().str.normalize("NFC")
    rows = theta.loc[held_out["tourist_id"]].to_numpy(), phi.loc[landscapes].to_numpy()
    return float(np.exp(-np.log(np.einsum("ij,ij->i", *rows)).mean()))
