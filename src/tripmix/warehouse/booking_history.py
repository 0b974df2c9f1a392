"""Resolves the rows that a delivery has for one booking against the booking's stored versions.

A version is the set of all rows of the booking from some time on. A row changes only its own
traveller, so each new version carries the other travellers over. docs/deliveries.md states the
rules for users. Times are in microseconds since 1970.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from typing import NamedTuple

_LEG_INTERVAL = 60_000_000
"""Two trips of one traveller that were written this close together are legs, not an amendment."""


@dataclass(frozen=True, slots=True)
class BookingRow:
    """One traveller's trip, or a cancellation. Rows with equal values are equal."""

    fingerprint: int
    row_id: int = field(compare=False)
    tourist_id: str | None = field(compare=False)
    """None in a cancellation that has only the booking's id."""
    package_id: str | None = field(compare=False)
    travel_day: int | None = field(compare=False)
    is_cancelled: bool = field(compare=False)
    booked_at: int | None = field(compare=False)
    changed_at: int | None = field(compare=False)
    """The instant of `updated_at`."""
    clock: int | None = field(compare=False)
    basis: str = field(compare=False)
    """`clock` and `basis` are `updated_at` as it is stored."""
    first_load_id: int = field(compare=False)
    position: int = field(compare=False)
    """The position of its file in the delivery."""
    has_status: bool = field(compare=False)
    """Whether its file has a status column."""
    is_in_snapshot: bool = field(compare=False)
    is_carried_over: bool = field(compare=False)


State = frozenset[BookingRow]


class Version(NamedTuple):
    rows: State
    placed_at: float
    """The instant that orders the versions."""
    clock: int | None = None
    """With `basis`, the time from which it counts. None if it counts from its load."""
    basis: str = "local"
    counts_from_load: bool = False


class DeliveryProfile(NamedTuple):
    """What the delivery as a whole shows. A repeated row is one that is already stored."""

    oldest_repeated_time: int | None
    oldest_repeated_booked_at: int | None
    oldest_repeated_load_id: int | None
    newest_time: int | None
    lacks_bookings: bool
    is_row_level: bool
    """Whether it has a changed row of some booking without the booking's other travellers."""
    is_outdated: bool


@dataclass(frozen=True)
class Resolution:
    versions: list[Version]
    """The versions to append."""
    removed_count: int = 0
    """The live rows that are removed because the delivery lacks them."""
    is_reversion: bool = False
    """Whether the booking returns to an earlier state, which an old export would also show."""


def resolve_booking(
    history: list[Version], rows: list[BookingRow], mode: str | None, profile: DeliveryProfile
) -> Resolution:
    """Return the versions that `rows` add to `history`, which is ordered by `placed_at`.

    `mode` is the load's, or "partial" for a delivery that is late or incomplete.
    """
    if not history:
        first_version = _build_first_version(rows)
        later_versions = resolve_booking([first_version], rows, "merge", profile).versions
        return Resolution([first_version, *later_versions])
    delivered = frozenset(rows)
    seen = frozenset().union(*(version.rows for version in history))
    if mode == "groups" and delivered <= seen and not delivered <= history[-1].rows:
        return Resolution([])
    has_been_live = _has_live_row(seen)

    # First the rows that updated_at orders, and then the others, on top of the latest version.
    new_dated_rows = [row for row in rows if row.changed_at is not None and row not in seen]
    versions = _merge_dated_rows(history, new_dated_rows, delivered)
    latest = max([*reversed(versions), history[-1]], key=lambda version: version.placed_at)
    undated_rows = _select_undated_rows(rows, latest.rows, seen)
    state = latest.rows
    for batch in _split_batches(undated_rows):
        batch = [row for row in batch if not _is_blocked(row, state, mode, has_been_live)]
        state = _apply_batch(state, batch, delivered)[0]
    is_reversion = not seen.isdisjoint(state - latest.rows)
    if not has_been_live and _has_live_row(state - latest.rows):
        is_reversion |= not _is_booked_again(state, latest.rows)
    elif not has_been_live and not versions:
        # The booking arrives after its cancellation, and was live until then.
        original = _replay_rows([row for row in undated_rows if not row.is_cancelled])[0]
        versions = [Version(original, -inf)] if original else []

    # Last, the rows that the delivery removes by their absence.
    removed = _find_removed_rows(state, history[-1].rows, delivered, mode, profile)
    if removed and not any(row.changed_at for row in rows):
        is_reversion |= any(state - removed == version.rows for version in history)
    if removed and state == latest.rows and latest in versions[-1:]:
        latest = versions[-1] = latest._replace(rows=state - removed)
    state = _replay_rows(rows)[0] if mode == "snapshot" else state - removed
    if state != latest.rows:
        versions.append(Version(state, inf, counts_from_load=_has_live_row(state)))
    return Resolution(versions, sum(not row.is_cancelled for row in removed), is_reversion)


def _has_live_row(rows: State) -> bool:
    return any(not row.is_cancelled for row in rows)


def _split_batches(rows: Iterable[BookingRow]) -> list[list[BookingRow]]:
    """Group simultaneous rows, oldest first.

    Among dated rows, an undated one comes first if it is live and last if it is cancelled.
    """
    rows = list(rows)
    has_dated_rows = any(row.changed_at is not None for row in rows)

    def get_order(row: BookingRow) -> tuple[float, int, bool]:
        default_time = inf if row.is_cancelled and has_dated_rows else -inf
        time = default_time if row.changed_at is None else row.changed_at
        return time, row.position, row.is_cancelled

    return [list(batch) for _, batch in groupby(sorted(rows, key=get_order), get_order)]


def _replay_rows(rows: list[BookingRow]) -> tuple[State, State]:
    """Apply `rows` to an empty booking. Return the final state, and the rows that replaced none."""
    delivered = frozenset(rows)
    state: State = frozenset()
    initial_rows: set[BookingRow] = set()
    for batch in _split_batches(rows):
        is_undated = batch[0].changed_at is None
        batch = [
            row for row in batch if not (is_undated and _is_blocked(row, state, "merge", False))
        ]
        state, successors = _apply_batch(state, batch, delivered)
        initial_rows.update(set(batch) - successors)
    return state, frozenset(initial_rows)


def _build_first_version(rows: list[BookingRow]) -> Version:
    """In a new booking, a row that replaces none has been there from the start."""
    initial_rows = _replay_rows(rows)[1]
    first_row = _split_batches(initial_rows)[0][0]
    placed_at = -inf if first_row.changed_at is None else first_row.changed_at
    return Version(initial_rows, placed_at, first_row.clock, first_row.basis)


def _merge_dated_rows(
    history: list[Version], rows: list[BookingRow], delivered: State
) -> list[Version]:
    """Return a version for each time at which `rows` alter the booking.

    A row may be older than stored versions. Those are then issued again, with the row in them.
    """
    if not rows:
        return []
    batches = _split_batches(rows)
    start_time = batches[0][0].changed_at or 0
    stored_times: dict[BookingRow, float] = {}
    clocks: dict[float, tuple[int | None, str]] = {}
    previous_rows: State = frozenset()
    for version in history:
        clocks[version.placed_at] = (version.clock, version.basis)
        for row in version.rows - previous_rows:
            stored_times[row] = version.placed_at if row.changed_at is None else row.changed_at
            clocks.setdefault(stored_times[row], (row.clock, row.basis))
        previous_rows = version.rows
    stored_change_times = set(clocks)
    clocks |= {row.changed_at or 0: (row.clock, row.basis) for row in rows}

    versions: list[Version] = []
    placements = [version.placed_at for version in history]
    state: State = frozenset()
    batch_index = 0
    for time in sorted(time for time in clocks if time >= start_time):
        stored = history[max(0, bisect_right(placements, time) - 1)]
        is_before_history = time < placements[0]
        if time == start_time or time in stored_change_times:
            state = frozenset(
                row for row in stored.rows if row.tourist_id is not None or not is_before_history
            )
            batch_index = 0
        while batch_index < len(batches) and (batches[batch_index][0].changed_at or 0) <= time:
            batch = batches[batch_index]
            newer_rows = [
                r for r in state if (batch[0].changed_at or 0) < stored_times.get(r, -inf) <= time
            ]
            batch = [row for row in batch if not _is_superseded(row, newer_rows, state, delivered)]
            state = _apply_batch(state, batch, delivered, protected=newer_rows)[0]
            batch_index += 1
        is_stored_in_effect = not versions or versions[-1].placed_at < stored.placed_at <= time
        if state != (stored if is_stored_in_effect else versions[-1]).rows:
            versions.append(Version(state, time, *clocks[time]))
    return versions


def _is_superseded(
    row: BookingRow, newer_rows: list[BookingRow], state: State, delivered: State
) -> bool:
    """Whether `row` would replace one of `newer_rows`, or one of them cancels the booking."""
    if not newer_rows or row.tourist_id is None:
        return False
    replaced = _find_replaced_rows(row, state, delivered)
    return any(newer in replaced or newer.tourist_id is None for newer in newer_rows)


def _select_undated_rows(rows: list[BookingRow], state: State, seen: State) -> list[BookingRow]:
    """Return the rows whose `updated_at` does not order them: it is empty, or it ties.

    A row is left out if a later row, stored or delivered, is about the same traveller.
    """
    last_times: dict[str | None, int] = {}
    for row in [*rows, *state]:
        if row.changed_at is not None:
            last_times[row.tourist_id] = max(row.changed_at, last_times.get(row.tourist_id, 0))
    dated_travellers = {row.tourist_id for row in rows if row.changed_at is not None}

    def is_selected(row: BookingRow) -> bool:
        if row.changed_at is None:
            return row.is_cancelled or row in state or not {row.tourist_id, None} & dated_travellers
        last_time = max(last_times[row.tourist_id], last_times.get(None, 0))
        return row in seen and row.changed_at == last_time

    return [row for row in rows if is_selected(row)]


def _is_booked_again(rows: Iterable[BookingRow], cancellations: Iterable[BookingRow]) -> bool:
    latest = max((row.booked_at or 0 for row in rows), default=0)
    return all(row.booked_at is not None and row.booked_at < latest for row in cancellations)


def _is_blocked(row: BookingRow, state: State, mode: str | None, has_been_live: bool) -> bool:
    """Whether a cancellation in `state` holds against a live row that nothing dates after it."""
    if row.is_cancelled or row in state:
        return False
    return any(
        not row.has_status
        or old.changed_at is not None
        or (old.tourist_id is None and not (mode == "merge" and has_been_live))
        for old in state
        if old.is_cancelled
        and old.tourist_id in (None, row.tourist_id)
        and old.package_id in (None, row.package_id)
        and not _is_booked_again([row], [old])
    )


def _apply_batch(
    state: State, batch: list[BookingRow], delivered: State, protected: Sequence[BookingRow] = ()
) -> tuple[State, set[BookingRow]]:
    """Apply simultaneous rows. Return the new state, and the rows that replaced another."""
    candidates = state.difference(batch)
    by_traveller: dict[str | None, list[BookingRow]] = {}
    for old in candidates:
        by_traveller.setdefault(old.tourist_id, []).append(old)
    replaced: set[BookingRow] = set()
    successors = set()
    for row in batch:
        related = [*by_traveller.get(row.tourist_id, ()), *by_traveller.get(None, ())]
        if row not in state and (
            old_rows := _find_replaced_rows(
                row, related if row.tourist_id is not None else candidates, delivered
            )
        ):
            replaced.update(old_rows)
            successors.add(row)
    return state.difference(replaced.difference(protected)).union(batch), successors


def _find_replaced_rows(
    row: BookingRow, state: Iterable[BookingRow], delivered: State
) -> list[BookingRow]:
    """Return the rows of `state` that `row` amends or cancels."""
    if row.is_cancelled:
        state = [old for old in state if old.is_cancelled or not _is_booked_again([old], [row])]
    if row.tourist_id is None:
        return [
            old
            for old in state
            if row.package_id in (None, old.package_id) and row.travel_day in (None, old.travel_day)
        ]
    legs = [old for old in state if old.tourist_id == row.tourist_id]
    cancellations = [old for old in state if old.tourist_id is None and not row.is_cancelled]
    same_package = [old for old in legs if row.package_id in (None, old.package_id)]
    same_trip = [old for old in same_package if row.travel_day in (None, old.travel_day)]
    absent = [old for old in same_package or legs if old not in delivered]
    if same_trip or absent or row.is_cancelled or row.is_in_snapshot:
        return cancellations + (same_trip or absent)
    # A file of changes that has both the old and the new trip tells the booking's history.
    return cancellations + [old for old in same_package or legs if not _are_legs(old, row)]


def _are_legs(old: BookingRow, new: BookingRow) -> bool:
    if old.changed_at is None or new.changed_at is None:
        return old.changed_at == new.changed_at and old.position == new.position
    return abs(new.changed_at - old.changed_at) <= _LEG_INTERVAL


def _find_removed_rows(
    state: State, stored_rows: State, delivered: State, mode: str | None, profile: DeliveryProfile
) -> State:
    """Return the rows of `state` that the delivery removes by restating the group without them."""
    absent = state - delivered
    if mode is not None:
        return absent if mode in ("snapshot", "groups") else frozenset()
    if not any(row in delivered and not row.is_cancelled for row in stored_rows):
        return frozenset()
    return frozenset(
        row for row in stored_rows if row in absent and not _is_outside_window(row, profile)
    )


def _is_outside_window(row: BookingRow, profile: DeliveryProfile) -> bool:
    """Whether an export of the rows that changed within some period would lack `row` too."""
    if row.changed_at is not None:
        start = profile.oldest_repeated_time or inf
        return not start <= row.changed_at <= (profile.newest_time or inf)
    if row.booked_at is not None and row.booked_at < (profile.oldest_repeated_booked_at or inf):
        return True
    # One load may hold rows of any age, so the load alone cannot show that a row is recent.
    is_older = profile.is_row_level or row.first_load_id < (profile.oldest_repeated_load_id or inf)
    return is_older and (row.is_carried_over or profile.lacks_bookings)
