"""Builders of small workspaces and histories."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, date, datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest

from tripmix.cli import app
from tripmix.errors import DataError
from tripmix.history import Searches, Trips
from tripmix.ingest.discovery import FeedFile, Part
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.pipeline import finish_ingest, plan_ingest
from tripmix.ingest.planning import PendingFile
from tripmix.ingest.sources import LocalFile
from tripmix.ingest.staging import stage_file
from tripmix.release import store
from tripmix.release.format import start_release
from tripmix.release.manifest import write_manifest
from tripmix.sample import make_sample
from tripmix.settings.schema import Settings
from tripmix.warehouse import snapshot
from tripmix.warehouse.connection import open_warehouse
from tripmix.warehouse.load_log import FileSource
from tripmix.workspace import Workspace

QUICK = "[topics]\ncount = 8\nsweeps = 30\nchains = 2\n[evaluation]\ntopic_counts = [8]\n"


def lines(text):
    return textwrap.dedent(text).lstrip("\n")


def check(feed, content, suffix=".csv", rates=None, **options):
    """Stage a file's content as the feed, under the feed's settings. A refusal is raised."""
    settings = Settings(feeds={feed: options, "rates": rates or {}}).feeds
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, feed + suffix)
        path.write_bytes(content if isinstance(content, bytes) else lines(content).encode())
        file = FeedFile(FEEDS[feed], [Part(LocalFile(path))])
        pending = PendingFile(file, FileSource(feed, path.name, "", "{}"), file.get_signature())
        staged = stage_file(pending, settings, Workspace(path.parent), path.parent)
        if staged.result.refusal:
            raise DataError(staged.result.refusal)
        return _read_staged_rows(staged)


def _read_staged_rows(staged):
    clean, quarantine = (
        pd.concat(map(pd.read_parquet, sorted(staged.directory.glob(pattern))), ignore_index=True)
        for pattern in ("clean-*", "quarantine-*")
    )
    keys = {*clean.get("package_id", ()), *staged.bad_keys} - {None}
    return SimpleNamespace(
        **vars(staged.result),
        clean=clean,
        quarantine=quarantine,
        reading=staged.pending.source.metadata,
        package_ids=sorted(key for key in keys if isinstance(key, str)),
        carried=staged.nested and _read_staged_rows(staged.nested),
    )


class Desk:
    """A workspace that is fed through its inbox on chosen days."""

    def __init__(self, root, empty_warehouse=None):
        """The first ingest copies `empty_warehouse`, which is quicker than the migrations."""
        self._empty_warehouse = empty_warehouse
        self.workspace = Workspace(root)
        self.workspace.create()

    def configure(self, text):
        self.workspace.settings_file.write_text(lines(text), "utf-8")

    def drop(self, name, text):
        path = self.workspace.inbox / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(lines(text), "utf-8")
        return path

    def ingest(self, on="2025-09-03", retry=(), **feeds):
        """Overwrites <feed>.csv for each keyword, ingests, and returns the outcomes by name."""
        for feed, text in feeds.items():
            self.drop(f"{feed}.csv", text)
        if self._empty_warehouse and not self.workspace.warehouse.exists():
            shutil.copy(self._empty_warehouse, self.workspace.warehouse)
        settings, now = self.workspace.settings(), datetime.fromisoformat(on + "T12:00")
        with self.workspace.scratch() as scratch:
            plan = plan_ingest(self.workspace, settings, [], scratch, retry)
            staged = [
                stage_file(file, settings.feeds, self.workspace, scratch) for file in plan.pending
            ]
            done = finish_ingest(self.workspace, settings, plan, staged, now.replace(tzinfo=UTC))
        return {outcome.file.removeprefix("inbox/"): outcome for outcome in done.files}

    def open(self):
        return open_warehouse(self.workspace, self.workspace.settings())

    def query(self, text):
        with self.open() as db:
            return db.execute(text).fetchall()

    def snapshot(self, as_of):
        with self.open() as db:
            return snapshot.read_trips(db, date.fromisoformat(as_of))

    def searches(self, as_of, weeks=8, ignore=()):
        with self.open() as db:
            return snapshot.read_searches(db, date.fromisoformat(as_of), weeks, list(ignore))

    def trips(self, as_of):
        """'tourist:package' for each live trip, sorted."""
        trips = self.snapshot(as_of)
        tourists = trips.tourists["tourist_id"].to_numpy()[trips.bookings["tourist"]]
        packages = trips.packages["package_id"].to_numpy()[trips.bookings["package"]]
        return sorted(f"{t}:{p}" for t, p in zip(tourists, packages, strict=True))

    def on_sale(self, as_of):
        return self.snapshot(as_of).packages.query("on_sale")["package_id"].tolist()


def make_trips(bookings, itineraries, areas=None, prices=None, products=None, off_sale=()):
    """From (tourist, package, month, price) in order of booking, and landscapes by package."""
    rows = pd.DataFrame(bookings, columns=["tourist", "package", "month", "price"])
    rows = rows.sort_values("tourist", kind="stable", ignore_index=True)
    days = pd.to_datetime({"year": 2024, "month": rows["month"], "day": 15})
    count, sights = len(itineraries), 1 + max(max(own, default=0) for own in itineraries)
    return Trips(
        pd.DataFrame({"tourist_id": [f"t{n}" for n in range(rows["tourist"].max() + 1)]}),
        pd.DataFrame(
            {
                "package_id": [f"p{n}" for n in range(count)],
                "name": "",
                "price": np.array([np.nan] * count if prices is None else prices, float),
                "product_id": pd.array([None] * count, "str"),
                "product": range(count) if products is None else products,
                "on_sale": [n not in off_sale for n in range(count)],
                "in_catalogue": True,
                "available_from": pd.Series(pd.NaT, range(count)),
                "available_to": pd.Series(pd.NaT, range(count)),
            }
        ).assign(catalogue_price=lambda packages: packages["price"]),
        pd.DataFrame({"landscape_id": range(sights), "area": "A" if areas is None else areas})
        .astype({"landscape_id": str})
        .assign(name=pd.array([None] * sights, "str")),
        pd.DataFrame(
            [(p, sight) for p, own in enumerate(itineraries) for sight in sorted(own)],
            columns=["package", "landscape"],
        ),
        rows.drop(columns="month")
        .astype({"price": float})
        .assign(travel_date=days, booked_on=days, lead_days=np.nan),
    )


def make_searches(rows, destinations):
    """From (market, user, destination, week), one a search."""
    rows = pd.DataFrame(rows, columns=["market", "user", "destination", "week"])
    keys = ["market", "user", "week", "destination"]
    interests = rows.groupby(keys).size().reset_index(name="searches")
    markets = pd.DataFrame({"market": [f"m{n}" for n in range(interests["market"].max() + 1)]})
    names = pd.DataFrame({"destination": [f"d{n}" for n in range(destinations)]})
    return Searches(interests, markets, names)


def small_sample():
    return make_sample(scale=0.06, packages=120)


def sample_trips(desk, *dates, feeds=None):
    """The small sample's snapshots."""
    write_feeds(
        desk.workspace.inbox,
        {k: v for k, v in (feeds or small_sample()).items() if k != "searches"},
    )
    desk.ingest()
    return [desk.snapshot(day) for day in dates]


def write_feeds(folder, feeds):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in feeds.items():
        rows.to_csv(folder / f"{name}.csv", index=False)


def steady_searches(last_day, weeks, markets=("DE", "FR"), users=6):
    """In each market on each day up to `last_day`, so many users search two destinations."""
    rows = [
        (
            f"{market}-{day:%y%m%d}-{user}",
            "ABCDEFGH"[(user + step) % 8],
            market,
            day + pd.Timedelta(hours=9),
        )
        for day in pd.date_range(end=last_day, periods=7 * weeks)
        for market in markets
        for user in range(users)
        for step in (0, 1)
    ]
    return pd.DataFrame(rows, columns=["user_id", "destination", "market", "searched_at"])


def publish_empty_build(workspace, as_of, today=date(2025, 12, 31), built_at=None):
    """Publish a build whose tables have no rows, and return its directory."""
    build = workspace.internal / "build"
    start_release(build)
    built_at = (built_at or datetime.now(UTC)).isoformat()
    facts = {"built_at": built_at, "inputs": {}, "holdout": None}
    basis = {"last_load": 0, "last_load_time": None, "unloads": 0, "reading": ""}
    write_manifest(build, date.fromisoformat(as_of), Settings(), basis=basis, **facts)
    return store.publish_build(workspace, build, date.fromisoformat(as_of), today).resolve()


def files_of(folder):
    """The content of every file under it, by path."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def start(*arguments, env=None):
    """The command line in the background, with both of its streams in `stdout`."""
    with subprocess.Popen(
        [sys.executable, "-m", "tripmix", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | (env or {}),
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    seen = []
    for line in process.stdout:
        if text in line:
            return line
        seen.append(line)
    pytest.fail(f"It ended before {text!r}:\n{''.join(seen)}")


def wait_for(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.3)
    return found


def api(url, path, **body):
    """Prefect answers 503 while its database is busy, and expects its clients to ask again."""

    def ask():
        answer = httpx.post(f"{url}/{path}", json=body, trust_env=False, timeout=30)
        return answer.status_code != 503 and answer

    return wait_for(ask).raise_for_status().json()


def command(*arguments, cwd=None, env=None):
    """The command line, in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "tripmix", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | (env or {}),
        timeout=600,
    )


def said(*arguments):
    """What a command prints in this process, on one line. It must succeed or raise.

    Typer's CliRunner would leave Prefect's log handler with a closed stream.
    """
    with redirect_stdout(io.StringIO()) as printed:
        status = app(list(arguments), standalone_mode=False)
    assert not status, printed.getvalue()
    return " ".join(printed.getvalue().split())


def real_data(name):
    folder = os.environ.get("TRIPMIX_REAL_DATA")
    if not folder:
        pytest.skip("TRIPMIX_REAL_DATA does not name a folder of real data sets")
    return Path(folder) / name
