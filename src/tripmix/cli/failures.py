"""Turns every failure of a command into one message, an exit status and, with --json, JSON."""

import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import NoReturn

import typer

from tripmix.cli.output import print_json, print_message
from tripmix.errors import ServerUnavailableError, TripmixError, describe, is_interrupt

_INTERRUPTED_STATUS = 130


def run_and_exit(command: Callable[[], int | None], as_json: bool) -> NoReturn:
    """Run `command`, which returns its exit status. With `as_json`, its output is buffered."""
    buffer = io.StringIO()
    error = message = None
    try:
        with redirect_stdout(buffer if as_json else sys.stdout):
            status = command() or 0
    except BaseException as caught:
        error = caught
        status, message = _report_error(error)
    try:
        if as_json:
            _print_document(buffer.getvalue(), status, message)
        print(end="", flush=True)
    except OSError as output_error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would flush again at exit
        if not status and not isinstance(output_error, BrokenPipeError):
            _report_error(output_error)
        status = status or 1
    if isinstance(error, ServerUnavailableError):  # at exit, Prefect would retry its events
        os._exit(status)
    sys.exit(status)


def _report_error(error: BaseException) -> tuple[int, str | None]:
    """Print `error` on standard error, and return the exit status and the message."""
    from tripmix.orchestration.url_redaction import redact_text

    if is_interrupt(error):
        return _INTERRUPTED_STATUS, None
    if isinstance(error, SystemExit) and not isinstance(error.code, str):
        return error.code or 0, None  # Typer exits so when a pipe is closed
    if isinstance(error, typer.TyperException) and hasattr(error, "show"):
        error.show(usage := io.StringIO())
        print_message(usage.getvalue().rstrip())
        return error.exit_code, redact_text(error.format_message())
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryException":
        message = "Out of memory. Free some, or lower backfill.workers for a backfill."
    elif isinstance(error, TripmixError | OSError):
        message = str(error) or type(error).__name__
    elif sys.flags.dev_mode:
        message = "".join(traceback.format_exception(error))
    else:
        message = f"Unexpected {describe(error)} (PYTHONDEVMODE=1 shows where it was raised)"
    print_message(f"Error: {message}")
    return getattr(error, "exit_status", 1), redact_text(message)


def _print_document(output: str, status: int, message: str | None) -> None:
    """Add `error` to the result that a failed command printed, or print it alone."""
    if not status:
        print(output, end="")
        return
    if status == _INTERRUPTED_STATUS:
        message = "Interrupted."
    document = {}
    with suppress(ValueError):
        if isinstance(result := json.loads(output), dict):
            document = result
    if message or not document:
        document["error"] = message or f"The command ended with status {status}."
    print_json(document)
