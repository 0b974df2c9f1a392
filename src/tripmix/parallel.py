"""Threads for work that releases the GIL: NumPy, SciPy and JAX."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from contextvars import copy_context
from threading import Lock

from threadpoolctl import threadpool_limits


def cores() -> int:
    """Return the number of usable CPUs, within the affinity mask and a container's CPU quota."""
    from loky import cpu_count  # look-ups do without it

    return min(cpu_count(), os.process_cpu_count() or 1)


def configure_native_libraries() -> None:
    """Fit JAX, Arrow and BLAS to the CPU quota, and let several processes share a GPU.

    JAX reads its variables at its first computation. Child processes inherit them, and the user's
    own values take precedence. DuckDB reads the quota itself.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if (cpu_count := cores()) < (os.process_cpu_count() or 1):
        os.environ.setdefault("PJRT_NPROC", str(cpu_count))
        if "OMP_NUM_THREADS" not in os.environ:
            import pyarrow

            os.environ["OMP_NUM_THREADS"] = str(cpu_count)
            pyarrow.set_cpu_count(cpu_count)
            threadpool_limits(cpu_count)


class _OneBlasThread:
    """BLAS's setting is the whole process's, so it is lifted only when the last thread leaves."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()


def one_blas_thread() -> AbstractContextManager[None]:
    """With more, a matrix product's rounding would depend on the cores."""
    return _ONE_BLAS_THREAD


def thread_map[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, in order."""
    return list(_in_threads(work, items, None))


def both[Result, Other](
    first: Callable[[], Result], second: Callable[[], Other], at_once: bool
) -> tuple[Result, Other]:
    """Each uses the cores that the other leaves idle. An error waits until both have ended."""
    if not at_once:
        return first(), second()
    with one_blas_thread(), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(copy_context().run, first)
        other = second()
        return coming.result(), other


def one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made in a thread while the one before is in use. None ends them."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def thread_stream[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """As `thread_map`, but only a few results exist at a time."""
    return _in_threads(work, items, cores())


def _in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int | None
) -> Iterator[Result]:
    context = copy_context()
    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(lambda item: context.copy().run(work, item), items, buffersize=ahead)
