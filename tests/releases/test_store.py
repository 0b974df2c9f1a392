"""Publication, rollback and pruning, and their survival of copies and interruptions."""

import errno
import json
import os
import shutil
import subprocess
from datetime import UTC, date, datetime, timedelta
from itertools import count
from pathlib import Path

import fsspec
import pytest

from helpers import files_of, publish_empty_build, said
from tripmix import TripmixError, UsageError, open_release
from tripmix.operations.undo import roll_back
from tripmix.release import store
from tripmix.release.checksums import find_damaged_files
from tripmix.workspace import Workspace

TODAY = date(2025, 12, 31)


@pytest.fixture
def workspace(desk):
    return desk.workspace


def publish_days(workspace, *days):
    return [publish_empty_build(workspace, f"2025-09-{day:02}") for day in days]


def get_latest_name(workspace):
    """Return the name of the latest build, on which the link and the reader must agree."""
    assert (workspace.releases / "latest").resolve() == open_release(workspace.root).path
    return store.find_build(workspace, None).name


def list_build_names(workspace):
    return [build.name.removeprefix("2025-09-") for build in store.list_builds(workspace)]


def test_publish_keeps_earlier_revision_of_week(workspace):
    publish_days(workspace, 1, 1)
    assert list_build_names(workspace) == ["01.1", "01.2"]
    assert get_latest_name(workspace) == "2025-09-01.2"


def test_publish_of_older_week_does_not_move_latest(workspace):
    publish_days(workspace, 8, 1)
    assert get_latest_name(workspace) == "2025-09-08.1"


def test_future_week_is_latest_only_until_next_publish(workspace):
    publish_empty_build(workspace, "2052-09-02")
    store.repair_releases(workspace, TODAY)
    assert get_latest_name(workspace) == "2052-09-02.1"
    publish_days(workspace, 1, 8)
    roll_back(workspace, None, None)
    store.repair_releases(workspace, TODAY)
    assert get_latest_name(workspace) == "2025-09-01.1"
    publish_days(workspace, 15)
    assert get_latest_name(workspace) == "2025-09-15.1"


def test_find_build_names_nearest_releases(workspace):
    with pytest.raises(TripmixError, match="tripmix run"):
        store.find_build(workspace, None)
    publish_days(workspace, 1)
    with pytest.raises(UsageError, match="Nearest: 2025-09-01"):
        store.find_build(workspace, date(2025, 9, 2))


def test_rollback_holds_until_newer_week_is_published(workspace):
    publish_days(workspace, 8, 15, 22)
    roll_back(workspace, None, None)
    for day in (1, 15, 22):
        publish_days(workspace, day)
        store.repair_releases(workspace, TODAY)
        assert get_latest_name(workspace) == "2025-09-15.1"
    publish_days(workspace, 29)
    assert (get_latest_name(workspace), store.is_pinned(workspace)) == ("2025-09-29.1", False)


def test_rollback_takes_date_or_revision_and_can_be_lifted(workspace):
    publish_days(workspace, 1, 8, 8)
    assert roll_back(workspace, None, 1).name == get_latest_name(workspace) == "2025-09-08.1"
    said("rollback", "2025-09-01", "--workspace", str(workspace.root))
    with pytest.raises(UsageError, match="no release before"):
        roll_back(workspace, None, None)
    said("rollback", "--lift", "--workspace", str(workspace.root))
    assert get_latest_name(workspace) == "2025-09-08.2"


def interrupt_at_each_step(workspace, monkeypatch, operation):
    """Yield copies of the workspace in which `operation` failed at its first, second... rename."""
    for step_index in count():
        root = workspace.root.with_name(f"step-{step_index}")
        copy = Workspace(shutil.copytree(workspace.root, root, symlinks=True))
        steps = count()
        with monkeypatch.context() as patch:
            for name in ("rename", "replace"):

                def fail(*paths, real=getattr(os, name), steps=steps, step_index=step_index):  # noqa: B008
                    if next(steps) == step_index:
                        raise KeyboardInterrupt
                    return real(*paths)

                patch.setattr(os, name, fail)
            try:
                operation(copy)
            except KeyboardInterrupt:
                pass
            else:
                return
        yield copy


def test_interrupted_publish_ends_rollback_exactly_if_build_is_stored(workspace, monkeypatch):
    publish_days(workspace, 8, 15)
    roll_back(workspace, None, None)
    outcomes = set()
    for copy in interrupt_at_each_step(workspace, monkeypatch, lambda w: publish_days(w, 22)):
        assert open_release(copy.root).path.name in ("2025-09-08.1", "2025-09-22.1")
        store.repair_releases(copy, TODAY)
        outcomes.add((list_build_names(copy)[-1], get_latest_name(copy), store.is_pinned(copy)))
        assert list(copy.releases.rglob("*.tmp")) == []
    assert outcomes == {("15.1", "2025-09-08.1", True), ("22.1", "2025-09-22.1", False)}


def test_interrupted_rewrite_leaves_old_or_new_build_intact(workspace, monkeypatch):
    publish_days(workspace, 1, 8)

    def add_file(copy):
        with store.rewrite_build(copy, store.find_build(copy, None)) as directory:
            (directory / "added").touch()

    outcomes = set()
    for copy in interrupt_at_each_step(workspace, monkeypatch, add_file):
        release = open_release(copy.root)
        assert (release.as_of, find_damaged_files(release.path)) == (date(2025, 9, 8), [])
        store.repair_releases(copy, TODAY)
        assert get_latest_name(copy) == "2025-09-08.1"
        outcomes.add((copy.releases / "latest" / "added").exists())
    assert outcomes == {False, True}


def copy_through_object_store(source, target):
    """Keep only the names and contents of regular files."""
    objects = fsspec.get_mapper(f"memory://{target.parent.name}")
    for directory, _, names in source.walk():
        for path in (directory / name for name in names if not (directory / name).is_symlink()):
            objects[str(path.relative_to(source))] = path.read_bytes()
    for key, content in objects.items():
        (target / key).parent.mkdir(parents=True, exist_ok=True)
        (target / key).write_bytes(content)


def copy_with_links_as_files(source, target):
    shutil.copytree(source, target, symlinks=True)
    for link in [path for path in (target / "releases").iterdir() if path.is_symlink()]:
        text = str(link.readlink())
        link.unlink()
        link.write_text(text)


def copy_workspace(workspace, method):
    target = workspace.root.with_name("copy")
    if callable(method):
        method(workspace.root, target)
    elif "rsync" in method and not shutil.which("rsync"):
        pytest.skip("rsync is not on PATH")
    else:
        subprocess.run(["sh", "-c", method, "sh", workspace.root, target], check=True)
    return Workspace(target)


COPY_METHODS = {
    "cp": 'cp -r "$1" "$2"',
    "cp-following-links": 'cp -rL "$1" "$2"',
    "rsync": 'rsync -rq "$1/" "$2"',
    "tar": 'mkdir "$2" && tar -C "$1" -c . | tar -C "$2" -x',
    "tar-following-links": 'mkdir "$2" && tar -C "$1" -ch . | tar -C "$2" -x',
    "object-store": copy_through_object_store,
    "links-as-files": copy_with_links_as_files,
}


@pytest.mark.parametrize("method", COPY_METHODS.values(), ids=COPY_METHODS)
def test_copied_workspace_keeps_builds_and_pin_through_prune(workspace, method):
    """O1 and O2."""
    publish_days(workspace, 1, 8, 8, 15)
    roll_back(workspace, date(2025, 9, 8), 1)
    copy = copy_workspace(workspace, method)
    assert open_release(copy.root).path.name == "2025-09-08.1"
    assert open_release(copy.root, "2025-09-08").path.name == "2025-09-08.2"
    assert "Deleted 0 " in said("prune", "--workspace", str(copy.root))
    assert list_build_names(copy) == ["01.1", "08.1", "08.2", "15.1"]
    assert get_latest_name(copy) == "2025-09-08.1"
    assert (copy.releases / "2025-09-08").resolve().name == "2025-09-08.2"
    publish_days(copy, 22)
    assert get_latest_name(copy) == "2025-09-22.1"


@pytest.mark.parametrize("method", ["cp", "cp-following-links"])
@pytest.mark.parametrize("state_text", [None, '{"lat'])
@pytest.mark.parametrize("is_pinned", [False, True])
def test_pin_is_inferred_without_state_file(workspace, method, state_text, is_pinned):
    publish_days(workspace, 1, 8)
    if is_pinned:
        roll_back(workspace, None, None)
    (workspace.releases / "state.json").unlink()
    if state_text:
        (workspace.releases / "state.json").write_text(state_text)
    copy = copy_workspace(workspace, COPY_METHODS[method])
    said("repair", "--workspace", str(copy.root))
    expected = "2025-09-01.1" if is_pinned else "2025-09-08.1"
    assert (get_latest_name(copy), store.is_pinned(copy)) == (expected, is_pinned)


def test_marker_of_version_0_1_ends_rollback(workspace):
    publish_days(workspace, 1, 8, 15)
    roll_back(workspace, date(2025, 9, 1), None)
    (workspace.releases / "state.json").unlink()
    (workspace.releases / ".2025-09-15.lifts").touch()
    store.repair_releases(workspace, TODAY)
    assert get_latest_name(workspace) == "2025-09-15.1"


@pytest.mark.parametrize("is_pinned", [False, True])
def test_copy_without_hidden_directories_is_restored_from_followed_links(workspace, is_pinned):
    publish_days(workspace, 1, 1, 8, 8, 8)
    if is_pinned:
        roll_back(workspace, date(2025, 9, 8), 2)
    expected = open_release(workspace.root).manifest
    copy = copy_workspace(workspace, 'cp -rL "$1" "$2" && rm -r "$2/releases/.revisions"')
    assert open_release(copy.root).manifest == expected
    store.repair_releases(copy, TODAY)
    assert (open_release(copy.root).manifest, store.is_pinned(copy)) == (expected, is_pinned)
    assert store.list_release_dates(copy) == [date(2025, 9, 1), date(2025, 9, 8)]


def test_repair_restores_damaged_build_from_intact_copy(workspace):
    publish_days(workspace, 1)
    copy = copy_workspace(workspace, COPY_METHODS["cp-following-links"])
    (store.find_build(copy, None) / "pccs.parquet").write_bytes(b"")
    store.repair_releases(copy, TODAY)
    assert find_damaged_files(copy.releases / "latest") == []


@pytest.mark.parametrize("name", ["2025-07-07", "2025-09-01"])
def test_repair_keeps_user_files_in_directory_named_as_week(workspace, name):
    publish_days(workspace, 1)
    copy = copy_workspace(workspace, COPY_METHODS["cp-following-links"])
    (copy.releases / name).mkdir(exist_ok=True)
    (copy.releases / name / "mailing.csv").write_text("sent")
    store.repair_releases(copy, TODAY)
    assert [path.read_text() for path in copy.releases.rglob("mailing.csv")] == ["sent"]
    assert (list_build_names(copy), get_latest_name(copy)) == (["01.1"], "2025-09-01.1")


@pytest.mark.parametrize("revision", [1, 2])
def test_repair_restores_missing_pinned_build_from_copy_of_latest(workspace, revision):
    publish_days(workspace, 1, 1, 1)
    pinned_name = roll_back(workspace, None, revision).name
    copy = copy_workspace(workspace, COPY_METHODS["cp-following-links"])
    shutil.rmtree(copy.releases / ".revisions" / pinned_name)
    store.repair_releases(copy, TODAY)
    assert (get_latest_name(copy), store.is_pinned(copy)) == (pinned_name, True)
    assert open_release(copy.root).manifest == open_release(workspace.root).manifest


def test_missing_pinned_build_never_gives_way_to_rolled_back_week(workspace):
    publish_days(workspace, 1, 8)
    shutil.rmtree(roll_back(workspace, None, None))
    store.repair_releases(workspace, TODAY)
    with pytest.raises(TripmixError, match=r"2025-09-01\.1"):
        open_release(workspace.root)
    assert "is pinned to 2025-09-01.1" in said("status", "--workspace", str(workspace.root))
    said("rollback", "--lift", "--workspace", str(workspace.root))
    assert get_latest_name(workspace) == "2025-09-08.1"


def test_incomplete_build_directory_does_not_move_latest(workspace):
    publish_days(workspace, 1, 8)
    (workspace.releases / ".revisions" / "2025-09-08.2").mkdir()
    store.repair_releases(workspace, TODAY)
    assert get_latest_name(workspace) == "2025-09-08.1"
    roll_back(workspace, None, None)
    (workspace.releases / ".revisions" / "2025-09-15.1" / "model").mkdir(parents=True)
    store.repair_releases(workspace, TODAY)
    assert get_latest_name(workspace) == "2025-09-01.1"


def test_linked_build_is_rewritten_at_its_target_which_prune_spares(workspace, tmp_path):
    build, _ = publish_days(workspace, 1, 8)
    target = build.rename(tmp_path / "archived")
    build.symlink_to(target)
    with store.rewrite_build(workspace, build) as directory:
        (directory / "added").touch()
    assert build.is_symlink()
    store.remove_build(workspace, build)
    assert ((target / "added").exists(), list_build_names(workspace)) == (True, ["08.1"])
    assert list(tmp_path.rglob("*.tmp")) == []


def test_prune_applies_retention_and_keeps_latest(desk, workspace):
    for day, age_weeks in [(1, 0), (8, 0), (15, 30), (15, 30), (22, 30), (22, 1), (22, 0)]:
        built_at = datetime.now(UTC) - timedelta(weeks=age_weeks)
        publish_empty_build(workspace, f"2025-09-{day:02}", built_at=built_at)
    roll_back(workspace, date(2025, 9, 1), None)
    desk.configure("[retention]\nweeks = 2")
    files_before = files_of(workspace.root)
    plan = json.loads(said("prune", "--dry-run", "--json", "--workspace", str(workspace.root)))
    assert files_of(workspace.root) == files_before
    assert [name[-4:] for name in plan["folders"]] == ["08.1", "15.1", "22.1"]
    said("prune", "--workspace", str(workspace.root))
    assert list_build_names(workspace) == ["01.1", "15.2", "22.2", "22.3"]
    assert not (workspace.releases / "2025-09-08").is_symlink()
    assert publish_days(workspace, 15)[0].name == "2025-09-15.3"


def test_prune_frees_space_on_full_disk(desk, workspace, monkeypatch):
    publish_days(workspace, 1, 8)
    (workspace.releases / "state.json").unlink()
    desk.configure("[retention]\nweeks = 1")

    def fail_write(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_text", fail_write)
    said("prune", "--workspace", str(workspace.root))
    assert list_build_names(workspace) == ["08.1"]


def test_remove_build_spares_build_that_was_pinned_since_planning(workspace):
    first_build, _ = publish_days(workspace, 1, 8)
    roll_back(workspace, None, None)
    assert not store.remove_build(workspace, first_build)
    assert get_latest_name(workspace) == "2025-09-01.1"
