"""The weekly test of the destination similarities, on the latest weeks."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from tripmix.destinations.borrowing import Borrowed
from tripmix.destinations.gathering import gather_evidence
from tripmix.evaluation import masking
from tripmix.evaluation.figures import figures, join, means
from tripmix.evaluation.masking import ACCURACY, Trial
from tripmix.evaluation.tuning import Tuning, enough, tune
from tripmix.history import Searches
from tripmix.settings.schema import DestinationSettings

BORROWED = "Borrowed"
FILTERED_PCCS = "Filtered PCCS"
"""PCCS as it is published: without the pairs below `destinations.min_users`."""
PUBLISHED = {"borrowed": BORROWED, "pccs": "PCCS"}
"""By the setting destinations.method."""
MOST_TEST_WEEKS = 4
SEVERAL = "3+ destinations"
_WEEKLY = ("PCCS", "CCS_norm", "CCS", "Popularity")


@dataclass(frozen=True)
class DestinationEvaluation:
    tuning: Tuning
    method: str
    """The one to publish."""
    test_weeks: int
    figures: pd.DataFrame

    @property
    def measured_method(self) -> str:
        """The method in `figures` whose accuracy is that of the published table."""
        return FILTERED_PCCS if (self.figures["method"] == FILTERED_PCCS).any() else self.method


def evaluate_destinations(
    searches: Searches, settings: DestinationSettings, seed: int
) -> DestinationEvaluation:
    test = enough(masking.trials(searches, range(MOST_TEST_WEEKS), settings, seed))
    weeks = test[-1].week + 1 if test else 0
    tuning = tune(searches, weeks, settings, seed)
    hits = hit_table(searches, test, _WEEKLY, tuning, settings)
    found = join([accuracies(hits), tuning_figures(tuning)])
    return DestinationEvaluation(tuning, PUBLISHED[settings.method], weeks, found)


def hit_table(
    searches: Searches,
    trials: list[Trial],
    names: Sequence[str],
    tuning: Tuning,
    settings: DestinationSettings,
) -> pd.DataFrame:
    """The borrowed similarities and the named measures, each from the weeks before a trial's.

    The named measures use the full matrix. `FILTERED_PCCS` is added if it is what is published.
    """
    index = pd.MultiIndex.from_arrays([[], [], []], names=["week", "market", "several"])
    no_hits = pd.DataFrame(index=index, columns=pd.Index([BORROWED, *names], name="method"))

    def borrowed(trial: Trial) -> pd.DataFrame:
        evidence = gather_evidence(searches, settings, trial.week + 1, trial.destinations)
        model = Borrowed(evidence, tuning.borrowing)
        return trial.table({BORROWED: masking.borrowed_method(model, settings.min_users)})

    def of_paper(trial: Trial) -> pd.DataFrame:
        weeks = masking.weeks_before(trial.week, settings.weeks)
        markets = masking.training(searches, trial, weeks, settings)
        methods = masking.paper_methods(markets, names, tuning.w)
        if settings.method == "pccs" and settings.min_users > 1:
            filtered = {code: markets[code].filter_pairs(settings.min_users) for code in markets}
            methods[FILTERED_PCCS] = masking.paper_methods(filtered, ["PCCS"], tuning.w)["PCCS"]
        return trial.table(methods)

    # One kind of counts is in memory at a time.
    tables = [pd.concat([borrowed(trial), of_paper(trial)], axis=1) for trial in trials]
    return pd.concat(tables or [no_hits]).astype(float)


def accuracies(hits: pd.DataFrame) -> pd.DataFrame:
    labels = {"task": "destinations", "metric": ACCURACY, "split": "time"}
    several = hits[hits.index.get_level_values("several").astype(bool)]
    return join([means(hits, **labels), means(several, subset=SEVERAL, **labels)])


def tuning_figures(tuning: Tuning) -> pd.DataFrame:
    curve = {"at": list(tuning.curve), "value": list(tuning.curve.values())}
    amounts = {"subset": tuning.borrowing._fields, "value": tuning.borrowing}
    return join(
        [
            figures({"value": [tuning.w]}, method="PCCS", metric="w", cases=tuning.w_cases),
            figures(curve, method="PCCS", metric="accuracy_by_w", cases=tuning.w_cases),
            figures(amounts, method=BORROWED, metric="borrowed", cases=tuning.cases),
        ]
    ).assign(task="tuning")
