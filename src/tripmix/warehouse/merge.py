"""Merges a delivery into the tables of its feed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

from tripmix import sql
from tripmix.ingest.feeds import FEEDS, Feed
from tripmix.warehouse.ambiguity import (
    DeliveryContext,
    build_mode_error,
    require_no_conflict,
    require_no_lacking_rows,
    require_no_shrink,
    require_unambiguous_bookings,
)
from tripmix.warehouse.booking_history import (
    BookingRow,
    DeliveryProfile,
    Version,
    resolve_booking,
)
from tripmix.warehouse.connection import Connection, limit_memory
from tripmix.warehouse.load_log import LoadRecord

_EVENT_MEMORY_MEGABYTES = 900
_MAX_REPRICED_LOSS = 0.25
"""A catalogue in which every row changed is still whole if it lacks a smaller share."""
_MAX_HASHES_IN_MEMORY = 25_000_000
_FETCH_SIZE = 50_000
_RESOLVED_COLUMNS = {
    "row_id": "int64",
    "step": "int32",
    "step_at": "int64",
    "step_at_basis": "string",
    "counts_from_load": "bool",
    "is_carried_over": "bool",
}

Effect = tuple[int, int, int, int, int]
"""A load_id, its rows that were stored, and the stored rows added, changed and removed."""


def merge_delivery(
    db: Connection, records: Sequence[LoadRecord], context: DeliveryContext | None = None
) -> list[LoadRecord]:
    """Store what is new in one delivery.

    Args:
        db: A connection within a transaction.
        records: All loads of the delivery. If one is inactive, absence removes nothing. The
            rows of an event feed are in the view `staged`, and others in the received tables.
        context: Enables the checks for ambiguity.

    Returns:
        The active records, with their counts brought up to date.

    Raises:
        DataError: The delivery is refused. Nothing was stored.
    """
    active = [record for record in records if record.is_active]
    if not active:
        return []
    feed = FEEDS[active[0].source.feed]
    is_complete = len(active) == len(records)
    if feed.storage == "events":
        effects = [_merge_events(db, feed, active[0], is_replay=context is None)]
    elif feed.storage == "versions":
        removes_absent = is_complete and active[0].mode == "snapshot"
        effects = _merge_versions(db, feed, active, removes_absent, context)
    else:
        effects = _merge_bookings(db, active, is_complete, context)
    totals: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for load_id, *counts in effects:
        totals[load_id] = [int(a + b) for a, b in zip(totals[load_id], counts, strict=True)]
    return [_update_counts(record, *totals[record.load_id]) for record in active]


def _update_counts(
    record: LoadRecord, loaded: int, added: int, changed: int, removed: int
) -> LoadRecord:
    duplicate = record.counts.duplicate + record.counts.loaded - loaded
    counts = replace(
        record.counts,
        loaded=loaded,
        duplicate=duplicate,
        added=added,
        changed=changed,
        removed=removed,
    )
    return replace(record, counts=counts)


def _merge_events(db: Connection, feed: Feed, record: LoadRecord, is_replay: bool) -> Effect:
    with limit_memory(db, _EVENT_MEMORY_MEGABYTES):
        _register_hash_collisions(db, sql.scalar(db, "merge/events_hashed", feed=feed))
        loaded = sql.scalar(db, "merge/events", feed=feed, load_id=record.load_id)
        if is_replay:  # only the duplicates are replayed, and the other rows are still stored
            loaded += record.counts.loaded
        elif loaded < record.counts.loaded:
            sql.run(db, "merge/keep_duplicate_events", feed=feed, load_id=record.load_id)
    return record.load_id, loaded, loaded, 0, 0


def _register_hash_collisions(db: Connection, event_count: int) -> None:
    """Find the repeated hashes. NumPy sorts them several times faster than DuckDB groups them."""
    import numpy as np  # `status` opens the warehouse without these
    import pyarrow as pa

    partition_count = event_count // _MAX_HASHES_IN_MEMORY + 1
    collisions = []
    for partition in range(partition_count):
        values = {"partition": partition, "partition_count": partition_count}
        batches = sql.batches(db, "merge/event_hashes", **values)
        hashes = np.concatenate([np.empty(0, np.uint64), *(batch[0] for batch in batches)])
        hashes.sort()
        collisions.append(np.unique(hashes[1:][hashes[1:] == hashes[:-1]]))
    db.register("hash_collisions", pa.table({"hash": np.concatenate(collisions)}))


def _merge_versions(
    db: Connection,
    feed: Feed,
    records: Sequence[LoadRecord],
    removes_absent: bool,
    context: DeliveryContext | None,
) -> list[Effect]:
    is_nested = records[0].parent_load_id is not None
    nested_feeds = [parent.nested for parent in FEEDS.values() if parent.nested and is_nested]
    values = {
        "feed": feed,
        "load_ids": [record.load_id for record in records],
        "last_load_id": records[-1].load_id,
        "yields_after": records[0].yields_after,
        "is_grouped": feed.is_grouped,
        "is_fallback": any(n.is_fallback and n.feed == feed.name for n in nested_feeds),
        "removes_absent": removes_absent,
    }
    sql.run(db, "merge/versions_typed", **values)
    for record in records:
        if record.mode == "merge" and not feed.is_grouped and record.source.metadata.columns:
            columns = _list_delivered_columns(feed, record)
            sql.run(db, "merge/versions_fill", feed=feed, load_id=record.load_id, columns=columns)
    row = sql.run(db, "merge/versions_incoming", **values)[0]
    listed_count, absent_count, new_count, unchanged_count, conflict_count = row
    if context and context.has_unknown_order:
        require_no_conflict(conflict_count, feed)
    if context and removes_absent:
        max_shrink = context.settings.max_shrink
        max_share = max_shrink if unchanged_count else min(max_shrink, _MAX_REPRICED_LOSS)
        is_replaced = absent_count >= max_share * listed_count
        if context.settings.mode is None and max_shrink < 1 and absent_count > 1 and is_replaced:
            raise build_mode_error(
                feed,
                f"it lacks {absent_count:,} of the {listed_count:,} stored {feed.name} and repeats "
                f"{unchanged_count:,} unchanged, so it may hold only the changes",
            )
        require_no_shrink(listed_count, absent_count, new_count, context.settings)
    return sql.run(db, "merge/versions", **values)


def _list_delivered_columns(feed: Feed, record: LoadRecord) -> list[str]:
    """A price brings its currency, even if that has no column of its own."""
    columns = record.source.metadata.columns
    has_price = not {*columns}.isdisjoint(feed.get_columns("price", "list price"))
    return columns + feed.get_columns("currency") * has_price


def _merge_bookings(
    db: Connection,
    records: Sequence[LoadRecord],
    is_complete: bool,
    context: DeliveryContext | None,
) -> list[Effect]:
    import pyarrow as pa

    feed = FEEDS[records[0].source.feed]
    mode = records[0].mode if is_complete and records[0].yields_after is None else "partial"
    previous_loads = context.previous_loads if context and mode is None else []
    # Without the rows of the previous file, the delivery is compared with all stored ones.
    previous = {
        "previous_load_ids": [record.load_id for record in previous_loads],
        "is_previous_pruned": not all(record.is_kept for record in previous_loads),
    }
    sql.run(
        db,
        "merge/bookings_incoming",
        load_ids=[record.load_id for record in records],
        positions=[record.position for record in records],
        status_load_ids=[r.load_id for r in records if "status" in r.source.metadata.columns],
        yields_after=records[0].yields_after,
        is_snapshot=mode == "snapshot",
        **previous,
    )
    profile = DeliveryProfile(*sql.run(db, "merge/bookings_profile")[0])
    if mode == "snapshot" and profile.is_outdated:
        mode = "partial"
    removes_absent = mode == "snapshot"

    last_load_id = records[-1].load_id
    effects: list[Effect] = []
    resolved_rows = []
    restated_keys = []
    reversion_count = 0
    for booking_key, history, rows in _read_bookings_to_resolve(db):
        resolution = resolve_booking(history, rows, mode, profile)
        reversion_count += resolution.is_reversion
        if resolution.removed_count:
            restated_keys.append(booking_key)
            effects.append((last_load_id, 0, 0, 0, resolution.removed_count))
        effects += _count_new_rows(history, rows, resolution.versions)
        resolved_rows += _flatten_versions(resolution.versions, set(rows))

    if context:
        require_unambiguous_bookings(db, feed, mode, context, reversion_count)
        if previous_loads:
            require_no_lacking_rows(db, feed, previous | {"restated_keys": restated_keys})
        if removes_absent:
            stored_count, absent_count, new_count = sql.run(db, "merge/bookings_sizes")[0]
            require_no_shrink(stored_count, absent_count, new_count, context.settings)
    columns = zip(*resolved_rows, strict=True) if resolved_rows else [[]] * len(_RESOLVED_COLUMNS)
    db.register("resolved_versions", pa.table(list(columns), schema=pa.schema(_RESOLVED_COLUMNS)))
    return effects + sql.run(
        db, "merge/bookings", load_id=last_load_id, removes_absent=removes_absent
    )


def _read_bookings_to_resolve(
    db: Connection,
) -> Iterator[tuple[str, list[Version], list[BookingRow]]]:
    """Yield the key, the stored versions and the delivered rows of each booking."""
    records = sql.stream(db, "merge/bookings_to_resolve", _FETCH_SIZE)
    for booking_key, booking_records in groupby(records, itemgetter(0)):
        history = []
        delivered_rows = []
        for (version, placed_at, clock, basis), group in groupby(
            booking_records, itemgetter(1, 2, 3, 4)
        ):
            rows = [BookingRow(*record[5:]) for record in group]
            if version is None:
                delivered_rows += rows
            else:
                placed_at = -inf if placed_at is None else placed_at
                history.append(Version(frozenset(rows), placed_at, clock, basis))
        yield booking_key, history, delivered_rows


def _flatten_versions(
    versions: Iterable[Version], delivered: set[BookingRow]
) -> list[tuple[Any, ...]]:
    """Return one tuple of `_RESOLVED_COLUMNS` for each row of each version."""
    return [
        (
            row.row_id,
            step,
            version.clock,
            version.basis,
            version.counts_from_load,
            row not in delivered,
        )
        for step, version in enumerate(versions, 1)
        for row in version.rows
    ]


def _count_new_rows(
    history: list[Version], rows: list[BookingRow], versions: list[Version]
) -> Iterator[Effect]:
    """A row is a change if its traveller had a row, or if it cancels the booking."""
    stored_rows = history[-1].rows if history else frozenset()
    travellers = {row.tourist_id for row in stored_rows}
    new_rows = frozenset().union(*(version.rows for version in versions)) - stored_rows
    for row in rows:
        if row in new_rows:
            is_change = row.tourist_id in travellers or (
                row.tourist_id is None and bool(travellers)
            )
            changed_count = int(is_change) if row.tourist_id is not None else len(travellers)
            yield row.first_load_id, 1, int(not is_change), changed_count, 0
