"""Average ranks, and Wilcoxon tests with Holm's correction (Demšar 2006)."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from tripmix.arrays import Floats

LEVEL = 0.05


def ranks(blocks: pd.DataFrame) -> pd.DataFrame:
    """Blocks × methods: 1 for the highest, with ties averaged."""
    return blocks.round(12).rank(axis=1, ascending=False)


def wilcoxon_holm(blocks: pd.DataFrame) -> dict[tuple[str, str], float]:
    """For each pair of methods, the corrected two-sided p of their differences over the blocks."""
    pairs = list(combinations(blocks.columns, 2))
    differences = ((blocks[one] - blocks[other]).round(12) for one, other in pairs)
    raw = [stats.wilcoxon(own[own != 0]).pvalue if own.any() else 1.0 for own in differences]
    return dict(zip(pairs, holm(np.array(raw)).tolist(), strict=True))


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)


def cliques(ordered: list[str], p_values: dict[tuple[str, str], float]) -> list[tuple[int, int]]:
    """The longest runs of methods, as first and last place, in which no two differ."""
    differ = {frozenset(pair) for pair, p in p_values.items() if p < LEVEL}
    runs: list[tuple[int, int]] = []
    for first in range(len(ordered)):
        last = first
        while last + 1 < len(ordered) and not any(
            {other, ordered[last + 1]} in differ for other in ordered[first : last + 1]
        ):
            last += 1
        if last > max([first, *(end for _, end in runs)]):
            runs.append((first, last))
    return runs
