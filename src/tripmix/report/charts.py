"""Charts as SVG images in Markdown. Text stays text, so the reader's fonts draw every script."""

import base64
import io
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from threading import Lock

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, StrMethodFormatter

from tripmix.report.markdown import text

COLOURS = (
    *("#2a6fbb", "#e08a1e", "#3a9b6e", "#a05cb8", "#c8503c", "#5bb4c9"),
    *("#8c6d31", "#e377c2", "#9aa81e", "#1d2530"),
)
GREY = "#9aa3ad"
_LONGEST_NAME = 30
_METHODS = ("Blend", "Cocktail", "TTER", "TASTcontent", "UCF", "SVD", "LUCF", "LSVD", "LItemRank")
_MOST_DATES = 4
_DASHES = {"Popularity": "--", "Recent popularity": ":"}
_STYLE_LOCK = Lock()  # the style is global, and a Dask worker may build weeks in threads
_STYLE: dict = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "tripmix",
    "text.parse_math": False,
}


def chart(title: str, draw: Callable[[Axes], object], height: float = 2.8) -> str:
    return panels(title, {title: draw}, height)


def panels(title: str, draws: Mapping[str, Callable[[Axes], object]], height: float = 2.8) -> str:
    """Charts side by side, each under its own title. The last one's legend serves all."""
    with _STYLE_LOCK, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(8, height), layout="constrained")
        for number, (name, draw) in enumerate(draws.items(), start=1):
            draw(axes := figure.add_subplot(1, len(draws), number, title=name))
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return (
        f"![{text(title)}](data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()})"
    )


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def count_axis(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def percent(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.4g}%"))


def league(axes: Axes, rows: pd.DataFrame, label: str, stress: Collection[str]) -> None:
    """A bar and an interval for each figure's method, best first. The values are shares."""
    rows = rows.sort_values("value", ascending=False, kind="stable")
    shades = [colour(0) if method in stress else GREY for method in rows["method"]]
    axes.barh(rows["method"], rows["value"], 0.65, color=shades)
    axes.hlines(rows["method"], rows["low"], rows["high"], color=COLOURS[-1], linewidth=1)
    for place, (value, high) in enumerate(zip(rows["value"], rows["high"], strict=True)):
        axes.annotate(
            f"{value:.1%}", (np.fmax(value, high), place), (4, -3), textcoords="offset points"
        )
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_xlabel(label)
    axes.set_xlim(left=0)
    percent(axes.xaxis)


def league_height(rows: pd.DataFrame) -> float:
    return 0.9 + 0.25 * len(rows)


def curves(axes: Axes, rows: pd.DataFrame, by: str = "method") -> None:
    """A line over `at` for each value of `by`. A method looks the same in every chart."""
    for number, (name, own) in enumerate(rows.groupby(by, sort=False)):
        shade = (
            GREY
            if name in _DASHES
            else colour(_METHODS.index(name) if name in _METHODS else number)
        )
        style = _DASHES.get(name, ".-" if len(own) < 15 else "-")
        axes.plot(own["at"], own["value"], style, color=shade, label=name)


def over_weeks(axes: Axes, rows: pd.DataFrame) -> None:
    """Shares with their intervals, by `week`."""
    weeks, shade = pd.to_datetime(rows["week"]), colour(0)
    axes.plot(weeks, rows["value"], "o-", color=shade, markersize=3, clip_on=False)
    axes.vlines(weeks, rows["low"], rows["high"], color=shade, alpha=0.3)
    axes.set_xticks(weeks[:: -(-len(weeks) // _MOST_DATES)])
    axes.xaxis.set_major_formatter(DateFormatter("%Y-%m-%d"))
    axes.set(xlabel="Release", ylabel="Share")
    axes.set_ylim(bottom=0)
    percent(axes.yaxis)


def matrix(axes: Axes, names: Sequence[str], values: np.ndarray) -> None:
    """Correlations as shaded cells. Columns go by number, so that long names fit."""
    axes.pcolormesh(values, cmap="RdBu", vmin=-1.3, vmax=1.3)
    for (row, column), value in np.ndenumerate(values):
        shade = "white" if abs(value) > 0.8 else "black"
        axes.text(
            column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", color=shade, size=8
        )
    places = np.arange(len(names))
    axes.set_xticks(places + 0.5, [str(place + 1) for place in places])
    axes.set_yticks(places + 0.5, [f"{short(name)}  {n}" for n, name in enumerate(names, start=1)])
    axes.invert_yaxis()


def short(name: str) -> str:
    """On one line, with no character that XML forbids."""
    name = " ".join("".join(c if c.isprintable() else " " for c in name).split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
