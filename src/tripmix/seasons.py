"""Splits the year into seasons by information gain over packages (Liu et al. 2011, section III)."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import xlogy

from tripmix.arrays import Ints, tally
from tripmix.errors import UsageError
from tripmix.settings.schema import SeasonSettings

_FULL_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTH_NAMES = tuple(name[:3].title() for name in _FULL_NAMES)
_LEAST_GAIN = 1e-9


@dataclass(frozen=True)
class Seasons:
    starts: tuple[int, ...] = (1,)
    """The first month of each season, ascending. The last season runs on into the next year."""

    def __len__(self) -> int:
        return len(self.starts)

    def of_month(self, months: ArrayLike) -> Ints:
        return (np.searchsorted(self.starts, np.asarray(months), side="right") - 1) % len(self)

    def of_dates(self, dates: pd.Series) -> Ints:
        return self.of_month(dates.dt.month)

    def months(self, season: int) -> list[int]:
        return (np.flatnonzero(self.of_month(np.arange(1, 13)) == season) + 1).tolist()

    def find(self, name: str) -> int:
        """The season of that name, or of a month given as 7, Jul or July."""
        known = {self.name(season).lower(): season for season in range(len(self))}
        for month, full in enumerate(_FULL_NAMES, start=1):
            known |= dict.fromkeys([str(month), full[:3], full], int(self.of_month(month)))
        if name.lower() not in known:
            names = ", ".join(self.name(season) for season in range(len(self)))
            raise UsageError(f"There is no season {name}. Name a month, or one of: {names}.")
        return known[name.lower()]

    def name(self, season: int) -> str:
        if len(self) == 1:
            return "all year"
        first = MONTH_NAMES[self.starts[season] - 1]
        last = MONTH_NAMES[self.starts[(season + 1) % len(self)] - 2]
        return first if first == last else f"{first}-{last}"


def find_seasons(travel_dates: pd.Series, packages: ArrayLike, settings: SeasonSettings) -> Seasons:
    """Best split first. The year is a circle, so the first split takes two cuts."""
    if settings.starts:
        return Seasons(tuple(sorted(set(settings.starts))))
    if months_spanned(travel_dates) < 12:
        return Seasons()
    months = travel_dates.dt.month.to_numpy() - 1
    counts = tally(months, packages, (12, int(np.asarray(packages).max()) + 1)).toarray()
    seasons = Seasons()
    while len(seasons) < settings.max_count:
        allowed = [s for s in _splits(seasons) if _least_share(counts, s) >= settings.min_share]
        best = min(allowed, key=lambda s: round(entropy(counts, s), 12), default=seasons)
        if entropy(counts, seasons) - entropy(counts, best) < _LEAST_GAIN:
            break
        seasons = best
    return seasons


def months_spanned(dates: pd.Series) -> int:
    if dates.empty:
        return 0
    first, last = dates.min(), dates.max()
    return 12 * (last.year - first.year) + last.month - first.month + 1


def entropy(counts: Ints, seasons: Seasons) -> float:
    """The packages' entropy within a season, in bits, averaged with the bookings as weights.

    `counts` is months × packages.
    """
    within = _by_season(counts, seasons)
    sizes = within.sum(axis=1)
    return float(
        (xlogy(sizes, sizes).sum() - xlogy(within, within).sum()) / sizes.sum() / np.log(2)
    )


def _splits(seasons: Seasons) -> list[Seasons]:
    if len(seasons) == 1:
        return [Seasons(pair) for pair in combinations(range(1, 13), 2)]
    free = [month for month in range(1, 13) if month not in seasons.starts]
    return [Seasons(tuple(sorted((*seasons.starts, month)))) for month in free]


def _by_season(counts: Ints, seasons: Seasons) -> Ints:
    of_month = seasons.of_month(np.arange(1, 13))
    return np.stack([counts[of_month == season].sum(axis=0) for season in range(len(seasons))])


def _least_share(counts: Ints, seasons: Seasons) -> float:
    sizes = _by_season(counts, seasons).sum(axis=1)
    return float(sizes.min() / sizes.sum())
