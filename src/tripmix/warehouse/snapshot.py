"""Resolves the warehouse as of a date."""

from datetime import date

import pandas as pd

from tripmix import sql
from tripmix.columns import NO_MARKET
from tripmix.history import Searches, Trips
from tripmix.ingest.feeds import FEEDS
from tripmix.warehouse.connection import Connection
from tripmix.warehouse.interests import count_interests


def unseen_changes(db: Connection, as_of: date) -> int:
    return sql.scalar(db, "snapshot/unseen_changes", as_of=as_of)


def read_trips(db: Connection, as_of: date) -> Trips:
    for relation in ("bookings", "itineraries", "landscapes", "packages"):
        sql.run(db, f"as_of/{relation}", as_of=as_of)
    names = ("tourists", "packages", "landscapes", "itineraries", "bookings")
    return Trips(*(sql.frame(db, f"snapshot/{name}", as_of=as_of) for name in names))


def weeks_within(db: Connection, as_of: date, most_weeks: int, most_searches: int) -> int:
    """How many weeks back from the as-of date hold at most so many searches."""
    return sql.scalar(
        db, "snapshot/weeks_within", as_of=as_of, weeks=most_weeks, most=most_searches
    )


def read_searches(db: Connection, as_of: date, weeks: int, ignore_users: list[str]) -> Searches:
    values = {"as_of": as_of, "weeks": weeks, "ignore_users": ignore_users, "no_market": NO_MARKET}
    count = sql.scalar(db, "snapshot/spellings", **values)
    interests = count_interests(sql.batches(db, "snapshot/searches"), count)
    return Searches(
        interests, *(sql.frame(db, f"snapshot/{n}") for n in ("markets", "destinations"))
    )


def daily_events(db: Connection, as_of: date) -> pd.DataFrame:
    """feed, market, days_before, events. It must follow `read_trips` for the same date."""
    frames = [sql.frame(db, "snapshot/daily_bookings", as_of=as_of)]
    for feed in FEEDS.values():
        if feed.storage == "events":
            frames.append(sql.frame(db, "snapshot/daily_events", feed=feed, as_of=as_of))
    return pd.concat(frames, ignore_index=True)


def count_cancellations(db: Connection, as_of: date, recent_days: int) -> list[int]:
    """Return the cancelled and the total count of all bookings, and then of the recent ones."""
    counts = sql.frame(db, "snapshot/cancellations", as_of=as_of, recent_days=recent_days)
    return counts.iloc[0].tolist()


def count_missing_end_dates(db: Connection) -> list[int]:
    """Return the missing and the total count, as of the date of the last `read_trips`."""
    return sql.frame(db, "snapshot/missing_end_dates").iloc[0].tolist()


def read_end_dates(db: Connection, as_of: date) -> pd.DataFrame:
    """Return package_id, a past available_to, and the load_id that first stated it."""
    return sql.frame(db, "snapshot/end_dates", as_of=as_of)
