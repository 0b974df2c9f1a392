"""Commands that set a workspace up and bring feeds into it."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tripmix.cli.options import JsonOption, WorkspaceOption
from tripmix.cli.output import command_line, print_json
from tripmix.errors import DataError
from tripmix.files import write_text
from tripmix.workspace import Workspace

if TYPE_CHECKING:
    from tripmix.ingest.results import FileResult

_MAX_LOADED_FILES_SHOWN = 10


def init(
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="DIR", help="Propose the settings for these exports."),
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Make a workspace with a commented tripmix.toml."""
    target = Workspace.locate(workspace)
    if source:
        _write_proposal(source, target, workspace)
        return
    print("Made" if target.initialise() else "Kept", target.settings_file)
    if target.sample_marker.exists():
        print("This workspace holds the demo's data. For your own: tripmix init --workspace DIR")
    else:
        print(f"Put your feeds in {target.inbox}, then: {command_line('run', workspace)}")


def _write_proposal(source: str, target: Workspace, workspace_option: Path | None) -> None:
    """Write the proposed settings. Settings that are in use stay, and the proposal goes beside."""
    from tripmix.ingest.pipeline import open_preview_scratch
    from tripmix.ingest.proposal import propose_settings
    from tripmix.ingest.urls import redact_url
    from tripmix.settings.file import template

    with open_preview_scratch(target, [source]) as scratch:
        proposal = propose_settings(source, target, scratch)
    target.initialise()
    path = target.settings_file
    if target.warehouse.exists() or path.read_bytes() != template().encode():
        path = path.with_suffix(".proposed.toml")
    write_text(path, proposal.format_toml())
    for feed in proposal.settings:
        print(f"[feeds.{feed}]", *proposal.format_lines(feed), "", sep="\n")
    print("Under these settings, for the newest file of each kind:")
    _print_results(proposal.results, as_json=False)
    advice = (
        "Confirm them and resolve any refusal"
        if path == target.settings_file
        else "Copy what you need to tripmix.toml"
    )
    command = command_line(f"run --input {shlex.quote(redact_url(source))}", workspace_option)
    print(f"\nWrote the settings to {path}. {advice}, then: {command}")


def validate(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, directories or URLs.")
    ],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read and check files against the contracts, and store nothing."""
    from tripmix.ingest.digests import DigestCache
    from tripmix.ingest.discovery import NAMING_RULE
    from tripmix.ingest.pipeline import open_preview_scratch, stage_files
    from tripmix.ingest.planning import plan_all_files

    target = Workspace.locate(workspace)
    target.warn_of_stray_settings()
    settings = target.settings()
    with open_preview_scratch(target, paths) as scratch:
        plan = plan_all_files(paths, target, settings, DigestCache(target), scratch)
        staged = stage_files(plan.pending, target, settings, scratch)
    results = [result for file in staged for result in file.results]
    _print_results(results + plan.skipped, as_json)
    if not results:
        raise DataError(f"No feed was found. {NAMING_RULE}")
    if any(result.refusal for result in results):
        raise typer.Exit(1)


def ingest(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH...]", help="Files, directories or URLs. By default the inbox."
        ),
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load files into the warehouse. If one is refused, the others load and the status is 1."""
    from tripmix.ingest.discovery import NAMING_RULE
    from tripmix.ingest.pipeline import finish_ingest, plan_ingest, stage_files
    from tripmix.ingest.results import raise_refusals
    from tripmix.ingest.sample_guard import guard_sample
    from tripmix.operations.access import lock_workspace

    target = Workspace.locate(workspace)
    paths = paths or []
    guard_sample(workspace, paths)
    target.warn_of_stray_settings()
    settings = target.settings()
    with lock_workspace(target, settings), target.scratch() as scratch:
        plan = plan_ingest(target, settings, paths, scratch, retry=paths)
        staged = stage_files(plan.pending, target, settings, scratch)
        results = finish_ingest(target, settings, plan, staged).files
    _print_results([r for r in results if as_json or r.status != "refused"], as_json)
    raise_refusals(results)
    if not plan.pending and not any(result.feed for result in plan.skipped):
        if paths:
            raise DataError(f"No feed was found. {NAMING_RULE}")
        typer.echo(f"There is no feed in {target.inbox}. {NAMING_RULE}", err=True)


def _print_results(results: list[FileResult], as_json: bool) -> None:
    from tripmix.ingest.results import merge_repeated_refusals

    if as_json:
        print_json({"files": [asdict(result) for result in results]})
        return
    others = [r for r in results if r.status != "already loaded" or r.notes]
    loaded_count = len(results) - len(others)
    is_summarized = loaded_count > _MAX_LOADED_FILES_SHOWN
    for result in merge_repeated_refusals(others if is_summarized else results):
        print(result)
    if is_summarized:
        print(f"{loaded_count:,} files: already loaded")
