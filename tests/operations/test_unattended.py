"""The current week: its checks, catching up, notifications and the monitor's probe."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock

from helpers import command, steady_searches, write_feeds
from tripmix import DataError, open_release, weeks
from tripmix.flows import weekly
from tripmix.release import store

MONDAY = weeks.monday_of(weeks.today("UTC"))
SETTINGS = "[backfill]\nworkers = 1\n[checks]\nnotify = 'custom-webhook/ours'\n"


@pytest.fixture
def messages(desk, on_server):
    """What a notification block sends to a listener of our own."""
    received = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(
                json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
            )
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{listener.server_port}"
        block = CustomWebhookNotificationBlock(name="ours", url=url, json_data={"text": "{{body}}"})
        block.save("ours", overwrite=True)
        desk.configure(SETTINGS)
        yield received
        listener.shutdown()


def probe(desk):
    done = command("status", "--json", "--check", "--workspace", desk.workspace.root)
    return done.returncode, json.loads(done.stdout)


def test_a_dead_market_stops_the_current_week_alone_and_missed_weeks_are_caught_up(desk, messages):
    home, searches = desk.workspace, steady_searches(MONDAY - timedelta(1), 8)
    is_lost = (searches["market"] == "FR") & (
        searches["searched_at"].dt.date >= MONDAY - 4 * weeks.WEEK
    )
    write_feeds(home.inbox, {"searches": searches[~is_lost]})
    past = weekly(home.root, as_of=MONDAY - 3 * weeks.WEEK)
    assert "market FR are stale" in (past / "report.html").read_text("utf-8")
    with pytest.raises(DataError, match="market FR are stale"):
        weekly(home.root, as_of=MONDAY)
    assert ["market FR are stale" in message for message in messages] == [True]
    status, found = probe(desk)
    assert (status, [week["state"] for week in found["weeks"]]) == (
        1,
        ["published", "missing", "missing", "failed"],
    )

    write_feeds(home.inbox, {"searches": searches})
    assert weekly(home.root).name == str(MONDAY) == str(store.get_latest_date(home))
    status, found = probe(desk)
    assert (status, [week["state"] for week in found["weeks"]]) == (
        0,
        ["stale"] + ["published"] * 3,
    )
    assert found["freshness"] == {"searches": str(MONDAY - timedelta(1))}
    assert [load["loaded"] for load in found["loads"]] == [(~is_lost).sum(), is_lost.sum()]

    with home.lock("workspace"), desk.open():  # as during a run
        words = command("status", "--workspace", home.root).stdout
    assert all(
        part in words for part in ("Running: tripmix process", "3  published", "inbox/searches.csv")
    )


def test_a_marked_drop_in_quality_is_published_and_notified(desk, messages):
    searches = steady_searches(MONDAY - timedelta(1), 9, users=80)
    is_noise = searches["searched_at"].dt.date >= MONDAY - weeks.WEEK
    searches.loc[is_noise, "destination"] = (
        np.random.default_rng(0).integers(500, size=is_noise.sum()).astype(str)
    )
    write_feeds(desk.workspace.inbox, {"searches": searches})
    weekly(desk.workspace.root, as_of=MONDAY - weeks.WEEK)
    assert messages == []
    weekly(desk.workspace.root)
    assert ["Quality has dropped" in message for message in messages] == [True]
    assert "Quality has dropped" in open_release(desk.workspace.root, MONDAY).manifest["notes"][0]
