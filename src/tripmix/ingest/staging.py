"""Reads, parses and validates one file with no lock held, and stages its rows as Parquet."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tripmix.data_contracts.custom_suites import CustomExpectations
from tripmix.errors import DataError
from tripmix.ingest.column_mapping import LIST_COLUMN_ADVICE, ColumnMapping, list_leaf_names
from tripmix.ingest.digests import compute_digest
from tripmix.ingest.discovery import FeedFile
from tripmix.ingest.feeds import Feed
from tripmix.ingest.parsing.columns import ColumnParser
from tripmix.ingest.parsing.currencies import require_rates
from tripmix.ingest.parsing.nested_feeds import extract_nested_rows, has_list_cells
from tripmix.ingest.planning import PendingFile
from tripmix.ingest.readers.chunks import Chunk
from tripmix.ingest.readers.files import read_chunks
from tripmix.ingest.results import FileResult, Problem, Status
from tripmix.ingest.source_errors import ArchivedObjectError
from tripmix.ingest.staged_file import StagedFile
from tripmix.ingest.validation import Batch, RowValidator
from tripmix.parallel import one_ahead
from tripmix.settings.feeds import Feeds
from tripmix.warehouse.load_log import ReadMetadata
from tripmix.workspace import Workspace


def stage_file(
    pending: PendingFile, settings: Feeds, workspace: Workspace, scratch: Path
) -> StagedFile:
    """Stage a file below `scratch`. A refusal is in the result, and is not raised.

    The result's digest is that of the bytes that were read. A local file that changes meanwhile is
    "still being written".
    """
    file = pending.file
    source = pending.source
    signature = file.get_signature()
    is_too_recent = file.is_local and not file.is_signature_stable()
    if signature != pending.signature or is_too_recent or not file.is_local:
        try:
            digest, open_ends = compute_digest(file)
        except ArchivedObjectError as error:
            if pending.is_new_load and not pending.was_refused:
                raise
            status: Status = "refused earlier" if pending.was_refused else "already loaded"
            note = f"warning: the changed settings were not applied to it. {error}"
            return _skip_file(pending, status, note)
        if digest != source.digest and (pending.rereads or pending.truncated_load):
            return _skip_file(pending, "still being written")  # those loads have other content
        pending = replace(pending, source=replace(source, digest=digest, open_ends=open_ends))
    unread = StagedFile(pending, FileResult(source.file, source.feed, "valid"))
    try:
        staged = _validate_file(unread, settings, workspace, scratch / uuid.uuid4().hex)
    except DataError as error:
        staged = unread.refuse(str(error))
    pa.default_memory_pool().release_unused()
    if file.get_signature() != signature or (
        is_too_recent and compute_digest(file).digest != pending.source.digest
    ):
        return _skip_file(pending, "still being written")
    return staged


def _skip_file(pending: PendingFile, status: Status, *notes: str) -> StagedFile:
    source = pending.source
    return StagedFile(pending, FileResult(source.file, source.feed, status, notes=[*notes]))


def _validate_file(
    unread: StagedFile, settings: Feeds, workspace: Workspace, directory: Path
) -> StagedFile:
    feed = unread.pending.file.feed
    reader = _BatchReader(unread.pending.file, settings, directory)
    while True:  # twice, if a late row decides the order of day and month or the decimal mark
        validator = _create_validator(feed, settings, workspace, directory)
        if feed.storage == "events" and not validator.custom_expectations.need_whole_file:
            for batch in one_ahead(reader.read_batches()):
                clean_rows = validator.add_batch(batch)
            if reader.parser.resolve_formats():
                break
        else:
            batch = _concat_batches(list(reader.read_batches()))
            if reader.parser.resolve_formats():
                clean_rows = validator.add_batch(batch)
                break
    validator.require_few_bad_rows()
    require_rates(validator.currencies, settings.rates, "its")
    notes = validator.suggest_status_settings() + reader.list_notes()
    if feed.name == "itineraries" and has_list_cells(clean_rows):
        notes.insert(0, f"warning: each landscape_id looks like a list. {LIST_COLUMN_ADVICE}")
    staged = _complete(unread, validator, reader.metadata, notes)
    if not feed.nested or clean_rows[feed.nested.column].isna().all():
        return staged
    try:
        validator = _validate_nested_rows(
            feed, clean_rows, settings, workspace, directory / "nested"
        )
    except DataError as error:
        raise DataError(
            f"in its column {feed.nested.column}, {error}\n  To ignore that column, set "
            f'{feed.nested.column} = "" under [feeds.{feed.name}.columns].'
        ) from None
    source = replace(unread.pending.source, feed=feed.nested.feed, open_ends={})
    result = FileResult(f"{source.file}, column {feed.nested.column}", source.feed, "valid")
    nested = StagedFile(replace(unread.pending, source=source), result)
    return replace(staged, nested=_complete(nested, validator, ReadMetadata(), []))


@dataclass
class _BatchReader:
    """Yields a file as typed batches, and records how it was read."""

    file: FeedFile
    settings: Feeds
    scratch: Path
    metadata: ReadMetadata = field(default_factory=ReadMetadata)
    _footer_lines: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._feed_settings = self.settings.get_feed(self.file.feed.name)
        self._mapping = ColumnMapping(self.file.feed, self._feed_settings.columns)
        self.parser = ColumnParser(self.file.feed, self._feed_settings)

    def read_batches(self) -> Iterator[Batch]:
        feed = self.file.feed
        row_count = 0
        self._footer_lines = []
        # A JSON record may omit fields, so an optional column is missing only if no chunk has it.
        columns: dict[str, None] = {}
        needs_columns = False
        for chunk in one_ahead(read_chunks(self.file, self._feed_settings, self.scratch)):
            self._footer_lines += chunk.footer_lines
            columns |= dict.fromkeys(chunk.rows)
            encoding = self.metadata.encoding if chunk.encoding == "ascii" else chunk.encoding
            header = chunk.header if "".join(chunk.header) else self.metadata.header
            self.metadata = ReadMetadata(encoding or chunk.encoding, header, columns=[*columns])
            rows = self._parse_chunk(chunk)
            needs_columns |= not _has_only_cancellations(rows, chunk, feed) and len(rows) > 0
            index = pd.RangeIndex(row_count, row_count := row_count + len(rows))
            keys = {
                *chunk.malformed_keys,
                *[None] * bool(chunk.malformed_lines and feed.key[0] not in chunk.rows),
            }
            dropped_count = len(chunk.footer_lines) + chunk.filtered_count
            yield Batch(
                rows.set_axis(index), [chunk.rows.set_axis(index)], frozenset(keys), dropped_count
            )
        if needs_columns and (missing := self._mapping.find_missing(columns)):
            raise self._mapping.build_missing_column_error(self.metadata.header, missing)

    def list_notes(self) -> list[str]:
        feed = self.file.feed
        header = self.metadata.header
        used = [header[index] for index in self._mapping.find_indices(header).values()]
        used += [f"_airbyte_data.{name}" for name in used]
        unread = [name for name in list_leaf_names(header) if name not in used]
        notes = []
        if unread:
            notes.append(f"columns not read: {', '.join(unread)[:300]}")
            if absent := [name for name in feed.columns if name not in self.metadata.columns]:
                notes.append(f"[feeds.{feed.name}.columns] can map them to: {', '.join(absent)}")
        if lines := self._footer_lines:
            notes.append(str(Problem("skipped as a footer", len(lines), lines[:5])))
        return notes

    def _parse_chunk(self, chunk: Chunk) -> pd.DataFrame:
        feed = self.file.feed
        try:
            rows = self.parser.parse_chunk(chunk.rows)
            is_well_formed = ~rows.index.isin(chunk.malformed_lines)
            rows = rows.assign(line=rows.index, place=chunk.part_name, fits_header=is_well_formed)
            if {*feed.required} - {*chunk.rows} and not _has_only_cancellations(rows, chunk, feed):
                missing = self._mapping.find_missing([*chunk.rows])
                raise self._mapping.build_missing_column_error(chunk.header, missing)
        except DataError as error:
            raise (
                DataError(f"in {chunk.part_name}, {error}") if chunk.part_name else error
            ) from None
        return rows


def _has_only_cancellations(rows: pd.DataFrame, chunk: Chunk, feed: Feed) -> bool:
    """Whether the rows need no other columns than their key and their status."""
    return (
        feed.storage == "bookings"
        and "status" in chunk.rows
        and ("booking_id" in chunk.rows or {*feed.required} <= {*chunk.rows})
        and not (rows["status"][rows["fits_header"]] == "live").any()
    )


def _concat_batches(batches: Sequence[Batch]) -> Batch:
    return Batch(
        pd.concat([batch.rows for batch in batches]),
        [piece for batch in batches for piece in batch.raw_pieces],
        frozenset().union(*(batch.malformed_keys for batch in batches)),
        sum(batch.dropped_count for batch in batches),
    )


def _create_validator(
    feed: Feed, settings: Feeds, workspace: Workspace, directory: Path
) -> RowValidator:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    expectations = CustomExpectations.from_files(workspace.suites(feed.name), feed)
    return RowValidator(settings.get_feed(feed.name), expectations, directory)


def _validate_nested_rows(
    parent: Feed, parent_rows: pd.DataFrame, settings: Feeds, workspace: Workspace, directory: Path
) -> RowValidator:
    feed, raw_rows = extract_nested_rows(parent, parent_rows, settings.get_feed(parent.name))
    origins = parent_rows.loc[raw_rows.index, ["line", "place"]].reset_index(drop=True)
    parser = ColumnParser(feed, settings.get_feed(feed.name))
    rows = parser.parse_table(raw_rows.set_axis(origins["line"])).reset_index(drop=True)
    validator = _create_validator(feed, settings, workspace, directory)
    validator.add_batch(
        Batch(rows.assign(**origins, fits_header=True), [raw_rows.set_axis(rows.index)])
    )
    validator.require_few_bad_rows()
    return validator


def _complete(
    unread: StagedFile, validator: RowValidator, metadata: ReadMetadata, notes: list[str]
) -> StagedFile:
    metadata = replace(metadata, currencies=sorted(validator.currencies))
    result = replace(
        unread.result,
        counts=validator.counts,
        problems=validator.list_problems(),
        notes=validator.notes + notes,
        encoding=metadata.encoding,
    )
    pending = replace(unread.pending, source=replace(unread.pending.source, metadata=metadata))
    return StagedFile(pending, result, validator.output_directory, [*validator.bad_keys])
