"""What writers and readers must agree on: the columns of metrics.parquet, and what is in an id."""

FIGURES = {
    "task": "str",
    "method": "str",
    "metric": "str",
    "subset": "str",
    "value": "float64",
    "cases": "int64",
    "low": "float64",
    "high": "float64",
    "split": "str",
    "at": "float64",
    "market": "str",
    "week": "str",
}
"""The types have names that pandas and Arrow both know."""

NO_MARKET = "(none)"
"""The market of a search that names none."""

INVISIBLE = "[\u200b\u200e\u200f\u2060\ufeff]"
"""Characters that come with pasted text, and are no part of an id."""
