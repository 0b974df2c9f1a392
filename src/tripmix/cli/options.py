"""Options that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from tripmix.errors import UsageError
from tripmix.weeks import to_date


def parse_date(text: str) -> date:
    try:
        return to_date(text)
    except UsageError as error:
        raise typer.BadParameter(str(error)) from None


WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        readable=False,  # releases.group may only pass through the directory
        help="By default $TRIPMIX_WORKSPACE, else ./tripmix-workspace.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
AsOfOption = Annotated[
    date | None,
    typer.Option(
        "--as-of", parser=parse_date, metavar="DATE", help="The release's date, as YYYY-MM-DD."
    ),
]
InputsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="PATH",
        help="A file, folder or URL to load instead of the inbox. May be repeated.",
    ),
]
SeasonOption = Annotated[
    str | None,
    typer.Option(
        "--season",
        metavar="S",
        help="A season's name, or a month in it. By default the coming one.",
    ),
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Say what would be done, and write nothing.")
]
