"""Figures in words and tables."""

from collections.abc import Mapping, Sequence

import pandas as pd

from tripmix.report.markdown import table

INTERVALS = "Brackets and lines give 95% bootstrap intervals."
_NAMES = {
    "Blend": "the blend",
    "Cocktail": "the paper's cocktail",
    "Borrowed": "the borrowed similarities",
    "Popularity": "popularity",
    "Recent popularity": "recent popularity",
}


def spoken(method: str) -> str:
    return _NAMES.get(method, method)


def cells(rows: pd.DataFrame, form: str, by: str = "method") -> pd.Series:
    """'12.3% (10.1–14.5)' for each figure, by its method or another label."""

    def cell(value: float, low: float, high: float) -> str:
        dash = " to " if low < 0 else "–"
        ends = dash.join(f"{end:{form}}".removesuffix("%") for end in (low, high))
        return f"{value:{form}}" + (f" ({ends})" if low == low else "")

    return pd.Series(
        list(map(cell, rows["value"], rows["low"], rows["high"], strict=True)), rows[by], "str"
    )


def grid(first: str, columns: Mapping[str, pd.Series]) -> str:
    """A table with a column for each series that has anything, in the order of the first."""
    frame = pd.concat({name: own for name, own in columns.items() if len(own)}, axis=1, sort=False)
    return table([first, *frame.columns], frame.fillna("–").itertuples())


def best_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("value", ascending=False, kind="stable")


def values(rows: pd.DataFrame, by: str = "method") -> pd.Series:
    return rows.set_index(by)["value"]


def in_words(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def ordinal(place: int) -> str:
    return ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")[place]
