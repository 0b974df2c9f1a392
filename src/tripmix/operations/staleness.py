"""Whether an input or a setting that a build read has changed since.

Comparing fingerprints settles that for the inputs, but needs a snapshot. So it is done only for the
weeks that later loads can affect, and the result is cached until the warehouse changes again.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from tripmix.files import read_json_cache, write_text
from tripmix.ingest.feeds import FEEDS
from tripmix.release import layout
from tripmix.release.manifest import FORMAT_VERSION, read_manifest, save_manifest
from tripmix.settings.schema import Settings
from tripmix.warehouse import extent, load_log
from tripmix.warehouse.connection import Connection
from tripmix.workspace import Workspace

_SECTIONS_BY_BRANCH = {
    "packages": ("seasons", "prices", "topics", "lists"),
    "destinations": ("destinations",),
}
_FEEDS_BY_BRANCH = {"packages": "the bookings or the catalogue", "destinations": "the searches"}
_VALUES_IF_UNRECORDED = {"destinations.min_users": 1, "destinations.deny": set[str]()}
"""How builds behaved before these settings existed."""


def get_basis(db: Connection, settings: Settings) -> dict[str, Any]:
    """Return a token of the warehouse's state. Equal tokens give equal snapshots."""
    feeds = settings.feeds
    options = settings.destinations
    dated_feeds = sorted(name for name, feed in FEEDS.items() if feed.get_columns("time"))
    reading = [settings.timezone, *(feeds.get_feed(name).timezone for name in dated_feeds)]
    reading += [str((options.weeks, options.history_weeks, sorted(options.ignore_users)))]
    reading += [f"{code}={rate}" for code, rate in sorted(feeds.rates.items())]
    last_load, unloads = load_log.get_revision(db)
    return {
        "last_load": last_load,
        "last_load_time": _get_load_times(db).get(last_load),
        "unloads": unloads,
        "reading": hashlib.sha256(json.dumps(reading).encode()).hexdigest()[:16],
    }


class Staleness:
    def __init__(self, workspace: Workspace, settings: Settings, db: Connection | None) -> None:
        """Without `db`, the inputs are taken to be as they were last cached."""
        self._settings = settings
        self._db = db
        self._basis = get_basis(db, settings) if db else {}
        self._load_times = _get_load_times(db) if db else {}
        self._get_earliest_affected_date = cache(
            lambda load_id: extent.get_earliest_affected_date(db, load_id) if db else date.max
        )
        self._cache_file = _get_cache_file(workspace)
        self._cache = read_json_cache(self._cache_file)

    def get_reason(self, build: Path) -> str | None:
        """Return why the build is stale, or None if it is not."""
        manifest = read_manifest(build)
        if manifest["format_version"] < FORMAT_VERSION:
            return "it is in an older format"
        if changed_settings := _list_changed_settings(manifest, self._settings):
            return f"settings changed: {', '.join(changed_settings)}"
        feeds = [_FEEDS_BY_BRANCH[branch] for branch in self.list_changed_branches(manifest)]
        return f"{' and '.join(feeds)} before it have changed" if feeds else None

    def list_changed_branches(self, manifest: dict[str, Any]) -> list[str]:
        """Return "packages" and "destinations", as far as their inputs have changed."""
        current = self._get_fingerprints(manifest)
        is_holdout_changed = "holdout" in manifest and manifest["holdout"] != current["holdout"]
        return [
            branch
            for branch in _FEEDS_BY_BRANCH
            if current["inputs"].get(branch) != manifest["inputs"].get(branch)
            or (branch == "packages" and is_holdout_changed)
        ]

    def save_cache(self) -> None:
        with suppress(OSError):
            write_text(self._cache_file, json.dumps(self._cache))

    def _get_fingerprints(self, manifest: dict[str, Any]) -> dict[str, Any]:
        as_of = date.fromisoformat(manifest["as_of"])
        recorded = {key: manifest.get(key) for key in ("built_at", "basis", "inputs", "holdout")}
        entry = self._cache.get(str(as_of), {})
        if entry.get("recorded") != recorded:  # the entry is of another build
            entry = recorded | {"recorded": recorded}
        if self._db and not self._is_unaffected(entry["basis"] or {}, as_of):
            entry |= _read_fingerprints(self._db, as_of, self._settings)
        self._cache[str(as_of)] = entry | {"basis": self._basis or entry["basis"]}
        return entry

    def _is_unaffected(self, basis: dict[str, Any], as_of: date) -> bool:
        """Whether the warehouse differs from `basis` only by loads that `as_of` cannot see.

        The load time distinguishes a warehouse that was restored or rebuilt.
        """
        return (
            basis.keys() == self._basis.keys()
            and all(basis[key] == self._basis[key] for key in ("unloads", "reading"))
            and basis["last_load_time"] == self._load_times.get(basis["last_load"])
            and (
                basis["last_load"] == self._basis["last_load"]
                or as_of <= self._get_earliest_affected_date(basis["last_load"])
            )
        )


@contextmanager
def preserve_freshness(workspace: Workspace, settings: Settings, db: Connection) -> Iterator[None]:
    """Wrap an erasure or an expiry of rows, so that it makes no week stale."""
    staleness = Staleness(workspace, settings, db)
    fresh_branches = {
        build: manifest["inputs"].keys() - staleness.list_changed_branches(manifest)
        for build in layout.scan_weeks(workspace.releases).values()
        if "basis" in (manifest := layout.try_read_manifest(build) or {})
    }
    yield
    _get_cache_file(workspace).unlink(missing_ok=True)
    for build, branches in fresh_branches.items():
        manifest = read_manifest(build)
        current = _read_fingerprints(db, date.fromisoformat(manifest["as_of"]), settings)
        manifest["inputs"] |= {branch: current["inputs"].get(branch) for branch in branches}
        if "packages" in branches:
            manifest["holdout"] = current["holdout"]
        if manifest != read_manifest(build):
            save_manifest(build, manifest)


def _read_fingerprints(db: Connection, as_of: date, settings: Settings) -> dict[str, Any]:
    from tripmix.operations.inputs import read_fingerprints  # most calls do without SciPy

    return read_fingerprints(db, as_of, settings)


def _get_cache_file(workspace: Workspace) -> Path:
    return workspace.internal / "checked.json"


def _get_load_times(db: Connection) -> dict[int, float]:
    return {record.load_id: record.loaded_at.timestamp() for record in load_log.read_records(db)}


def _list_changed_settings(manifest: dict[str, Any], settings: Settings) -> list[str]:
    recorded = _VALUES_IF_UNRECORDED | _select_settings(manifest["settings"], manifest["inputs"])
    current = _select_settings(settings.model_dump(mode="json"), manifest["inputs"])
    return [name for name, value in current.items() if recorded.get(name, value) != value]


def _select_settings(values: dict[str, Any], branches: dict[str, Any]) -> dict[str, Any]:
    """Return, by dotted name, the settings that a build with these branches reads.

    Lists become sets, since their order has no effect. The settings that only select input rows
    are left out, since the fingerprints show their effect.
    """
    selected = {"seed": values["seed"]} | {
        f"{section}.{name}": set(value) if isinstance(value, list) else value
        for branch in branches
        for section in _SECTIONS_BY_BRANCH[branch]
        for name, value in values[section].items()
    }
    unread = ["destinations.ignore_users"]
    if selected.get("seasons.starts"):
        unread += ["seasons.max_count", "seasons.min_share"]
    return {name: value for name, value in selected.items() if name not in unread}
