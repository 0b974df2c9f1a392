"""The track record: earlier releases' lists against what happened, and how much they changed."""

from functools import partial

import pandas as pd

from tripmix.evaluation.figures import pick
from tripmix.evaluation.lists import HIT_RATE
from tripmix.evaluation.masking import ACCURACY
from tripmix.report import charts
from tripmix.report.estimates import INTERVALS, cells, grid
from tripmix.report.markdown import Section, text, under

_TABLES = {
    "recommendations": ("Package lists", HIT_RATE, "Next trip in the top 10"),
    "similar_destinations": ("Destinations", ACCURACY, "Masked search in the top 5"),
}


def record_section(figures: pd.DataFrame) -> Section:
    summaries, blocks = [], []
    for table, (title, metric, label) in _TABLES.items():
        hits, changes = (pick(figures, method=table, metric=own) for own in (metric, "changed"))
        if len(hits):
            rate = (hits["value"] * hits["cases"]).sum() / hits["cases"].sum()
            summaries.append(
                f"{title}: {label.lower()} in {rate:.1%} of {hits['cases'].sum():,} cases."
            )
        if len(changes):
            last = changes.iloc[-1]
            summaries.append(
                f"{title}: {last['value']:.0%} of the entries as of {last['week']} were new."
            )
        series = {
            name: rows
            for name, rows in {label: hits, "New since the release before": changes}.items()
            if len(rows)
        }
        if series:
            columns = {name: cells(rows, ".1%", "week") for name, rows in series.items()}
            columns["Cases"] = hits.set_index("week")["cases"].map("{:,}".format)
            chart = charts.panels(
                title,
                {name: partial(charts.over_weeks, rows=rows) for name, rows in series.items()},
                2.4,
            )
            blocks += under(title, [chart, grid("Release", columns)])
    about = (
        "Each release is scored as it was first published. Its package lists meet each returning "
        "tourist's first new booking of the next 13 weeks, so the latest have few cases yet "
        "and a booking can count for several. One that was not on sale then is a miss. "
        "Its destinations meet the next week's searches. " + INTERVALS
    )
    summary = " ".join(summaries) or "Nothing has happened yet to test earlier releases on."
    return Section("track-record", "Track record", summary, [text(about), *blocks])
