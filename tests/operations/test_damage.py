"""Damaged builds and warehouses are named, stop no command, and can be rebuilt (O13, O14, O22)."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from helpers import Desk, publish_empty_build, said
from tripmix import TripmixError, UsageError, open_release
from tripmix.errors import DamagedFileError
from tripmix.operations.planning import plan_backfill
from tripmix.operations.status import get_status
from tripmix.operations.undo import roll_back
from tripmix.release import store
from tripmix.release.checksums import find_damaged_files
from tripmix.release.manifest import read_manifest, save_manifest

SEARCHES = "user_id,destination,searched_at\nu,A,2025-01-01\n"


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_bit(path):
    """Keep the size and the modification time, as a failing disk does."""
    metadata = path.stat()
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(metadata.st_atime_ns, metadata.st_mtime_ns))


def read_status(workspace):
    return get_status(workspace, workspace.settings())


def list_problems(workspace, text):
    return [problem for problem in read_status(workspace)["problems"] if text in problem]


@pytest.fixture
def workspace(desk):
    desk.ingest(searches=SEARCHES)
    for as_of in ("2025-08-25", "2025-09-01"):
        publish_empty_build(desk.workspace, as_of)
    return desk.workspace


@pytest.mark.parametrize(
    ("damage", "name"),
    [
        (truncate, "recommendations.parquet"),
        (flip_bit, "pccs.parquet"),
        (Path.unlink, "model/popular.parquet"),
        (truncate, "manifest.json"),
        (Path.unlink, "manifest.json"),
    ],
)
def test_status_names_damaged_file_and_backfill_plans_its_week(workspace, damage, name):
    assert list_problems(workspace, "damaged") == []  # which also fills the cache
    damage(workspace.releases / "latest" / name)
    assert list_problems(workspace, "damaged") == [
        f"releases/.revisions/2025-09-01.1/{name} is missing or damaged. Rebuild the week with "
        "`tripmix backfill --from 2025-09-01 --to 2025-09-01`."
    ]
    (week,) = plan_backfill(workspace, workspace.settings(), [date(2025, 9, 1)])
    assert (week.state, week.is_due()) == ("damaged", True)


@pytest.mark.parametrize("damage", [truncate, Path.unlink])
def test_damage_is_found_in_build_without_checksums(workspace, damage):
    build = store.find_build(workspace, None)
    save_manifest(build, {k: v for k, v in read_manifest(build).items() if k != "files"})
    assert find_damaged_files(build) == []
    damage(build / "cocktail.parquet")
    assert find_damaged_files(build) == ["cocktail.parquet"]


@pytest.mark.parametrize("name", ["metrics.parquet", "manifest.json"])
def test_damaged_old_build_is_named_and_stops_no_command(workspace, caplog, name):
    truncate(workspace.releases / "2025-08-25" / name)
    for arguments in (["ingest"], ["prune"], ["forget", "u"], ["repair"]):
        caplog.clear()
        said(*arguments, "--workspace", str(workspace.root))
        assert f"2025-08-25.1/{name}" in caplog.text
    assert f"2025-08-25.1/{name}" in said("status", "--workspace", str(workspace.root))
    assert open_release(workspace.root).as_of == date(2025, 9, 1)
    with pytest.raises(UsageError, match="`latest` was not moved"):
        roll_back(workspace, None, None)


def test_rollback_leaves_release_with_damaged_manifest(workspace):
    truncate(workspace.releases / "latest" / "manifest.json")
    with pytest.raises(DamagedFileError, match=r"2025-09-01\.1/manifest\.json"):
        open_release(workspace.root)
    said("rollback", "--workspace", str(workspace.root))
    assert open_release(workspace.root).as_of == date(2025, 8, 25)


def test_status_reports_pin_on_damaged_build(workspace):
    publish_empty_build(workspace, "2025-09-01")
    truncate(roll_back(workspace, None, 1) / "pccs.parquet")
    assert len(list_problems(workspace, "rollback --lift")) == 1


def test_prune_deletes_damaged_build_only_once_it_is_replaced(desk, workspace):
    desk.configure("[retention]\nrebuilt_weeks = 0")
    truncate(publish_empty_build(workspace, "2025-08-25") / "pccs.parquet")
    assert "Deleted 0 " in said("prune", "--workspace", str(workspace.root))
    publish_empty_build(workspace, "2025-08-25")
    assert list_problems(workspace, "damaged") == []
    desk.configure("")
    pruned = json.loads(said("prune", "--json", "--workspace", str(workspace.root)))["folders"]
    assert list(pruned) == ["releases/.revisions/2025-08-25.2"]


def test_rewrite_does_not_make_damaged_build_intact(workspace):
    build = store.find_build(workspace, None)
    flip_bit(build / "pccs.parquet")
    with store.rewrite_build(workspace, build):
        pass
    assert find_damaged_files(build) == ["pccs.parquet"]


def test_status_reports_missing_latest_link_until_repair(workspace):
    (workspace.releases / "latest").unlink()
    assert len(list_problems(workspace, "tripmix repair")) == 1
    said("repair", "--workspace", str(workspace.root))
    assert list_problems(workspace, "tripmix repair") == []


def test_status_reports_link_that_contradicts_state_file(workspace):
    (workspace.releases / "latest").unlink()
    (workspace.releases / "latest").symlink_to("2025-08-25")
    assert len(list_problems(workspace, "is not the build 2025-09-01.1")) == 1


@pytest.mark.parametrize("name", ["releases/state.json", "erased.json"])
def test_status_reports_damaged_state_file_or_register(workspace, name):
    (workspace.root / name).write_text('{"trunc')
    assert len(list_problems(workspace, f"{name} is damaged")) == 1


@pytest.mark.parametrize(
    ("old", "new"), [('"as_of": "2025-09-01', '"as_of": "2025-09-0x'), ('"lists"', '"listx"')]
)
def test_status_reports_altered_manifest(workspace, old, new):
    path = workspace.releases / "latest" / "manifest.json"
    path.write_text(path.read_text().replace(old, new))
    assert len(list_problems(workspace, "manifest.json is missing or damaged")) == 1


def test_damaged_caches_are_ignored(workspace):
    for name in ("checked.json", "file-digests.json", "summary.json"):
        (workspace.internal / name).write_text("[]")
    said("ingest", "--workspace", str(workspace.root))
    assert len(read_status(workspace)["loads"]) == 1


def test_prune_keeps_newest_intact_release(desk, workspace):
    desk.configure("[retention]\nweeks = 1")
    truncate(workspace.releases / "latest" / "pccs.parquet")
    assert "Deleted 0 " in said("prune", "--workspace", str(workspace.root))


def test_commands_that_load_nothing_do_not_create_missing_warehouse(workspace):
    workspace.warehouse.unlink()
    for command in ("quarantine", "prune"):
        said(command, "--workspace", str(workspace.root))
    with pytest.raises(UsageError, match="not among the loads"):
        said("unload", "1", "--workspace", str(workspace.root))
    assert not workspace.warehouse.exists()


def test_status_finds_damaged_block_of_table_that_it_does_not_summarise(desk, workspace):
    desk.query("create table unread as select random() as x from range(400000)")
    assert list_problems(workspace, "damaged") == []
    content = bytearray(workspace.warehouse.read_bytes())
    (block_id,) = desk.query(
        "select median(block_id)::int from pragma_storage_info('unread') "
        "where segment_type = 'DOUBLE'"
    )[0]
    content[12288 + block_id * 262144 + 1000] ^= 1
    workspace.warehouse.write_bytes(content)
    assert len(list_problems(workspace, "warehouse.duckdb is damaged")) == 1


def overwrite_blocks(path):
    content = path.read_bytes()
    path.write_bytes(content[:12288] + b"x" * (len(content) - 12288))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (Path.unlink, "missing"),
        (truncate, "damaged"),
        (overwrite_blocks, "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_text("not a database\n" * 1000), "damaged"),
    ],
)
def test_status_reports_missing_or_damaged_warehouse(workspace, damage, expected):
    damage(workspace.warehouse)
    assert len(list_problems(workspace, f"warehouse.duckdb is {expected}")) == 1
    assert workspace.warehouse.exists() == (expected == "damaged")


def test_ingest_leaves_damaged_warehouse_unchanged(workspace):
    overwrite_blocks(workspace.warehouse)
    content = workspace.warehouse.read_bytes()
    with pytest.raises(DamagedFileError, match="Restore it from a backup"):
        said("ingest", "--workspace", str(workspace.root))
    assert workspace.warehouse.read_bytes() == content


@pytest.mark.parametrize("read_only", [False, True])
def test_warehouse_open_in_same_process_is_clear_error(workspace, read_only):
    with (
        duckdb.connect(workspace.warehouse, read_only),
        pytest.raises(TripmixError, match="already open in this process"),
    ):
        said("ingest", "--workspace", str(workspace.root))


def test_lookup_refuses_page_with_flipped_bit(copy):
    path = copy.workspace.releases / "latest" / "recommendations.parquet"
    column = pq.read_metadata(path).row_group(0).column(2)
    content = bytearray(path.read_bytes())
    content[column.dictionary_page_offset + column.total_compressed_size - 20] ^= 1
    path.write_bytes(content)
    with pytest.raises(DamagedFileError, match=r"recommendations\.parquet"):
        open_release(copy.workspace.root).recommend("tourist-7")


def test_repair_erases_tourist_again_from_restored_builds(copy, tmp_path):
    restored_root = shutil.copytree(copy.workspace.root, tmp_path / "restored", symlinks=True)
    said("forget", "tourist-7", "--workspace", str(copy.workspace.root))
    shutil.copy(copy.workspace.root / "erased.json", restored_root)
    assert not open_release(restored_root).history("tourist-7").empty
    said("repair", "--workspace", str(restored_root))
    assert open_release(restored_root).history("tourist-7").empty


def test_run_skips_damaged_earlier_build_and_backfill_rebuilds_it(copy, run_weekly, on_server):
    from tripmix.flows import backfill

    workspace = copy.workspace
    expected = open_release(workspace.root).recommendations()
    for name in ("metrics.parquet", "recommendations.parquet"):
        truncate(workspace.releases / "latest" / name)
    assert run_weekly(workspace.root, date(2025, 9, 8)).as_of == date(2025, 9, 8)
    workspace.warehouse.unlink()
    assert backfill(date(2025, 9, 1), date(2025, 9, 1), workspace.root) == [date(2025, 9, 1)]
    assert open_release(workspace.root, "2025-09-01").recommendations().equals(expected)
    assert list_problems(workspace, "damaged") == []


@pytest.mark.integration
def test_runbook_backup_restores_warehouse_releases_and_pin(workspace, tmp_path):
    runbook = (Path(__file__).parents[2] / "docs" / "runbook.md").read_text("utf-8")
    section = runbook.partition("## Backup and restore")[2].partition("\n## ")[0]
    backup_script, restore_script = re.findall(r"```sh\n(.*?)```", section, re.S)
    roll_back(workspace, None, None)
    workspace.warehouse.symlink_to(workspace.warehouse.rename(tmp_path / "linked.duckdb"))
    restored_root = tmp_path / "restored"
    for script, root in ((backup_script, workspace.root), (restore_script, restored_root)):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = os.environ | {"TRIPMIX_WORKSPACE": str(root), "PATH": path}
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    (tmp_path / "linked.duckdb").unlink()
    restored = Desk(restored_root)
    assert (restored_root / "releases" / "latest").resolve().name == "2025-08-25.1"
    assert read_status(restored.workspace)["damaged_builds"] == {}
    assert restored.ingest()["searches.csv"].status == "already loaded"
    assert restored.query("select user_id from searches") == [("u",)]
    assert (tmp_path / "tripmix-backup.tar").stat().st_mode & 0o077 == 0
