"""The task runners that build weeks concurrently: local processes, or a Dask cluster."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from multiprocessing import parent_process
from typing import Any

from prefect import Task
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture
from prefect.settings import get_current_settings
from prefect.task_runners import ProcessPoolTaskRunner, TaskRunner, ThreadPoolTaskRunner

from tripmix.errors import ClusterError, UsageError
from tripmix.orchestration.prefect_internals import create_message_processor_factory
from tripmix.orchestration.proxies import bypass_proxy, is_loopback
from tripmix.parallel import cores
from tripmix.settings.schema import BackfillSettings

_MAX_DEFAULT_WORKERS = 4

log = logging.getLogger(__name__)


def get_worker_count(settings: BackfillSettings) -> int:
    return settings.workers or min(cores(), _MAX_DEFAULT_WORKERS)


@contextmanager
def open_task_runner(
    settings: BackfillSettings, week_count: int, isolate: bool = False
) -> Iterator[TaskRunner]:
    """With `isolate`, a single worker is a process of its own instead of a thread."""
    runner: TaskRunner
    worker_count = min(week_count, get_worker_count(settings))
    if settings.dask_address:
        runner = _create_dask_runner(settings.dask_address)
    elif worker_count == 1 and not isolate:
        runner = ThreadPoolTaskRunner(1)
    else:
        factories = [create_message_processor_factory()]
        runner = ProcessPoolTaskRunner(worker_count, factories, initializer=_initialize_worker)
    with runner:
        if settings.dask_address:
            _prepare_cluster(runner, settings.dask_address)
        yield runner


def submit_task(runner: TaskRunner, task: Task, parameters: dict[str, Any]) -> PrefectFuture:
    """New workers inherit a blocked SIGINT, so Ctrl-C during their imports prints no traceback."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        return runner.submit(task, parameters)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def is_worker_lost(error: Exception | None) -> bool:
    """Dask is optional, so its `KilledWorker` is recognised by name."""
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def _create_dask_runner(address: str) -> TaskRunner:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise UsageError(
            "backfill.dask_address needs the extra: pip install 'tripmix[dask]'."
        ) from None
    if not is_loopback(address) and is_loopback(get_current_settings().api.url or ""):
        raise UsageError(
            "Dask workers on other machines cannot reach a Prefect server on loopback. Set "
            "PREFECT_API_URL to a server that they can reach."
        )
    return DaskTaskRunner(address=address)


def _prepare_cluster(runner: Any, address: str) -> None:
    """Connect once, before any snapshot is taken, and check what the cluster has installed."""
    try:
        client = runner.client
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"backfill.dask_address={address!r} cannot be reached: {error}"
        ) from None
    expected = version("tripmix")
    versions = client.run(version, "tripmix", on_error="return")
    if not versions:
        log.warning("The Dask cluster at %s has no workers yet", address)
    try:
        versions["the scheduler"] = client.run_on_scheduler(version, "tripmix")
    except PackageNotFoundError:
        versions["the scheduler"] = None
    if hosts := [host for host, installed in versions.items() if installed != expected]:
        raise ClusterError(
            f"The Dask cluster at {address} lacks tripmix {expected} on {', '.join(hosts)}. "
            f"Install 'tripmix[dask]=={expected}' on the scheduler and on every worker."
        )
    client.run(bypass_proxy, get_current_settings().api.url or "")


def _initialize_worker() -> None:
    """A worker's logs go to the dashboard alone, and it exits when its parent does."""
    logging.basicConfig(format="%(message)s", handlers=[logging.NullHandler()], force=True)

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    def handle_interrupt(*_: object) -> None:
        if FlowRunContext.get():
            raise KeyboardInterrupt  # Prefect records the week's run as crashed
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, handle_interrupt)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
