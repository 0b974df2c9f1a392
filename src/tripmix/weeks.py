"""Calendar arithmetic. Weeks begin on Monday."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from tripmix.errors import UsageError

WEEK = timedelta(weeks=1)
STALE_AFTER = 8 * WEEK
"""A feed with no event for so long is stale, however small it is."""


def today(timezone: str) -> date:
    return datetime.now(ZoneInfo(timezone)).date()


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def is_current(as_of: date, timezone: str) -> bool:
    """Whether the date is in this week, or later."""
    return as_of >= monday_of(today(timezone))


def mondays(first: date, last: date) -> list[date]:
    """Both ends included."""
    count = (monday_of(last) - first).days // 7 + 1
    return [monday_of(last) - back * WEEK for back in reversed(range(count))]


def default_as_of(today: date, last_event: date | None, has_release: bool) -> date:
    """The last Monday; for a first release on older data, the Monday after their last event."""
    if has_release or last_event is None:
        return monday_of(today)
    return min(monday_of(today), monday_of(last_event) + WEEK)


def to_date(value: date | str) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return date.fromisoformat(value)
    except ValueError:
        raise UsageError(f"{value!r} is not a date such as 2025-09-01.") from None
