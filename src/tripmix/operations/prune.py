"""Applies the retention settings. Bookings and the catalogue are never pruned."""

import shutil
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

from tripmix.operations import retention
from tripmix.operations.damage import describe_damage
from tripmix.release import layout, store
from tripmix.release.manifest import read_manifest
from tripmix.settings.schema import RetentionSettings, Settings
from tripmix.warehouse import load_log
from tripmix.warehouse.connection import (
    get_retention_start,
    inspect_warehouse,
    open_warehouse,
    transaction,
)
from tripmix.warehouse.revert import drop_received_rows
from tripmix.weeks import WEEK
from tripmix.workspace import Workspace


@dataclass(frozen=True)
class Pruning:
    builds: dict[Path, str]
    """With the reason."""
    evaluations: list[Path]
    loads: list[int]
    """Whose rows as received are dropped."""
    size: int
    """Of the builds and evaluations, in bytes."""
    search_cutoff: date | None
    """The searches before this day are deleted."""
    searches: retention.ExpiredCounts


def plan_pruning(workspace: Workspace, settings: Settings, dry_run: bool = False) -> Pruning:
    """Plan without deleting anything. Unless `dry_run` is true, an older warehouse is migrated."""
    retention.require_sufficient_retention(settings)
    keep = settings.retention
    now = datetime.now(UTC)
    builds = _select_builds(workspace, keep, now)
    evaluations, loads = sorted(workspace.evaluations.glob("????-??-??"))[: -keep.weeks], []
    cutoff = None
    searches = retention.ExpiredCounts()
    if workspace.warehouse.exists():
        connect = inspect_warehouse if dry_run else partial(open_warehouse, read_only=True)
        with connect(workspace, settings) as db:
            if cutoff := get_retention_start(settings):
                searches = retention.count_expired_searches(db, cutoff)
            kept = [entry for entry in load_log.read_records(db) if entry.is_kept]
        loads = [
            entry.load_id for entry in kept if now - entry.loaded_at >= keep.unload_weeks * WEEK
        ]
    files = (file for folder in [*builds, *evaluations] for file in folder.rglob("*"))
    size = sum(file.stat().st_size for file in files)
    return Pruning(builds, evaluations, loads, size, cutoff, searches)


def _select_builds(workspace: Workspace, keep: RetentionSettings, now: datetime) -> dict[Path, str]:
    """Return the builds to delete, with the reason.

    `latest` and the newest intact release are kept. So are the earlier builds of a retained week
    whose release is damaged.
    """
    if not (releases := layout.scan_weeks(workspace.releases)):
        return {}
    retained_weeks = list(releases)[-keep.weeks :]
    for week, release in reversed(releases.items()):
        if not describe_damage(workspace, release, update_cache=False):
            retained_weeks.append(week)
            break
    reasons = {}
    for build_id, build in layout.scan_builds(workspace.releases).items():
        release = releases[build_id.as_of]
        if build_id.as_of not in retained_weeks:
            reasons[build] = f"not among the newest {keep.weeks} weeks"
        elif build == release or describe_damage(workspace, release, update_cache=False):
            continue
        elif damage := describe_damage(workspace, build, update_cache=False):
            reasons[build] = f"replaced, and {damage}"
        elif (
            now - datetime.fromisoformat(read_manifest(build)["built_at"])
            >= keep.rebuilt_weeks * WEEK
        ):
            reasons[build] = f"replaced, and at least {keep.rebuilt_weeks} weeks old"
    reasons.pop(store.find_build(workspace, None), None)
    return reasons


def prune(workspace: Workspace, settings: Settings, plan: Pruning) -> None:
    for build in plan.builds:
        store.remove_build(workspace, build)
    for folder in plan.evaluations:
        shutil.rmtree(folder)
    if plan.loads:
        with open_warehouse(workspace, settings) as db, transaction(db):
            drop_received_rows(db, plan.loads)
    if plan.search_cutoff:
        retention.expire_searches(workspace, settings, plan.search_cutoff)
