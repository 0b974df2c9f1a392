"""The status command."""

from itertools import groupby
from typing import Annotated, Any

import typer

from tripmix.cli.options import JsonOption, WorkspaceOption
from tripmix.cli.output import print_json, print_table
from tripmix.workspace import Workspace

_ROWS_SHOWN = 10


def status(
    check: Annotated[
        bool, typer.Option("--check", help="Exit with status 1 if there is a problem.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the weeks, the loads, the quarantine and how fresh the feeds are."""
    from tripmix.operations import status as operation
    from tripmix.operations.access import require_workspace

    home = Workspace.locate(workspace)
    require_workspace(home)
    report = operation.get_status(home, home.settings())
    (print_json if as_json else _show)(report)
    if check and report["problems"]:
        raise typer.Exit(1)


def _show(report: dict[str, Any]) -> None:
    pinned = " (rolled back; `tripmix rollback --lift` ends that)" if report["rolled_back"] else ""
    print(f"Workspace: {report['workspace']}\nLatest release: {report['latest'] or 'none'}{pinned}")
    if report["running"]:
        print(f"Running: {report['running']}")
    if report["warehouse_busy"]:
        print(
            f"{report['warehouse_busy']} The rest is as read at {report['read_at'] or 'no time'}."
        )
    for feed, day in report["freshness"].items():
        print(f"Last of the {feed}: {day}")
    _section("Weeks", _spans(report["weeks"]))
    damaged_builds = [
        {"build": name, "damage": text} for name, text in report["damaged_builds"].items()
    ]
    _section("Damaged builds; `tripmix prune` deletes those that are replaced", damaged_builds)
    loads = [
        {name: value for name, value in load.items() if name not in ("refusal", "encoding")}
        | {"loaded_at": load["loaded_at"][:16].replace("T", " ")}
        for load in report["loads"]
    ]
    more = f", the last {_ROWS_SHOWN} of {len(loads):,}" if len(loads) > _ROWS_SHOWN else ""
    _section(f"Loads (times in UTC){more}", loads[-_ROWS_SHOWN:])
    bad = [row | {"lines": ", ".join(map(str, row["lines"]))} for row in report["quarantine"]]
    _section(f"Quarantine, {sum(row['rows'] for row in bad):,} rows", bad[:_ROWS_SHOWN])
    strays = [{"file": file} for file in report["passed_over"]]
    _section(
        f"Named as no feed, so passed over by the last run, {len(strays):,}", strays[:_ROWS_SHOWN]
    )
    print("\nProblems:" if report["problems"] else "\nNo problems.")
    for problem in report["problems"]:
        print(f"  {problem}")


def _spans(weeks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Weeks in a row that are alike share a line."""
    spans = []
    for (state, reason), group in groupby(weeks, lambda week: (week["state"], week["reason"])):
        days = [week["as_of"] for week in group]
        ends = " to ".join(dict.fromkeys([days[0], days[-1]]))
        spans.append({"as_of": ends, "weeks": len(days), "state": state, "reason": reason})
    return spans


def _section(title: str, rows: list[dict[str, Any]]) -> None:
    if rows:
        print(f"\n{title}:")
        print_table(rows)
