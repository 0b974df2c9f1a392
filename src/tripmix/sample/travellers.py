"""Travellers with tastes, budgets and habits, who book what is on sale and sometimes cancel."""

import numpy as np
import pandas as pd

from tripmix.sample.catalogue import DAY, YEARS, Catalogue
from tripmix.sample.places import AREAS, CITY_AREAS, THEMES, choose, month_affinity

_OFFERS_SEEN = 96
_TRIPS_AT_A_TIME = 50_000
_CANCELLED_SHARE = 0.05


def make_bookings(
    catalogue: Catalogue, tourists: int, end: np.datetime64, rng: np.random.Generator
) -> pd.DataFrame:
    """About 4.4 bookings a tourist, as a booking system would export them at `end`."""
    area_sizes = np.array([size for size, _, _ in AREAS.values()])
    people = {
        "themes": np.log(rng.dirichlet(np.full(len(THEMES), 0.4), tourists) + 0.01),
        "areas": np.log(rng.dirichlet(area_sizes / area_sizes.mean() * 0.4, tourists) + 0.01),
        "budget": rng.lognormal(np.log(750), 0.6, tourists),
    }
    trips = _plan_trips(tourists, end, rng)
    parts = (trips[at : at + _TRIPS_AT_A_TIME] for at in range(0, len(trips), _TRIPS_AT_A_TIME))
    trips["tour"] = np.concatenate([_pick_tours(part, people, catalogue, rng) for part in parts])
    trips = trips[trips["tour"] >= 0].drop_duplicates(["tourist", "tour"])
    return _as_export(trips.sort_values("booked_at", ignore_index=True), catalogue, end, rng)


def _plan_trips(tourists: int, end: np.datetime64, rng: np.random.Generator) -> pd.DataFrame:
    """Who travels when. Most trips fall near the traveller's usual month."""
    tourist = np.repeat(np.arange(tourists), 2 + rng.negative_binomial(2, 0.4, tourists))
    usual = rng.choice([1, 4, 7, 10], tourists, p=[0.17, 0.23, 0.4, 0.2])[tourist]
    days = end - rng.integers(-120, 365 * YEARS, (len(tourist), 4)) * DAY
    months = days.astype("datetime64[M]").astype(int) % 12 + 1
    travel = days[np.arange(len(days)), choose(1.5 * month_affinity(months, usual[:, None]), rng)]
    lead = (rng.gamma(2.5, 18, len(tourist)) * 86_400).astype("timedelta64[s]")
    trips = pd.DataFrame({"tourist": tourist, "travel_date": travel, "booked_at": travel - lead})
    return trips[trips["booked_at"] < end].copy()


def _pick_tours(
    trips: pd.DataFrame,
    people: dict[str, np.ndarray],
    catalogue: Catalogue,
    rng: np.random.Generator,
) -> np.ndarray:
    """The tour that each trip books, of the offers seen; -1 if none was on sale."""
    tours = catalogue.tours.sort_values("available_from")
    who, booked = trips["tourist"].to_numpy()[:, None], trips["booked_at"].to_numpy()
    launches = tours["available_from"].to_numpy()
    oldest = np.searchsorted(launches, booked - 4 * 365 * DAY)[:, None]
    newest = np.searchsorted(launches, booked, side="right")[:, None]
    seen = oldest + (rng.random((len(trips), _OFFERS_SEEN)) * (newest - oldest)).astype(int)
    seen = seen.clip(max=len(tours) - 1)
    offer = {name: tours[name].to_numpy()[seen] for name in tours.select_dtypes(exclude="str")}
    utility = (
        offer["appeal"]
        + people["themes"][who, offer["theme"]]
        + people["areas"][who, CITY_AREAS[offer["city"]]]
        + 2.0 * month_affinity(trips["travel_date"].dt.month.to_numpy()[:, None], offer["peak"])
        - 2.0 * np.log(offer["price"] / people["budget"][who]) ** 2
    )
    off_sale = (offer["available_from"] > booked[:, None]) | (
        offer["available_to"] < booked[:, None]
    )
    pick = seen[np.arange(len(trips)), choose(np.where(off_sale, -np.inf, utility), rng)]
    return np.where(off_sale.all(axis=1), -1, tours.index[pick])


def _as_export(
    trips: pd.DataFrame, catalogue: Catalogue, end: np.datetime64, rng: np.random.Generator
) -> pd.DataFrame:
    tours = catalogue.tours.loc[trips["tour"]]
    second_thoughts = trips["booked_at"] + (trips["travel_date"] - trips["booked_at"]) * rng.random(
        len(trips)
    )
    cancelled = (rng.random(len(trips)) < _CANCELLED_SHARE) & (second_thoughts < end)
    return pd.DataFrame(
        {
            "booking_id": "B" + (trips.index + 1).astype("str").str.zfill(7),
            "tourist_id": "tourist-" + (trips["tourist"] + 1).astype("str"),
            "package_id": tours["package_id"].to_numpy(),
            "travel_date": trips["travel_date"],
            "price": np.round(tours["price"].to_numpy() * rng.uniform(0.9, 1.1, len(trips))),
            "booked_at": trips["booked_at"],
            "status": np.where(cancelled, "cancelled", "confirmed"),
            "updated_at": second_thoughts.dt.floor("s").where(cancelled, trips["booked_at"]),
        }
    )
