"""The command line. Commands import what they need when they run, so that look-ups start fast."""

import io
import os
import signal
import sys
import threading
from importlib.metadata import version
from itertools import takewhile
from typing import Annotated

import typer

from tripmix.cli import backfill, feeds, lookups, quarantine, runs, servers, status, upkeep
from tripmix.cli.failures import run_and_exit
from tripmix.cli.output import set_up_logging
from tripmix.platforms import require_supported_platform

app = typer.Typer(
    help="Package lists for every tourist and destination similarities for every market.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    runs.demo,
    feeds.init,
    feeds.validate,
    feeds.ingest,
    quarantine.quarantine,
    runs.run,
    backfill.backfill,
    runs.evaluate,
    status.status,
    lookups.recommend,
    lookups.similar,
    lookups.export,
    servers.dashboard,
    servers.serve,
    upkeep.rollback,
    upkeep.repair,
    upkeep.unload,
    upkeep.prune,
    upkeep.forget,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print("tripmix", version("tripmix"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def _interrupt_again(unraisable: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, or in JAX's garbage collector hook."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(unraisable)


def _run_command() -> int | None:
    require_supported_platform()
    return app(prog_name="tripmix", standalone_mode=False)


def main() -> None:
    sys.unraisablehook = _interrupt_again
    set_up_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    run_and_exit(_run_command, "--json" in takewhile("--".__ne__, sys.argv[1:]))
