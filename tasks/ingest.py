"""Files into the warehouse."""

import logging
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tripmix.ingest.pipeline import IngestResult, finish_ingest, plan_ingest
from tripmix.ingest.planning import PendingFile, Plan
from tripmix.ingest.results import raise_refusals
from tripmix.ingest.sources import Input
from tripmix.ingest.staged_file import StagedFile
from tripmix.ingest.staging import stage_file
from tripmix.operations.status import summarise
from tripmix.orchestration.declare import step
from tripmix.report.quality import quality_section
from tripmix.settings.schema import Settings
from tripmix.tasks.reports import attach
from tripmix.warehouse.connection import open_warehouse
from tripmix.workspace import Workspace

log = logging.getLogger(__name__)


def load_feeds(
    workspace: Workspace, settings: Settings, inputs: list[Input] | Input | None, scratch: Path
) -> IngestResult:
    """The three steps below, with which every flow begins."""
    sources = [inputs] if isinstance(inputs, Input) else inputs or []
    with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as downloads:
        plan = find_files(workspace, settings, sources, Path(downloads))
        staged = [check_file(file, settings, workspace, scratch) for file in plan.pending]
    return load_warehouse(workspace, settings, plan, staged)


@step("Find new files")
def find_files(
    workspace: Workspace, settings: Settings, inputs: Sequence[Input], scratch: Path
) -> Plan:
    return plan_ingest(workspace, settings, inputs, scratch)


@step("Check a file", "Check {pending.file.path.name}")
def check_file(
    pending: PendingFile, settings: Settings, workspace: Workspace, scratch: Path
) -> StagedFile:
    return stage_file(pending, settings.feeds, workspace, scratch)


@step("Load the warehouse")
def load_warehouse(
    workspace: Workspace, settings: Settings, plan: Plan, staged: list[StagedFile]
) -> IngestResult:
    """Fails if a file is refused for the first time, after attaching the data quality report."""
    ingest = finish_ingest(workspace, settings, plan, staged)
    unmatched = [result.file for result in ingest.files if result.status == "not a feed"]
    with open_warehouse(workspace, settings) as db:
        summarise(workspace, settings, db, unmatched)  # for `status`, while the snapshot is taken
    for result in ingest.files:
        if (
            result.status in ("refused earlier", "not a feed", "still being written")
            or result.problems
            or (result.notes and result.status != "loaded")
        ):
            log.warning("%s", result)
        elif result.status == "loaded":
            log.info("%s", result)
    if any(result.status == "refused" for result in ingest.files):
        attach(quality_section(ingest))
    raise_refusals(ingest.files)
    return ingest
