"""The segmentation report: seasons, price bands and the moves between bands."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import StrMethodFormatter

from tripmix.packages.pricing import Pricing
from tripmix.packages.scorer import Scene
from tripmix.prices import PriceBands
from tripmix.report import charts
from tripmix.report.markdown import Section, table, text
from tripmix.seasons import MONTH_NAMES, Seasons, months_spanned


def segments_section(scene: Scene | None, lead_days: int = 0) -> Section:
    if scene is None:
        summary = "There are no bookings with itineraries, so no seasons or prices were segmented."
        return Section("segmentation", "Seasons and prices", summary, [])
    bookings, seasons = scene.trips.bookings, scene.seasons
    prices = bookings["price"].dropna()
    summary = (
        f"Seasons: {', '.join(seasons.name(season) for season in range(len(seasons)))}. "
        + (f"Price bands: {len(scene.bands)}." if len(prices) else "There are no prices.")
        + (f" The lists are for {seasons.name(scene.season)}." if len(seasons) > 1 else "")
    )
    blocks = ["### Seasons", *_seasons(scene, lead_days)]
    if len(prices):
        blocks += ["### Price bands", *_bands(scene, prices)]
    return Section("segmentation", "Seasons and prices", summary, blocks)


def _seasons(scene: Scene, lead_days: int) -> list[str]:
    bookings, seasons = scene.trips.bookings, scene.seasons
    of_booking = seasons.of_dates(bookings["travel_date"])
    own = {seasons.name(s): bookings[of_booking == s] for s in range(len(seasons))}
    rows = [
        (name, len(rows), f"{len(rows) / len(bookings):.0%}", rows["package"].nunique())
        for name, rows in own.items()
    ]
    blocks = [
        charts.chart("Bookings by month of travel", lambda axes: months(axes, bookings, seasons)),
        table(["Season", "Bookings", "Share", "Packages"], rows),
    ]
    if len(seasons) == 1 and months_spanned(bookings["travel_date"]) < 12:
        blocks.append(text("The trips span less than a year, which is too little to find seasons."))
    if len(seasons) > 1 and lead_days:
        blocks.append(
            text(f"Trips are usually booked {lead_days} days ahead, which sets the lists' season.")
        )
    return blocks


def _bands(scene: Scene, prices: pd.Series) -> list[str]:
    bands = prices.groupby(scene.bands.of(prices))
    rows = [(n + 1, _span(own), len(own)) for n, own in bands]
    blocks = [
        charts.chart("Bookings by price", lambda axes: _prices(axes, prices, scene.bands)),
        table(["Band", "Prices", "Bookings"], rows, left=2),
    ]
    if len(scene.bands) > 1:
        moves = Pricing(scene.trips, scene.bands).transitions
        chances = [
            (f"After band {n}", *(f"{p:.0%}" for p in row)) for n, row in enumerate(moves, 1)
        ]
        header = ["Next trip", *(f"Band {n + 1}" for n in range(len(moves)))]
        blocks += [
            text("The chance of each band, given the tourist's last:"),
            table(header, chances),
        ]
    return blocks


def months_by_prices(axes: Axes, scene: Scene) -> None:
    """The paper's figure 7a: how many bookings travel in each month at each price."""
    bookings = scene.trips.bookings.dropna(subset="price")
    top = _top_price(bookings["price"], scene.bands)
    cells = bookings["travel_date"].dt.month - 1, bookings["price"].clip(upper=top)
    bins = [np.arange(13) - 0.5, np.linspace(0, top, 31)]
    mesh = axes.hist2d(*cells, bins, cmin=1, cmap="Blues", norm=PowerNorm(0.5, vmin=0))[-1]
    axes.figure.colorbar(mesh, label="Bookings")
    for cut in scene.bands.cuts:
        axes.axhline(cut, color=charts.colour(1), linewidth=1)
    for start in scene.seasons.starts if len(scene.seasons) > 1 else ():
        axes.axvline(
            start - 1.5, color=charts.COLOURS[-1], linestyle="--", linewidth=1, clip_on=False
        )
    axes.set_xticks(range(12), MONTH_NAMES)
    axes.set(xlabel="Month of travel", ylabel="Price a person")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def months(axes: Axes, bookings: pd.DataFrame, seasons: Seasons) -> None:
    counts = np.bincount(bookings["travel_date"].dt.month - 1, minlength=12)
    for season in range(len(seasons)):
        own = np.array(seasons.months(season)) - 1
        axes.bar(own, counts[own], color=charts.colour(season), label=seasons.name(season))
    axes.set_xticks(range(12), MONTH_NAMES)
    charts.count_axis(axes, "Bookings")


def _prices(axes: Axes, prices: pd.Series, bands: PriceBands) -> None:
    top = _top_price(prices, bands)
    of_price = bands.of(prices)
    axes.hist(
        [prices[of_price == band].clip(upper=top) for band in range(len(bands))],
        bins=np.linspace(0, top, 61).tolist(),
        stacked=True,
        color=[charts.colour(band) for band in range(len(bands))],
        label=[f"Band {band + 1}" for band in range(len(bands))],
    )
    axes.set_xlabel(
        "Price a person" + (" (the last bar holds all above)" if prices.max() > top else "")
    )
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    charts.count_axis(axes, "Bookings")


def _top_price(prices: pd.Series, bands: PriceBands) -> float:
    return max(prices.quantile(0.99, interpolation="lower"), 1.2 * max(bands.cuts, default=1))


def _span(prices: pd.Series) -> str:
    ends = dict.fromkeys([prices.min(), prices.max()])
    return " to ".join(f"{price:,.2f}".removesuffix(".00") for price in ends)
