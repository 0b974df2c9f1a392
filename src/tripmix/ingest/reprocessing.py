"""Replaces the rows of loaded files with those that changed settings give."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.results import FileResult
from tripmix.ingest.staged_file import StagedFile
from tripmix.settings.feeds import Feeds
from tripmix.warehouse import load_log, revert
from tripmix.warehouse.ambiguity import DeliveryContext
from tripmix.warehouse.connection import Connection
from tripmix.warehouse.load_log import LoadRecord
from tripmix.warehouse.merge import merge_delivery

Replacement = tuple[StagedFile, LoadRecord]


def replace_loads(
    db: Connection, files: Sequence[StagedFile], settings: Feeds, now: datetime
) -> tuple[list[FileResult], list[Replacement]]:
    """Replace the loads in each file's `pending.rereads`. Each keeps its position in the history.

    Returns:
        The results, and the nested rows that had no load yet, each with its parent's load.
    """
    records = load_log.read_records(db)
    results = []
    replacements: list[Replacement] = []
    new_nested = []
    for file in files:
        source = file.pending.source
        if reason := _find_reason_to_keep(file, records, settings):
            for old in file.pending.rereads:
                load_log.write_record(
                    db, replace(old, source=replace(old.source, rules=source.rules))
                )
            note = f"warning: it stays as it was loaded, since under the new settings {reason}"
            results.append(FileResult(source.file, source.feed, "already loaded", notes=[note]))
            continue
        for old in file.pending.rereads:
            replacements.append((file, old))
            old_nested = [r for r in records if r.parent_load_id == old.load_id and r.is_active]
            if file.nested:
                replacements += [(file.nested, record) for record in old_nested]
                new_nested += [] if old_nested else [(file.nested, old)]
            elif old_nested:
                revert.revert_loads(db, old_nested, now)
    for feed in FEEDS:
        # Two copies of one content name the same loads.
        by_id = {old.load_id: (new, old) for new, old in replacements if old.source.feed == feed}
        results += _replace_feed_loads(db, [*by_id.values()], settings) if by_id else []
    return results, new_nested


def _find_reason_to_keep(
    file: StagedFile, records: list[LoadRecord], settings: Feeds
) -> str | None:
    """A file that fits the new settings worse than the old was written under other conventions."""
    old = file.pending.rereads[-1]
    others = [record for record in records if record not in file.pending.rereads]
    result = file.check_against_log(others, settings).result
    old_suites = json.loads(old.source.rules).get("expectations")
    has_same_suites = old_suites == json.loads(file.pending.source.rules).get("expectations")
    if has_same_suites and result.counts.quarantined > old.counts.quarantined:
        return f"more of its rows are bad: {result.problems[0]}"
    return result.refusal


def _replace_feed_loads(
    db: Connection, replacements: list[Replacement], settings: Feeds
) -> list[FileResult]:
    old_loads = [old for _, old in replacements]
    feed_settings = settings.get_feed(old_loads[0].source.feed)
    revert.clear_loads(db, old_loads)
    for file, old in replacements:
        source = replace(file.pending.source, file=old.source.file)
        record = replace(old, source=source, is_kept=True, reread_count=old.reread_count + 1)
        record = file.receive_rows(db, record)
        if feed_settings.feed.storage == "events":  # a replay merges only their duplicates
            (record,) = merge_delivery(db, [record], DeliveryContext(feed_settings))
        file.record_load(db, record)
    revert.replay_loads(db, old_loads)
    records = {record.load_id: record for record in load_log.read_records(db)}
    results = {}
    for file, old in replacements:
        result = file.build_result(records[old.load_id])
        note = f"read again under the changed settings: these rows replace load {old.load_id}"
        results[result.file] = replace(result, notes=[note, *result.notes])
    return [*results.values()]
