"""Erasure from the builds of the stored workspaces, which have single-user destination pairs."""

import json
import os
import shutil
import tarfile
from itertools import count
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from erasure_helpers import find_traces

from helpers import Desk, files_of, said
from tripmix import open_release
from tripmix.operations import forget as forget_module
from tripmix.release import store
from tripmix.release.checksums import find_damaged_files, record_checksums

pytestmark = pytest.mark.integration

TOURIST = "group-1"
SEARCHER = "visitor-140"
SEARCH_TABLES = {
    f"{name}.parquet" for name in ("pccs", "similar_destinations", "searched", "destinations")
}
PAIR = ["market", "destination", "other"]
PAIR_QUERY = """
    with interests as (
        select distinct user_id, market, destination from searches
        where searched_at >= '2025-07-07' and searched_at < '2025-09-01'
    )
    select market, a.destination, b.destination
    from interests as a join interests as b using (user_id, market)
    where a.destination != b.destination
    group by all
    having bool_and(list_contains(?, user_id))
    """


def extract_workspace(directory, version):
    with tarfile.open(Path(__file__).with_name(f"version-{version}.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return Desk(directory / "workspace").workspace


@pytest.fixture
def workspace(tmp_path):
    return extract_workspace(tmp_path, 2)


def invoke_forget(workspace, *arguments):
    arguments = map(str, [*arguments, "--json", "--workspace", workspace.root])
    return json.loads(said("forget", *arguments))


def query_exclusive_pairs(workspace, users):
    with duckdb.connect(workspace.warehouse, read_only=True) as db:
        return set(db.execute(PAIR_QUERY, [users]).fetchall())


def read_pairs(build, name, **filters):
    rows = pd.read_parquet(build / f"{name}.parquet")
    for column, value in filters.items():
        rows = rows[rows[column] == value]
    rows = rows.rename(columns={"similar_destination": "other"})
    return set(rows[PAIR].itertuples(index=False, name=None))


def test_o4_pairs_of_one_user_leave_pccs_and_its_neighbours(tmp_path):
    workspace = extract_workspace(tmp_path, 1)
    (build,) = store.list_builds(workspace)
    exclusive_pairs = query_exclusive_pairs(workspace, ["visitor-106"])
    names = ("pccs", "similar_destinations", "model/pooled_pccs")
    before = {name: read_pairs(build, name) for name in names}
    assert exclusive_pairs & before["similar_destinations"]
    invoke_forget(workspace, "visitor-106")
    for name in names[:2]:
        assert read_pairs(build, name) == before[name] - exclusive_pairs
    shared_pairs = {("", *pair[1:]) for pair in before["pccs"] - exclusive_pairs}
    assert read_pairs(build, names[2]) == shared_pairs < before[names[2]]
    neighbours = pd.read_parquet(build / "similar_destinations.parquet")
    ranks = neighbours.groupby(["market", "destination"])["rank"]
    assert ranks.max().equals(ranks.size())


def test_o4_o5_file_of_ids_leaves_no_trace_and_keeps_modes_and_owners(workspace, tmp_path):
    # After this, one user has every search for Brno.
    with duckdb.connect(workspace.warehouse) as db:
        db.execute("update searches set user_id = ? where destination = 'Brno'", [SEARCHER])
    users = [SEARCHER, "visitor-651"]
    build = store.find_build(workspace, None)
    exclusive_pairs = query_exclusive_pairs(workspace, users)
    pairs = read_pairs(build, "pccs")
    assert exclusive_pairs & read_pairs(build, "similar_destinations", source="market")
    owner = 4321 if os.geteuid() == 0 else os.geteuid()
    paths = [workspace.warehouse, build, *build.rglob("*")]
    for path in paths:
        path.chmod(0o710 if path.is_dir() else 0o600)
        os.chown(path, owner, -1)
    (tmp_path / "ids.csv").write_text("\n".join(["id", TOURIST, *users, "nobody"]))

    result = invoke_forget(workspace, "--file", tmp_path / "ids.csv")
    assert (result["builds"], result["unknown_ids"]) == (2, ["nobody"])
    assert find_traces(workspace, rf"({TOURIST}|{SEARCHER}|visitor-651)\b") == set()
    assert read_pairs(build, "pccs") == {p for p in pairs - exclusive_pairs if "Brno" not in p}
    assert not exclusive_pairs & read_pairs(build, "similar_destinations", source="market")
    assert not find_traces(workspace, "Brno") & SEARCH_TABLES
    for path in paths:
        expected = (0o710 if path.is_dir() else 0o600, owner)
        assert (path.stat().st_mode & 0o777, path.stat().st_uid) == expected, path
    release = open_release(workspace.root)
    stored = release.table("similar_destinations").query(
        "market == 'ES' and destination == 'Seoul'"
    )
    recomputed = release.similar("Seoul", "ES", k=len(stored))
    assert recomputed["similar_destination"].tolist() == stored["similar_destination"].tolist()
    assert len(release.history("group-2")) == 1


@pytest.mark.parametrize("has_checksums", [True, False])
def test_o14_damaged_build_is_named_and_keeps_none_of_the_data(workspace, has_checksums):
    old_build, latest_build = store.list_builds(workspace)
    damaged_paths = [old_build / "manifest.json", latest_build / "model/topics-001.npz"]
    if has_checksums:
        record_checksums(latest_build)
        damaged_paths += [latest_build / "cocktail.parquet", old_build / "pccs.parquet"]
    for path in damaged_paths:
        path.write_bytes(path.read_bytes()[:-20])
    result = invoke_forget(workspace, TOURIST, SEARCHER)
    assert result["damaged_builds"] == [old_build.name, latest_build.name]
    assert find_traces(workspace, TOURIST) == set()
    assert [path.exists() for path in damaged_paths[1:]] == [False] * len(damaged_paths[1:])
    assert find_damaged_files(latest_build, ["recommendations.parquet", "pccs.parquet"]) == []


def test_o8_dry_run_exports_the_rows_and_writes_nothing_in_the_workspace(workspace, tmp_path):
    before = files_of(workspace.root)
    (path := tmp_path / "export.json").write_text("")
    result = invoke_forget(workspace, TOURIST, "app-2", "--dry-run", "--export", path)
    assert (result["builds"], result["quarantine"]) == (2, 1)
    assert files_of(workspace.root) == before
    assert path.stat().st_mode & 0o777 == 0o600
    data = json.loads(path.read_text("utf-8"))
    assert len(data["warehouse"]["bookings"]) == result["bookings"] > 0
    assert data["warehouse"]["quarantine"][0]["written"]["searched_at"] == "yesterday"
    tables = data["builds"]["2025-09-01.1"]
    assert [len(tables[name]) for name in ("recommendations", "trips", "topics")] == [6, 1, 1]
    assert "group-2" not in path.read_text("utf-8")


def test_o4_interrupted_erasure_is_finished_by_the_same_command(tmp_path, monkeypatch):
    """Each copy is the state that a kill before one of the renames or commits would leave."""
    workspace = extract_workspace(tmp_path, 1)
    expected = read_pairs(store.find_build(workspace, None), "pccs")
    expected -= query_exclusive_pairs(workspace, ["visitor-106"])
    Desk(workspace.root).query("select 1")  # migrates
    numbers = count()
    copies = []

    def copy_before(function):
        def wrapper(*arguments):
            destination = tmp_path / f"copy-{next(numbers)}"
            copies.append(shutil.copytree(workspace.root, destination, symlinks=True))
            return function(*arguments)

        return wrapper

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", copy_before(os.rename))
        for name in ("transaction", "rewrite"):
            patch.setattr(forget_module, name, copy_before(getattr(forget_module, name)))
        invoke_forget(workspace, "visitor-106", "tourist-17")
    assert len(copies) >= 5
    for root in copies:
        assert len(open_release(root).recommend("tourist-7")) > 0
        copy = Desk(root).workspace
        invoke_forget(copy, "visitor-106", "tourist-17")
        assert read_pairs(store.find_build(copy, None), "pccs") == expected
        assert find_traces(copy, r"(visitor-106|tourist-17)\b") == set()
