"""A workspace that format version 1 stored, from generated feeds, with the answers it gave then."""

import json
import tarfile
from datetime import date
from pathlib import Path

import pytest

from helpers import Desk
from tripmix import DataError, open_release
from tripmix.operations.forget import forget
from tripmix.operations.planning import plan_backfill


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return Desk(tmp_path / "workspace"), json.loads((tmp_path / "answers.json").read_text())


def test_its_release_gives_the_same_answers(old):
    desk, answers = old
    release = open_release(desk.workspace.root)
    assert release.recommend("tourist-7", k=14)["package_id"].tolist() == answers["recommend"]
    similar = release.similar(["Rome", "Naples"], "DE")["similar_destination"].tolist()
    assert similar == answers["similar"]
    assert {name: len(release.table(name)) for name in answers["tables"]} == answers["tables"]
    with pytest.raises(DataError, match="Rebuild it"):
        release.recommend(packages=answers["recommend"][:1])


def test_its_warehouse_opens_whole_and_the_next_week_builds_on_it(old, run_weekly):
    desk, answers = old
    home = desk.workspace
    for table, rows in answers["warehouse"].items():
        assert desk.query(f"select count(*) from {table}") == [(rows,)]
    assert {outcome.status for outcome in desk.ingest().values()} == {"already loaded"}
    assert plan_backfill(home, home.settings(), [date(2025, 9, 1)])[0].state == "stale"
    record = run_weekly(home.root, date(2025, 9, 8)).table("metrics").query("metric == 'changed'")
    assert len(record) == 2
    assert forget(home, home.settings(), "tourist-7").builds == 2
