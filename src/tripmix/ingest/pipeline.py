"""The three steps of an ingest: plan, stage each file, and load. Staging holds no lock."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from tripmix.ingest.deliveries import get_series
from tripmix.ingest.digests import DigestCache
from tripmix.ingest.loading import load_files
from tripmix.ingest.planning import PendingFile, Plan, exclude_loaded_files, plan_all_files
from tripmix.ingest.results import FileResult, Problem
from tripmix.ingest.sources import (
    Input,
    LocalFile,
    find_files_open_for_writing,
    get_log_name,
    make_absolute,
)
from tripmix.ingest.staged_file import StagedFile
from tripmix.ingest.urls import is_url
from tripmix.progress import progress
from tripmix.settings.schema import Settings
from tripmix.warehouse import load_log
from tripmix.warehouse.connection import open_warehouse
from tripmix.warehouse.load_log import RowCounts
from tripmix.workspace import Workspace


@dataclass(frozen=True)
class IngestResult:
    """What one ingest did, and the state of the warehouse after it."""

    files: list[FileResult]
    totals: dict[str, tuple[int, RowCounts]]
    """By feed: the number of its files, and what became of their rows."""
    quarantine: list[tuple[str, Problem]]

    @property
    def refusals(self) -> list[str]:
        return [str(result) for result in self.files if result.refusal]


def resolve_inputs(
    inputs: Sequence[Input], workspace: Workspace, settings: Settings
) -> list[Input]:
    """Return `inputs`, or if there are none, the inbox and `feeds.inputs`."""
    configured = [make_absolute(source, workspace.root) for source in settings.feeds.inputs]
    return list(inputs) or [*([workspace.inbox] if workspace.inbox.exists() else []), *configured]


@contextmanager
def open_preview_scratch(workspace: Workspace, inputs: Sequence[Input]) -> Iterator[Path]:
    """Yield a private directory for a command that stores nothing and creates no workspace.

    Downloads go into the workspace if it is writable, so that they are removed after a kill.
    """
    uses_workspace = (
        any(map(is_url, inputs)) and workspace.internal.is_dir() and workspace.is_writable
    )
    with workspace.scratch() if uses_workspace else TemporaryDirectory() as scratch:
        yield Path(scratch)


def plan_ingest(
    workspace: Workspace,
    settings: Settings,
    inputs: Sequence[Input],
    scratch: Path,
    retry: Collection[Input] = (),
) -> Plan:
    """Return the files to read. A file in `retry` is read even if it was refused or unloaded.

    New remote files are downloaded to `scratch`, which must exist until they are staged.
    """
    workspace.create()
    digests = DigestCache(workspace)
    inputs = resolve_inputs(inputs, workspace, settings)
    plan = plan_all_files(inputs, workspace, settings, digests, scratch)
    digests.save()
    with open_warehouse(workspace, settings) as db:
        records = load_log.read_records(db)
    names = {get_log_name(source, workspace.root) for source in retry}
    plan = exclude_loaded_files(plan, records, settings, names)
    open_paths = find_files_open_for_writing() if plan.pending else set()
    return _defer_files(
        plan, [file for file in plan.pending if _is_open(file, open_paths)], settings
    )


def stage_files(
    files: Sequence[PendingFile], workspace: Workspace, settings: Settings, scratch: Path
) -> list[StagedFile]:
    staged = []
    with progress("Checking files", len(files)) as advance:
        for file in files:
            from tripmix.ingest.staging import stage_file  # its imports take seconds

            staged.append(stage_file(file, settings.feeds, workspace, scratch))
            advance(1)
    return staged


def finish_ingest(
    workspace: Workspace,
    settings: Settings,
    plan: Plan,
    staged: Sequence[StagedFile],
    now: datetime | None = None,
) -> IngestResult:
    """Load the staged files. The result also lists refused files that still exist elsewhere."""
    changed = [file.pending for file in staged if file.result.status == "still being written"]
    plan = _defer_files(plan, changed, settings)
    ready = {(pending.source.feed, pending.source.file) for pending in plan.pending}
    staged = [file for file in staged if (file.result.feed, file.result.file) in ready]
    unread = [file.result for file in staged if not file.directory and not file.result.refusal]
    staged = [file for file in staged if file.directory or file.result.refusal]
    with open_warehouse(workspace, settings) as db:
        results = load_files(db, staged, settings.feeds, now or datetime.now(UTC))
        results += unread + plan.skipped
        records = load_log.read_records(db)
        quarantine = [(row[0], Problem(*row[1:])) for row in load_log.summarize_quarantine(db)]
    listed = {result.file for result in results}
    latest = {record.source.file: record for record in records if not record.parent_load_id}
    results += [
        FileResult(name, record.source.feed, "refused earlier", refusal=record.refusal)
        for name, record in latest.items()
        if record.refusal and name not in listed and (workspace.root / name).exists()
    ]
    return IngestResult(results, load_log.compute_totals(records), quarantine)


def _is_open(pending: PendingFile, open_paths: Collection[Path]) -> bool:
    locations = (part.location for part in pending.file.parts)
    return any(
        isinstance(file, LocalFile) and file.path.resolve() in open_paths for file in locations
    )


def _defer_files(plan: Plan, unfinished: Sequence[PendingFile], settings: Settings) -> Plan:
    """Skip the files that are still being written, and the other files of their deliveries."""

    def is_deferred(pending: PendingFile) -> bool:
        source = pending.source
        names = [file.source.file for file in unfinished if file.source.feed == source.feed]
        if pending.file.feed.storage == "events":
            return source.file in names
        is_snapshot = settings.feeds.get_feed(source.feed).resolve_mode() == "snapshot"
        return any(is_snapshot or get_series(name) == get_series(source.file) for name in names)

    deferred = [pending.source for pending in plan.pending if is_deferred(pending)]
    results = [FileResult(source.file, source.feed, "still being written") for source in deferred]
    return Plan([file for file in plan.pending if not is_deferred(file)], plan.skipped + results)
