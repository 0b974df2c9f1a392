"""The drift check's false alarms in a replay of weekly exports, and the planted faults it catches.

python benchmarks/drift_replay.py DATA_SET OUTPUT_DIRECTORY [WEEK_COUNT]

DATA_SET is `demo`, which is generated, or a directory in $TRIPMIX_REAL_DATA. Each week is loaded,
snapshotted, checked and published as the current week, and an alarm is accepted. In the last week,
each mutation of drift_faults.py is also applied to a copy of the workspace. Every result, with its
metrics, is written to OUTPUT_DIRECTORY/results.jsonl.

No drift metric depends on the order of a list. So the lists are ranked by popularity and by PCCS,
and the topic model, the evaluation and the reports are skipped.
"""

import json
import logging
import os
import shutil
import sys
from dataclasses import asdict, replace
from datetime import UTC, date, datetime, time
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from drift_faults import BENIGN_CHANGES, FAULTS, WEEK, Feeds, get_event_times

from tripmix import weeks
from tripmix.data_contracts.drift import validate_changes
from tripmix.errors import DataError
from tripmix.ingest.pipeline import finish_ingest, plan_ingest
from tripmix.ingest.results import raise_refusals
from tripmix.ingest.staging import stage_file
from tripmix.operations.drift import DriftResult, detect_drift
from tripmix.packages.lists import Lister, list_blocks
from tripmix.packages.popularity import Popularity
from tripmix.packages.rules import Rules
from tripmix.release.format import write_parts
from tripmix.sample import make_sample
from tripmix.tasks import destinations, packages, publish
from tripmix.tasks.snapshot import take_snapshot
from tripmix.workspace import Workspace

# The guards that would refuse a fault before the drift check are off, as far as settings allow.
SETTINGS = """
[checks]
ignore = ["bookings", "searches"]
[destinations]
method = "pccs"
[feeds.bookings]
mode = "merge"
[feeds.packages]
mode = "snapshot"
max_shrink = 1
[feeds.itineraries]
mode = "snapshot"
max_shrink = 1
"""
EVENT_FEEDS = ("bookings", "searches")
TIME_COLUMNS = ("travel_date", "searched_at", "available_from")


def read_feeds(data_set: str) -> Feeds:
    if data_set == "demo":
        return make_sample()
    feeds = {}
    for path in Path(os.environ["TRIPMIX_REAL_DATA"], data_set).glob("*.csv"):
        rows = pd.read_csv(path, dtype="str", keep_default_na=False, na_values=[""])
        types = dict.fromkeys(TIME_COLUMNS, "datetime64[us]") | {"price": "float"}
        feeds[path.stem] = rows.astype({name: types[name] for name in rows if name in types})
    return feeds


def export_feeds(feeds: Feeds, as_of: pd.Timestamp) -> Feeds:
    """Return the tables as they were at `as_of`."""
    exports = dict(feeds)
    for feed in feeds.keys() & EVENT_FEEDS:
        rows = exports[feed] = feeds[feed][get_event_times(feeds[feed]) < as_of].copy()
        if "updated_at" in rows:
            is_later = rows["updated_at"] >= as_of
            rows.loc[is_later, "status"] = "confirmed"
            rows.loc[is_later, "updated_at"] = rows["booked_at"]
    if "packages" in feeds:
        exports["packages"] = feeds["packages"][~(feeds["packages"]["available_from"] > as_of)]
    return exports


def load_exports(workspace: Workspace, exports: Feeds, previous: Feeds, as_of: date) -> None:
    """Deliver new and changed events as increments, and any other changed table as a whole."""
    for feed, rows in exports.items():
        if feed in previous and rows.equals(previous[feed]):
            continue
        if feed in previous and feed in EVENT_FEEDS and rows.columns.equals(previous[feed].columns):
            marked = rows.merge(previous[feed].drop_duplicates(), "left", indicator=True)
            rows = rows[(marked["_merge"] == "left_only").to_numpy()]
        rows.to_csv(workspace.inbox / f"{feed}-{as_of}.csv", index=False)
    settings = workspace.settings()
    with workspace.scratch() as scratch:
        plan = plan_ingest(workspace, settings, [], scratch)
        staged = [stage_file(file, settings.feeds, workspace, scratch) for file in plan.pending]
        loaded_at = datetime.combine(as_of, time(6), UTC)
        raise_refusals(finish_ingest(workspace, settings, plan, staged, loaded_at).files)
    for path in workspace.inbox.iterdir():
        path.unlink()


def build_week(workspace: Workspace, as_of: date, should_publish: bool) -> DriftResult:
    settings = workspace.settings()
    with workspace.scratch() as scratch, patch.object(weeks, "today", return_value=as_of):
        snapshot = take_snapshot.fn(workspace, settings, as_of, scratch)
        if week := snapshot.week:
            packages.segment_seasons.fn(week, settings)
            packages.segment_prices.fn(week, settings)
            scene = week.model.scene()
            lister = Lister(scene, Popularity(scene), Rules())
            blocks = list_blocks([lister], len(scene.trips.tourists), settings.lists.length)
            write_parts(snapshot.build, "recommendations", (rows for (rows,) in blocks))
        if snapshot.searches:
            destinations.build_pccs.fn(snapshot.searches, settings, 0.5, snapshot.build)
        drift = detect_drift(workspace, settings, snapshot.build, as_of, snapshot.input_profile)
        if should_publish:
            accepted = replace(drift, submitted_code=drift.acceptance_code)
            publish.publish.fn(workspace, settings, snapshot, None, None, accepted, [], {})
    return drift


def describe_result(drift: DriftResult) -> dict:
    without_history = validate_changes(drift.changes, {}, 1)
    return {
        "violations": [change.metric for change in drift.violations],
        "violations_without_history": [c.metric for c in without_history if c.violation],
        "changes": list(map(asdict, drift.changes)),
    }


def plant_mutations(workspace: Workspace, exports: Feeds, previous: Feeds, as_of: date) -> list:
    results = []
    for kind, mutations in {"fault": FAULTS, "benign": BENIGN_CHANGES}.items():
        for name, mutate in mutations.items():
            try:
                mutated = exports | mutate(exports, pd.Timestamp(as_of))
            except KeyError:
                continue
            copy = Workspace(workspace.root.with_name("copy"))
            shutil.copytree(workspace.root, copy.root, symlinks=True)
            try:
                load_exports(copy, mutated, previous, as_of)
                result = describe_result(build_week(copy, as_of, should_publish=False))
            except DataError as error:
                result = {"refusal": str(error)}
            shutil.rmtree(copy.root)
            results.append(print_result({"kind": kind, "name": name} | result))
    return results


def print_result(result: dict) -> dict:
    print(*(value for key, value in result.items() if key != "changes"), sep="\t", flush=True)
    return result


def main(data_set: str, output_directory: str, week_count: str = "52") -> None:
    logging.disable(logging.WARNING)
    feeds = read_feeds(data_set)
    last_event = max(get_event_times(feeds[feed]).max() for feed in feeds.keys() & EVENT_FEEDS)
    last_monday = weeks.monday_of((last_event + WEEK / 7).date())
    workspace = Workspace(Path(output_directory, "workspace").resolve())
    workspace.root.mkdir(parents=True)
    workspace.create()
    workspace.settings_file.write_text(SETTINGS, "utf-8")
    results, previous = [], {}
    for as_of in weeks.mondays(last_monday - int(week_count) * weeks.WEEK, last_monday):
        exports = export_feeds(feeds, pd.Timestamp(as_of))
        if as_of == last_monday:
            results += plant_mutations(workspace, exports, previous, as_of)
        load_exports(workspace, exports, previous, as_of)
        drift = build_week(workspace, as_of, should_publish=True)
        if previous:
            result = {"kind": "week", "name": str(as_of)} | describe_result(drift)
            results.append(print_result(result))
        previous = exports
    lines = "".join(json.dumps(result) + "\n" for result in results)
    Path(output_directory, "results.jsonl").write_text(lines, "utf-8")
    outcomes = pd.DataFrame(
        {"kind": result["kind"], "total": 1, "refused at load": "refusal" in result}
        | {key: bool(result.get(key)) for key in ("violations", "violations_without_history")}
        for result in results
    )
    print(outcomes.groupby("kind").sum().to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
