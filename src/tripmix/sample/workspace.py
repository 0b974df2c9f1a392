"""Puts the sample into a workspace."""

import json
from datetime import date

from tripmix import weeks
from tripmix.errors import UsageError
from tripmix.sample import make_sample
from tripmix.workspace import Workspace


def write_sample(workspace: Workspace) -> date:
    """Feeds that end at the last Monday, which is returned. An earlier demo's feeds are kept."""
    if workspace.sample_marker.exists():
        return date.fromisoformat(json.loads(workspace.sample_marker.read_bytes())["end"])
    if workspace.warehouse.exists() or any(workspace.inbox.glob("[!.]*")):
        raise UsageError(
            f"{workspace.root} holds your own data, and the sample would mix with them. "
            "Give the demo a folder of its own: tripmix demo --workspace demo-workspace"
        )
    workspace.initialise()
    end, sizes = weeks.monday_of(weeks.today(workspace.settings().timezone)), {}
    with workspace.scratch() as scratch:
        for feed, rows in make_sample(end=end).items():
            rows.to_csv(path := scratch / f"{feed}.csv", index=False)
            sizes[path.name] = path.stat().st_size
        workspace.sample_marker.write_text(json.dumps({"end": str(end), "bytes": sizes}), "utf-8")
        for name in sizes:
            (scratch / name).replace(workspace.inbox / name)
    return end
