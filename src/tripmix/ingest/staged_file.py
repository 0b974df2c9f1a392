"""A validated file whose rows wait as Parquet, and their transfer into the warehouse."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tripmix import sql
from tripmix.errors import DataError
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.parsing.currencies import require_rates
from tripmix.ingest.planning import PendingFile
from tripmix.ingest.results import FileResult, Status
from tripmix.settings.feeds import Feeds
from tripmix.warehouse import load_log
from tripmix.warehouse.connection import Connection
from tripmix.warehouse.load_log import LoadRecord, RowCounts


@dataclass(frozen=True)
class StagedFile:
    pending: PendingFile
    result: FileResult
    directory: Path | None = None
    """It holds clean-*.parquet and quarantine-*.parquet, unless the file is refused."""
    bad_keys: list[str | None] = field(default_factory=list)
    nested: StagedFile | None = None
    """The rows of another feed that one of its columns holds."""

    @property
    def results(self) -> list[FileResult]:
        return [self.result, *(self.nested.results if self.nested else [])]

    def refuse(self, reason: str) -> StagedFile:
        status: Status = "refused earlier" if self.pending.was_refused else "refused"
        result = FileResult(self.result.file, self.result.feed, status, refusal=reason)
        return StagedFile(self.pending, result)

    def check_against_log(self, records: Sequence[LoadRecord], settings: Feeds) -> StagedFile:
        """Return the file, refused if it has a renamed column or a currency with no rate."""
        source = self.pending.source
        mapping = ColumnMapping(FEEDS[source.feed], settings.get_feed(source.feed).columns)
        earlier = [r.source for r in records if r.is_active and r.source.feed == source.feed]
        try:
            if source.metadata.header and not self.pending.rereads:
                headers = {tuple(other.metadata.header): other.file for other in earlier}
                mapping.require_no_renamed_column(source.metadata.header, headers)
            if source.metadata.currencies:
                currencies = load_log.collect_currencies(records).union(source.metadata.currencies)
                require_rates(currencies, settings.rates, "its and the other files'")
        except DataError as error:
            return self.refuse(str(error))
        return self

    def get_pattern(self, kind: str) -> str:
        """Return the glob of the "clean" or the "quarantine" files, as DuckDB reads it."""
        return f"{glob.escape(str(self.directory))}/{kind}-*.parquet"

    def receive_rows(self, db: Connection, record: LoadRecord) -> LoadRecord:
        """Copy the clean rows, except erased people's. Return `record` with its counts."""
        feed = FEEDS[record.source.feed]
        counts = self.result.counts
        if sql.scalar(db, "load/stage", path=self.get_pattern("clean")) and feed.person_column:
            row_count = sql.scalar(db, "load/exclude_erased", feed=feed)
            if feed.storage == "bookings":
                row_count = sql.scalar(db, "load/blank_erased_travellers")
            erased_count = counts.loaded - row_count
            counts += RowCounts(loaded=-erased_count, skipped=erased_count)
        if feed.storage != "events":
            sql.run(db, "load/receive", feed=feed, load_id=record.load_id, bad_keys=self.bad_keys)
        return replace(record, counts=counts)

    def record_load(self, db: Connection, record: LoadRecord) -> LoadRecord:
        """Store the quarantined rows, except erased people's, and the record."""
        if record.counts.quarantined:
            values = {"load_id": record.load_id, "file": record.source.file}
            erased = sql.scalar(
                db, "load/quarantine", path=self.get_pattern("quarantine"), **values
            )
            counts = record.counts + RowCounts(skipped=erased, quarantined=-erased)
            record = replace(record, counts=counts)
        load_log.write_record(db, record)
        return record

    def build_result(self, record: LoadRecord) -> FileResult:
        if record.refusal:
            return self.result
        return replace(self.result, status="loaded", counts=record.counts)
