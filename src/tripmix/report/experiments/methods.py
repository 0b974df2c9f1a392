"""The first paper's comparison of package methods."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.figures import pick
from tripmix.evaluation.lists import FEW_CASES, NDCG
from tripmix.evaluation.package_study import ABLATIONS
from tripmix.report import charts, lists
from tripmix.report.estimates import best_first, cells, grid, ordinal, values
from tripmix.report.lists import of_methods
from tripmix.report.markdown import Section, table, text, under

_METHODS = {
    "Blend": "The default: many ingredients, with weights learned from your bookings",
    "Cocktail": "The paper's: TAST neighbours in the season, new packages, then pricing",
    "TTER": "The cocktail on topics that know neither areas nor seasons",
    "TASTcontent": "The cocktail, with a match of tourist and package topics for the vote",
    "UCF": "The 1,000 tourists with the most similar packages vote",
    "SVD": "A 100-dimensional summary of who took which package",
    "LUCF": "UCF on the sights visited",
    "LSVD": "SVD on the sights visited",
    "LItemRank": "A random walk over sights that the same people visit",
    "Recent popularity": "The most booked lately",
    "Popularity": "The most booked in the season",
}
_PAPERS = ["Cocktail", "TTER", "TASTcontent", "UCF", "SVD", "LUCF", "LSVD", "LItemRank"]
_SPLITS = {"time": "split by time", "paper": "split as in the paper"}


def methods_section(figures: pd.DataFrame, result: ListEvaluation) -> Section:
    by_time = lists.time_split(result)
    blocks = [
        *under("Split by time", by_time and by_time + _details(figures, "time")),
        *under("Split as in the paper", _paper_split(figures)),
        *under("The cocktail with a step removed", _ablations(figures)),
        *under("The blend's weights", by_time and lists.blend_weights(figures)),
        *under("The methods", [table(["Method", "What it is"], _METHODS.items(), left=2)]),
    ]
    return Section("experiments-packages", "Package lists", _summary(figures), blocks)


def _summary(figures: pd.DataFrame) -> str:
    places = []
    for split, name in _SPLITS.items():
        if len(doa := values(rows := of_methods(figures, split, "DOA"))):
            ahead = doa[_PAPERS][doa[_PAPERS] > doa["Cocktail"]]
            leader = f" ({ahead.idxmax()} leads)" if len(ahead) else ""
            joint = "joint " * bool((doa[_PAPERS] == doa["Cocktail"]).sum() > 1)
            cases = rows["cases"].iloc[0]
            few = f" (on only {cases} case{'s' * bool(cases > 1)})" * bool(cases < FEW_CASES)
            places.append(f"{joint}{ordinal(len(ahead))}{leader} when {name}{few}")
    if not places:
        return "No tourist has taken two packages, so the methods cannot be compared."
    return f"Of the paper's eight methods, the cocktail ranks {' and '.join(places)}, by DOA."


def _paper_split(figures: pd.DataFrame) -> list[str]:
    doa = of_methods(figures, "paper", "DOA")
    if doa.empty:
        return []
    about = (
        f"Each of the {doa['cases'].iloc[0]:,} cases is a tourist's last new package, if booked in "
        "the final year, ranked among all packages for the season of that trip. Other tourists' "
        "later bookings stay in training, which no real list enjoys: trust the split by time."
    )
    chart = charts.chart(
        "Share of the packages ranked below the held-out one",
        lambda axes: charts.league(axes, doa, "DOA", ["Cocktail"]),
        charts.league_height(doa),
    )
    return [text(about), chart, lists.accuracy_table(figures, "paper"), *_details(figures, "paper")]


def _details(figures: pd.DataFrame, split: str) -> list[str]:
    draws = {
        "Top-K": partial(_top_k, of_methods(figures, split, "Top-K")),
        "Graded NDCG": partial(_graded, of_methods(figures, split, "graded_NDCG")),
    }
    reach = {
        "Catalogue covered": cells(best_first(of_methods(figures, split, "coverage")), ".0%"),
        "Popularity bias": cells(of_methods(figures, split, "popularity_bias"), ".0%"),
        "Graded NDCG@10": cells(pick(of_methods(figures, split, "graded_NDCG"), at=10), ".3f"),
    }
    new = of_methods(figures, split, "DOA", "new packages")
    return [
        text(
            "Top-K shows how often the test package lies within the top part of the ranking. The "
            "paper's graded NDCG also credits packages that share its sights and price band."
        ),
        charts.panels("Top-K and graded NDCG", draws, 3.2),
        text(
            "Coverage is the share of the packages that appear in some case's top 10. Popularity "
            "bias is the listed packages' average percentile by bookings, where 50% is none."
        ),
        grid("Method", reach),
        *(
            [
                text(f"On the {new['cases'].iloc[0]:,} cases whose package nobody had booked:"),
                lists.accuracy_table(figures, split, "new packages"),
            ]
            if len(new)
            else [text("No case is of a package that nobody had booked.")]
        ),
    ]


def _top_k(rows: pd.DataFrame, axes: Axes) -> None:
    charts.curves(axes, rows[rows["at"] <= 50].assign(at=rows["at"] / 100))
    axes.set(xlabel="Top part of the ranking", ylabel="Share of the cases")
    charts.percent(axes.xaxis)
    charts.percent(axes.yaxis)


def _graded(rows: pd.DataFrame, axes: Axes) -> None:
    charts.curves(axes, rows)
    axes.set(xlabel="Length of the list", ylabel="Graded NDCG")


def _ablations(figures: pd.DataFrame) -> list[str]:
    columns = {}
    for split in _SPLITS:
        for metric, form in {"DOA": ".1%", NDCG: ".3f"}.items():
            rows = pick(figures, split=split, metric=metric, subset="all")
            own = rows[rows["method"].isin(["Cocktail", *ABLATIONS])]
            labels = own["method"].str.removeprefix("Cocktail ").replace("Cocktail", "whole")
            columns[f"{metric}, {split} split"] = cells(own.assign(method=labels), form)
    if not any(map(len, columns.values())):
        return []
    about = (
        "Without neighbours, everybody's vote counts alike. Without seasons, tastes and votes are "
        "of the whole year."
    )
    return [text(about), grid("Cocktail", columns)]
