"""Chooses PCCS's w, and how much markets borrow, on weeks before any test week."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tripmix.arrays import Floats, entry_rows
from tripmix.destinations.borrowing import Borrowing, Parts, fit_borrowing
from tripmix.destinations.gathering import gather_evidence
from tripmix.evaluation import masking
from tripmix.evaluation.masking import Trial
from tripmix.history import Searches
from tripmix.settings.schema import DestinationSettings

DEFAULT_W = 0.5
W_GRID = tuple(step / 10 for step in range(1, 10))
MOST_WEEKS = 12
ENOUGH_CASES = 1000
LEAST_CASES_FOR_W = 100


@dataclass(frozen=True)
class Tuning:
    w: float
    is_set: bool
    """Whether w is the user's."""
    w_cases: int
    curve: dict[float, float]
    """Accuracy by w; empty if w was set, or cases were too few."""
    borrowing: Borrowing
    cases: int


def tune(searches: Searches, first_week: int, settings: DestinationSettings, seed: int) -> Tuning:
    weeks = range(first_week, first_week + MOST_WEEKS)
    trials = enough(masking.trials(searches, weeks, settings, seed))
    w_cases, curve = sum(int(trial.has_several.sum()) for trial in trials), {}
    if settings.w is None and w_cases >= LEAST_CASES_FOR_W:
        hits = np.vstack([hits_by_w(searches, trial, settings) for trial in trials])
        curve = dict(zip(W_GRID, hits.mean(axis=0).tolist(), strict=True))
    return Tuning(
        best_w(curve) if settings.w is None else settings.w,
        settings.w is not None,
        w_cases,
        curve,
        _borrowing(searches, trials, settings),
        sum(map(len, trials)),
    )


def enough(trials: Iterable[Trial]) -> list[Trial]:
    """The first trials that together have enough cases."""
    taken: list[Trial] = []
    for trial in trials:
        taken.append(trial)
        if sum(map(len, taken)) >= ENOUGH_CASES:
            break
    return taken


def hits_by_w(searches: Searches, trial: Trial, settings: DestinationSettings) -> Floats:
    """The cases that w can affect × W_GRID."""
    trial = trial.only(trial.has_several)
    markets = masking.training(
        searches, trial, masking.weeks_before(trial.week, settings.weeks), settings
    )
    methods = (masking.paper_methods(markets, ["PCCS"], w)["PCCS"] for w in W_GRID)
    return np.column_stack([trial.hits(method) for method in methods])


def best_w(curve: dict[float, float]) -> float:
    """Of equally good values, the nearest to the default."""
    return max(curve, key=lambda w: (round(curve[w], 12), -abs(w - DEFAULT_W)), default=DEFAULT_W)


def _borrowing(searches: Searches, trials: list[Trial], settings: DestinationSettings) -> Borrowing:
    """Each given destination of a case is to predict its masked one."""
    cells, totals, weights = [], [], []
    for trial in trials:
        evidence = gather_evidence(searches, settings, trial.week + 1, trial.destinations)
        of_case = entry_rows(trial.given)
        keys = np.stack([trial.markets[of_case], trial.given.indices])
        (markets, destinations), rows = np.unique(keys, axis=1, return_inverse=True)
        parts = Parts.of(evidence, markets, destinations)
        cells.append(parts.cells(rows, trial.masked[of_case]))
        totals.append(parts.totals()[:, rows])
        weights.append(1 / np.diff(trial.given.indptr)[of_case])
    return fit_borrowing(*map(np.hstack, (cells, totals, weights))) if trials else Borrowing()
