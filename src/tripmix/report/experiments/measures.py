"""The second paper's comparison of similarity measures."""

from datetime import date

import pandas as pd
from matplotlib.axes import Axes

from tripmix.destinations.measures import NAMES
from tripmix.evaluation import significance
from tripmix.evaluation.destination_study import LEAST_CASES_A_WEEK, OTHER_MARKETS
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.evaluation.figures import pick
from tripmix.evaluation.masking import ACCURACY
from tripmix.report import charts, destinations
from tripmix.report.estimates import cells, grid, in_words, ordinal, values
from tripmix.report.markdown import Section, table, text, under

_LEAST_BLOCKS = 11
"""With fewer, no difference among nine measures can be significant after Holm's correction."""


def measures_section(result: DestinationEvaluation, as_of: date) -> Section:
    figures = pick(result.figures, task="destinations")
    blocks, summary = [], "The measures cannot be compared yet."
    if len(figures):
        summary = _summary(figures)
        blocks = [
            *under("All markets", destinations.masked_searches(result, as_of)),
            *under("Market by market", _markets(figures)),
            *under("Which differences are real", _significance(figures)),
            *under("Which weeks to learn from", _windows(figures)),
        ]
    blocks += under("Tuning", destinations.tuned(result.tuning) + _curve(figures))
    return Section("experiments-destinations", "Destinations", summary, blocks)


def _p_values(figures: pd.DataFrame) -> dict[tuple[str, str], float]:
    rows = pick(figures, metric="wilcoxon_holm_p")
    pairs = zip(rows["method"], rows["subset"].str.removeprefix("against "), strict=True)
    return dict(zip(pairs, rows["value"], strict=True))


def _summary(figures: pd.DataFrame) -> str:
    ranks, p_values = values(pick(figures, metric="average_rank"))[list(NAMES)], _p_values(figures)
    behind = ranks.index[ranks > ranks["PCCS"]]
    beaten = [name for name in behind if p_values["PCCS", name] < significance.LEVEL]
    if (tied := ranks == ranks["PCCS"]).all():
        return "The paper's seven measures all tie."
    place = "joint " * bool(tied.sum() > 1) + ordinal((ranks < ranks["PCCS"]).sum())
    return (
        f"Of the paper's seven measures, PCCS ranks {place}, and "
        f"is significantly better than {in_words(beaten) or 'none'}."
    )


def _markets(figures: pd.DataFrame) -> list[str]:
    means, spreads = (pick(figures, metric=f"weekly_{kind}") for kind in ("mean", "sd"))
    rows = means.merge(spreads[["market", "method", "value"]], "left", ["market", "method"])
    rows["cell"] = (100 * rows["value_x"]).map("{:.0f}".format) + (100 * rows["value_y"]).map(
        lambda spread: f"±{spread:.0f}" if spread == spread else ""
    )
    methods, markets = rows["method"].unique(), rows.groupby("market")
    order = markets["cases"].first().sort_values(ascending=False, kind="stable")
    body = [(market, *markets.get_group(market)["cell"], cases) for market, cases in order.items()]
    about = "Top-5 accuracy in per cent: the mean and standard deviation over the weeks."
    if OTHER_MARKETS in order:
        about += (
            f" Markets with under {LEAST_CASES_A_WEEK} cases a week are each scored on their own "
            "matrices, and their cases are then pooled."
        )
    return [text(about), table(["Market", *methods, "Cases"], body)]


def _significance(figures: pd.DataFrame) -> list[str]:
    rows, p_values = pick(figures, metric="average_rank").sort_values("value"), _p_values(figures)
    count = rows["cases"].iloc[0]
    about = (
        f"The measures are ranked in each of {count:,} market-weeks. A bar joins those that "
        "Wilcoxon tests with Holm's correction cannot tell apart at the 5% level."
    )
    if count < _LEAST_BLOCKS:
        about += " These are too few market-weeks for any difference to be significant."
    columns = {"Average rank": cells(rows, ".2f")}
    for method in ("Borrowed", "PCCS"):
        own = {
            other: p
            for pair, p in p_values.items()
            if method in pair
            for other in {*pair} - {method}
        }
        columns[f"p against {method}"] = pd.Series(own).map(
            lambda p: f"{p:.3f}" if p >= 0.001 else "under 0.001"
        )
    chart = charts.chart(
        "Critical differences", lambda axes: _diagram(axes, values(rows), p_values), 2.9
    )
    return [text(about), chart, grid("Measure", columns)]


def _diagram(axes: Axes, ranks: pd.Series, p_values: dict[tuple[str, str], float]) -> None:
    runs, last = significance.cliques(list(ranks.index), p_values), len(ranks)
    for number, (first, end) in enumerate(runs):
        ends = ranks.iloc[first] - 0.05, ranks.iloc[end] + 0.05
        axes.plot(ends, [0.5 + 0.45 * number] * 2, color=charts.colour(0), linewidth=4, zorder=3)
    top = 1.2 + 0.45 * len(runs)
    for place, (name, rank) in enumerate(ranks.items()):
        is_left = place < last / 2
        depth, edge = top + (place if is_left else last - 1 - place), 0.8 if is_left else last + 0.2
        axes.plot([rank, rank, edge], [0, depth, depth], color=charts.COLOURS[-1], linewidth=0.8)
        side, gap = ("right", -4) if is_left else ("left", 4)
        axes.annotate(
            f"{name} {rank:.2f}", (edge, depth), (gap, -3), textcoords="offset points", ha=side
        )
    axes.set(
        xlim=(-0.9, last + 1.9), ylim=(top + last / 2, 0), yticks=[], xticks=range(1, last + 1)
    )
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, last))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel("Average rank (1 is best)")


def _windows(figures: pd.DataFrame) -> list[str]:
    names = {
        "8 weeks": "Last 8 weeks",
        "4 weeks": "Last 4 weeks",
        "this year": "Last 8 weeks, where a year is known",
        "a year before": "The same weeks a year before",
    }
    sides = {name: pick(figures, metric=ACCURACY, split=split) for split, name in names.items()}
    eight, _, this_year, _ = sides.values()
    if len(this_year) and this_year["cases"].iloc[0] == eight["cases"].iloc[0]:
        del sides[names["this year"]]
    about = "Top-5 accuracy by the weeks that the matrices are made from."
    if this_year.empty:
        about += " The searches do not reach back far enough to try the same weeks a year before."
    return [
        text(about),
        grid("Measure", {name: cells(rows, ".1%") for name, rows in sides.items()}),
    ]


def _curve(figures: pd.DataFrame) -> list[str]:
    rows = pick(figures, metric="accuracy_by_w")
    if rows.empty:
        return []

    def draw(axes: Axes) -> None:
        axes.plot(rows["at"], rows["value"], ".-", color=charts.colour(0))
        axes.fill_between(rows["at"], rows["low"], rows["high"], color=charts.colour(0), alpha=0.15)
        axes.set(xlabel="w", ylabel="Top-5 accuracy")
        charts.percent(axes.yaxis)

    about = (
        f"In hindsight, on the {rows['cases'].iloc[0]:,} test cases with three or more "
        "destinations, which alone w can affect:"
    )
    return [text(about), charts.chart("Accuracy by w on the test weeks", draw, 2.2)]
