"""The drift check of a finished build."""

import logging
import shlex

from tripmix.errors import DataError
from tripmix.ingest.pipeline import IngestResult
from tripmix.operations.blocked_weeks import block_week, get_report_path
from tripmix.operations.drift import DriftResult, describe_change, detect_drift
from tripmix.orchestration.declare import step
from tripmix.report.drift import build_drift_section
from tripmix.report.page import render_page
from tripmix.report.quality import quality_section
from tripmix.settings.schema import Settings
from tripmix.tasks.reports import attach
from tripmix.tasks.snapshot import Snapshot
from tripmix.workspace import Workspace

log = logging.getLogger(__name__)


@step("Check for drift")
def check_drift(
    workspace: Workspace,
    settings: Settings,
    snapshot: Snapshot,
    ingest: IngestResult,
    acceptance_code: str | None,
) -> DriftResult:
    """If the week is blocked, record that, attach the reports and raise `DataError`."""
    as_of = snapshot.as_of
    drift = detect_drift(
        workspace, settings, snapshot.build, as_of, snapshot.input_profile, acceptance_code
    )
    if acceptance_code and not drift.accepted_metrics:
        log.warning(
            "The code %s matches no change as of %s, and is ignored", acceptance_code, as_of
        )
    if not drift.is_blocked:
        for note in drift.list_notes():
            log.warning("%s", note)
        return drift

    # A scheduled run's directory and environment are not the user's, so the path is always given.
    command = (
        f"tripmix run --as-of {as_of} --accept-drift {drift.acceptance_code} "
        f"--workspace {shlex.quote(str(workspace.root))}"
    )
    section = build_drift_section(drift, command)
    page = render_page(f"tripmix blocked the week as of {as_of}", [section])
    block_week(workspace, as_of, page)
    attach(section)
    attach(quality_section(ingest, snapshot.notes))
    raise DataError(
        f"Nothing was published as of {as_of}, and `latest` is unchanged, because of drift since "
        f"the build {drift.baseline}:"
        + "".join(f"\n  {describe_change(change)}" for change in drift.violations)
        + f"\nThe report is {get_report_path(workspace, as_of)}. If a feed is wrong, correct or "
        "unload it, and run again. If the changes are real, accept them with the flow parameters "
        f'as_of="{as_of}" and accept_drift="{drift.acceptance_code}", or with:\n  {command}'
    )
