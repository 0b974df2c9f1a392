"""Destination similarities on held-out weeks, and what was tuned for them."""

from datetime import date

from matplotlib.axes import Axes

from tripmix.evaluation.destinations import FILTERED_PCCS, SEVERAL, DestinationEvaluation
from tripmix.evaluation.figures import pick
from tripmix.evaluation.lists import FEW_CASES
from tripmix.evaluation.masking import ACCURACY
from tripmix.evaluation.tuning import LEAST_CASES_FOR_W, Tuning
from tripmix.report import charts
from tripmix.report.estimates import INTERVALS, best_first, cells, grid, values
from tripmix.report.markdown import text
from tripmix.weeks import WEEK


def verdict(result: DestinationEvaluation) -> str:
    rows = pick(result.figures, metric=ACCURACY, split="time", subset="all")
    if rows.empty:
        return "Destinations: the held-out weeks have no user with two searches to test on."
    rates, cases = values(rows), rows["cases"].iloc[0]
    return (
        "Destinations: with each market borrowing from the others and from older weeks, a masked "
        f"search was in the top 5 in {rates['Borrowed']:.1%} of {cases:,} cases, against "
        f"{rates['PCCS']:.1%} for the paper's PCCS and {rates['Popularity']:.1%} for popularity."
        + (" That is too few cases to tell them apart." if cases < FEW_CASES else "")
        + (" PCCS is published, as destinations.method says." if result.method == "PCCS" else "")
        + (
            f" Without its pairs below destinations.min_users, it has {rates[FILTERED_PCCS]:.1%}."
            if FILTERED_PCCS in rates
            else ""
        )
    )


def masked_searches(result: DestinationEvaluation, as_of: date) -> list[str]:
    everyone, several = (
        pick(result.figures, metric=ACCURACY, split="time", subset=subset)
        for subset in ("all", SEVERAL)
    )
    if everyone.empty:
        return []
    method = (
        f"In each week from {as_of - result.test_weeks * WEEK} on, one destination of every user "
        "with two or more was masked, and looked for from the others with what was known before "
        "that week. All markets' cases are pooled. With two destinations, CCS, CCS_norm and PCCS "
        f"rank alike. {INTERVALS}"
    )
    columns = {
        f"{name} ({rows['cases'].iloc[0]:,} cases)": cells(best_first(rows), ".1%")
        for name, rows in {"All users": everyone, "With 3 or more destinations": several}.items()
        if len(rows)
    }
    chart = charts.chart(
        "How often the masked destination was in the top 5",
        lambda axes: charts.league(axes, everyone, "Top-5 accuracy", [result.measured_method]),
        charts.league_height(everyone),
    )
    return [text(method), chart, grid("Measure", columns)]


def tuned(tuning: Tuning) -> list[str]:
    amounts = tuning.borrowing
    basis = (
        f"Fitted to {tuning.cases:,} cases from the weeks before the test:"
        if tuning.cases
        else "By default, since the weeks before the test have no case:"
    )
    borrowing = (
        f"{basis} a market's own searches outweigh the other markets' for a destination once "
        f"{amounts.markets:,.0f} of its users have searched it with another. An older week counts "
        f"{amounts.own_older:.2g} times a recent one within a market, and "
        f"{amounts.shared_older:.2g} times across markets."
    )
    return [text(borrowing), *_choice_of_w(tuning)]


def _choice_of_w(tuning: Tuning) -> list[str]:
    if tuning.is_set:
        return [text(f"PCCS uses w = {tuning.w}, from the settings.")]
    if not tuning.curve:
        return [
            text(
                f"PCCS uses the default w = {tuning.w}: the weeks before the test have "
                f"{tuning.w_cases} cases that w can affect, and choosing it takes "
                f"{LEAST_CASES_FOR_W}."
            )
        ]

    def draw(axes: Axes) -> None:
        axes.plot(list(tuning.curve), list(tuning.curve.values()), "o-", color=charts.colour(0))
        axes.axvline(tuning.w, color=charts.GREY, linestyle="--")
        axes.set(xlabel="w", ylabel="Top-5 accuracy")
        charts.percent(axes.yaxis)

    return [
        text(
            f"PCCS uses w = {tuning.w}, the best on {tuning.w_cases:,} cases "
            "from the weeks before the test."
        ),
        charts.chart("Choosing the popularity weight w", draw, 2.2),
    ]
