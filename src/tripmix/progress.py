"""Progress of long steps: a bar on a terminal, plain lines in a log."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from rich.console import Console
from rich.progress import Progress

SECONDS_BETWEEN_LINES = 10


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would close standard output and exit, although only standard error is closed."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


log = logging.getLogger(__name__)
console = _Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function, safe in any thread, that adds to the amount done."""
    on_terminal = console.file.isatty()
    lock, done, last_line = Lock(), 0, time.monotonic()
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=total)

    def advance(amount: int) -> None:
        nonlocal done, last_line
        with lock:
            done += amount
            bar.update(task, completed=done)
            if not on_terminal and time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                log.info("%s: %d%%", label, 100 * done // total)

    if on_terminal:
        with bar:
            yield advance
    else:
        yield advance
