"""The second paper's experiments: every measure, market by market, over ten rolling weeks."""

from datetime import date

import numpy as np
import pandas as pd

from tripmix.destinations import measures
from tripmix.evaluation import masking, significance
from tripmix.evaluation.destinations import (
    BORROWED,
    PUBLISHED,
    DestinationEvaluation,
    accuracies,
    hit_table,
    tuning_figures,
)
from tripmix.evaluation.figures import figures, join, means
from tripmix.evaluation.masking import ACCURACY, Trial
from tripmix.evaluation.tuning import W_GRID, hits_by_w, tune
from tripmix.history import Searches
from tripmix.settings.schema import DestinationSettings
from tripmix.weeks import WEEK

TEST_WEEKS = 10
YEAR = 52
LEAST_CASES_A_WEEK = 10
OTHER_MARKETS = "(other markets)"
_NAMES = (*measures.NAMES, "Popularity")


def study_destinations(
    searches: Searches, as_of: date, settings: DestinationSettings, seed: int
) -> DestinationEvaluation:
    test = list(masking.trials(searches, range(TEST_WEEKS), settings, seed))
    tuning = tune(searches, TEST_WEEKS, settings, seed)
    hits = hit_table(searches, test, _NAMES, tuning, settings)
    parts = [accuracies(hits)]
    if test:
        by_w = np.vstack([hits_by_w(searches, trial, settings) for trial in test])
        curve = pd.DataFrame(by_w, columns=pd.Index(W_GRID, name="at"))
        parts += [
            _by_market(hits[[BORROWED, *_NAMES]], searches.markets["market"], as_of),
            *_windows(searches, test, hits, tuning.w, settings),
            means(curve, method="PCCS", metric="accuracy_by_w", split="time"),
        ]
    found = join([join(parts).assign(task="destinations"), tuning_figures(tuning)])
    return DestinationEvaluation(
        tuning, PUBLISHED[settings.method], test[-1].week + 1 if test else 0, found
    )


def _by_market(hits: pd.DataFrame, names: pd.Series, as_of: date) -> pd.DataFrame:
    """Markets with few cases are scored with their own matrices, and their cases pooled."""
    keys = hits.index.to_frame(index=False)
    cases = keys.groupby("market")["week"].transform("size")
    is_large = cases >= LEAST_CASES_A_WEEK * keys["week"].nunique()
    markets = keys["market"].map(names).where(is_large, OTHER_MARKETS)
    weeks = keys["week"].map(lambda week: str(as_of - (week + 1) * WEEK))
    groups = hits.reset_index(drop=True).groupby([markets, weeks])
    blocks, sizes = groups.mean(), groups.size()

    weekly = (
        blocks.stack().reset_index(name="value").join(sizes.rename("cases"), on=["market", "week"])
    )
    summary = weekly.groupby(["market", "method"], sort=False).agg(
        mean=("value", "mean"), sd=("value", "std"), cases=("cases", "sum")
    )
    tests = [
        {"method": one, "subset": f"against {other}", "value": p}
        for (one, other), p in significance.wilcoxon_holm(blocks).items()
    ]
    parts = [
        figures(weekly, metric="weekly_accuracy"),
        *(
            figures(summary.reset_index(), value=summary[kind].array, metric=f"weekly_{kind}")
            for kind in ("mean", "sd")
        ),
        means(significance.ranks(blocks), metric="average_rank"),
        figures(tests, metric="wilcoxon_holm_p", cases=len(blocks)),
    ]
    return join(parts).assign(split="time")


def _windows(
    searches: Searches,
    test: list[Trial],
    hits: pd.DataFrame,
    w: float,
    settings: DestinationSettings,
) -> list[pd.DataFrame]:
    """Each comparison is on the same cases for both of its sides."""
    known = searches.interests["week"].unique()
    had_a_year = [t for t in test if np.isin(masking.weeks_before(t.week + YEAR, 8), known).all()]
    sides = {
        "8 weeks": (test, 0, 8),
        "4 weeks": (test, 0, 4),
        "this year": (had_a_year, 0, 8),
        "a year before": (had_a_year, YEAR, 8),
    }

    def table(trial: Trial, back: int, length: int) -> pd.DataFrame:
        if (back, length) == (0, settings.weeks):
            return hits.loc[hits.index.get_level_values("week") == trial.week, list(_NAMES)]
        weeks = masking.weeks_before(trial.week + back, length)
        markets = masking.training(searches, trial, weeks, settings)
        return trial.table(masking.paper_methods(markets, _NAMES, w))

    return [
        means(pd.concat([table(t, back, length) for t in trials]), metric=ACCURACY, split=split)
        for split, (trials, back, length) in sides.items()
        if trials
    ]
