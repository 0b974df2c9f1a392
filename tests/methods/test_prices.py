import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tripmix.prices import NO_BAND, find_price_bands
from tripmix.settings.schema import PriceSettings


def find(prices, **settings):
    return find_price_bands(prices, PriceSettings(**settings))


def brute_force(prices, max_bands, least):
    def bands(cuts):
        return [prices[np.digitize(prices, sorted(cuts)) == band] for band in range(len(cuts) + 1)]

    values, cuts = np.unique(prices), []
    while len(cuts) + 1 < max_bands:
        options = [[*cuts, cut] for cut in (values[1:] + values[:-1]) / 2]
        options = [o for o in options if min(map(len, bands(o))) >= least]
        if not options:
            break
        cuts = min(options, key=lambda o: sum(len(band) * band.var() for band in bands(o)))
    return sorted(cuts)


def test_a_worked_example():
    # The sum of squares falls from 10,139.3 to 104 with the cut between 22 and 100, then to 6.
    prices = [10, 12, 20, 22, 100, 102]
    assert find(prices, max_bands=2).cuts == (61,)
    assert find(prices).cuts == (16, 61)


@pytest.mark.parametrize("seed", range(8))
def test_it_matches_brute_force(seed):
    prices = np.random.default_rng(seed).lognormal(5, 0.6, 150).round()
    assert find(prices).cuts == pytest.approx(brute_force(prices, 5, 3))


@given(st.lists(st.integers(0, 20), min_size=1, max_size=60))
def test_no_cut_falls_on_a_price_and_no_band_is_empty(prices):
    bands = find(prices)
    assert not set(bands.cuts) & set(prices)
    assert set(bands.of(prices)) == set(range(len(bands)))


@pytest.mark.parametrize("count", [20, 2000])
def test_one_mistyped_price_moves_no_cut(count):
    prices = np.random.default_rng(0).lognormal(5, 0.6, count).round()
    assert find([*prices, 9_999_999]) == find(prices)


@pytest.mark.parametrize("prices", [[], [np.nan], [0, 0], [5] * 9])
def test_no_prices_or_one_is_one_band(prices):
    assert len(find(prices)) == 1


def test_a_missing_price_has_no_band():
    assert find([1, 1, 9, 9]).of([np.nan, 0, 100]).tolist() == [NO_BAND, 0, 1]
