"""Decides which files to read, from the files under the inputs and the load log."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from tripmix.ingest.deliveries import (
    compare_names,
    get_natural_key,
    get_series,
    has_random_id,
    is_part_name,
)
from tripmix.ingest.digests import DigestCache, completes_open_line, compute_digest
from tripmix.ingest.discovery import FeedFile, discover_files, parse_partition
from tripmix.ingest.feeds import FEEDS, Feed
from tripmix.ingest.results import FileResult, Status
from tripmix.ingest.source_errors import ArchivedObjectError
from tripmix.ingest.sources import Input
from tripmix.settings.feeds import FeedSettings
from tripmix.settings.schema import Settings
from tripmix.warehouse.load_log import FileSource, LoadRecord
from tripmix.warehouse.revert import find_unreplayable_load
from tripmix.workspace import Workspace

_TRIPMIX_VERSION = version("tripmix")
_UNKNOWN_DIGEST = ""
_PARSING_SETTINGS = ("columns", "query", "statuses", "placeholders")
# When one of these is unset again, the files that were read under it stay as they are.
_OVERRIDE_SETTINGS = ("format", "sheets", "encoding", "date_order", "decimal", "list_separator")


@dataclass(frozen=True)
class PendingFile:
    file: FeedFile
    source: FileSource
    signature: str | None
    """While the file has this signature, the digest in `source` holds."""
    was_refused: bool = False
    yields_after: int | None = None
    """For a late file: its undated rows yield to the loads after this one."""
    rereads: list[LoadRecord] = field(default_factory=list)
    """The loads of this content that are parsed again under changed settings."""
    is_new_load: bool = True
    truncated_load: LoadRecord | None = None
    """A load of this file from when it ended within a line. It is reverted."""


@dataclass(frozen=True)
class Plan:
    pending: list[PendingFile]
    skipped: list[FileResult]


def plan_all_files(
    inputs: Sequence[Input],
    workspace: Workspace,
    settings: Settings,
    digests: DigestCache,
    scratch: Path,
) -> Plan:
    """Return the plan to read every feed file under `inputs`. Downloads go to `scratch`."""
    discovery = discover_files(inputs, settings.feeds, scratch)
    rules = {feed.name: _serialize_rules(feed, workspace, settings) for feed in FEEDS.values()}
    pending = []
    for file in discovery.files:
        name = file.get_name(workspace.root)
        try:
            (digest, open_ends), signature = digests.get_digest(file, name)
        except ArchivedObjectError:  # staging raises it again, unless the load log has the name
            digest, open_ends, signature = _UNKNOWN_DIGEST, {}, None
        source = FileSource(file.feed.name, name, digest, rules[file.feed.name], open_ends)
        pending.append(PendingFile(file, source, signature))
    names = (location.get_name(workspace.root) for location in discovery.unmatched)
    return Plan(pending, [FileResult(name, None, "not a feed") for name in names])


def exclude_loaded_files(
    plan: Plan, records: Sequence[LoadRecord], settings: Settings, retry: Collection[str] = ()
) -> Plan:
    """Return `plan` without the files whose reading could change nothing.

    A refused or unloaded file whose name is in `retry` is read as if it were new.
    """
    pending = []
    skipped = list(plan.skipped)
    for feed in FEEDS:
        files = [file for file in plan.pending if file.source.feed == feed]
        planner = _FeedPlanner(records, settings.feeds.get_feed(feed), retry)
        for decision in planner.plan_files(files):
            if isinstance(decision, PendingFile):
                pending.append(decision)
            else:
                skipped.append(decision)
    return Plan(pending, skipped)


class _FeedPlanner:
    """Compares the files of one feed with its load log."""

    def __init__(
        self, records: Sequence[LoadRecord], settings: FeedSettings, retry: Collection[str]
    ) -> None:
        self._all_records = records
        self._settings = settings
        self._retry = retry
        self._feed = settings.feed
        self._is_snapshot = settings.resolve_mode() == "snapshot"
        feed_records = [
            r for r in records if r.source.feed == self._feed.name and not r.parent_load_id
        ]
        self._active = [record for record in feed_records if record.is_active]
        self._by_name = {record.source.file: record for record in feed_records}
        self._active_by_name = {record.source.file: record for record in self._active}
        self._by_digest: dict[str, list[LoadRecord]] = {}
        for record in feed_records:
            self._by_digest.setdefault(record.source.digest, []).append(record)
        self._last_delivery = [
            r for r in feed_records if r.delivery_id == feed_records[-1].delivery_id
        ]

    def plan_files(self, files: list[PendingFile]) -> list[PendingFile | FileResult]:
        decisions = [self._decide(file) for file in files]
        new_names = [
            d.source.file for d in decisions if isinstance(d, PendingFile) and d.is_new_load
        ]
        reopened = self._find_siblings(new_names, {(f.source.file, f.source.digest) for f in files})
        for index, (file, decision) in enumerate(zip(files, decisions, strict=True)):
            if file.source.file in reopened and file.source.file not in new_names:
                if isinstance(decision, FileResult):
                    decision = replace(file, was_refused=bool(decision.refusal))
                decisions[index] = replace(decision, is_new_load=True)
        return decisions

    def _decide(self, file: PendingFile) -> PendingFile | FileResult:
        source = file.source
        namesake = self._by_name.get(source.file)
        if source.digest == _UNKNOWN_DIGEST:
            return self._plan_archived_file(file, namesake)
        same_content = self._by_digest.get(source.digest, [])
        if not same_content:
            return self._plan_new_content(file, namesake)
        record = namesake if namesake and namesake in same_content else same_content[-1]
        if not record.is_active and source.file in self._retry:
            return self._plan_new_content(file, None)
        if record.is_unloaded:
            return _skip(source, "unloaded earlier")
        if record is not namesake and self._is_delivered_again(source.file, same_content):
            return self._plan_new_content(file, namesake)
        if not record.refusal:
            return self._plan_reread(file, [r for r in same_content if r.is_active])
        is_superseded = self._is_snapshot and self._has_later_delivery(record)
        if is_superseded or json.loads(record.source.rules) == json.loads(source.rules):
            return _skip(source, "refused earlier", refusal=record.refusal)
        yields_after = record.yields_after
        if yields_after is None and self._has_later_delivery(record):
            yields_after = record.load_id
        # Whoever names its directory after changing a setting must see that it still fails.
        is_named = any(source.file.startswith(f"{name.rstrip('/')}/") for name in self._retry)
        is_upgrade = json.loads(record.source.rules)["tripmix"] != _TRIPMIX_VERSION
        return replace(file, was_refused=is_upgrade or not is_named, yields_after=yields_after)

    def _plan_archived_file(
        self, file: PendingFile, namesake: LoadRecord | None
    ) -> PendingFile | FileResult:
        if not namesake or (not namesake.is_active and file.source.file in self._retry):
            return file
        if namesake.refusal:
            return _skip(file.source, "refused earlier", refusal=namesake.refusal)
        status: Status = "unloaded earlier" if namesake.is_unloaded else "already loaded"
        return _skip(file.source, status, note="It is archived, so only its name was compared.")

    def _is_delivered_again(self, name: str, same_content: list[LoadRecord]) -> bool:
        """Whether known content is a new delivery, because the table went back to that state.

        Under a name of another series, or an older one, it is a file that was moved or copied.
        """
        series = get_series(name)
        if self._feed.storage == "events" or series not in {
            get_series(r.source.file) for r in same_content
        }:
            return False
        related = [r.source.file for r in self._active if get_series(r.source.file) == series]
        order = compare_names(name, related[-1], self._settings) if related else 1
        if order is not None:
            return order >= 0
        is_next = get_natural_key(name) > max(map(get_natural_key, related))
        return is_next or name in self._by_name or has_random_id(name)

    def _plan_new_content(
        self, file: PendingFile, namesake: LoadRecord | None
    ) -> PendingFile | FileResult:
        if namesake := namesake and self._active_by_name.get(file.source.file):
            if self._has_new_partition_columns(file, namesake):
                return self._plan_reread(file, [namesake])
            if completes_open_line(file.file, namesake.source.open_ends):
                is_replayable = not find_unreplayable_load(self._all_records, [namesake])
                file = replace(file, truncated_load=namesake if is_replayable else None)
        if self._feed.storage == "events" or not (newer := self._find_newer_load(file.source.file)):
            return file
        if self._is_snapshot:
            note = f"By its name it is older than {newer.source.file}, which is loaded."
            return _skip(file.source, "superseded", note=note)
        return replace(file, yields_after=newer.load_id - 1)

    def _plan_reread(self, file: PendingFile, loads: list[LoadRecord]) -> PendingFile | FileResult:
        """Read a loaded file again if a changed setting or suite may give other rows."""
        old = json.loads(loads[-1].source.rules)
        new = json.loads(file.source.rules)
        changed = [
            name for name in _PARSING_SETTINGS if (old.get(name) or None) != (new[name] or None)
        ]
        changed += [name for name in _OVERRIDE_SETTINGS if new[name] and new[name] != old.get(name)]
        has_bad_rows = any(
            record.counts.quarantined
            for record in self._all_records
            if loads[-1].load_id in (record.load_id, record.parent_load_id)
        )
        if has_bad_rows and old.get("expectations") != new.get("expectations"):
            changed.append("expectations")
        if not changed:
            return _skip(file.source, "already loaded")
        if not (blocker := find_unreplayable_load(self._all_records, loads)):
            return replace(file, rereads=loads, is_new_load=False)
        if has_bad_rows and {*changed} <= {"statuses", "expectations"} and not self._is_snapshot:
            return replace(file, yields_after=loads[0].load_id)  # it can only gain rows
        note = (
            f"warning: the changed {changed[0]} cannot be applied to it, since the rows of "
            f"{blocker.source.file} were pruned. Unload the later loads and this one first."
        )
        return _skip(file.source, "already loaded", note=note)

    def _find_siblings(self, new_names: list[str], present: set[tuple[str, str]]) -> set[str]:
        """Return the known files that belong to one delivery with a new file.

        They are read again, so that their rows do not count as absent from it.
        """
        if not self._is_snapshot and not self._feed.is_grouped:
            return set()
        last_names = [record.source.file for record in self._last_delivery]
        delivery_ids = {
            self._by_name[name].delivery_id for name in new_names if name in self._by_name
        }
        is_continued = any(
            self._is_next_part(name, last_name)
            for name in new_names
            for last_name in last_names[-1:]
        )
        is_unblocked = any(
            record.refusal and (record.source.file, record.source.digest) not in present
            for record in self._last_delivery
        )
        last_ids = {record.delivery_id for record in self._last_delivery}
        delivery_ids |= last_ids if is_continued or is_unblocked else set()
        refused_names = [record.source.file for record in self._last_delivery if record.refusal]
        series = set(map(get_series, new_names + refused_names * is_unblocked))
        return {
            name
            for name, record in self._by_name.items()
            if record.delivery_id in delivery_ids
            and not record.is_unloaded
            and (
                self._is_snapshot or (record.delivery_id in last_ids and get_series(name) in series)
            )
        }

    def _is_next_part(self, name: str, last_name: str) -> bool:
        order = compare_names(name, last_name, self._settings)
        is_same_table = get_series(name) == get_series(last_name) and name not in self._by_name
        return order == 0 or (
            order is None and is_same_table and is_part_name(name) and not has_random_id(name)
        )

    def _find_newer_load(self, name: str) -> LoadRecord | None:
        """Return the first of the latest loads whose names say that they are newer than `name`."""
        newer = None
        for record in reversed([r for r in self._active if r.yields_after is None]):
            order = compare_names(name, record.source.file, self._settings)
            if order == -1:
                newer = record
            elif order is not None or get_series(name) == get_series(record.source.file):
                break
        return newer

    def _has_later_delivery(self, record: LoadRecord) -> bool:
        return bool(self._active) and self._active[-1].delivery_id > record.delivery_id

    def _has_new_partition_columns(self, file: PendingFile, record: LoadRecord) -> bool:
        """Whether the digests differ only because other directories are now mapped to columns."""
        rules = json.loads(record.source.rules)
        old = (rules.get("columns", {}), rules.get("query"))
        if old == (self._settings.columns, self._settings.query):
            return False
        parts = []
        for part in file.file.parts:
            partition = parse_partition(part.directories, self._feed, *old)
            parts.append(replace(part, partition=partition))
        return compute_digest(FeedFile(self._feed, parts)).digest == record.source.digest


def _skip(
    source: FileSource, status: Status, refusal: str | None = None, note: str | None = None
) -> FileResult:
    notes = [note] if note else []
    return FileResult(source.file, source.feed, status, refusal=refusal, notes=notes)


def _serialize_rules(feed: Feed, workspace: Workspace, settings: Settings) -> str:
    """Return all that bears on how a feed's files are read, as the load log stores it."""
    rules = settings.feeds.get_feed(feed.name).model_dump(exclude={"files"})
    rules |= {"tripmix": _TRIPMIX_VERSION, "rates": sorted(settings.feeds.rates)}
    names = [feed.name, *([feed.nested.feed] if feed.nested else [])]
    if suites := b"".join(path.read_bytes() for name in names for path in workspace.suites(name)):
        rules["expectations"] = hashlib.sha256(suites).hexdigest()
    return json.dumps(rules)
