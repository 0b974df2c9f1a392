"""How a workspace stands. It never waits for a run: what a run holds is given as last seen."""

import json
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from tripmix import weeks
from tripmix.errors import DamagedFileError
from tripmix.files import read_json_cache, write_text
from tripmix.operations import states
from tripmix.operations.access import require_known_formats
from tripmix.operations.damage import describe_damage, verify_warehouse
from tripmix.operations.staleness import Staleness, get_basis
from tripmix.operations.states import WeekState
from tripmix.release import layout, store
from tripmix.release.restrictions import write_restrictions
from tripmix.settings.schema import Settings
from tripmix.warehouse import extent, load_log
from tripmix.warehouse.connection import Connection, WarehouseBusy, open_warehouse
from tripmix.warehouse.register import read_register
from tripmix.workspace import Workspace

_GRACE = timedelta(days=1)
"""Monday's release is overdue from Tuesday on."""
_NOTHING: dict[str, Any] = {
    "read_at": None,
    "freshness": {},
    "loads": [],
    "quarantine": [],
    "passed_over": [],
}


def get_status(workspace: Workspace, settings: Settings) -> dict[str, Any]:
    """Return plain values, as `--json` prints them. Read access to the workspace is enough."""
    today = weeks.today(settings.timezone)
    with suppress(WarehouseBusy, DamagedFileError):  # these are reported below
        require_known_formats(workspace, blocking=False)
    with suppress(OSError):  # a full disk
        write_restrictions(workspace)
    dates = _list_dates(workspace, today)
    damaged_builds = {
        build: damage
        for build in store.list_builds(workspace)
        if (damage := describe_damage(workspace, build))
    }
    busy_message = None
    warehouse_problems = []
    week_states = None
    try:
        if workspace.warehouse.exists():
            with open_warehouse(workspace, settings, read_only=True, blocking=False) as db:
                verify_warehouse(workspace, db)
                staleness = Staleness(workspace, settings, db)
                summary = summarise(workspace, settings, db)
                week_states = states.list_week_states(workspace, dates, staleness, None)
                staleness.save_cache()
        elif store.list_release_dates(workspace) or _last_summary(workspace)["loads"]:
            warehouse_problems.append(
                f"{workspace.warehouse} is missing. Restore it from a backup, or load the feed "
                "files again."
            )
    except WarehouseBusy as error:
        busy_message = str(error)
    except DamagedFileError as error:
        warehouse_problems.append(str(error))
    try:
        read_register(workspace)
    except DamagedFileError as error:
        warehouse_problems.append(str(error))
    if week_states is None:
        summary = _last_summary(workspace)
        staleness = Staleness(workspace, settings, None)
        week_states = states.list_week_states(workspace, dates, staleness, None)
    latest = store.get_latest_date(workspace)
    running = _describe_running_command(workspace)
    return {
        "workspace": str(workspace.root),
        "latest": latest and str(latest),
        "rolled_back": store.is_pinned(workspace),
        "running": running,
        "warehouse_busy": busy_message,
        "problems": [
            *warehouse_problems,
            *_list_release_problems(workspace, damaged_builds, bool(running)),
            *_problems(workspace, settings, today, week_states, summary),
        ],
        "weeks": [asdict(week) | {"as_of": str(week.as_of)} for week in week_states],
        "damaged_builds": {build.name: damage for build, damage in damaged_builds.items()},
        **{name: summary.get(name, empty) for name, empty in _NOTHING.items()},
    }


def summarise(
    workspace: Workspace, settings: Settings, db: Connection, passed_over: list[str] | None = None
) -> dict[str, Any]:
    """Also kept in a file, for while the warehouse is busy. A run says what it passed over."""
    state, earlier = get_basis(db, settings), _last_summary(workspace)
    if earlier.get("basis") == state:  # finding the last events takes a scan
        last = earlier["freshness"]
    else:
        last = extent.get_last_event_dates(db)
    loads = [
        {
            "load_id": entry.load_id,
            "feed": entry.source.feed,
            "file": entry.source.file,
            "loaded_at": entry.loaded_at.isoformat(timespec="seconds"),
            "state": "loaded" if entry.is_active else "refused" if entry.refusal else "unloaded",
            "refusal": entry.refusal,
            "encoding": entry.source.metadata.encoding,
            **asdict(entry.counts),
        }
        for entry in load_log.read_records(db)
    ]
    summary = {
        "read_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "freshness": {feed: str(day) for feed, day in last.items() if day},
        "loads": loads,
        "passed_over": earlier.get("passed_over", []) if passed_over is None else passed_over,
        "quarantine": [
            dict(zip(("file", "reason", "rows", "lines"), row, strict=True))
            for row in load_log.summarize_quarantine(db)
        ],
    }
    with suppress(OSError):
        write_text(workspace.internal / "summary.json", json.dumps(summary | {"basis": state}))
    return summary


def _last_summary(workspace: Workspace) -> dict[str, Any]:
    return _NOTHING | read_json_cache(workspace.internal / "summary.json")


def _list_dates(workspace: Workspace, today: date) -> list[date]:
    """Return every Monday from the first week that was built or tried, and any other such date."""
    tried = {*store.list_release_dates(workspace), *states.read_failures(workspace)}
    return sorted({*tried, *weeks.mondays(min(tried, default=date.max), today)})


def _describe_running_command(workspace: Workspace) -> str | None:
    try:
        with workspace.lock_shared("workspace", wait=False):
            return None
    except TimeoutError:
        return workspace.describe_holder("workspace")


def _list_release_problems(
    workspace: Workspace, damaged_builds: dict[Path, str], is_running: bool
) -> list[str]:
    """Report damage to the builds that users can look up. A replaced build is no problem."""
    if not (builds := layout.scan_weeks(workspace.releases)):
        return []
    problems = [
        f"{damaged_builds[build]}. Rebuild the week with `tripmix "
        + (f"run --as-of {week}`." if week.weekday() else f"backfill --from {week} --to {week}`.")
        for week, build in builds.items()
        if build in damaged_builds
    ]
    latest = store.find_build(workspace, None)
    link = workspace.releases / layout.LATEST
    if store.is_pinned(workspace) and (damage := describe_damage(workspace, latest)):
        problems.append(
            f"`latest` is pinned to {latest.name}, and {damage}. Roll back to another build, or "
            "run `tripmix rollback --lift`."
        )
    elif not is_running and layout.identify_build(link) != layout.identify_build(latest):
        problems.append(
            f"releases/latest is missing or is not the build {latest.name}, as after a copy "
            "without links. `tripmix repair` restores it."
        )
    state_file = workspace.releases / layout.STATE_NAME
    if state_file.exists() and not layout.read_state_file(workspace.releases):
        problems.append(
            f"{state_file} is damaged. Run `tripmix repair`, and repeat any rollback that was in "
            "force."
        )
    return problems


def _problems(
    workspace: Workspace,
    settings: Settings,
    today: date,
    found: list[WeekState],
    summary: dict[str, Any],
) -> list[str]:
    """What a monitor should raise an alarm for. Older weeks that are stale or missing are not."""
    due, problems = weeks.monday_of(today - _GRACE), []
    if not any(week.as_of >= due and week.state not in ("failed", "missing") for week in found):
        problems.append(f"There is no release as of {due}.")
    problems += [
        f"The run as of {week} failed: {message}"
        for week, message in states.read_failures(workspace).items()
        if week >= due
    ]
    ignored = {name.lower() for name in settings.checks.ignore}
    problems += [
        f"The {feed} are stale: the last is of {day}."
        for feed, day in summary["freshness"].items()
        if date.fromisoformat(day) < due - weeks.WEEK and feed not in ignored
    ]
    last_loads = {(load["file"], load["feed"]): load for load in summary["loads"]}
    return problems + [
        f"{file} was refused: {load['refusal']}"
        for (file, _), load in last_loads.items()
        if load["refusal"] and (workspace.root / file).exists()
    ]
