"""The rows of metrics.parquet: means over cases, with bootstrap intervals."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from tripmix.arrays import Floats
from tripmix.columns import FIGURES

RESAMPLES = 1000
_LEVEL = (0.025, 0.975)
_CELLS_AT_A_TIME = 1 << 22


def figures(rows: Any = None, **labels: Any) -> pd.DataFrame:
    """Anything that makes a DataFrame, with every column, and `labels` on each row."""
    frame = pd.DataFrame(rows).assign(**labels)
    defaults = {
        name: value for name, value in {"subset": "all", "cases": 0}.items() if name not in frame
    }
    return frame.assign(**defaults).reindex(columns=list(FIGURES)).astype(FIGURES)


def join(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([figures(), *parts], ignore_index=True)


def pick(rows: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The rows with these labels, where None asks for no label, that have a value."""
    for name, value in labels.items():
        rows = rows[rows[name].isna() if value is None else rows[name] == value]
    return rows[rows["value"].notna()]


def means(values: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """A figure for each column of cases × columns, with the labels that the columns have."""
    low, high = interval(values.to_numpy(float))
    found = {"value": values.mean().to_numpy(), "low": low, "high": high, "cases": len(values)}
    return figures(values.columns.to_frame(index=False).assign(**found), **labels)


def interval(values: Floats) -> Floats:
    """2 × columns: the percentile bootstrap's 95% interval of each mean. None for one case."""
    if len(values) < 2:
        return np.full((2, values.shape[1]), np.nan)
    replicates = np.vstack([counts @ values for counts in resamples(len(values))]) / len(values)
    return bounds(replicates)


def bounds(replicates: Floats) -> Floats:
    return np.quantile(replicates, _LEVEL, axis=0)


def resamples(cases: int) -> Iterator[Floats]:
    """How often each case is drawn, some resamples at a time. All methods get the same ones."""
    rng, step = np.random.default_rng(cases), max(1, _CELLS_AT_A_TIME // cases)
    for done in range(0, RESAMPLES, step):
        rows = min(step, RESAMPLES - done)
        drawn = rng.integers(cases, size=(rows, cases)) + cases * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
