"""A week is stale exactly when an input or a setting that its build reads has changed."""

import random
import shutil
import sys
from dataclasses import fields
from datetime import date, timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel

from helpers import files_of
from tripmix.operations.staleness import Staleness
from tripmix.operations.undo import unload
from tripmix.packages.rules import Rules
from tripmix.release.manifest import save_manifest, write_manifest
from tripmix.settings.schema import Settings
from tripmix.tasks.snapshot import take_snapshot

AS_OF = date(2025, 9, 1)
BOOKINGS_HEADER = "booking_id,tourist_id,package_id,travel_date,booked_at,status,updated_at\n"
SEARCHES_HEADER = "user_id,destination,searched_at\n"
BASE_SETTINGS = "[feeds.bookings]\nmode = 'merge'\n[feeds.packages]\nmode = 'merge'\n"


def format_booking(name, booked_on, status="confirmed", updated_on=None):
    times = f"{booked_on} 23:30Z,{status},{updated_on or booked_on} 23:40Z"
    return f"{name},t{name},P{len(name) % 2},2026-01-10,{times}\n"


@pytest.fixture
def loaded_desk(desk):
    days = [AS_OF - timedelta(4 * index + 1) for index in range(60)]
    desk.configure(BASE_SETTINGS)
    desk.ingest(
        "2025-09-01",
        bookings=BOOKINGS_HEADER + "".join(format_booking(f"b{i}", d) for i, d in enumerate(days)),
        searches=SEARCHES_HEADER
        + "".join(f"u{i},D{i % 3},{d} 23:30Z\n" for i, d in enumerate(days)),
        packages="package_id,price,updated_at\nP0,100,2024-01-01\nP1,200,2024-01-01\n",
        itineraries="package_id,landscape_id\nP0,x\nP1,y\n",
    )
    return desk


def start_build(desk, directory):
    """Take the flow's snapshot. Return its build, and every file that the later tasks can read."""
    settings = desk.workspace.settings()
    snapshot = take_snapshot.fn(desk.workspace, settings, AS_OF, directory)
    input_files = {path.relative_to(directory): data for path, data in files_of(directory).items()}
    write_manifest(snapshot.build, AS_OF, settings, **snapshot.provenance)
    return snapshot.build, input_files


def get_stale_reason(desk, build):
    with desk.open() as db:
        staleness = Staleness(desk.workspace, desk.workspace.settings(), db)
        reason = staleness.get_reason(build)
        staleness.save_cache()
    return reason


def apply_random_change(desk, generator, name, loaded_names):
    """Load a late or new row, revert a load, or change a setting that selects rows."""
    day = AS_OF + timedelta(generator.choice([-1200, -150, -70, -20, -2, -1, 0, 1, 9]))
    later_day = day + timedelta(generator.choice([0, 5, 100]))
    files = {
        "booking": ("bookings", BOOKINGS_HEADER + format_booking(name, day)),
        "cancelled booking": (
            "bookings",
            BOOKINGS_HEADER + format_booking(name, day, "cancelled", later_day),
        ),
        "search": ("searches", f"{SEARCHES_HEADER}{name},D1,{day} 23:30Z\n"),
        "price": ("packages", f"package_id,price,updated_at\nP0,{name[1:]}50,{later_day}\n"),
    }
    kind = generator.choice([*files, "unload", "unload", "setting"])
    if kind in files:
        feed, text = files[kind]
        result = desk.ingest("2026-03-01", **{f"{feed}-{name}": text})[f"{feed}-{name}.csv"]
        loaded_names += [result.file] * (result.status == "loaded")
    elif kind == "unload" and loaded_names:
        unload(desk.workspace, desk.workspace.settings(), loaded_names.pop(), dry_run=False)
    else:
        options = ["", "timezone = 'Europe/Berlin'", "feeds.rates.EUR = 1", "retention.weeks = 3"]
        options += [f"destinations.ignore_users = ['{user}']" for user in ("u1", "nobody")]
        desk.configure(f"{generator.choice(options)}\n{BASE_SETTINGS}")


@pytest.mark.integration
@pytest.mark.parametrize("seed", range(2))
def test_week_is_stale_exactly_when_its_snapshot_differs(loaded_desk, tmp_path, seed):
    """The oracle compares the bytes of the snapshots, and uses no fingerprint, cache or bound."""
    generator = random.Random(seed)
    builds = [start_build(loaded_desk, tmp_path / "first")]
    loaded_names = []
    outcomes = set()
    for step in range(14):
        apply_random_change(loaded_desk, generator, f"n{step}", loaded_names)
        builds.append(start_build(loaded_desk, tmp_path / str(step)))
        for build, input_files in generator.sample(builds[-4:-1], min(step + 1, 2)) * 2:
            is_changed = input_files != builds[-1][1]
            assert bool(get_stale_reason(loaded_desk, build)) == is_changed, step
            outcomes.add(is_changed)
    assert outcomes == {False, True}


def test_late_booking_that_only_holdout_sees_makes_week_stale(loaded_desk, tmp_path):
    """O10: it was live at the holdout's cutoff, and cancelled before the as-of date."""
    build, _ = start_build(loaded_desk, tmp_path / "build")
    trips = loaded_desk.trips("2025-09-01")
    booking = format_booking("late", "2025-03-01", "cancelled", "2025-08-28")
    loaded_desk.ingest(**{"bookings-late": BOOKINGS_HEADER + booking})
    assert loaded_desk.trips("2025-09-01") == trips
    assert "the bookings" in get_stale_reason(loaded_desk, build)


def test_week_is_stale_in_restored_warehouse_with_other_load_of_same_id(loaded_desk, tmp_path):
    backup = shutil.copy(loaded_desk.workspace.warehouse, tmp_path)
    loaded_desk.ingest("2025-09-03", searches=f"{SEARCHES_HEADER}lost,D1,2025-08-20\n")
    build, _ = start_build(loaded_desk, tmp_path / "build")
    shutil.copy(backup, loaded_desk.workspace.warehouse)
    loaded_desk.ingest("2025-09-10", searches=f"{SEARCHES_HEADER}new,D1,2025-09-08\n")
    assert "the searches" in get_stale_reason(loaded_desk, build)


def is_stale_after_change(workspace, directory, recorded, current, branches):
    manifest = {"format_version": 2, "as_of": str(AS_OF), "built_at": "2025-09-01T06:00Z"}
    save_manifest(directory, manifest | {"settings": recorded, "inputs": dict.fromkeys(branches)})
    return Staleness(workspace, current, None).get_reason(directory) is not None


@pytest.mark.parametrize(
    ("recorded", "current", "expected"),
    [
        ({"lists": {"deny": ["a", "b"]}}, {"lists": {"deny": ["b", "a", "a"]}}, False),
        ({"lists": {"deny": ["a", "b"]}}, {"lists": {"deny": ["a"]}}, True),
        ({"lists": {"allow": []}}, {}, True),
        ({"seasons": {"starts": [3]}}, {"seasons": {"starts": [3], "max_count": 2}}, False),
        ({"seasons": {"starts": [3]}}, {}, True),
        ({}, {"destinations": {"length": 3}}, False),
    ],
)
def test_only_effective_change_of_setting_makes_week_stale(desk, recorded, current, expected):
    workspace = desk.workspace
    arguments = (Settings(**recorded).model_dump(), Settings(**current), ["packages"])
    assert is_stale_after_change(workspace, workspace.root, *arguments) == expected


def test_settings_that_make_week_stale_are_those_that_build_reads(copy, run_weekly, monkeypatch):
    """The oracle traces the settings that the modelling code reads during a real run."""
    defaults = Settings()
    sections = {type(v): f"{name}." for name, v in defaults if isinstance(v, BaseModel)}
    read_names = {f"lists.{field.name}" for field in fields(Rules)}  # read through model_dump
    modelling_modules = {"packages", "destinations", "topics", "evaluation", "seasons", "prices"}

    def trace_attribute(settings, name):
        caller = Path(sys._getframe(1).f_code.co_filename)
        if modelling_modules & {caller.stem, *caller.parts[-3:-1]}:
            read_names.add(sections.get(type(settings), "") + name)
        return object.__getattribute__(settings, name)

    with monkeypatch.context() as patch:
        for model in (*sections, Settings):
            patch.setattr(model, "__getattribute__", trace_attribute, raising=False)
        run_weekly(copy.workspace.root, AS_OF)

    outcomes = {}
    values = defaults.model_dump()
    for section, value in values.items():
        for name in value if isinstance(value, dict) else [None]:
            recorded = values | {section: value | {name: "changed"} if name else "changed"}
            outcomes[f"{section}.{name}" if name else section] = is_stale_after_change(
                copy.workspace,
                copy.workspace.root,
                recorded,
                defaults,
                ["packages", "destinations"],
            )
    assert {name for name in outcomes if outcomes[name]} == read_names & outcomes.keys()
