"""A backfill's summary: what became of each week, and the held-out accuracy over them."""

from datetime import date
from functools import partial

import pandas as pd

from tripmix.operations.states import WeekState
from tripmix.report import charts
from tripmix.report.estimates import INTERVALS
from tripmix.report.markdown import Section, table, text, under

_TITLES = {"packages": "Next trip in the top 10", "destinations": "Masked search in the top 5"}


def backfill_section(
    plan: list[WeekState], due: list[date], failed: dict[date, str], headlines: pd.DataFrame
) -> Section:
    summary = (
        f"Of {len(plan):,} weeks, {len(due) - len(failed):,} were published, {len(failed):,} "
        f"failed and {len(plan) - len(due):,} were left as they were."
    )
    draws = {
        title: partial(charts.over_weeks, rows=rows)
        for task, title in _TITLES.items()
        if len(rows := headlines[headlines["task"] == task])
    }
    about = text(f"Each week's published methods, on its own held-out weeks. {INTERVALS}")
    blocks = under("Accuracy", [about, charts.panels("Accuracy by week", draws)] if draws else [])
    rows = [
        (str(week.as_of), week.state, failed.get(week.as_of, "published"))
        for week in sorted(plan, key=lambda week: week.as_of not in failed)
        if week.as_of in due
    ]
    blocks += under(
        "Weeks built", [table(["Week", "Was", "Outcome"], rows, left=3)] if rows else []
    )
    return Section("backfill", "Backfill", summary, blocks)
