"""The topic models' perplexity, and what TAST's topics are about."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from tripmix.evaluation.figures import pick
from tripmix.report import charts
from tripmix.report.estimates import cells, grid, in_words, values
from tripmix.report.markdown import Section, table, text, under

_TOPICS_SHOWN = 12
_LEAST_SHARE = 0.1


def topics_section(figures: pd.DataFrame) -> Section:
    figures = pick(figures, task="topics")
    blocks = [
        *under("Perplexity", _perplexity(figures)),
        *under("The largest topics", _largest(figures)),
        *under("Do areas and seasons share topics?", _correlations(figures)),
    ]
    return Section("experiments-topics", "Topics", _summary(figures), blocks)


def _summary(figures: pd.DataFrame) -> str:
    papers, fair = (pick(figures, metric=m) for m in ("perplexity", "perplexity_given_area"))
    if papers.empty:
        return "There is no held-out booking to compare the topic models on."
    return (
        f"By the paper's measure, {_leader(papers)}. When all are told the area, {_leader(fair)}."
    )


def _leader(rows: pd.DataFrame) -> str:
    best = rows.sort_values("value").drop_duplicates("method")
    level = best["method"][~(best["low"] > best["high"].iloc[0])].tolist()
    if len(level) == 1:
        return f"{level[0]} predicts held-out bookings best"
    return f"{in_words(level)} predict held-out bookings about equally well" + (
        "" if len(level) == len(best) else ", and best"
    )


def _perplexity(figures: pd.DataFrame) -> list[str]:
    kinds = {
        "As in the paper": pick(figures, metric="perplexity"),
        "All told the area": pick(figures, metric="perplexity_given_area"),
    }
    if kinds["As in the paper"].empty:
        return []
    about = (
        "Perplexity is how many sights a model is in effect guessing among for a held-out booking, "
        "so lower is better. TAST knows areas and seasons, TAT areas, TST seasons and TT neither. "
        "In the paper's measure only TAST and TAT are told each sight's area, which builds their "
        "lead in. The table has each model's best number of topics."
    )
    columns = {}
    for name, rows in kinds.items():
        best = rows.loc[rows.groupby("method", sort=False)["value"].idxmin()]
        columns[name] = cells(best, ".1f") + best.set_index("method")["at"].map(
            " at K = {:.0f}".format
        )
    chart = charts.panels(
        "Perplexity", {name: partial(_draw, rows) for name, rows in kinds.items()}
    )
    return [text(about), chart, grid("Model", columns)]


def _draw(rows: pd.DataFrame, axes: Axes) -> None:
    charts.curves(axes, rows)
    counts = rows["at"].unique()
    axes.set(xscale="log", xlabel="Topics", ylabel="Perplexity")
    axes.set_xticks(counts, [f"{count:.0f}" for count in counts])
    axes.xaxis.set_minor_locator(NullLocator())


def _largest(figures: pd.DataFrame) -> list[str]:
    sizes = values(pick(figures, metric="topic_share"), "at")

    def leaders(topic: float, kind: str) -> str:
        shares = values(pick(figures, metric=f"{kind}_share", at=topic), "subset")
        if kind == "landscape":
            return " · ".join(shares.index)
        return " · ".join(
            f"{name} {share:.0%}" for name, share in shares.items() if share >= _LEAST_SHARE
        )

    rows = [
        (*(leaders(topic, kind) for kind in ("landscape", "area", "season")), f"{size:.1%}")
        for topic, size in sizes.head(_TOPICS_SHOWN).items()
    ]
    about = f"From one chain of TAST. metrics.parquet has all {len(sizes):,} topics."
    header = ["Top sights", "Areas", "Seasons", "Share"]
    return [text(about), table(header, rows, left=3)] if rows else []


def _correlations(figures: pd.DataFrame) -> list[str]:
    blocks = []
    for kind in ("area", "season"):
        rows = pick(figures, metric=f"{kind}_correlation")
        if len(rows) > 1:
            names = rows["subset"][rows["at"] == 1].tolist()
            cells = rows["value"].to_numpy().reshape(len(names), -1)
            title, height = f"Correlation of topics between {kind}s", 0.8 + 0.3 * len(names)
            blocks.append(
                charts.chart(title, partial(charts.matrix, names=names, values=cells), height)
            )
    return blocks
