"""Splits prices into bands by least weighted variance (Liu et al. 2011, section IV.C)."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from tripmix.arrays import Floats, Ints
from tripmix.settings.schema import PriceSettings

NO_BAND = -1
_MISTYPED_ABOVE = 5
"""A price over this many times the 99th percentile has no say in where the bands lie."""


@dataclass(frozen=True)
class PriceBands:
    cuts: tuple[float, ...] = ()
    """Ascending, each midway between the dearest price below it and the cheapest above."""

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def of(self, prices: ArrayLike) -> Ints:
        """The band of each price, cheapest first; NO_BAND for a missing one."""
        values = np.asarray(prices, float)
        return np.where(np.isnan(values), NO_BAND, np.searchsorted(self.cuts, values, side="right"))


def find_price_bands(prices: ArrayLike, settings: PriceSettings) -> PriceBands:
    """Best split first. Equal prices share a band, and no band holds a single booking."""
    values, counts = np.unique(_plausible(np.asarray(prices, float)), return_counts=True)
    least = max(2, ceil(settings.min_share * counts.sum()))
    edges = [0, len(values)]
    while len(edges) <= settings.max_bands:
        splits = [_best_split(values, counts, *band, least) for band in pairwise(edges)]
        gain, edge = max(splits, key=lambda split: split[0])
        if gain <= 0:
            break
        edges = sorted([*edges, edge])
    return PriceBands(tuple(float(values[edge - 1] + values[edge]) / 2 for edge in edges[1:-1]))


def _plausible(prices: Floats) -> Floats:
    prices = prices[~np.isnan(prices)]
    paid = prices[prices > 0]
    if len(paid) == 0:
        return prices
    return prices[prices <= _MISTYPED_ABOVE * np.quantile(paid, 0.99, method="lower")]


def _best_split(
    values: Floats, counts: Ints, start: int, end: int, least: int
) -> tuple[float, int]:
    """The largest fall in the sum of squares of values[start:end], and where that cut is."""
    if end - start < 2:
        return 0.0, start
    sizes = np.cumsum(counts[start:end], dtype=float)
    sums = np.cumsum(counts[start:end] * values[start:end])
    left, right = sizes[:-1], sizes[-1] - sizes[:-1]
    difference = sums[:-1] / left - (sums[-1] - sums[:-1]) / right
    gains = np.where(np.minimum(left, right) >= least, left * right / sizes[-1] * difference**2, 0)
    return float(gains.max()), start + 1 + int(gains.argmax())
