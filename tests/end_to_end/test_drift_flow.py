"""The drift check in the weekly flow, the backfill and the command line."""

import json
import shlex

import pytest

from helpers import QUICK, api, said, write_feeds
from tripmix import DataError, TripmixError, open_release, weeks
from tripmix.flows import backfill, weekly
from tripmix.operations.status import get_status
from tripmix.sample import make_sample

MONDAY = weeks.monday_of(weeks.today("UTC"))


def test_prices_times_100_are_not_published_until_accepted(desk, on_server, monkeypatch):
    """O3: run, multiply every catalogue price by 100, and run again."""
    workspace = desk.workspace
    feeds = make_sample(scale=0.02, packages=60, searches=1, end=MONDAY)
    del feeds["searches"]
    desk.configure(QUICK.replace("chains = 2", "chains = 1") + "[backfill]\nworkers = 1\n")
    write_feeds(workspace.inbox, feeds)
    first_build = weekly(workspace.root, as_of=MONDAY).resolve()

    catalogue = feeds["packages"]
    write_feeds(workspace.inbox, {"packages": catalogue.assign(price=catalogue["price"] * 100)})
    with pytest.raises(DataError, match=r"package_prices\): from 0.0% to 100.0%") as error:
        weekly(workspace.root)
    command = str(error.value).splitlines()[-1].strip()
    assert any(command in text for text in get_status(workspace, workspace.settings())["problems"])
    artifacts = api(on_server, "artifacts/filter", artifacts={"key": {"any_": ["drift"]}})
    assert any(command in artifact["data"] for artifact in artifacts)
    assert "--accept-drift" in (workspace.root / f"blocked/{MONDAY}.html").read_text("utf-8")

    monkeypatch.setattr(weeks, "today", lambda timezone: MONDAY + weeks.WEEK)
    with pytest.raises(TripmixError, match="package_prices"):
        backfill(MONDAY, MONDAY, workspace.root)
    assert open_release(workspace.root).path == first_build

    result = json.loads(said(*shlex.split(command)[1:], "--json"))
    assert any("(accepted)" in note for note in result["notes"])
    release = open_release(workspace.root)
    assert release.path != first_build
    assert "<h2>Drift</h2>" in (release.path / "report.html").read_text("utf-8")
    assert not list((workspace.root / "blocked").iterdir())
