"""The faults and the benign changes that drift_replay.py plants in one week's feed files.

Each function takes the week's exports by feed and the as-of date, and returns the exports that it
replaces. It raises `KeyError` if the data set lacks a feed or a column that it needs.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

type Feeds = dict[str, pd.DataFrame]
type Mutation = Callable[[Feeds, pd.Timestamp], Feeds]

WEEK = pd.Timedelta(weeks=1)


def get_event_times(rows: pd.DataFrame) -> pd.Series:
    return rows[next(name for name in ("searched_at", "booked_at", "travel_date") if name in rows)]


def select_rows(rows: pd.DataFrame, as_of: pd.Timestamp, share: float | str) -> np.ndarray:
    """Return a mask of a random `share` of the rows, or of those of the "last week"."""
    if share == "last week":
        return (get_event_times(rows) >= as_of - WEEK).to_numpy()
    return np.random.default_rng(0).random(len(rows)) < share


def edit_column(feed: str, column: str, edit: Callable, share: float | str = 1) -> Mutation:
    def mutate(feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
        rows = feeds[feed]
        mask = select_rows(rows, as_of, share)
        edited = rows.assign(**{column: rows[column].mask(mask, edit(rows[column]))})
        if "updated_at" in rows:
            edited.loc[mask, "updated_at"] = as_of - pd.Timedelta(seconds=1)
        return {feed: edited}

    return mutate


def scale_prices(feed: str, factor: float, share: float | str = 1) -> Mutation:
    return edit_column(feed, "price", lambda prices: (prices * factor).round(2), share)


def blank_column(feed: str, column: str, share: float | str = 1) -> Mutation:
    return edit_column(feed, column, lambda values: values.mask(values.notna()), share)


def prefix_ids(feed: str, column: str, share: float | str) -> Mutation:
    return edit_column(feed, column, lambda ids: "C-" + ids, share)


def drop_rows(feed: str, share: float, feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
    """Drop all rows of a random `share` of the packages."""
    ids = feeds[feed][["package_id"]].drop_duplicates()
    dropped_ids = ids["package_id"][select_rows(ids, as_of, share)]
    return {feed: feeds[feed][~feeds[feed]["package_id"].isin(dropped_ids)]}


def migrate_ids(feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
    """Export the whole history again under new booking and tourist ids."""
    rows = feeds["bookings"]
    new_ids = {name: "C-" + rows[name] for name in ("tourist_id", "booking_id") if name in rows}
    return {"bookings": rows.assign(**new_ids)}


def cancel_bookings(share: float, feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
    rows = feeds["bookings"]
    rows = rows if "status" in rows else rows.assign(status="confirmed")
    return edit_column("bookings", "status", lambda _: "cancelled", share)(
        {"bookings": rows}, as_of
    )


def end_packages(share: float, feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
    rows = feeds["packages"]
    end_dates = rows.get("available_to", pd.Series(pd.NaT, rows.index, "datetime64[us]"))
    mask = select_rows(rows, as_of, share) & (rows["available_from"] < as_of - WEEK)
    mask &= ~(end_dates < as_of)
    return {"packages": rows.assign(available_to=end_dates.mask(mask, as_of - WEEK / 7))}


def change_season(ended_share: float, new_share: float, feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
    """End some packages without notice, and launch copies of `new_share` of those on sale."""
    packages, itineraries = feeds["packages"], feeds["itineraries"]
    is_ended = packages["available_to"] < as_of if "available_to" in packages else False
    on_sale = packages[~((packages["available_from"] > as_of) | is_ended)]
    originals = on_sale.sample(frac=new_share, random_state=1)
    new_packages, new_itineraries = (
        rows.assign(package_id="S-" + rows["package_id"])
        for rows in (
            originals,
            itineraries[itineraries["package_id"].isin(originals["package_id"])],
        )
    )
    old_packages = end_packages(ended_share, feeds, as_of)["packages"]
    return {
        "packages": pd.concat([old_packages, new_packages.assign(available_from=as_of)]),
        "itineraries": pd.concat([itineraries, new_itineraries]),
    }


def start_sale(factor: float, feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
    shares = {"packages": 1, "bookings": "last week"}
    priced_feeds = [feed for feed in shares if feed in feeds and "price" in feeds[feed]]
    if not priced_feeds:
        raise KeyError("price")
    return {f: scale_prices(f, factor, shares[f])(feeds, as_of)[f] for f in priced_feeds}


FAULTS: dict[str, Mutation] = {
    "catalogue prices times 100": scale_prices("packages", 100),
    "catalogue prices divided by 100": scale_prices("packages", 0.01),
    "catalogue prices in another currency (4.3)": scale_prices("packages", 4.3),
    "a tenth of the catalogue prices times 100": scale_prices("packages", 100, 0.1),
    "catalogue prices blank": blank_column("packages", "price"),
    "all booking prices times 100": scale_prices("bookings", 100),
    "a third of the booking prices times 100": scale_prices("bookings", 100, 1 / 3),
    "last week's booking prices in another currency (25)": scale_prices(
        "bookings", 25, "last week"
    ),
    "last week's booking prices zero": scale_prices("bookings", 0, "last week"),
    "half of the catalogue missing": partial(drop_rows, "packages", 0.5),
    "90% of the catalogue missing": partial(drop_rows, "packages", 0.9),
    "80% of the catalogue ended by a wrong date": partial(end_packages, 0.8),
    "end dates blank": blank_column("packages", "available_to"),
    "the history again under new ids": migrate_ids,
    "last week's tourist ids reformatted": prefix_ids("bookings", "tourist_id", "last week"),
    "last week's package ids reformatted": prefix_ids("bookings", "package_id", "last week"),
    "40% of the bookings cancelled": partial(cancel_bookings, 0.4),
    "half of the itineraries lost": partial(drop_rows, "itineraries", 0.5),
    "the itineraries' landscape ids reformatted": prefix_ids("itineraries", "landscape_id", 1),
    "areas blank": blank_column("landscapes", "area"),
    "last week's markets blank": blank_column("searches", "market", "last week"),
}
BENIGN_CHANGES: dict[str, Mutation] = {
    "a 30% sale": partial(start_sale, 0.7),
    "a 50% sale": partial(start_sale, 0.5),
    "a new season replaces 60% of the catalogue": partial(change_season, 0.6, 0.6),
    "a new season of half the size replaces the catalogue": partial(change_season, 1, 0.5),
    "a new season adds 80% to the catalogue": partial(change_season, 0, 0.8),
}
