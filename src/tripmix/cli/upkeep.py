"""Commands that take something back or away."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tripmix.cli.options import DryRunOption, JsonOption, WorkspaceOption, parse_date
from tripmix.cli.output import command_line, print_json
from tripmix.errors import UsageError
from tripmix.workspace import Workspace

if TYPE_CHECKING:
    from tripmix.operations.forget import Erasure
    from tripmix.settings.schema import Settings

_MAX_IDS_SHOWN = 5


def rollback(
    as_of: Annotated[
        date | None,
        typer.Argument(
            metavar="[DATE]", parser=parse_date, help="By default the week before latest."
        ),
    ] = None,
    revision: Annotated[
        int | None, typer.Option(metavar="N", help="An earlier build of that week, or of latest's.")
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Return to the newest week.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Move `latest` to an earlier release, until a newer week is published or you lift it."""
    from tripmix import weeks
    from tripmix.operations.undo import roll_back
    from tripmix.release import layout, store

    home = Workspace.locate(workspace)
    if lift and (as_of or revision):
        raise UsageError("--lift takes no date or revision.")
    layout.try_read_manifest(store.find_build(home, None))  # refuses a newer format
    if lift:
        store.unpin_latest(home, weeks.today(home.settings().timezone))
        print(f"latest is the release as of {store.get_latest_date(home)}.")
    else:
        print(
            f"latest is {roll_back(home, as_of, revision).name}, until a newer week is published "
            f"or you run: {command_line('rollback --lift', workspace)}"
        )


def repair(workspace: WorkspaceOption = None) -> None:
    """Restore the links after a copy, apply releases.group, and repeat erasures after a restore."""
    from tripmix.operations import forget as erasure
    from tripmix.release import store

    with _held(workspace, False) as (home, settings):
        if restored_ids := erasure.find_restored_ids(home):
            erasure.forget(home, settings, restored_ids)
            print(f"Erased tourists were found in builds and erased again: {len(restored_ids):,}.")
        if not (release_dates := store.list_release_dates(home)):
            print(f"There is no release in {home.root}.")
            return
        latest = store.find_build(home, None).name
        pinned = " (rolled back)" * store.is_pinned(home)
    print(f"Weeks linked: {len(release_dates):,}. latest is {latest}{pinned}.")


def unload(
    which: Annotated[
        str, typer.Argument(metavar="FILE", help="A loaded file, or a load's number from `status`.")
    ],
    dry_run: DryRunOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Take a wrong file back, as if it had never been loaded. Of a file, its last load."""
    from tripmix.operations import undo

    with _held(workspace, dry_run) as (home, settings):
        entry = undo.unload(home, settings, which, dry_run)
    print(
        f"{'Would unload' if dry_run else 'Unloaded'} load {entry.load_id}: {entry.source.file} of "
        f"{entry.loaded_at:%Y-%m-%d %H:%M} UTC, {entry.counts.read:,} rows."
    )
    if not dry_run:
        print(
            "Runs now pass over that content; `tripmix ingest FILE` would load it again. Releases "
            "are unchanged: `tripmix status` shows which are stale."
        )


def prune(
    dry_run: DryRunOption = False, workspace: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Delete what the [retention] settings no longer keep."""
    from tripmix.operations import prune as operation

    with _held(workspace, dry_run) as (home, settings):
        plan = operation.plan_pruning(home, settings, dry_run)
        if not dry_run:
            operation.prune(home, settings, plan)
    folders = plan.builds | dict.fromkeys(plan.evaluations, "an old evaluation")
    named = {str(path.relative_to(home.root)): reason for path, reason in folders.items()}
    if as_json:
        result = {"dry_run": dry_run, "folders": named, "bytes": plan.size, "loads": plan.loads}
        cutoff = plan.search_cutoff and str(plan.search_cutoff)
        print_json(result | {"searches": {"before": cutoff} | plan.searches._asdict()})
        return
    for name, reason in named.items():
        print(f"{name}: {reason}")
    print(
        f"{'Would delete' if dry_run else 'Deleted'} {len(named):,} folders "
        f"({plan.size / 1e6:,.0f} MB), and what `unload` keeps of {len(plan.loads):,} loads."
    )
    if plan.search_cutoff:
        print(
            f"{'Would delete' if dry_run else 'Deleted'} {plan.searches.stored:,} searches before "
            f"{plan.search_cutoff}, with {plan.searches.received:,} received and "
            f"{plan.searches.quarantined:,} quarantined rows."
        )


def forget(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="A tourist_id or user_id.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A file with one id a line, or a CSV file of ids."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column of --file that has the ids.")
    ] = None,
    dry_run: DryRunOption = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="With --dry-run, write all that is held as JSON."),
    ] = None,
    lift: Annotated[
        bool, typer.Option("--lift", help="Let later loads store these ids again.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase people from the warehouse and every release, and block their ids in later loads."""
    from tripmix.ingest.id_list import read_id_list
    from tripmix.operations import forget as operation

    if not (ids or file):
        raise UsageError("Name at least one id, or a file of ids with --file.")
    if column and not file:
        raise UsageError("--column needs --file.")
    if export and (lift or not dry_run):
        raise UsageError("--export needs --dry-run, and no --lift. Export first, and then erase.")
    with _held(workspace, dry_run) as (home, settings):
        ids = [*(ids or []), *(read_id_list(file, column, settings.feeds) if file else [])]
        if lift:
            _print_lifted_ids(operation.lift_block(home, settings, ids, dry_run), dry_run, as_json)
            return
        result = operation.forget(home, settings, ids, dry_run)
        if export:
            operation.export_personal_data(home, settings, ids, export)
    if as_json:
        details = asdict(result)
        print_json(details.pop("row_counts") | details | {"dry_run": dry_run})
        return
    _print_erasure(result, len(set(ids)), dry_run, workspace)
    if export:
        print(f"Wrote the rows to {export}.")


def _print_erasure(result: Erasure, id_count: int, dry_run: bool, workspace: Path | None) -> None:
    nouns = {"bookings": "booking rows", "quarantine": "quarantined rows"}
    counts = [f"{count:,} {nouns.get(name, name)}" for name, count in result.row_counts.items()]
    ids_phrase = "this id" if id_count == 1 else f"these {id_count:,} ids"
    print(
        f"{'Would erase' if dry_run else 'Erased'} {', '.join(counts[:-1])} and {counts[-1]}, and "
        f"their lists, trips and destination pairs from {result.builds:,} builds. Later loads "
        f"{'would ' * dry_run}leave {ids_phrase} out."
    )
    for name in result.redacted_files:
        print(f"{'Would redact' if dry_run else 'Redacted'} {name}.")
    for name in result.damaged_builds:
        print(
            f"The build {name} is damaged. Its unreadable files that may hold their data "
            f"{'would be' if dry_run else 'are'} deleted. `tripmix status` names the remedy."
        )
    if result.blocked_ids:
        print(f"Erased before: {_format_ids(result.blocked_ids)}.")
    blocked_ids = set(result.blocked_ids)
    if unknown_ids := [id_ for id_ in result.unknown_ids if id_ not in blocked_ids]:
        subject = "these ids" if unknown_ids[1:] else "this id"
        print(f"Nothing had {subject}: {_format_ids(unknown_ids)}. Letter case counts.")
        if not dry_run:
            print(f"To unblock a mistyped id, run: {command_line('forget --lift ID', workspace)}")
    print("tripmix cannot reach:", *result.out_of_reach, sep="\n  ")


def _print_lifted_ids(ids: list[str], dry_run: bool, as_json: bool) -> None:
    if as_json:
        print_json({"dry_run": dry_run, "lifted_ids": ids})
    elif ids:
        print(
            f"{'Would lift' if dry_run else 'Lifted'} the block on {_format_ids(ids)}. Erased rows "
            "return only with a file that is loaded from now on."
        )
    else:
        print("None of these ids is blocked. Letter case counts.")


def _format_ids(ids: list[str]) -> str:
    remaining_count = len(ids) - _MAX_IDS_SHOWN
    suffix = f" and {remaining_count:,} more" if remaining_count > 0 else ""
    return ", ".join(map(repr, ids[:_MAX_IDS_SHOWN])) + suffix


@contextmanager
def _held(workspace: Path | None, dry_run: bool) -> Iterator[tuple[Workspace, Settings]]:
    from tripmix.operations.access import lock_workspace, require_workspace

    home = Workspace.locate(workspace)
    require_workspace(home)
    settings = home.settings()
    with nullcontext() if dry_run else lock_workspace(home, settings):
        yield home, settings
