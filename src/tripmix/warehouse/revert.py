"""Reverts loads, and replays the later ones from the rows that they received.

A row that was a duplicate of a reverted load may be new without it, so deleting is not enough.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import groupby

from tripmix import sql
from tripmix.errors import TripmixError
from tripmix.ingest.feeds import FEEDS
from tripmix.warehouse.connection import Connection
from tripmix.warehouse.load_log import LoadRecord, read_records, write_record
from tripmix.warehouse.merge import merge_delivery


def revert_loads(db: Connection, loads: Sequence[LoadRecord], now: datetime) -> None:
    """Revert loads of one feed, and the loads nested in them, within the caller's transaction.

    Raises:
        TripmixError: A later load depends on them, and its received rows were pruned.
    """
    records = read_records(db)
    load_ids = [load.load_id for load in loads]
    if nested := [r for r in records if r.parent_load_id in load_ids and r.is_active]:
        revert_loads(db, nested, now)
    if blocker := find_unreplayable_load(records, loads):
        raise TripmixError(
            f"Load {blocker.load_id} ({blocker.source.file}) builds on that one, and its "
            "rows are no longer kept as they came. Nothing was changed. Unload the feed's later "
            "loads first, newest first, and then load their files again."
        )
    sql.run(db, "revert/mark_unloaded", load_ids=load_ids, now=now)
    clear_loads(db, loads)
    replay_loads(db, loads)


def find_unreplayable_load(
    records: Sequence[LoadRecord], loads: Sequence[LoadRecord]
) -> LoadRecord | None:
    """Return the last load that depends on `loads` and whose received rows are not kept."""
    load_ids = {load.load_id for load in loads}
    first_delivery_id = min(load.delivery_id for load in loads)
    blockers = (
        record
        for record in reversed(_find_dependent_loads(records, loads))
        if record.is_active and not record.is_kept and record.load_id not in load_ids
    )
    return next((record for record in blockers if record.delivery_id >= first_delivery_id), None)


def clear_loads(db: Connection, loads: Sequence[LoadRecord]) -> None:
    """Delete the rows that loads of one feed received, stored and quarantined."""
    load_ids = [load.load_id for load in loads]
    sql.run(db, "revert/clear_loads", feed=FEEDS[loads[0].source.feed], load_ids=load_ids)


def replay_loads(db: Connection, changed_loads: Sequence[LoadRecord]) -> None:
    """Merge again every delivery that may depend on `changed_loads`, which are of one feed."""
    feed = FEEDS[changed_loads[0].source.feed]
    records = _find_dependent_loads(read_records(db), changed_loads)
    if feed.storage != "events":
        first_load_id = min(load.delivery_id for load in changed_loads)
        sql.run(db, "revert/clear_versions", feed=feed, first_load_id=first_load_id)
    for delivery_id, group in groupby(records, lambda record: record.delivery_id):
        delivery = list(group)
        if not any(record.is_active and record.is_kept for record in delivery):
            continue
        if feed.storage == "events":
            sql.run(db, "revert/stage_received", feed=feed, load_id=delivery_id)
        for record in merge_delivery(db, delivery):
            write_record(db, record)


def drop_received_rows(db: Connection, load_ids: Collection[int]) -> None:
    for feed in FEEDS.values():
        sql.run(db, "revert/drop_received", feed=feed, load_ids=list(load_ids))


def _find_dependent_loads(
    records: Sequence[LoadRecord], loads: Sequence[LoadRecord]
) -> list[LoadRecord]:
    feed = FEEDS[loads[0].source.feed]
    records = [record for record in records if record.source.feed == feed.name]
    if feed.storage == "events":  # a file that was parsed again may duplicate a later load
        return [record for record in records if record.counts.duplicate]
    first_delivery_id = min(load.delivery_id for load in loads)
    return [record for record in records if record.delivery_id >= first_delivery_id]
