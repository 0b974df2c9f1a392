"""Whether a release's held-out accuracy is markedly below that of the releases before it."""

from datetime import date

import pandas as pd

from tripmix.evaluation.destinations import FILTERED_PCCS
from tripmix.evaluation.figures import pick
from tripmix.evaluation.lists import HIT_RATE
from tripmix.evaluation.masking import ACCURACY
from tripmix.operations.damage import list_intact_builds
from tripmix.release import store
from tripmix.release.format import read_table
from tripmix.release.manifest import read_manifest
from tripmix.workspace import Workspace

HEADLINES = {"packages": HIT_RATE, "destinations": ACCURACY}
_RELEASES_COMPARED = 8
_MARKED = 0.8


def headline(figures: pd.DataFrame, task: str, method: str | None) -> pd.DataFrame:
    """The method's figure that the verdict quotes; no row if there was no case."""
    if method == "PCCS" and (figures["method"] == FILTERED_PCCS).any():
        method = FILTERED_PCCS
    return pick(figures, task=task, method=method, metric=HEADLINES[task], subset="all")


def published_headlines(workspace: Workspace, weeks: list[date]) -> pd.DataFrame:
    """Those of each release's published methods, with its date as `week`."""
    parts = [pd.DataFrame(columns=["task", "value", "week"])]
    for week, (*_, build) in list_intact_builds(workspace, weeks).items():
        figures, methods = read_table(build, "metrics"), read_manifest(build).get("methods", {})
        parts += [headline(figures, *own).assign(week=str(week)) for own in methods.items()]
    return pd.concat(parts[1:] or parts, ignore_index=True)


def quality_drops(
    workspace: Workspace, as_of: date, figures: pd.DataFrame, methods: dict[str, str | None]
) -> list[str]:
    """A drop is marked if even the top of its interval is a fifth below the earlier median."""
    weeks = [week for week in store.list_release_dates(workspace) if week < as_of][
        -_RELEASES_COMPARED:
    ]
    usual = published_headlines(workspace, weeks).groupby("task")["value"].median()
    return [
        f"Quality has dropped: {row.metric} for {task} is {row.value:.1%}, against a usual "
        f"{usual[task]:.1%}."
        for task in usual.index
        for row in headline(figures, task, methods[task]).itertuples()
        if row.high < _MARKED * usual[task]
    ]
