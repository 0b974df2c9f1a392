"""Validates the changes between two builds against the suite `drift/changes.json`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from tripmix.data_contracts import gate
from tripmix.errors import UsageError, did_you_mean

_SUITE = "drift/changes"
_META = gate.read_suite(_SUITE)["meta"]
HISTORY_WEEKS: int = _META["usual_range"]["weeks"]


@dataclass(frozen=True)
class Metric:
    label: str
    value_type: Literal["number", "share"]
    scale: Literal["difference", "ratio"]
    direction: Literal["up", "down", "both"]
    """The direction of change that indicates a fault."""
    min_limit: float
    """The lower bound of the limit that is derived from the workspace's history."""
    fixed_limit: float

    def get_magnitude(self, delta: float) -> float:
        return {"up": max(delta, 0), "down": max(-delta, 0), "both": abs(delta)}[self.direction]

    def to_delta(self, limit: float) -> float:
        return math.log(limit) if self.scale == "ratio" else limit


METRICS = {name: Metric(**fields) for name, fields in _META["metrics"].items()}


@dataclass(frozen=True)
class Change:
    """One metric in the baseline and in the new build."""

    metric: str
    before: float
    after: float
    delta: float
    """The unexplained part of the change: a difference, or a log ratio, by the metric's scale."""
    z_score: float
    """The change in standard errors."""
    detail: str = ""
    violation: str | None = None
    """The description of the expectation that it fails."""
    exemption: str | None = None
    """The setting because of which a violation does not block."""


def require_known_metrics(names: Iterable[str]) -> None:
    for name in names:
        if name not in METRICS:
            hint = did_you_mean(name, METRICS) or f" The metrics are {', '.join(METRICS)}."
            raise UsageError(f"Wrong setting checks.ignore_drift: {name!r} is no metric.{hint}")


def validate_changes(
    changes: Sequence[Change], history: Mapping[str, Sequence[float]], elapsed_weeks: float
) -> list[Change]:
    """Return `changes` with `violation` set. `history` has each metric's earlier deltas."""
    rows = pd.DataFrame(_compute_facts(c, history.get(c.metric, ())) for c in changes)
    violations = gate.failures(rows.assign(elapsed_weeks=elapsed_weeks), _SUITE)
    return [replace(change, violation=violations.get(i)) for i, change in enumerate(changes)]


def _compute_facts(change: Change, earlier_deltas: Sequence[float]) -> dict[str, float]:
    metric = METRICS[change.metric]
    options = _META["usual_range"]
    usual_delta = float(np.quantile(np.abs(earlier_deltas or [0]), options["quantile"]))
    return {
        "magnitude": metric.get_magnitude(change.delta),
        "z_score": change.z_score,
        "fixed_limit": metric.to_delta(metric.fixed_limit),
        "usual_limit": max(metric.to_delta(metric.min_limit), options["multiplier"] * usual_delta),
        "history_count": len(earlier_deltas),
    }
