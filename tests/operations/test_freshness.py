from datetime import date, timedelta

import pandas as pd
import pytest

from helpers import steady_searches, write_feeds
from tripmix.operations.freshness import complaints
from tripmix.settings.schema import CheckSettings
from tripmix.warehouse.snapshot import daily_events, read_trips

AS_OF = date(2025, 9, 1)


def found(days, market_days=None, **settings):
    """From events by day, the latest first."""
    series = {None: days} | ({"DE": market_days} if market_days else {})
    rows = [
        ("searches", m, n, count)
        for m, own in series.items()
        for n, count in enumerate(own, 1)
        if count
    ]
    daily = pd.DataFrame(rows, columns=["feed", "market", "days_before", "events"])
    return " ".join(complaints(daily, AS_OF, CheckSettings(**settings)))


@pytest.mark.parametrize(
    ("days", "market_days", "expected"),
    [
        ([50] * 70, None, ""),
        ([0, 0] + [50] * 68, None, ""),  # an export that lags
        ([0, 0, 0, 9, 9, 9, 9] * 10, None, ""),  # an office that is shut from Friday on
        ([0] * 9 + [1] * 70, None, ""),  # too few to tell
        ([50] * 10, None, ""),
        ([0] * 4 + [50] * 66, None, "searches are stale: the last is of 2025-08-27"),
        ([0] * 40 + [50] * 66, None, "searches are stale"),
        ([0] * 56 + [1], None, "searches are stale"),
        ([10] * 7 + [50] * 63, None, "thin: 70 in the last week, against a usual 350"),
        ([50] * 70, [0] * 7 + [20] * 63, "of market DE are stale"),
        ([500] * 70, [0] * 7 + [20] * 63, ""),  # a small market
    ],
)
def test_what_counts_as_stale_or_thin(days, market_days, expected):
    words = found(days, market_days)
    assert expected in words
    assert bool(words) == bool(expected)


def test_a_feed_or_market_can_be_ignored():
    assert not found([0] * 90 + [50], ignore=["Searches"])
    assert not found([50] * 70, [0] * 7 + [20] * 63, ignore=["de"])


def test_the_warehouses_days_are_those_before_the_date(desk):
    searches = steady_searches(AS_OF + timedelta(20), 9)
    gap = (searches["market"] == "FR") & searches["searched_at"].between("2025-08-25", "2025-09-01")
    write_feeds(desk.workspace.inbox, {"searches": searches[~gap]})
    desk.ingest(bookings="tourist_id,package_id,travel_date\nann,A,2025-03-01\n")
    with desk.open() as db:
        read_trips(db, AS_OF)
        assert complaints(daily_events(db, AS_OF), AS_OF, CheckSettings()) == [
            "The bookings are stale: the last is of 2025-03-01.",
            "The searches of market FR are stale: the last is of 2025-08-24.",
        ]
