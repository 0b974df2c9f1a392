"""Going back: to an earlier release, or to before a wrong file."""

from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from pathlib import Path

from tripmix.errors import UsageError, did_you_mean
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.sources import get_log_name
from tripmix.ingest.urls import redact_url
from tripmix.release import store
from tripmix.settings.schema import Settings
from tripmix.warehouse import load_log
from tripmix.warehouse.connection import inspect_warehouse, open_warehouse, transaction
from tripmix.warehouse.load_log import LoadRecord
from tripmix.warehouse.revert import revert_loads
from tripmix.workspace import Workspace


def roll_back(workspace: Workspace, as_of: date | None, revision: int | None) -> Path:
    """Pin `latest` to a build, by default that of the week before it. Return the build."""
    current = store.get_build_date(store.find_build(workspace, None))
    if as_of is None and revision is None:
        earlier = [week for week in store.list_release_dates(workspace) if week < current]
        if not earlier:
            raise UsageError(f"There is no release before that as of {current}.")
        as_of = earlier[-1]
    # The settings are not read, so that a wrong setting cannot block a rollback.
    latest_possible_day = datetime.now(UTC).date() + timedelta(days=1)
    return store.pin_latest(workspace, as_of or current, revision, latest_possible_day)


def unload(workspace: Workspace, settings: Settings, which: str, dry_run: bool) -> LoadRecord:
    """Takes back a load, named by its number or its file; of a file, the last one."""
    is_writing = workspace.warehouse.exists() and not dry_run
    with (open_warehouse if is_writing else inspect_warehouse)(workspace, settings) as db:
        active_loads = [
            entry
            for entry in load_log.read_records(db)
            if entry.is_active and not entry.parent_load_id
        ]
        record = _find(active_loads, which, workspace)
        if not dry_run:
            with transaction(db):
                revert_loads(db, _find_repeats(active_loads, record), datetime.now(UTC))
    return record


def _find_repeats(active_loads: list[LoadRecord], record: LoadRecord) -> list[LoadRecord]:
    """Return `record` and the loads that read the same file again within a later delivery."""
    source = record.source
    loads = [load for load in active_loads if load.source.feed == source.feed]
    if FEEDS[source.feed].storage == "events":
        return [load for load in loads if load.source.digest == source.digest]
    namesakes = (load for load in loads if load.source.file == source.file)
    runs = (list(run) for _, run in groupby(namesakes, lambda load: load.source.digest))
    return next(run for run in runs if record in run)


def _find(active_loads: list[LoadRecord], which: str, workspace: Workspace) -> LoadRecord:
    names = (which, get_log_name(which, workspace.root), f"{workspace.inbox.name}/{which}")
    matches = [e for e in active_loads if e.source.file in names or str(e.load_id) == which]
    matches = matches or [e for e in active_loads if Path(e.source.file).name == which]
    files = sorted({entry.source.file for entry in matches})
    which = redact_url(which)
    if len(files) > 1:
        raise UsageError(f"{which} may be {' or '.join(files)}. Give the whole path.")
    if not files:
        hint = did_you_mean(which, {entry.source.file for entry in active_loads})
        raise UsageError(f"{which} is not among the loads that `tripmix status` lists.{hint}")
    return matches[-1]
