"""Builds several weeks concurrently, each as a flow run of its own.

This process takes the snapshots, so that workers never open the warehouse.
"""

import logging
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

from prefect import Flow
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner

from tripmix.errors import ClusterError, TripmixError, describe
from tripmix.flows.week import build_week
from tripmix.ingest.pipeline import IngestResult
from tripmix.operations.states import note_outcome
from tripmix.orchestration.declare import step, timings
from tripmix.orchestration.liveness import hold_run_lock, tag_flow_run
from tripmix.orchestration.pools import (
    get_worker_count,
    is_worker_lost,
    open_task_runner,
    submit_task,
)
from tripmix.orchestration.session import Session
from tripmix.parallel import configure_native_libraries
from tripmix.progress import progress
from tripmix.tasks.snapshot import Snapshot, take_snapshot

log = logging.getLogger(__name__)


def build_weeks(run: Session, weeks: Sequence[date], loaded: IngestResult) -> dict[date, str]:
    """Return the weeks that failed, with their messages. One failure stops no other week."""
    options, outcomes = run.settings.backfill, dict[date, str | None]()
    bar: Any = create_progress_artifact(0, "backfill-progress", f"Building {len(weeks):,} weeks")

    def record_outcome(week: date, error: Exception | None) -> None:
        outcomes[week] = describe(error) if error else None
        if not error:
            log.info("Published the week as of %s", week)
        elif not isinstance(error, ClusterError):
            log.warning("The week as of %s failed: %s", week, outcomes[week])
        note_outcome(run.home, week, outcomes[week])
        advance(1)
        update_progress_artifact(bar, 100 * len(outcomes) / len(weeks))

    with progress("Building weeks", len(weeks)) as advance:
        try:
            with open_task_runner(options, len(weeks)) as runner:
                for week, error in _submit_weeks(runner, run, weeks, loaded, "weeks"):
                    if not is_worker_lost(error):
                        record_outcome(week, error)
            # A worker may have run out of memory, so its weeks are retried one at a time.
            for week in [week for week in weeks if week not in outcomes]:
                with open_task_runner(options, 1, isolate=True) as runner:
                    record_outcome(*next(_submit_weeks(runner, run, [week], loaded, "retries")))
        except ClusterError as error:
            log.warning("%s", error)
            for week in [week for week in weeks if week not in outcomes]:
                record_outcome(week, error)
    return {week: message for week, message in sorted(outcomes.items()) if message}


def listed(failed: dict[date, str]) -> str:
    """Format one line for each message, which consecutive weeks share."""
    return "".join(
        f"\n  {', '.join(map(str, weeks))}: {message}"
        for message, weeks in groupby(failed, failed.get)
    )


def _submit_weeks(
    runner: TaskRunner, run: Session, weeks: Sequence[date], loaded: IngestResult, attempt: str
) -> Iterator[tuple[date, Exception | None]]:
    """Yield each week with its error, if any. One snapshot is taken ahead of the workers."""
    in_flight: deque[tuple[date, PrefectFuture]] = deque()

    def clean_up(week: date, error: Exception | None) -> tuple[date, Exception | None]:
        shutil.rmtree(run.scratch / f"{attempt}-{week}", ignore_errors=True)
        return week, error

    def wait_for_oldest() -> tuple[date, Exception | None]:
        week, future = in_flight.popleft()
        try:
            future.result()
        except Exception as error:
            return clean_up(week, error)
        return clean_up(week, None)

    for week in weeks:
        directory = run.scratch / f"{attempt}-{week}"
        try:
            snapshot = take_snapshot(run.home, run.settings, week, directory)
            if len(in_flight) == get_worker_count(run.settings.backfill):
                yield wait_for_oldest()
            parameters = {
                "run": run,
                "snapshot": snapshot,
                "loaded": loaded,
                "directory": directory,
            }
            in_flight.append((week, submit_task(runner, run_week, parameters)))
        except (TripmixError, OSError, BrokenExecutor) as error:
            yield clean_up(week, error)
    while in_flight:
        yield wait_for_oldest()


@step("Build a week", "Build {snapshot.as_of}")
def run_week(run: Session, snapshot: Snapshot, loaded: IngestResult, directory: Path) -> Path:
    """The flow takes only the date: its parameters are stored, and the settings may name people."""
    try:
        (directory / "started").touch(exist_ok=False)
    except FileExistsError:  # Dask resubmits a dead worker's task, but that needs a new snapshot
        raise BrokenExecutor("The worker died while it built this week.") from None
    configure_native_libraries()

    def week(as_of: date) -> Path:
        with hold_run_lock(run.home), timings() as seconds:
            return build_week(run, snapshot, loaded, seconds)

    flow = Flow(week, "tripmix-week", flow_run_name="As of {as_of}", persist_result=False)
    with tag_flow_run(run.home):
        return flow(snapshot.as_of)
