"""Refuses a delivery that could mean two things, and names the setting that decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tripmix import sql
from tripmix.errors import DataError
from tripmix.ingest.feeds import Feed
from tripmix.settings.feeds import FeedSettings
from tripmix.warehouse.connection import Connection
from tripmix.warehouse.load_log import LoadRecord

_MIN_MASS_REMOVAL = 10
_MAX_LACKING_SHARE = 0.2
"""A file that lacks more of its predecessor, and more than two rows, is an overlapping export."""


class UnknownModeError(DataError):
    """The delivery means one thing as a snapshot, and another as a set of changes."""


@dataclass(frozen=True)
class DeliveryContext:
    """What is needed to refuse an ambiguous delivery. A replay has none, and refuses nothing."""

    settings: FeedSettings
    has_unknown_order: bool = False
    """Whether it has several files, and their names do not say which is newer."""
    is_named_as_newer: bool = False
    """Whether its name has a later date or number than the previous delivery's."""
    previous_loads: Sequence[LoadRecord] = ()
    """The loads of the files that it overwrote or succeeds."""


def require_unambiguous_bookings(
    db: Connection, feed: Feed, mode: str | None, context: DeliveryContext, reversion_count: int
) -> None:
    row = sql.run(db, "merge/bookings_ambiguities", has_unknown_order=context.has_unknown_order)[0]
    shared_count, reused_count, conflict_count = row
    if mode is None and reused_count > max(1, shared_count / 2):
        raise DataError(
            f"{reused_count:,} of its booking ids are in another file for other tourists and other "
            "trips, so the numbering may have restarted. Make the ids unique with "
            f'feeds.{feed.name}.query, or ignore them with booking_id = "" under '
            f"[feeds.{feed.name}.columns]. If these travellers joined those bookings, set under "
            f'[feeds.{feed.name}] in tripmix.toml: mode = "merge"'
        )
    require_no_conflict(conflict_count, feed)
    if mode is None and reversion_count and not context.is_named_as_newer:
        raise build_mode_error(
            feed,
            f"it returns {reversion_count:,} bookings to an earlier state, and no updated_at says "
            "whether they changed back or the file is an old export. If it is old, remove it",
        )


def require_no_lacking_rows(db: Connection, feed: Feed, values: dict[str, Any]) -> None:
    row = sql.run(db, "merge/bookings_lacking", **values)[0]
    repeated_count, lacking_count, lacks_only_oldest = row
    max_lacking_count = max(2, _MAX_LACKING_SHARE * (repeated_count + lacking_count))
    if 0 < lacking_count <= min(max_lacking_count, repeated_count - 1) and not lacks_only_oldest:
        raise build_mode_error(
            feed,
            f"it repeats {repeated_count:,} rows of the previous file but lacks {lacking_count:,} "
            "that are not the oldest, which may have been deleted or just left out",
        )


def require_no_conflict(conflict_count: int, feed: Feed) -> None:
    if conflict_count:
        raise DataError(
            f"the files of this delivery disagree on {conflict_count:,} {feed.name}, and their "
            "names do not say which is newer. Put a date such as 2026-06-01 in each name, or load "
            "them one at a time with `tripmix ingest FILE`, oldest first."
        )


def require_no_shrink(
    stored_count: int, absent_count: int, new_count: int, settings: FeedSettings
) -> None:
    """New keys make up for absent ones only in a tiny table, or if `max_shrink` is 1."""
    is_mass_removal = absent_count >= _MIN_MASS_REMOVAL or 1 < absent_count == stored_count
    is_offset = settings.max_shrink == 1 or not is_mass_removal
    shrinkage = absent_count - new_count * is_offset
    if shrinkage > 0 and shrinkage >= settings.max_shrink * stored_count:
        name = settings.feed.name
        raise DataError(
            f"as a snapshot it would remove {absent_count:,} of the {stored_count:,} {name}. "
            f'If it holds only a part or the changes, set feeds.{name}.mode = "merge". If they '
            f"are really gone, set feeds.{name}.max_shrink = 1 for one run."
        )


def build_mode_error(feed: Feed, cause: str) -> DataError:
    return UnknownModeError(
        f"{cause}. Say what a delivery is, under [feeds.{feed.name}] in tripmix.toml:\n"
        '    mode = "snapshot"   # the whole table: what it lacks is removed\n'
        '    mode = "merge"      # changes: what it lacks stays'
    )
