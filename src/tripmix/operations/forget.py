"""Erases people, reports what is held on them, and lifts the block on their ids.

The builds are edited before the warehouse, whose searches identify the people's destination pairs.
So after a kill at any point, the same command finishes the work.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from tripmix import sql
from tripmix.columns import NO_MARKET
from tripmix.errors import UsageError
from tripmix.files import list_directory, write_text
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.urls import is_url
from tripmix.operations import messages
from tripmix.operations.damage import describe_damage
from tripmix.operations.inputs import weeks_to_read
from tripmix.operations.retention import get_expiry_cutoff
from tripmix.operations.staleness import preserve_freshness
from tripmix.redaction import Redactor
from tripmix.release import erasure as build_erasure
from tripmix.release import layout, store
from tripmix.release.format import read_table
from tripmix.release.names import Names, listed
from tripmix.release.pair_erasure import PairSupport, list_pair_edits
from tripmix.settings.schema import DestinationSettings, Settings
from tripmix.warehouse import erasure, load_log, register
from tripmix.warehouse.connection import (
    Connection,
    inspect_warehouse,
    open_warehouse,
    rewrite,
    transaction,
)
from tripmix.weeks import WEEK
from tripmix.workspace import Workspace

_UNATTRIBUTED_PAIRS = (
    "destination pairs that version 0.1.0 left when it erased one of these ids; backfill the stale "
    "weeks, and prune the replaced builds"
)


@dataclass
class Erasure:
    row_counts: dict[str, int]
    """By feed, and for the quarantine."""
    builds: int = 0
    """The number of builds that held data on the people."""
    damaged_builds: list[str] = field(default_factory=list)
    redacted_files: list[str] = field(default_factory=list)
    """Outside the builds."""
    unknown_ids: list[str] = field(default_factory=list)
    """The ids that no row, build or message had."""
    blocked_ids: list[str] = field(default_factory=list)
    """The ids that had been erased before."""
    out_of_reach: list[str] = field(default_factory=list)


def forget(workspace: Workspace, settings: Settings, ids: Names, dry_run: bool = False) -> Erasure:
    """Erase one or many people. Unless `dry_run` is true, the caller holds the workspace lock."""
    ids = _normalize_ids(ids)
    spellings = _collect_spellings(ids)
    redactor = Redactor(spellings)
    is_writing = workspace.warehouse.exists() and not dry_run
    with (open_warehouse if is_writing else inspect_warehouse)(workspace, settings) as db:
        entries = register.read_register(workspace) | erasure.read_stored_register(db)
        erasure.select_people(db, spellings)
        result = Erasure(erasure.count_rows(db), blocked_ids=[*register.find_entries(entries, ids)])
        result.out_of_reach = _list_out_of_reach(workspace, settings, db, Redactor(spellings))
        known_ids = erasure.find_stored_ids(db)
        known_ids |= _erase_from_builds(
            workspace, settings, db, spellings, redactor, result, dry_run
        )
        refusals = erasure.redact_refusals(db, redactor)
        entries = register.add_ids(entries, ids)
        if is_writing:
            # The manifests change before the commit, so that a rerun leaves no week stale.
            with transaction(db), preserve_freshness(workspace, settings, db):
                erasure.store_register(db, entries)
                erasure.erase_rows(db)
                erasure.store_refusals(db, refusals)
    if not dry_run:
        register.write_register(workspace, entries)
        messages.remove_leftovers(workspace)
    paths = messages.redact_files(messages.list_message_files(workspace), redactor, dry_run)
    result.redacted_files = [str(path.relative_to(workspace.root)) for path in paths]
    if not dry_run and (error := messages.redact_run_history(workspace, redactor)):
        advice = "stop `serve` or `dashboard` and run this again, or delete its prefect.db* files"
        result.out_of_reach.insert(0, f"the run history in {workspace.prefect} ({error}); {advice}")
    if is_writing:
        rewrite(workspace)
    if result.blocked_ids and any(
        _get_build_options(build, settings).min_users == 1 for build in store.list_builds(workspace)
    ):
        result.out_of_reach.insert(0, _UNATTRIBUTED_PAIRS)
    known_ids |= redactor.matched_ids
    result.unknown_ids = [id_ for id_ in ids if known_ids.isdisjoint(register.list_spellings(id_))]
    return result


def find_restored_ids(workspace: Workspace) -> list[str]:
    """Return the erased tourists whom a build holds, as after a restore of an older backup."""
    if not (entries := register.read_register(workspace)):
        return []
    tourist_ids = set[str]()
    for build in store.list_builds(workspace):
        with build_erasure.skip_unreadable():
            tourist_ids.update(read_table(build, "model/tourists")["tourist_id"].tolist())
    return sorted(register.find_entries(entries, tourist_ids))


def lift_block(workspace: Workspace, settings: Settings, ids: Names, dry_run: bool) -> list[str]:
    """Let later loads store `ids` again. Return those that were blocked."""
    is_writing = workspace.warehouse.exists() and not dry_run
    with (open_warehouse if is_writing else inspect_warehouse)(workspace, settings) as db:
        entries = register.read_register(workspace) | erasure.read_stored_register(db)
        blocking_entries = register.find_entries(entries, _normalize_ids(ids))
        if blocking_entries and not dry_run:
            entries = entries.difference(*blocking_entries.values())
            with transaction(db):
                erasure.store_register(db, entries)
            register.write_register(workspace, entries)
    return list(blocking_entries)


def export_personal_data(workspace: Workspace, settings: Settings, ids: Names, path: Path) -> None:
    """Write all rows of `ids` in the warehouse and the builds to `path`, as JSON with mode 600."""
    if path.exists() and not path.is_file():
        raise UsageError(f"--export needs the path of a file, and {path} is not one.")
    ids = _normalize_ids(ids)
    spellings = _collect_spellings(ids)
    with inspect_warehouse(workspace, settings) as db:
        erasure.select_people(db, spellings)
        data: dict[str, Any] = {"ids": ids, "warehouse": erasure.read_rows(db), "builds": {}}
    for build in store.list_builds(workspace):
        if build_erasure.find_tourists(build, spellings):
            data["builds"][build.name] = {
                name: json.loads(rows.to_json(orient="records", date_format="iso"))
                for name, rows in build_erasure.read_tourist_rows(build, spellings).items()
            }
    path.touch(0o600)
    path.chmod(0o600)
    write_text(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


def _normalize_ids(ids: Names) -> list[str]:
    normalized = list(dict.fromkeys(listed(ids)))
    if not normalized or not all(normalized):
        raise UsageError("The id is empty.")
    return normalized


def _collect_spellings(ids: list[str]) -> set[str]:
    return {spelling for id_ in ids for spelling in register.list_spellings(id_)}


def _erase_from_builds(
    workspace: Workspace,
    settings: Settings,
    db: Connection,
    ids: Collection[str],
    redactor: Redactor,
    result: Erasure,
    dry_run: bool,
) -> set[str]:
    """Rewrite each build at most once, and record that in `result`. Return the ids found."""
    edits = build_erasure.list_tourist_edits(ids) + messages.list_message_edits(redactor)
    destinations = [row[0] for row in sql.run(db, "erase/select_searches")]
    read_pairs = cache(partial(_read_pairs, db, settings))
    known_ids: set[str] = set()
    for build in store.list_builds(workspace):
        as_of = store.get_build_date(build)
        options = _get_build_options(build, settings)
        pair_edits = []
        if sql.scalar(db, "erase/count_searches", first_day=date.min, end_day=as_of):
            split = as_of - options.weeks * WEEK
            week_count = min(options.history_weeks, weeks_to_read(db, as_of, options, False))
            support = PairSupport(
                read_pairs(split, as_of, False, options.max_per_user),
                read_pairs(split, as_of, True, options.max_per_user),
                read_pairs(as_of - week_count * WEEK, split, True, options.max_per_user),
                destinations,
            )
            pair_edits = list_pair_edits(build, support, options)
        known_ids |= build_erasure.find_tourists(build, ids)
        if needed_edits := build_erasure.select_edits(build, edits + pair_edits):
            result.builds += 1
            if not dry_run:
                build_erasure.apply_edits(workspace, build, needed_edits)
        if describe_damage(workspace, build, update_cache=False):
            result.damaged_builds.append(build.name)
    return known_ids


def _get_build_options(build: Path, settings: Settings) -> DestinationSettings:
    """Return the settings that `build` was made with, or the current ones if they are lost."""
    manifest = layout.try_read_manifest(build)
    recorded = manifest["settings"].get("destinations", {}) if manifest else {}
    recorded = {"min_users": 1} | recorded | {"ignore_users": []}  # 0.1.0 published every pair
    return settings.destinations.model_copy(update=recorded)


def _read_pairs(
    db: Connection,
    settings: Settings,
    first_day: date,
    end_day: date,
    by_week: bool,
    max_per_user: int,
) -> pd.DataFrame:
    days = {"first_day": first_day, "end_day": end_day}
    if sql.scalar(db, "erase/count_searches", **days) < 2:  # an empty range needs no scan
        days["first_day"] = end_day
    values = {"by_week": by_week, "max_per_user": max_per_user, "no_market": NO_MARKET}
    ignore_users = settings.destinations.ignore_users
    return sql.frame(db, "erase/pair_support", ignore_users=ignore_users, **days, **values)


def _list_out_of_reach(
    workspace: Workspace, settings: Settings, db: Connection, redactor: Redactor
) -> list[str]:
    def has_id(text: str) -> bool:
        return redactor.redact_text(text) != text

    sources = [record.source for record in load_log.read_records(db)]
    files = {source.file for source in sources if FEEDS[source.feed].person_column}
    directories = {Path(file).parent for file in files if Path(file).is_absolute()}
    urls = {file.rpartition("/")[0] for file in files if is_url(file)}
    locations = [workspace.inbox, *sorted(directories), *sorted(urls)]
    items = [f"the feed files in {location}" for location in locations]
    items += [
        f"{row_count:,} rows in {table} that have the id in a column of another meaning"
        for table, row_count in erasure.count_ambiguous_rows(db).items()
    ]
    if any(has_id(f"{source.file} {source.rules}") for source in sources):
        items.append("the id in a file name or a feed's settings, which the load log records")
    if has_id(json.dumps(settings.destinations.ignore_users, ensure_ascii=False)):
        items.append("destinations.ignore_users in your settings")
    if has_id(json.dumps(settings.feeds.model_dump(mode="json"), ensure_ascii=False)):
        items.append("the id under [feeds] in your settings")
    if not workspace.warehouse.exists():
        items.append(f"{workspace.warehouse}, which is missing; run this again once it is restored")
    elif workspace.warehouse.stat().st_nlink > 1:
        items.append(f"the other hard links to {workspace.warehouse}")
    if (cutoff := get_expiry_cutoff(db)) and any(
        store.get_build_date(build) - _get_build_options(build, settings).weeks * WEEK < cutoff
        for build in store.list_builds(workspace)
    ):
        items.append(f"destination pairs from the expired searches before {cutoff}, in old builds")
    if list_directory(workspace.releases / layout.DISPLACED):
        items.append(f"the directories in {workspace.releases / layout.DISPLACED}")
    if any(path.is_dir() for path in list_directory(workspace.internal / "runs")):
        items.append(f"the scratch directories of running commands in {workspace.internal}")
    return [
        *items,
        "console logs, notifications, and the history on a Prefect server of your own",
        "exports, backups and copies of releases",
    ]
