"""The task decorator and the flow class that all of tripmix's tasks and flows use."""

import inspect
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from prefect import Flow, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TaskRunContext
from prefect.logging.handlers import APILogHandler

from tripmix.errors import is_interrupt
from tripmix.ingest.urls import redact_url
from tripmix.orchestration.heap import return_freed_memory
from tripmix.orchestration.liveness import tag_flow_run
from tripmix.orchestration.recording import recorded, started_tasks
from tripmix.orchestration.url_redaction import redact_error, redact_record
from tripmix.workspace import Workspace

log = logging.getLogger("tripmix")
_timings: ContextVar[dict[str, float]] = ContextVar("timings")


class WorkspaceFlow[**P, R](Flow[P, R]):
    """A flow with a `workspace` parameter. Called with no server set, it is recorded there."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        arguments = {k: v for k, v in kwargs.items() if k not in ("return_state", "wait_for")}
        parameters = inspect.signature(self.fn).bind(*args, **arguments).arguments
        workspace = Workspace.locate(parameters.get("workspace"))
        with recorded(workspace), tag_flow_run(workspace):
            return super().__call__(*args, **kwargs)

    def validate_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return _translate_errors(partial(super().validate_parameters, parameters))

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Redact what Prefect stores. The flow itself receives the original values."""
        return _redact_urls(super().serialize_parameters(parameters))


def _redact_urls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redact_urls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_urls(item) for item in value]
    return redact_url(value) if isinstance(value, str) else value


def workspace_flow[**P, R](name: str, run_name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    return lambda work: WorkspaceFlow(work, name, flow_run_name=run_name, persist_result=False)


def step[**P, R](name: str, run_name: str | None = None) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task that is logged and timed. `run_name` may use the task's parameters."""

    def declare(work: Callable[P, R]) -> Task[P, R]:
        @wraps(work)
        def timed(*args: P.args, **kwargs: P.kwargs) -> R:
            return _run_step(name, partial(work, *args, **kwargs))

        return Task(
            timed,
            name=name,
            task_run_name=run_name or name,
            cache_policy=NO_CACHE,
            persist_result=False,
        )

    return declare


def _run_step[R](name: str, work: Callable[[], R]) -> R:
    """Apart from `step`, whose wrapper is pickled by value when a task goes to a worker."""
    context, start = TaskRunContext.get(), time.perf_counter()
    label = context.task_run.name if context else name
    if context:
        started_tasks.get([]).append(context.task_run.id)
    log.info("%s", label)
    result = _translate_errors(work)
    return_freed_memory()
    timings = _timings.get({})
    timings[label] = round(timings.get(label, 0) + time.perf_counter() - start, 3)
    return result


def _translate_errors[R](work: Callable[[], R]) -> R:
    try:
        return work()
    except Exception as error:
        replacement = KeyboardInterrupt() if is_interrupt(error) else redact_error(error)
        if replacement is error:
            raise
    raise replacement  # outside the handler, so that the original is not its context


@contextmanager
def timings() -> Iterator[dict[str, float]]:
    """Yields the seconds that each step within has taken so far."""
    token = _timings.set({})
    try:
        yield _timings.get()
    finally:
        _timings.reset(token)


def _send_logs_to_prefect() -> None:
    handler = APILogHandler()
    handler.addFilter(lambda _: bool(FlowRunContext.get() or TaskRunContext.get()))
    handler.addFilter(redact_record)
    log.addHandler(handler)
    log.setLevel(log.level or logging.INFO)
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(redact_record)


_send_logs_to_prefect()
