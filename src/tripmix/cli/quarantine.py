"""The quarantine command."""

import json
from typing import Annotated

import typer

from tripmix.cli.options import JsonOption, WorkspaceOption
from tripmix.cli.output import print_json, print_table
from tripmix.workspace import Workspace

_ROWS_SHOWN = 50


def quarantine(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A feed, or part of a file's name.")
    ] = None,
    with_earlier: Annotated[
        bool, typer.Option("--all", help="Also the rows of files' earlier versions.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"By default {_ROWS_SHOWN}, and with --json all."),
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the bad rows, with file, line and reason. A corrected file loads them."""
    from tripmix.operations.access import require_workspace
    from tripmix.warehouse import load_log
    from tripmix.warehouse.connection import inspect_warehouse

    require_workspace(home := Workspace.locate(workspace))
    with inspect_warehouse(home, home.settings()) as db:
        most = limit or (None if as_json else _ROWS_SHOWN)
        count, earlier, rows = load_log.list_quarantined_rows(db, name, with_earlier, most)
    if as_json:
        print_json({"count": count, "rows": rows})
        return
    print_table(
        [
            {
                "file": ", ".join(filter(None, (row["file"], row["place"]))),
                "line": row["line"],
                "reason": row["reason"],
                "written": json.dumps([*row["written"].values()], ensure_ascii=False)[1:-1][:120],
            }
            for row in rows
        ]
    )
    more = f", of which these are the first {len(rows):,} (--limit)" * (len(rows) < count)
    print(f"Rows in quarantine: {count:,}{more}.")
    if earlier and not with_earlier:
        print(f"Files had {earlier:,} more before they were corrected or overwritten (--all).")
