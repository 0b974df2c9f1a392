"""The topic model's report: each chain's likelihood, and whether it levelled off."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from tripmix.report import charts
from tripmix.report.markdown import Section, table, text
from tripmix.topics.trace import Trace


def topics_section(traces: Sequence[Trace]) -> Section:
    rows = [
        (
            n,
            trace.level_at or "not reached",
            f"{trace.log_likelihoods[-1]:.3f}",
            f"{trace.alpha:g}",
            f"{trace.beta:g}",
        )
        for n, trace in enumerate(traces, start=1)
    ]
    blocks = [
        text(
            "A chain's likelihood rises while it finds topics, and then only wavers. Chains settle "
            "on different topics, so their lines need not meet; the lists average over them."
        ),
        charts.chart("Likelihood during burn-in", lambda axes: _traces(axes, traces)),
        table(["Chain", "Plateau at sweep", "Log-likelihood a token", "α", "β"], rows),
    ]
    return Section("topic-model", "Topic model", verdict(traces), blocks)


def verdict(traces: Sequence[Trace]) -> str:
    if unsettled := sum(trace.level_at is None for trace in traces):
        return (
            f"{unsettled} of {len(traces)} chains had not levelled off when their sweeps ran out, "
            "so the lists may be poorer than they could be. Raise topics.sweeps."
        )
    last = max(trace.level_at or 0 for trace in traces)
    return f"Every chain had levelled off by sweep {last:,}."


def _traces(axes: Axes, traces: Sequence[Trace]) -> None:
    for n, trace in enumerate(traces):
        axes.plot(
            trace.sweeps,
            trace.log_likelihoods,
            ".-",
            color=charts.colour(n),
            label=f"Chain {n + 1}",
        )
    axes.set(xlabel="Sweep", ylabel="Log-likelihood a token")
