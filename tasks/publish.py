"""The audit of a finished build, and its publication."""

from pathlib import Path

from prefect import runtime

from tripmix import weeks
from tripmix.data_contracts.audit import audit_release
from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.operations.blocked_weeks import unblock_weeks
from tripmix.operations.drift import DriftResult
from tripmix.orchestration.declare import step
from tripmix.release import store
from tripmix.release.manifest import write_manifest
from tripmix.settings.schema import Settings
from tripmix.tasks.snapshot import Snapshot
from tripmix.workspace import Workspace


def published_methods(
    lists: ListEvaluation | None, destinations: DestinationEvaluation | None
) -> dict[str, str | None]:
    return {
        "packages": lists.method if lists else None,
        "destinations": destinations.method if destinations else None,
    }


@step("Audit the release")
def audit(snapshot: Snapshot, settings: Settings) -> None:
    audit_release(snapshot.build, settings.lists, snapshot.week is not None, settings.destinations)


@step("Publish the release")
def publish(
    workspace: Workspace,
    settings: Settings,
    snapshot: Snapshot,
    lists: ListEvaluation | None,
    destinations: DestinationEvaluation | None,
    drift: DriftResult,
    notes: list[str],
    timings: dict[str, float],
) -> Path:
    tuning = destinations.tuning if destinations else None
    write_manifest(
        snapshot.build,
        snapshot.as_of,
        settings,
        **snapshot.provenance,
        methods=published_methods(lists, destinations),
        w=tuning.w if tuning else None,
        borrowing=tuning.borrowing._asdict() if tuning else None,
        drift=drift.to_manifest(),
        notes=notes,
        flow_run=runtime.flow_run.id,
        timings=timings,
    )
    release = store.publish_build(
        workspace, snapshot.build, snapshot.as_of, weeks.today(settings.timezone)
    )
    unblock_weeks(workspace, snapshot.as_of)
    return release
