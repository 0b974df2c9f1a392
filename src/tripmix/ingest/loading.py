"""Loads the staged files of one ingest, delivery by delivery, in one transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from tripmix import sql
from tripmix.errors import DataError
from tripmix.ingest.deliveries import (
    Delivery,
    compare_names,
    get_series,
    group_deliveries,
    has_random_id,
)
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.reprocessing import replace_loads
from tripmix.ingest.results import FileResult
from tripmix.ingest.staged_file import StagedFile
from tripmix.settings.feeds import Feeds, FeedSettings
from tripmix.warehouse import load_log, revert
from tripmix.warehouse.ambiguity import DeliveryContext, UnknownModeError
from tripmix.warehouse.connection import Connection, transaction
from tripmix.warehouse.load_log import LoadRecord, RowCounts
from tripmix.warehouse.merge import merge_delivery

_MAX_PART_OVERLAP = 0.5
"""A file that repeats more of the files before it is another version, and not another part.
Among itineraries, whose versions may have little in common, one repeated row shows that."""


def load_files(
    db: Connection, files: Sequence[StagedFile], settings: Feeds, now: datetime
) -> list[FileResult]:
    """Load every delivery that is not refused, and record the refusals. `now` is the load time."""
    with transaction(db):
        rereads = [file for file in files if file.pending.rereads]
        results, new_nested = replace_loads(db, rereads, settings, now)
        for file in files:
            if file.pending.truncated_load and not file.result.refusal:
                revert.revert_loads(db, [file.pending.truncated_load], now)
        loader = _Loader(db, settings, now)
        for nested, parent in new_nested:
            pending = replace(nested.pending, yields_after=parent.load_id)
            results += loader.load_nested_rows(replace(nested, pending=pending), parent)
        for feed in FEEDS:
            new_files = [f for f in files if f.result.feed == feed and f.pending.is_new_load]
            results += loader.load_feed(new_files, settings.get_feed(feed))
    return results


class _Loader:
    def __init__(self, db: Connection, settings: Feeds, now: datetime) -> None:
        self._db = db
        self._settings = settings
        self._now = now
        self._records = load_log.read_records(db)
        self._ingest_id = max((record.ingest_id for record in self._records), default=0) + 1

    def load_feed(self, files: list[StagedFile], settings: FeedSettings) -> Iterator[FileResult]:
        """Group files by their names, and split a sequence where a file repeats the others."""
        by_name = {file.result.file: file for file in files}
        if settings.feed.storage == "events":
            deliveries = [Delivery([name], "parts") for name in by_name]
        else:
            late = [file.result.file for file in files if file.pending.yields_after is not None]
            current = [name for name in by_name if name not in late]
            deliveries = group_deliveries(late, settings) + group_deliveries(current, settings)
        for delivery in deliveries:
            staged = [by_name[name] for name in delivery.names]
            starts = self._find_repeating_files(staged) if delivery.order != "unknown" else []
            if starts and any(map(has_random_id, delivery.names)):
                delivery = Delivery(delivery.names, "unknown")
                starts = []
            for start, end in zip([0, *starts], [*starts, None], strict=True):
                version = replace(delivery, names=delivery.names[start:end])
                yield from self._load_delivery(staged[start:end], version, settings)

    def load_nested_rows(self, nested: StagedFile, parent: LoadRecord) -> list[FileResult]:
        settings = self._settings.get_feed(nested.pending.source.feed)
        return self._load_delivery([nested], Delivery([], "parts"), settings, parent.load_id)

    def _load_delivery(
        self,
        files: list[StagedFile],
        delivery: Delivery,
        settings: FeedSettings,
        parent_load_id: int | None = None,
    ) -> list[FileResult]:
        first_load_id = max((record.load_id for record in self._records), default=0) + 1
        records: list[LoadRecord] = []
        for index, unchecked in enumerate(files):
            file = unchecked.check_against_log([*self._records, *records], self._settings)
            record = LoadRecord(
                load_id=first_load_id + index,
                ingest_id=self._ingest_id,
                delivery_id=first_load_id,
                source=file.pending.source,
                loaded_at=self._now,
                mode="merge" if parent_load_id else settings.resolve_mode(),
                position=index if delivery.order == "sequence" else 0,
                yields_after=file.pending.yields_after,
                refusal=file.result.refusal,
                is_kept=not file.result.refusal,
                parent_load_id=parent_load_id,
            )
            files[index] = file
            records.append(file.receive_rows(self._db, record) if record.is_active else record)
        try:
            self._require_one_version(files, delivery, settings)
            merged = merge_delivery(self._db, records, self._build_context(delivery, settings))
            records = [record if record.refusal else merged.pop(0) for record in records]
        except DataError as error:
            revert.clear_loads(self._db, records)
            is_merged = settings.resolve_mode() is None
            if (
                is_merged
                and isinstance(error, UnknownModeError)
                and len({*map(get_series, delivery.names)}) > 1
            ):
                return self._load_each_series(files, settings)
            files = [file if file.result.refusal else file.refuse(str(error)) for file in files]
            records = [
                replace(record, refusal=file.result.refusal, is_kept=False, counts=RowCounts())
                for file, record in zip(files, records, strict=True)
            ]
        records = [file.record_load(self._db, r) for file, r in zip(files, records, strict=True)]
        self._records += records
        results = []
        for file, record in zip(files, records, strict=True):
            results.append(file.build_result(record))
            results += self.load_nested_rows(file.nested, record) if file.nested else []
        return results

    def _load_each_series(
        self, files: list[StagedFile], settings: FeedSettings
    ) -> list[FileResult]:
        """Load files from several sources apart, so that an ambiguous one blocks no other."""
        by_series: dict[str, list[StagedFile]] = {}
        for file in files:
            by_series.setdefault(get_series(file.result.file), []).append(file)
        return [
            result for group in by_series.values() for result in self.load_feed(group, settings)
        ]

    def _find_repeating_files(self, files: list[StagedFile]) -> list[int]:
        """Return the indices of the files that mostly repeat earlier ones."""
        paths = [file.get_pattern("clean") for file in files if file.directory]
        if len(paths) < 2:
            return []
        feed = files[0].pending.file.feed
        directories = [str(file.directory) for file in files]
        values = {"paths": paths, "directories": directories, "is_grouped": feed.is_grouped}
        overlaps = sql.run(self._db, "load/overlaps", feed=feed, **values)
        max_share = 0 if feed.replaces_groups else _MAX_PART_OVERLAP
        return sorted(index for index, share in overlaps if share > max_share)

    def _require_one_version(
        self, files: list[StagedFile], delivery: Delivery, settings: FeedSettings
    ) -> None:
        """Where absence removes rows, the files must be all parts of one version of the table."""
        feed = settings.feed
        refused = [file.result.file for file in files if file.result.refusal]
        if feed.replaces_groups and refused and delivery.order != "unknown":
            raise DataError(f"it is one table with {refused[0]}. Correct or remove that file.")
        removes_rows = feed.default_mode == "snapshot" or feed.replaces_groups
        is_doubtful = removes_rows and settings.mode is None and delivery.order == "unknown"
        if is_doubtful and (indices := self._find_repeating_files(files)):
            raise DataError(
                f"{files[indices[0]].result.file} repeats most of another new file, so the two may "
                "be versions, and their names do not say which is newer. Put a date such as "
                "2026-06-01 in each name, or remove the older one. If they are parts of one table, "
                f'set under [feeds.{feed.name}] in tripmix.toml: mode = "snapshot"'
            )

    def _build_context(self, delivery: Delivery, settings: FeedSettings) -> DeliveryContext:
        context = DeliveryContext(settings, has_unknown_order=delivery.order == "unknown")
        loads = [r for r in self._records if r.is_active and r.source.feed == settings.feed.name]
        if settings.resolve_mode() or not loads:
            return context
        series = set(map(get_series, delivery.names))
        related = [record for record in loads if get_series(record.source.file) in series]
        previous = (
            [record for record in related if record.source.file in delivery.names] or related
        )[-1:]
        return replace(
            context,
            is_named_as_newer=compare_names(delivery.names[0], loads[-1].source.file, settings)
            == 1,
            previous_loads=[r for r in related if r.delivery_id == previous[0].delivery_id],
        )
