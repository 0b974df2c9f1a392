"""What makes travel data unlike film ratings, measured on these (Liu et al. 2011, section II)."""

from datetime import date

import numpy as np
import pandas as pd

from tripmix.evaluation.figures import figures, join
from tripmix.packages.scorer import Scene

_MOST_TRIPS = 10
_MOST_YEARS = 10


def profile(scene: Scene, as_of: date) -> pd.DataFrame:
    trips = scene.trips
    taken, bookings = trips.taken, trips.bookings
    booked = np.count_nonzero(taken.sum(axis=0))
    sights = trips.sights[np.unique(bookings["package"])]
    totals = {
        "tourists": len(trips.tourists),
        "bookings": len(bookings),
        "packages": booked,
        "landscapes": len(np.unique(sights.indices)),
        "landscapes_a_package": sights.sum(axis=1).mean(),
        "packages_a_tourist": taken.nnz / len(trips.tourists),
        "density": taken.nnz / len(trips.tourists) / booked,
        "undated_share": trips.undated.mean(),
    }
    products = trips.products[bookings["package"]]
    seasons = pd.Series(scene.seasons.of_dates(bookings["travel_date"])).groupby(products).nunique()
    parts = [
        figures({"metric": list(totals), "value": list(totals.values())}, cases=len(bookings)),
        _shares("tourists_by_packages", pd.Series(np.diff(taken.indptr).clip(max=_MOST_TRIPS))),
        _shares("packages_by_seasons", seasons),
        _shares("bookings_by_month", bookings["travel_date"].dt.month),
        _shares("bookings_by_band", pd.Series(scene.bands.of(bookings["price"].dropna()) + 1)),
        figures({"at": range(1, len(scene.bands)), "value": scene.bands.cuts}, metric="band_cut"),
        figures({"value": scene.seasons.starts}, metric="season_start"),
        *_survival(scene, as_of),
    ]
    return join(parts).assign(task="profile", method="data")


def _shares(metric: str, values: pd.Series) -> pd.DataFrame:
    shares = values.value_counts(normalize=True).sort_index()
    return figures(
        {"at": shares.index, "value": shares.to_numpy()}, metric=metric, cases=len(values)
    )


def _survival(scene: Scene, as_of: date) -> list[pd.DataFrame]:
    """The share still booked n years after their first booking, of those old enough to tell.

    That takes a further year in which they could have been booked.
    """
    trips = scene.trips
    dated = trips.bookings[~trips.undated].assign(product=lambda b: trips.products[b["package"]])
    spans = dated.groupby(["product", "package"])["booked_on"].agg(["min", "max"]).reset_index()
    kinds = {
        "packages": (spans, "product"),
        "landscapes": (spans.merge(trips.itineraries), "landscape"),
    }
    parts = []
    for kind, (rows, key) in kinds.items():
        lives = rows.groupby(key).agg(first=("min", "min"), last=("max", "max"))
        lived = (lives["last"] - lives["first"]).dt.days / 365
        watched = (pd.Timestamp(as_of) - lives["first"]).dt.days / 365
        old_enough = {years: lived[watched >= years + 1] for years in range(_MOST_YEARS)}
        points = [
            {"at": years, "value": (own >= years).mean(), "cases": len(own)}
            for years, own in old_enough.items()
            if len(own)
        ]
        parts.append(figures(points, metric="survival", subset=kind))
    return parts
