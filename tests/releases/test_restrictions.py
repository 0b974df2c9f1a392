"""O11, and damaged or rewritten builds, mostly on the stored workspaces."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from helpers import said
from tripmix import Release, TripmixError, UsageError, open_release
from tripmix.errors import DamagedFileError
from tripmix.release import store
from tripmix.release.checksums import record_checksums
from tripmix.release.export import export_table
from tripmix.release.format import read_table
from tripmix.release.names import Spellings
from tripmix.release.restrictions import read_restrictions, write_restrictions
from tripmix.workspace import Workspace

TOURIST = "tourist-7"


@pytest.fixture(scope="module")
def stored_workspaces(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    for version in (1, 2):
        with tarfile.open(
            Path(__file__).parents[1] / f"stored/version-{version}.tar.xz"
        ) as archive:
            archive.extractall(directory / str(version), filter="data")
    return directory


@pytest.fixture
def workspace(request, stored_workspaces, tmp_path):
    """A copy of the stored workspace of format 2, or of the format in the indirect parameter."""
    source = stored_workspaces / str(getattr(request, "param", 2)) / "workspace"
    return Workspace(shutil.copytree(source, tmp_path / "workspace", symlinks=True))


@pytest.fixture
def release(workspace):
    return open_release(workspace.root)


def write_deny_list(workspace, section, *names):
    workspace.settings_file.write_text(f"[{section}]\ndeny = {json.dumps(names)}\n", "utf-8")


def deny_first_package(workspace, release, tourist=TOURIST):
    package_id = release.recommend(tourist)["package_id"][0]
    write_deny_list(workspace, "lists", package_id)
    return package_id


@pytest.mark.parametrize("workspace", [1, 2], indirect=True)
@pytest.mark.parametrize("tourist", [TOURIST, "nobody"])
def test_o11_open_release_refills_list_without_denied_package(workspace, release, tourist):
    original = release.recommend(tourist)
    expected = release.recommend(tourist, exclude=original["package_id"][0])
    package_id = deny_first_package(workspace, release, tourist)
    assert expected["rank"].tolist() == original["rank"].tolist()
    pd.testing.assert_frame_equal(release.recommend(tourist), expected)
    assert release.recommend(tourist, only=[package_id]).empty
    write_deny_list(workspace, "lists")
    pd.testing.assert_frame_equal(release.recommend(tourist), original)


@pytest.mark.parametrize(
    ("workspace", "table"),
    [(1, "recommendations"), (2, "recommendations"), (2, "cocktail")],
    indirect=["workspace"],
)
def test_o11_exported_lists_are_refilled(workspace, release, table, tmp_path):
    original = release.table(table)
    package_id = original["package_id"][0]
    write_deny_list(workspace, "lists", package_id)
    said("export", table, str(tmp_path / "a.parquet"), "--workspace", str(workspace.root))
    rows = pd.read_parquet(tmp_path / "a.parquet")
    assert package_id not in set(rows["package_id"])
    pd.testing.assert_frame_equal(rows[["tourist_id", "rank"]], original[["tourist_id", "rank"]])
    assert ("blend" in set(rows["source"])) == ("blend" in set(original["source"]))
    affected = original["tourist_id"][original["package_id"] == package_id]
    is_unaffected = ~original["tourist_id"].isin(affected)
    pd.testing.assert_frame_equal(rows[is_unaffected], original[is_unaffected])
    if table == "recommendations":
        tourist = affected.iloc[-1]
        expected = release.recommend(tourist)["package_id"].tolist()
        assert rows.query("tourist_id == @tourist")["package_id"].tolist() == expected


@pytest.mark.parametrize("table", ["recommendations", "cocktail"])
def test_o11_refilled_lists_keep_the_published_order(copy, table):
    release = open_release(copy.workspace.root)
    original = release.table(table)
    package_id = original["package_id"].mode()[0]
    write_deny_list(copy.workspace, "lists", package_id)
    remaining = original[original["package_id"] != package_id]
    expected = remaining.assign(rank=remaining.groupby("tourist_id").cumcount() + 1)
    rows = release.table(table)
    assert (len(rows), len(rows.merge(expected))) == (len(original), len(expected))


def test_o11_rescored_lists_and_command_line_omit_denied_package(workspace, release):
    package_id = deny_first_package(workspace, release)
    taken = release.history(TOURIST)["package_id"]
    assert package_id not in set(release.recommend(packages=taken, k=999)["package_id"])
    season = release.recommend(TOURIST)["season"][0]
    assert package_id not in set(release.recommendations(season=season)["package_id"])
    output = json.loads(said("recommend", TOURIST, "--json", "--workspace", str(workspace.root)))
    assert package_id not in {row["package_id"] for row in output["recommendations"]}


def test_o11_integer_product_id_denies_its_packages(workspace, release):
    package_ids = release.recommend(TOURIST)["package_id"][:2]
    packages = read_table(release.path, "model/packages")
    packages.loc[packages["package_id"].isin(package_ids), "product_id"] = "42"
    packages.to_parquet(release.path / "model/packages.parquet")
    write_deny_list(workspace, "lists", 42)
    release = open_release(workspace.root)
    assert not release.recommend(TOURIST)["package_id"].isin(package_ids).any()
    assert not release.recommendations()["package_id"].isin(package_ids).any()


def test_o11_list_is_shortened_and_renumbered_without_topic_model(workspace, release):
    expected = release.recommend(TOURIST)["package_id"][1:].tolist()
    deny_first_package(workspace, release)
    for path in release.path.glob("model/topics-*"):
        path.unlink()
    for rows in (
        release.recommend(TOURIST),
        release.recommendations().query("tourist_id == @TOURIST"),
    ):
        assert rows["package_id"].tolist() == expected
        assert rows["rank"].tolist() == list(range(1, len(expected) + 1))


@pytest.mark.parametrize("workspace", [1, 2], indirect=True)
def test_o11_open_release_omits_denied_destination(workspace, release):
    original = release.table("similar_destinations")
    market, destination, denied = original.loc[0, ["market", "destination", "similar_destination"]]
    similar = release.similar(destination, market, 999, exclude=denied)
    competitors = release.competitors(destination, exclude=denied)
    pairs = release.table("pccs").query("other != @denied").reset_index(drop=True)
    write_deny_list(workspace, "destinations", f" {denied.swapcase()}", "Atlantis")

    pd.testing.assert_frame_equal(release.similar(destination, market, 999), similar)
    pd.testing.assert_frame_equal(release.competitors(destination), competitors)
    pd.testing.assert_frame_equal(release.table("pccs"), pairs)
    assert len(release.similar(denied)) > 0
    rows = release.table("similar_destinations")
    assert list(rows) == list(original)
    assert denied not in set(rows["similar_destination"])
    assert rows["rank"].equals(rows.groupby(["market", "destination"]).cumcount() + 1)
    actual = rows.query("market == @market and destination == @destination")["similar_destination"]
    length = release.manifest["settings"]["destinations"]["length"]
    assert actual.tolist() == similar["similar_destination"][:length].tolist()


def test_o11_names_are_folded_as_in_the_warehouse():
    spellings = Spellings(["İzmir", "ΡΟΔΟΣ"], "destination")
    assert spellings.select(["izmir", "ροδοσ", "Atlantis"]) == ["İzmir", "ΡΟΔΟΣ"]


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {"TRIPMIX_LISTS__DENY": '[7, "b"]'},
        {"tripmix_destinations__deny": "[]"},
        {"TRIPMIX_LISTS": '{"deny": ["c"]}', "TRIPMIX_DESTINATIONS": '{"weeks": 4}'},
        {"TRIPMIX_LISTS__DENY": '["d"]', "TRIPMIX_LISTS": '{"deny": ["c"]}'},
    ],
)
def test_o11_deny_lists_equal_those_of_the_settings_loader(tmp_path, monkeypatch, environment):
    workspace = Workspace(tmp_path)
    text = "lists.deny = [1, 2.5, 'a']\n[destinations]\ndeny = ['Plzeň']"
    workspace.settings_file.write_text(text, "utf-8-sig")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    settings = workspace.settings()
    expected = set(settings.lists.deny), set(settings.destinations.deny)
    assert read_restrictions(workspace.releases / "latest") == expected


@pytest.mark.parametrize(
    "content", [b"[lists", b"\xff", b"lists.deny = 'P1'", b"lists.deny = [true]", b"lists = 3"]
)
def test_o11_invalid_settings_raise_instead_of_returning_unfiltered_rows(
    workspace, release, content
):
    workspace.settings_file.write_bytes(content)
    with pytest.raises(UsageError, match=r"tripmix\.toml"):
        release.recommend(TOURIST)
    with pytest.raises(UsageError, match=r"tripmix\.toml"):
        release.table("pccs")


def test_o11_copy_of_releases_uses_restrictions_file(workspace, release, tmp_path):
    package_id = deny_first_package(workspace, release)
    write_restrictions(workspace)
    consumer = Workspace(tmp_path / "consumer")
    shutil.copytree(workspace.releases, consumer.releases)
    write_restrictions(consumer)
    for copy in open_release(consumer.root), Release(consumer.releases / "latest"):
        assert package_id not in set(copy.recommend(TOURIST)["package_id"])
    (consumer.releases / "restrictions.json").write_text("{")
    with pytest.raises(DamagedFileError, match=r"restrictions\.json"):
        copy.recommend(TOURIST)


def test_o11_unreadable_settings_fall_back_to_restrictions_file(workspace, release, monkeypatch):
    package_id = deny_first_package(workspace, release)
    write_restrictions(workspace)
    write_deny_list(workspace, "lists")
    read_bytes = Path.read_bytes

    def read_bytes_as_consumer(path):  # file modes do not restrict root
        if path == workspace.settings_file:
            raise PermissionError(path)
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", read_bytes_as_consumer)
    write_restrictions(workspace)
    assert read_restrictions(release.path).lists == {package_id}


def test_o11_restrictions_file_is_written_only_on_change(workspace, release, tmp_path):
    path = workspace.releases / "restrictions.json"
    write_deny_list(workspace, "lists", "P1")
    write_restrictions(workspace)
    inode = path.stat().st_ino
    write_restrictions(workspace)
    assert path.stat().st_ino == inode
    workspace.settings_file.unlink()
    write_restrictions(workspace)
    assert read_restrictions(release.path).lists == set()
    shutil.rmtree(workspace.releases)
    write_restrictions(workspace)
    assert not workspace.releases.exists()


@pytest.mark.integration
def test_o11_unaffected_lookup_imports_no_pandas_or_settings_loader(workspace, release):
    destination = release.table("similar_destinations")["destination"][0]
    taken = release.history(TOURIST)["package_id"][0]
    workspace.settings_file.write_text(
        f"lists.deny = ['{taken}']\ndestinations.deny = ['Atlantis']"
    )
    script = (
        "import atexit, sys; from tripmix.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    for arguments, unused in (["recommend", TOURIST], {"scipy"}), (["similar", destination], set()):
        command = [sys.executable, "-c", script, *arguments, "--workspace", workspace.root]
        imported = set(subprocess.check_output(command, text=True).splitlines()[-1].split())
        assert not imported & {"pandas", "tripmix.settings", *unused}


@pytest.mark.parametrize(
    ("name", "has_checksums", "size"),
    [
        ("recommendations.parquet", True, 100),
        ("model/bookings.parquet", False, None),
        ("model/topics-000.npz", True, None),
        ("model/topics-000.npz", False, 100),
        ("model/blend.json", False, 10),
        ("model/evidence/recent_data.npy", False, 200),
        ("model/evidence/older_shape.npy", False, None),
    ],
)
def test_o13_lookup_names_truncated_or_missing_file(workspace, release, name, has_checksums, size):
    destination = release.table("similar_destinations")["destination"][0]
    if has_checksums:
        record_checksums(release.path)
    path = release.path / name
    path.unlink() if size is None else os.truncate(path, size)
    arguments = ["similar", destination] if "evidence" in name else ["recommend", TOURIST]
    arguments += ["-k", "20"] if name.startswith("model/") else []
    with pytest.raises(DamagedFileError, match=f"{name} is missing or damaged"):
        said(*arguments, "--workspace", str(workspace.root))


def test_o13_export_rejects_readable_table_with_wrong_checksum(release, tmp_path):
    record_checksums(release.path)
    release.table("pccs")[1:].to_parquet(release.path / "pccs.parquet")
    with pytest.raises(DamagedFileError, match=r"pccs\.parquet"):
        export_table(release, "pccs", tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()


@pytest.mark.integration
def test_open_release_reopens_build_that_forget_rewrote(workspace, release):
    erased = release.recommendations()["tourist_id"][0]
    history = release.history(TOURIST)
    assert set(release.recommend(erased)["source"]) != {"popular"}
    release.recommend(TOURIST, k=20)
    said("forget", erased, "--workspace", str(workspace.root))
    assert release.history(erased).empty
    assert set(release.recommend(erased)["source"]) == {"popular"}
    pd.testing.assert_frame_equal(release.history(TOURIST), history)
    expected = open_release(workspace.root).recommend(TOURIST, k=20)
    pd.testing.assert_frame_equal(release.recommend(TOURIST, k=20), expected)


def test_query_is_repeated_if_build_is_rewritten_meanwhile(workspace, release):
    readers = []

    def query(reader):
        readers.append(reader)
        if len(readers) == 1:
            with store.rewrite_build(workspace, release.path):
                pass
        return reader

    assert release.run_query(query) is not readers[0]


def test_open_release_follows_interrupted_swap_and_reports_pruned_build(release):
    expected = release.recommend(TOURIST)
    build = release.path
    ready_path = build.rename(f"{build}.ready")
    pd.testing.assert_frame_equal(release.recommend(TOURIST), expected)
    ready_path.rename(build)
    pd.testing.assert_frame_equal(release.recommend(TOURIST), expected)
    shutil.rmtree(build)
    with pytest.raises(TripmixError, match="pruned"):
        release.recommend(TOURIST)


def test_o5_export_follows_link_and_keeps_mode_and_owner(release, tmp_path):
    target = tmp_path / "target.csv"
    target.touch()
    target.chmod(0o640)
    owner = 12345 if os.geteuid() == 0 else os.geteuid()
    os.chown(target, owner, -1)
    (link := tmp_path / "link.csv").symlink_to(target)
    row_count = export_table(release, "pccs", link)
    assert link.is_symlink()
    assert len(pd.read_csv(target)) == row_count > 0
    assert (stat.S_IMODE(target.stat().st_mode), target.stat().st_uid) == (0o640, owner)


def test_export_rejects_target_in_releases_or_special_file(workspace, release, tmp_path):
    older_table = workspace.releases / "2025-08-25/pccs.parquet"
    (link := tmp_path / "link.parquet").symlink_to(older_table)
    for target in (workspace.releases / "a.csv", older_table, link):
        with pytest.raises(UsageError, match="inside the releases"):
            export_table(release, "pccs", target)
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(UsageError, match="not a regular file"):
        export_table(release, "pccs", tmp_path / "pipe.csv")
