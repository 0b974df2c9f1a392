"""Compares a finished build with its baseline, and decides whether it may be published."""

import hashlib
import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from tripmix import weeks
from tripmix.data_contracts.drift import HISTORY_WEEKS, METRICS, Change, validate_changes
from tripmix.operations.blocked_weeks import get_report_path
from tripmix.operations.damage import describe_damage
from tripmix.operations.drift_metrics import Build, InputProfile, Share, measure_changes
from tripmix.release import layout, store
from tripmix.release.manifest import read_manifest
from tripmix.settings.schema import Settings
from tripmix.workspace import Workspace

_UNREVIEWED_PERIOD = 13 * weeks.WEEK
"""How far back a change that a past week only reported still has to be accepted."""
_SEARCH_SETTINGS = ("weeks", "max_per_user", "ignore_users")
_SETTINGS_BY_METRIC = {
    "list_coverage": ("lists", ("allow", "deny", "max_price", "repeats", "length")),
    "destinations": ("destinations", (*_SEARCH_SETTINGS, "min_users")),
    "destination_coverage": ("destinations", (*_SEARCH_SETTINGS, "method", "min_users", "deny")),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DriftResult:
    as_of: date
    input_shares: dict[str, Share]
    is_enforced: bool
    """Whether a violation blocks the build, or is only reported."""
    baseline: str | None = None
    """The name of a build, such as 2025-09-01.1."""
    baseline_date: date | None = None
    changes: list[Change] = field(default_factory=list)
    submitted_code: str | None = None

    @property
    def violations(self) -> list[Change]:
        """The violations that no setting exempts."""
        return [change for change in self.changes if change.violation and not change.exemption]

    @property
    def acceptance_code(self) -> str:
        """It depends on the week, the baseline, and each violation to one significant digit."""
        deltas = [(change.metric, f"{change.delta:.0e}") for change in self.violations]
        digest = hashlib.sha256(repr((self.baseline, deltas)).encode()).hexdigest()
        return f"{self.as_of}-{digest[:6]}"

    @property
    def accepted_metrics(self) -> set[str]:
        is_accepted = (self.submitted_code or "").strip() == self.acceptance_code
        return {change.metric for change in self.violations if is_accepted}

    @property
    def is_blocked(self) -> bool:
        return self.is_enforced and bool(self.violations) and not self.accepted_metrics

    def describe_outcome(self, change: Change) -> str:
        if not change.violation:
            return "passed"
        if change.exemption:
            return f"exempt by {change.exemption}"
        return (
            "accepted" if self.accepted_metrics else "blocked" if self.is_enforced else "reported"
        )

    def list_notes(self) -> list[str]:
        return [
            f"Drift since {self.baseline} ({self.describe_outcome(change)}). "
            + describe_change(change)
            for change in self.changes
            if change.violation
        ]

    def to_manifest(self) -> dict[str, Any]:
        return {
            "baseline": self.baseline,
            "baseline_date": self.baseline_date and str(self.baseline_date),
            "enforced": self.is_enforced,
            "input_shares": self.input_shares,
            "changes": [asdict(c) | {"outcome": self.describe_outcome(c)} for c in self.changes],
        }


def detect_drift(
    workspace: Workspace,
    settings: Settings,
    directory: Path,
    as_of: date,
    profile: InputProfile,
    acceptance_code: str | None = None,
) -> DriftResult:
    """Compare the unpublished build in `directory` with its baseline."""
    candidates = _list_baseline_candidates(workspace, as_of)
    was_blocked = get_report_path(workspace, as_of).exists()
    is_enforced = was_blocked or weeks.is_current(as_of, settings.timezone)
    if is_enforced and not store.is_pinned(workspace):
        candidates = _skip_unreviewed_changes(candidates, as_of)
    path = next((path for path in candidates if not describe_damage(workspace, path)), None)
    if not path:
        if candidates:
            log.warning("Drift is not checked as of %s: every earlier build is damaged", as_of)
        return DriftResult(as_of, profile.shares, is_enforced)

    baseline = _open_build(path)
    values = settings.model_dump()
    values["destinations"]["ignore_users"] = len(settings.destinations.ignore_users)  # as recorded
    build = Build(directory, as_of, values, profile.shares)
    changes = [
        replace(change, exemption=_find_exemption(change.metric, baseline, build))
        for change in measure_changes(baseline, build, profile.end_dates)
    ]
    history = _read_history(candidates, as_of)
    changes = validate_changes(changes, history, (as_of - baseline.as_of) / weeks.WEEK)
    return DriftResult(
        as_of, profile.shares, is_enforced, path.name, baseline.as_of, changes, acceptance_code
    )


def format_value(metric: str, value: float) -> str:
    if METRICS[metric].value_type == "share":
        return f"{value:.1%}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe_change(change: Change) -> str:
    before, after = (format_value(change.metric, value) for value in (change.before, change.after))
    label = METRICS[change.metric].label
    sentence = f"{label} ({change.metric}): from {before} to {after}, which is {change.violation}."
    return f"{sentence} {change.detail}".rstrip()


def _list_baseline_candidates(workspace: Workspace, as_of: date) -> list[Path]:
    """Return the builds up to `as_of`, newest first, without those that a rollback has undone."""
    if not store.list_release_dates(workspace):
        return []
    builds = store.list_builds(workspace)
    if (latest := store.find_build(workspace, None)) not in builds:  # a copy without .revisions/
        builds = [*builds, latest]
    elif store.is_pinned(workspace):
        builds = builds[: builds.index(latest) + 1]
    return [path for path in reversed(builds) if store.get_build_date(path) <= as_of]


def _skip_unreviewed_changes(candidates: list[Path], as_of: date) -> list[Path]:
    """Start before the changes that past weeks have reported since the last enforced check.

    Otherwise a backfill would put a fault into the baseline, and the current week would pass.
    """
    start = 0
    for index, (week, record) in enumerate(_read_records(candidates[:-1])):
        if record.get("enforced", True) or week < as_of - _UNREVIEWED_PERIOD:
            break
        outcomes = {change["outcome"] for change in record["changes"]}
        if "accepted" in outcomes:
            break
        if "reported" in outcomes:
            start = index + 1
    return candidates[start:]


def _read_history(candidates: list[Path], as_of: date) -> dict[str, list[float]]:
    """Return each metric's delta in each earlier week, without violations and rebuilds."""
    deltas = defaultdict[str, dict[date, float]](dict)
    for week, record in _read_records(candidates):
        if week < as_of - HISTORY_WEEKS * weeks.WEEK:
            break
        for change in record.get("changes", ()):
            if record["baseline_date"] != str(week) and not change["violation"]:
                deltas[change["metric"]].setdefault(week, change["delta"])
    return {metric: list(by_week.values()) for metric, by_week in deltas.items()}


def _read_records(builds: list[Path]) -> Iterator[tuple[date, dict[str, Any]]]:
    for path in builds:
        yield store.get_build_date(path), (layout.try_read_manifest(path) or {}).get("drift", {})


def _open_build(path: Path) -> Build:
    manifest = read_manifest(path)
    return Build(
        path,
        store.get_build_date(path),
        manifest["settings"],
        manifest.get("drift", {}).get("input_shares", {}),
        manifest.get("basis", {}).get("last_load", math.inf),
    )


def _find_exemption(metric: str, baseline: Build, build: Build) -> str | None:
    """Return the setting that ignores `metric`, or one that affects it and has been changed."""
    if metric in build.settings["checks"]["ignore_drift"]:
        return "checks.ignore_drift"
    section, names = _SETTINGS_BY_METRIC.get(metric, ("", ()))
    for name in names:
        if baseline.settings[section].get(name) != build.settings[section][name]:
            return f"{section}.{name}"
    return None
