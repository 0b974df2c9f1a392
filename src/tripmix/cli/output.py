"""Results go to standard output; progress and logs go to standard error."""

import json
import logging
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    import pandas as pd


class ConsoleHandler(logging.Handler):
    """Writes above a progress bar. Prefect's account of a failed run is left to the dashboard."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "py.warnings" and "DeprecationWarning" in record.getMessage():
            return  # these concern the libraries' authors, not the user
        ours = record.name.startswith("tripmix")
        about_a_run = record.name.startswith(
            ("prefect.flow_runs", "prefect.task_runs", "prefect.engine")
        )
        if ours or (record.levelno >= logging.WARNING and not about_a_run):
            warning = "Warning: " if record.levelno >= logging.WARNING else ""
            print_message(f"{self.format(record)} {warning}{record.getMessage()}")


def print_message(text: str) -> None:
    from tripmix.orchestration.url_redaction import redact_text  # most look-ups have no message
    from tripmix.progress import console

    console.print(redact_text(text))


def set_up_logging() -> None:
    """Prefect leaves the root logger alone once it has a handler with a formatter."""
    logging.basicConfig(format="%(asctime)s", datefmt="%H:%M:%S", handlers=[ConsoleHandler()])
    logging.raiseExceptions = False  # a handler that fails must not print a traceback
    logging.getLogger("tripmix").setLevel(logging.INFO)


def command_line(command: str, workspace: Path | None) -> str:
    """What to type next, for the workspace that the user named."""
    option = f" --workspace {shlex.quote(str(workspace))}" if workspace else ""
    return f"tripmix {command}{option}"


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, ensure_ascii=False))


def records(rows: pd.DataFrame | list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For JSON: numbers have at most 15 decimals, and NaN is None."""
    import pandas as pd

    return json.loads(pd.DataFrame(rows).to_json(orient="records", double_precision=15))


def print_table(rows: list[dict[str, Any]], columns: Iterable[str] = ()) -> None:
    """Aligned, with numbers to the right, and without the columns that are empty."""
    padded = []
    for name in columns or (rows[0] if rows else ()):
        values = [row.get(name) for row in rows]
        if given := [value for value in values if value is not None]:
            cells = [name, *("" if value is None else _cell(name, value) for value in values)]
            width, is_number = max(map(cell_len, cells)), isinstance(given[0], int | float)
            gaps = ((cell, " " * (width - cell_len(cell))) for cell in cells)
            padded.append([gap + cell if is_number else cell + gap for cell, gap in gaps])
    for line in zip(*padded, strict=True):
        print(("  " + "  ".join(line)).rstrip())


def _cell(column: str, value: Any) -> str:
    if column == "price":
        return f"{value:,.2f}".removesuffix(".00")
    if isinstance(value, float):
        return f"{value:.4f}"
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))  # a name must not steer the terminal
