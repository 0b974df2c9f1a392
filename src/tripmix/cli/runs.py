"""Commands that run a flow."""

import json
import logging
import textwrap
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tripmix
from tripmix.cli.lookups import show_list, show_similar, why_nothing_is_listed
from tripmix.cli.options import AsOfOption, InputsOption, JsonOption, WorkspaceOption
from tripmix.cli.output import command_line, print_json, records
from tripmix.errors import DataError
from tripmix.orchestration.heap import reuse_freed_memory
from tripmix.orchestration.start_up import lasting_objects
from tripmix.workspace import Workspace

if TYPE_CHECKING:
    from tripmix.ingest.sources import Input
    from tripmix.release.reader import Release

AcceptDriftOption = Annotated[
    str | None,
    typer.Option(
        "--accept-drift",
        metavar="CODE",
        help="Publish the changes that blocked a run. That run's message has the code.",
    ),
]

log = logging.getLogger(__name__)


def demo(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Make sample feeds, run the weekly flow on them, and show a result."""
    from tripmix.release.reader import Reader
    from tripmix.sample.workspace import write_sample

    home = Workspace.locate(workspace)
    log.info("Generating sample feeds in %s", home.inbox)
    release = tripmix.open_release(
        home.root, _run_flow("weekly", home, [], as_of=write_sample(home)).name
    )
    _show_release(home, release, as_json)
    if not as_json:
        print("\nAll of this is from generated data.\n")
        reader = Reader(release.path)
        show_list(reader, "tourist-7", reader.recommend("tourist-7", 5))
        print()
        show_similar(reader, ["Lisbon"], "DE", reader.similarity.similar("Lisbon", "DE", 5))
        print("\nNext:")
        for command in (
            "recommend tourist-12",
            "similar Rome Florence --market FR",
            "evaluate",
            "dashboard",
        ):
            print(f"  {command_line(command, workspace)}")


def run(
    inputs: InputsOption = None,
    as_of: AsOfOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
    accept_drift: AcceptDriftOption = None,
) -> None:
    """Run the weekly flow: load, model, evaluate and publish.

    By default it builds the last Monday. In a workspace with no release yet and only older data,
    it builds the Monday after their last event.
    """
    home = Workspace.locate(workspace)
    directory = run_on_inputs("weekly", workspace, inputs, as_of=as_of, accept_drift=accept_drift)
    _show_release(home, tripmix.open_release(home.root, directory.name), as_json)


def evaluate(
    inputs: InputsOption = None,
    as_of: AsOfOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run both papers' experiments on your data, and write a report. It publishes nothing.

    By default it uses the date of the latest release.
    """
    from tripmix.release.format import read_table

    directory = run_on_inputs("evaluate", workspace, inputs, as_of=as_of)
    manifest, report = (
        json.loads((directory / "manifest.json").read_bytes()),
        directory / "report.html",
    )
    if as_json:
        about = {name: manifest[name] for name in ("as_of", "verdict", "notes")}
        print_json(
            about | {"report": str(report), "metrics": records(read_table(directory, "metrics"))}
        )
        return
    for verdict in manifest["verdict"].split("\n"):
        print(textwrap.fill(verdict, 100), end="\n\n")
    print(f"Report: {report}\nFigures: {directory / 'metrics.parquet'}")


def run_on_inputs(
    flow: str, workspace: Path | None, inputs: list[str] | None, **parameters: Any
) -> Any:
    from tripmix.ingest.discovery import NAMING_RULE, discover_files
    from tripmix.ingest.sample_guard import guard_sample
    from tripmix.ingest.sources import make_absolute
    from tripmix.ingest.urls import is_url

    home, inputs = Workspace.locate(workspace), inputs or []
    guard_sample(workspace, inputs)
    home.warn_of_stray_settings()
    # A wrong local path is reported before Prefect starts. URLs are listed only once, by the flow.
    paths = [path for path in inputs if not is_url(path)]
    discovery = discover_files(paths, home.settings().feeds)
    if inputs and paths == inputs and not discovery.files and not home.warehouse.exists():
        raise DataError(f"No feed was found. {NAMING_RULE}")
    reuse_freed_memory()  # not in the demo: its arrays are small, and this slows compiling
    return _run_flow(flow, home, list(map(make_absolute, inputs)), **parameters)


def _run_flow(flow: str, home: Workspace, inputs: list[Input], **parameters: Any) -> Any:
    home.settings()  # and so is a wrong setting
    log.info("Starting Prefect")
    with lasting_objects():
        from tripmix.orchestration.recording import recorded

    @lasting_objects()
    def find_flow() -> Any:
        return getattr(import_module("tripmix.flows"), flow)

    try:
        with recorded(home, meanwhile=find_flow):
            return find_flow()(workspace=home.root, inputs=inputs, **parameters)
    except KeyboardInterrupt:
        log.warning("Interrupted. Loads and releases are whole or absent; run again to go on.")
        raise


def _show_release(home: Workspace, release: Release, as_json: bool) -> None:
    from tripmix.release.format import TABLES, row_count

    directory = home.releases / str(release.as_of)
    rows = {table: row_count(directory, table) for table in TABLES}
    if as_json:
        about = {
            "as_of": str(release.as_of),
            "release": str(directory),
            "report": str(directory / "report.html"),
        }
        metrics = records(release.table("metrics"))
        print_json(about | {"rows": rows, "notes": release.manifest["notes"], "metrics": metrics})
        return
    print(f"Published the release as of {release.as_of} in {directory}")
    print(
        f"  {rows['recommendations']:,} recommendations, "
        f"{rows['similar_destinations']:,} similar destinations"
    )
    if "packages" in release.manifest["inputs"] and not rows["recommendations"]:
        print(f"  No tourist has a list. {why_nothing_is_listed(release)}")
    print(f"  Report: {directory / 'report.html'}")
