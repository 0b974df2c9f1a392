"""The data's profile."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tripmix.evaluation.figures import pick
from tripmix.packages.scorer import Scene
from tripmix.report import charts, segments
from tripmix.report.estimates import values
from tripmix.report.markdown import Section, text, under


def data_section(figures: pd.DataFrame, scene: Scene) -> Section:
    figures = pick(figures, task="profile")
    total = values(pick(figures, at=None), "metric")
    summary = (
        f"{total['tourists']:,.0f} tourists made {total['bookings']:,.0f} bookings of "
        f"{total['packages']:,.0f} packages, which visit {total['landscapes']:,.0f} sights, "
        f"{total['landscapes_a_package']:.1f} each. A tourist has taken "
        f"{total['packages_a_tourist']:.1f} packages on average: {total['density']:.2%} of all."
    )
    if total["undated_share"]:
        summary += (
            f" {total['undated_share']:.0%} of the bookings share a single date, and are treated "
            "as undated history."
        )
    draws = {
        "Packages a tourist": partial(
            _bars,
            pick(figures, metric="tourists_by_packages"),
            "Packages taken (10 means 10 or more)",
            "Tourists",
        ),
        "Seasons a package": partial(
            _bars, pick(figures, metric="packages_by_seasons"), "Seasons travelled in", "Packages"
        ),
    }
    blocks = [
        *under("Sparsity and seasons", [charts.panels("Sparsity and seasons", draws, 2.4)]),
        *under("How long packages and sights last", _survival(pick(figures, metric="survival"))),
        *under("Seasons and price bands", _segments(scene)),
    ]
    return Section("experiments-data", "The data", summary, blocks)


def _bars(rows: pd.DataFrame, label: str, whose: str, axes: Axes) -> None:
    axes.bar(rows["at"], rows["value"], color=charts.colour(0))
    axes.set(xlabel=label, ylabel=f"Share of {whose.lower()}", xticks=rows["at"])
    charts.percent(axes.yaxis)


def _survival(rows: pd.DataFrame) -> list[str]:
    if not (rows["at"] > 0).any():
        return [text("This takes two years of dated bookings.")]

    def draw(axes: Axes) -> None:
        charts.curves(axes, rows.replace({"subset": {"landscapes": "sights"}}), by="subset")
        axes.set(xlabel="Years since the first booking", ylabel="Still booked", ylim=(0, 1.05))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        charts.percent(axes.yaxis)

    return [charts.chart("Share still being booked", draw, 2.4)]


def _segments(scene: Scene) -> list[str]:
    bookings = scene.trips.bookings
    if bookings["price"].isna().all():
        draw = partial(segments.months, bookings=bookings, seasons=scene.seasons)
        return [text("There are no prices."), charts.chart("Bookings by month of travel", draw)]
    return [
        text("Dashed lines part the seasons, and orange lines the price bands."),
        charts.chart(
            "Bookings by month and price", partial(segments.months_by_prices, scene=scene), 3.4
        ),
    ]
