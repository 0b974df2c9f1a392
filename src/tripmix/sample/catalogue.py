"""Sights, and tours through them that launch, have their season and retire."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tripmix.sample.places import AREAS, CITIES, CITY_AREAS, THEMES

YEARS = 6
DAY = np.timedelta64(1, "D")
_SIGHTS_A_TOUR = 11


@dataclass(frozen=True)
class Catalogue:
    sights: pd.DataFrame
    tours: pd.DataFrame
    stops: pd.DataFrame

    def feeds(self) -> dict[str, pd.DataFrame]:
        offer = ["package_id", "name", "price", "available_from", "available_to"]
        return {
            "landscapes": self.sights[["landscape_id", "area", "name"]],
            "packages": self.tours[offer],
            "itineraries": self.stops,
        }


def make_catalogue(count: int, end: np.datetime64, rng: np.random.Generator) -> Catalogue:
    sights = _make_sights(rng)
    tours = _make_tours(count, sights, end, rng)
    stops = [_route(tour, sights, rng) for tour in tours.itertuples()]
    itineraries = pd.DataFrame(
        {
            "package_id": tours["package_id"].repeat([len(route) for route in stops]).to_numpy(),
            "landscape_id": sights["landscape_id"].to_numpy()[np.concatenate(stops)],
        }
    )
    return Catalogue(sights, tours, itineraries)


def _make_sights(rng: np.random.Generator) -> pd.DataFrame:
    kinds = [(theme, kind) for theme, names in enumerate(THEMES.values()) for kind in names]
    rows = []
    for area, (name, (size, _, _)) in enumerate(AREAS.items()):
        possible = [(city, *kind) for city in np.flatnonzero(area == CITY_AREAS) for kind in kinds]
        for at in np.sort(rng.choice(len(possible), size, replace=False)):
            city, theme, kind = possible[at]
            rows.append((name, f"{CITIES[city]} {kind}", city, theme, rng.normal(0, 0.5)))
    sights = pd.DataFrame(rows, columns=["area", "name", "city", "theme", "fame"])
    return sights.assign(landscape_id=[f"L{number + 1:04}" for number in sights.index])


def _make_tours(
    count: int, sights: pd.DataFrame, end: np.datetime64, rng: np.random.Generator
) -> pd.DataFrame:
    city = rng.choice(sights["city"], count)
    theme, days = rng.integers(len(THEMES), size=count), rng.integers(3, 12, count)
    typical = np.array([price for _, price, _ in AREAS.values()])[CITY_AREAS[city]]
    best_months = rng.choice([1, 4, 7, 10], (len(AREAS), len(THEMES)), p=[0.2, 0.25, 0.35, 0.2])
    launch = end - rng.integers(-30, 365 * (YEARS + 1), count) * DAY
    retirement = launch + (rng.gamma(4, 190, count).astype(int) + 120) * DAY
    themes = list(THEMES)
    return pd.DataFrame(
        {
            "package_id": [f"P{number + 1:04}" for number in range(count)],
            "name": [
                f"{CITIES[c]} {themes[t]}, {d} days"
                for c, t, d in zip(city, theme, days, strict=True)
            ],
            "price": np.round(typical * days / 7 * rng.lognormal(0, 0.25, count), -1) - 1,
            "available_from": launch,
            "available_to": np.where(
                retirement < end + 180 * DAY, retirement, np.datetime64("NaT", "D")
            ),
            "city": city,
            "theme": theme,
            "peak": best_months[CITY_AREAS[city], theme] + rng.normal(0, 0.5, count),
            "appeal": rng.normal(0, 0.7, count),
        }
    )


def _route(tour: pd.Series, sights: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Sights in and near the tour's city, mostly of its theme."""
    city = sights["city"].to_numpy()
    utility = 2.5 * (sights["theme"].to_numpy() == tour.theme) - 1.5 * np.abs(city - tour.city)
    utility += sights["fame"].to_numpy() + rng.gumbel(size=len(city))
    utility[CITY_AREAS[city] != CITY_AREAS[tour.city]] = -np.inf
    return np.sort(np.argsort(-utility)[: _SIGHTS_A_TOUR + rng.integers(-3, 4)])
