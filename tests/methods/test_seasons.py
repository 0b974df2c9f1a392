from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from tripmix.seasons import Seasons, find_seasons
from tripmix.settings.schema import SeasonSettings


def find(trips, years=2, **settings):
    """From (month, package), repeated in each year."""
    rows = [
        (pd.Timestamp(2020 + year, month, 15), p) for year in range(years) for month, p in trips
    ]
    dates, packages = zip(*rows, strict=True)
    return find_seasons(pd.Series(dates), np.array(packages), SeasonSettings(**settings))


def brute_force(trips, max_count, min_share):
    def parts(starts):
        season = lambda month: max((s for s in starts if s <= month), default=max(starts))  # noqa: E731
        return [[p for month, p in trips if season(month) == start] for start in starts]

    def cost(starts):
        return sum(len(part) * entropy(list(Counter(part).values())) for part in parts(starts))

    starts = (1,)
    while len(starts) < max_count:
        options = list(combinations(range(1, 13), len(starts) + 1))
        options = [o for o in options if len(starts) == 1 or set(starts) < set(o)]
        options = [o for o in options if min(map(len, parts(o))) >= min_share * len(trips)]
        if not options:
            break
        starts = min(options, key=cost)
    return starts


def test_winter_runs_over_the_new_year():
    seasons = find([(month, int(month in (12, 1, 2))) for month in range(1, 13)])
    assert seasons.starts == (3, 12)
    assert [seasons.name(s) for s in seasons.of_month([1, 3, 11, 12])] == [
        "Dec-Feb",
        "Mar-Nov",
        "Mar-Nov",
        "Dec-Feb",
    ]


def test_four_planted_seasons_are_found():
    assert find([(month, month % 12 // 3) for month in range(1, 13)]).starts == (3, 6, 9, 12)


@pytest.mark.parametrize("seed", range(8))
def test_it_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    months = rng.choice(12, 600, p=rng.dirichlet(np.full(12, 5))) + 1
    trips = list(zip(months.tolist(), (months + rng.integers(0, 5, 600)) % 9, strict=True))
    assert find(trips, min_share=0.15).starts == brute_force(trips, 4, 0.15)


def test_a_thin_month_gets_no_season_of_its_own():
    trips = [(month, 0) for month in range(1, 13)] * 10 + [(7, 1)] * 3
    seasons = find(trips)
    assert np.bincount(seasons.of_month([month for month, _ in trips])).min() >= 0.1 * len(trips)


def test_under_a_year_of_history_is_one_season():
    assert find([(month, month // 6) for month in range(1, 12)], years=1) == Seasons()


def test_months_that_do_not_differ_are_one_season():
    assert find([(month, package) for month in range(1, 13) for package in range(3)]) == Seasons()


def test_fixed_seasons_win():
    assert find([(1, 0)], starts=[10, 4]).starts == (4, 10)
