"""The first and the last days of the stored events, and the days that later loads affect."""

from datetime import UTC, date, datetime, timedelta

from tripmix import sql
from tripmix.ingest.feeds import FEEDS
from tripmix.warehouse.connection import Connection
from tripmix.warehouse.load_log import read_records

_TIME_ZONE_MARGIN = timedelta(days=2)
_FEEDS_IN_REACH_QUERY = ("bookings", "packages", "itineraries", "landscapes")


def get_last_event_dates(db: Connection) -> dict[str, date]:
    """Return the day of the last event that is not in the future, for each feed that has one."""
    today = datetime.now(UTC).date() + timedelta(days=1)  # some time zones are a day ahead
    last_dates = {}
    for feed in FEEDS.values():
        query = "as_of/last_booking" if feed.storage == "bookings" else "as_of/last_event"
        if feed.event_time and (last_date := sql.scalar(db, query, feed=feed, today=today)):
            last_dates[feed.name] = last_date
    return last_dates


def get_last_event_date(db: Connection) -> date | None:
    return max(get_last_event_dates(db).values(), default=None)


def get_first_event_date(db: Connection) -> date | None:
    dates = [sql.scalar(db, "status/first_booking"), *_list_first_event_dates(db, 0)]
    return min(filter(None, dates), default=None)


def get_earliest_affected_date(db: Connection, load_id: int) -> date:
    """Return a day such that the loads after `load_id` affect no release dated on or before it.

    A versioned feed that status/reach.sql does not cover is taken to affect every release.
    """
    new_feeds = {r.source.feed for r in read_records(db) if r.load_id > load_id and r.is_active}
    if any(FEEDS[name].storage != "events" for name in new_feeds.difference(_FEEDS_IN_REACH_QUERY)):
        return date.min
    dates = [sql.scalar(db, "status/reach", load_id=load_id), *_list_first_event_dates(db, load_id)]
    return min((day - _TIME_ZONE_MARGIN for day in dates if day), default=date.max)


def _list_first_event_dates(db: Connection, after_load_id: int) -> list[date | None]:
    return [
        sql.scalar(db, "status/first_event", feed=feed, load_id=after_load_id)
        for feed in FEEDS.values()
        if feed.storage == "events"
    ]
