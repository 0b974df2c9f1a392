"""Whether a feed or a large market has stopped, or thinned out suspiciously, before a date."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from tripmix.settings.schema import CheckSettings
from tripmix.weeks import STALE_AFTER

_WEEKS_COMPARED = 8
_LEAST_SILENT_DAYS = 3
_LEAST_EXPECTED = 30
"""Fewer expected events than this may fail to come by chance."""
_LARGE_MARKET = 0.1
"""Of the usual searches."""


def complaints(daily: pd.DataFrame, as_of: date, settings: CheckSettings) -> list[str]:
    """`daily` has feed, market, days_before and events; a feed's own rows have no market."""
    ignored, found = {name.lower() for name in settings.ignore}, []
    for feed, rows in daily[~daily["feed"].isin(ignored)].groupby("feed"):
        whole = _by_day(rows[rows["market"].isna()])
        if complaint := _complaint(whole, as_of, settings.least_share):
            found.append(f"The {feed} {complaint}.")
            continue
        for market, own in rows.groupby("market"):
            days = _by_day(own)
            usual = _usual_week(days).sum()
            is_large = usual >= max(_LEAST_EXPECTED, _LARGE_MARKET * _usual_week(whole).sum())
            complaint = _complaint(days, as_of, settings.least_share)
            if is_large and complaint and market.lower() not in ignored:
                found.append(f"The {feed} of market {market} {complaint}.")
    return found


def _by_day(rows: pd.DataFrame) -> np.ndarray:
    """Events by day, going back from the one before the as-of date."""
    return np.bincount(rows["days_before"] - 1, rows["events"])


def _usual_week(days: np.ndarray) -> np.ndarray:
    """The median of each weekday, over the whole weeks before the last week with an event."""
    first = np.flatnonzero(days)[0] // 7 + 1
    weeks = days[7 * first : len(days) // 7 * 7].reshape(-1, 7)[:_WEEKS_COMPARED]
    return np.sort(weeks, axis=0)[(len(weeks) - 1) // 2] if len(weeks) else np.zeros(7)


def _complaint(days: np.ndarray, as_of: date, least_share: float) -> str | None:
    silent, usual = int(np.flatnonzero(days)[0]), _usual_week(days)
    is_missed = silent >= _LEAST_SILENT_DAYS and np.resize(usual, silent).sum() >= _LEAST_EXPECTED
    if is_missed or silent >= STALE_AFTER.days:
        return f"are stale: the last is of {as_of - timedelta(silent + 1)}"
    if usual.sum() >= _LEAST_EXPECTED and days[:7].sum() < least_share * usual.sum():
        return (
            f"are thin: {days[:7].sum():,.0f} in the last week, against a usual {usual.sum():,.0f}"
        )
    return None
