"""Keeps real data out of the demo's workspace."""

import json
from collections.abc import Sequence
from os import environ
from pathlib import Path

from tripmix.errors import UsageError
from tripmix.ingest.discovery import discover_files
from tripmix.ingest.sources import Input
from tripmix.workspace import FOLDER_VARIABLE, Workspace


def guard_sample(named_workspace: Path | None, inputs: Sequence[Input]) -> None:
    """A user who tries the demo and then their own files must not get a blend of the two.

    One who names the demo's workspace means it.
    """
    if named_workspace or environ.get(FOLDER_VARIABLE):
        return
    default = Workspace.locate()
    if not default.sample_marker.exists():
        return
    feeds, sizes = default.settings().feeds, json.loads(default.sample_marker.read_bytes())["bytes"]
    paths = [file.path for file in discover_files(inputs or [default.inbox], feeds).files]
    if feeds.inputs or not all(
        isinstance(p, Path) and sizes.get(p.name) == p.stat().st_size for p in paths
    ):
        raise UsageError(
            f"{default.root} holds the demo's generated data, and your files would mix with them. "
            "Move it away, or name a workspace with --workspace."
        )
