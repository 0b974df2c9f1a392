"""Package lists on held-out weeks, and what the blend has learned."""

import pandas as pd
from matplotlib.axes import Axes

from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.figures import pick
from tripmix.evaluation.lists import FEW_CASES, HIT_RATE, NDCG
from tripmix.evaluation.package_study import ABLATIONS
from tripmix.report import charts
from tripmix.report.estimates import INTERVALS, best_first, cells, grid, in_words, spoken, values
from tripmix.report.markdown import text


def of_methods(figures: pd.DataFrame, split: str, metric: str, subset: str = "all") -> pd.DataFrame:
    rows = pick(figures, task="packages", split=split, metric=metric, subset=subset)
    return rows[~rows["method"].isin(list(ABLATIONS))]


def verdict(result: ListEvaluation) -> str:
    """How the blend did, and what is published unless that is the blend by default."""
    if result.method == "Blend" and not result.is_set:
        return _comparison(result)
    why = "as lists.method says" if result.is_set else "which clearly beat the blend"
    return f"{_comparison(result)} The published lists are those of {spoken(result.method)}, {why}."


def _comparison(result: ListEvaluation) -> str:
    hits = of_methods(result.figures, "time", HIT_RATE)
    if hits.empty:
        return "Package lists: the held-out weeks have no returning tourist to test on."
    rates, cases = values(hits), hits["cases"].iloc[0]
    rival = values(of_methods(result.figures, "time", NDCG)).drop("Blend").idxmax()
    others = dict.fromkeys(["Cocktail", rival, rates[["Popularity", "Recent popularity"]].idxmax()])
    lead = pick(result.figures, metric=f"{NDCG}_lead", subset=f"over {rival}").iloc[0]
    if cases < FEW_CASES:
        judgement = "That is too few cases to tell them apart."
    elif lead["low"] > 0:
        judgement = "The blend is clearly the best."
    elif lead["high"] < 0:
        judgement = f"The blend is clearly behind {spoken(rival)}."
    else:
        judgement = f"The gap between the blend and {spoken(rival)} may be chance."
    return (
        f"Package lists: the blend had a returning tourist's next trip in its top 10 in "
        f"{rates['Blend']:.1%} of {cases:,} cases, against "
        + in_words([f"{rates[method]:.1%} for {spoken(method)}" for method in others])
        + f". {judgement}"
    )


def time_split(result: ListEvaluation) -> list[str]:
    hits = of_methods(result.figures, "time", HIT_RATE)
    if hits.empty:
        return []
    method = (
        f"The lists were rebuilt as of {result.cutoff}, from what was known then. Each of the "
        f"{hits['cases'].iloc[0]:,} cases is a returning tourist's first new package since, ranked "
        "among all that were on sale and not yet taken. The hit rate is how often it was in the "
        "top 10, and NDCG also rewards a higher place there. DOA is the share of the other "
        f"packages ranked below it, so chance scores 50%. {INTERVALS}"
    )
    if result.not_on_sale:
        method += f" Left out: {result.not_on_sale:,} who booked only what was not on sale then."
    chart = charts.chart(
        "How often the next trip was in the top 10",
        lambda axes: charts.league(axes, hits, "Hit rate@10", [result.method]),
        charts.league_height(hits),
    )
    return [text(method), chart, accuracy_table(result.figures, "time")]


def accuracy_table(figures: pd.DataFrame, split: str, subset: str = "all") -> str:
    columns = {
        "Hit rate@10": cells(best_first(of_methods(figures, split, HIT_RATE, subset)), ".1%"),
        NDCG: cells(of_methods(figures, split, NDCG, subset), ".3f"),
        "DOA": cells(of_methods(figures, split, "DOA", subset), ".1%"),
    }
    return grid("Method", columns)


def blend_weights(figures: pd.DataFrame) -> list[str]:
    weights, pulls = (values(pick(figures, metric=m), "subset") for m in ("weight", "pull"))
    if pulls.empty:
        return [text("No returning tourist has booked yet, so the blend has its default weights.")]
    pulls = pulls[pulls != 0].sort_values(key=abs)

    def draw(axes: Axes) -> None:
        shades = [charts.colour(0 if pull > 0 else 1) for pull in pulls]
        bars = axes.barh(pulls.index, pulls, 0.65, color=shades)
        axes.bar_label(bars, [f"{weights[name]:+.2f}" for name in pulls.index], padding=3)
        axes.axvline(0, color=charts.GREY, linewidth=1)
        axes.margins(x=0.15, y=0.02)
        axes.set_xlabel("Pull on a package's log-odds")

    cases = pick(figures, metric="weight")["cases"].iloc[0]
    about = (
        f"The weights were learned from {cases:,} earlier bookings by returning tourists. A bar "
        "is an ingredient's weight times how much it varies between packages, and its label is "
        "the weight. Ingredients overlap, so one may offset another."
    )
    return [text(about), charts.chart("What moves the blend", draw, 1 + 0.2 * len(pulls))]
