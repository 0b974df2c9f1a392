"""The backfill command, and its dry run."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated

import typer

from tripmix.cli.options import DryRunOption, InputsOption, JsonOption, WorkspaceOption, parse_date
from tripmix.cli.output import print_json
from tripmix.cli.runs import run_on_inputs
from tripmix.workspace import Workspace


def backfill(
    first: Annotated[date, typer.Option("--from", parser=parse_date, metavar="DATE")],
    last: Annotated[date, typer.Option("--to", parser=parse_date, metavar="DATE")],
    inputs: InputsOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also rebuild what is up to date.")
    ] = False,
    dry_run: DryRunOption = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build every Monday of a range, both ends included, that is missing, failed or stale."""
    from tripmix.operations.planning import backfill_weeks

    home = Workspace.locate(workspace)
    wanted = backfill_weeks(first, last, home.settings())
    if dry_run:
        _show_plan(home, wanted, inputs or [], force, as_json)
        return
    built = run_on_inputs("backfill", workspace, inputs, from_date=first, to_date=last, force=force)
    if as_json:
        print_json({"weeks": list(map(str, wanted)), "published": list(map(str, built))})
    else:
        print(f"Published {len(built):,} of {len(wanted):,} weeks in {home.releases}")
        if len(built) < len(wanted):
            print("The others are up to date, or before the first event.")


def _show_plan(
    home: Workspace, wanted: Sequence[date], inputs: list[str], force: bool, as_json: bool
) -> None:
    from tripmix.operations.planning import files_to_load, plan_backfill

    settings = home.settings()
    files = files_to_load(home, settings, inputs)
    rows = [
        {
            "as_of": str(week.as_of),
            "action": "build" if week.is_due(force) else "skip",
            "state": week.state,
            "reason": week.reason or ("forced" if force and week.state == "published" else None),
        }
        for week in plan_backfill(home, settings, wanted)
    ]
    if as_json:
        print_json({"files_to_load": files, "weeks": rows})
        return
    for row in rows:
        reason = f": {' '.join(row['reason'].split())}" if row["reason"] else ""
        print(f"{row['as_of']}  {row['action']:<5}  {row['state']}{reason}")
    print(
        f"{sum(row['action'] == 'build' for row in rows):,} of {len(rows):,} weeks would be built."
    )
    if files:
        print(
            f"{len(files):,} new files, such as {files[0]}, would be loaded first and may make "
            "more weeks stale. `tripmix ingest` loads them now."
        )
