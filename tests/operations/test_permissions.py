"""Modes and owners (O5), read-only monitors (O23), and scratch directories on NFS (O18)."""

import errno
import os
import stat
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil
import pytest

from helpers import Desk, publish_empty_build, said
from tripmix import UsageError
from tripmix.files import list_tree, write_text
from tripmix.operations.states import note_outcome
from tripmix.release import store
from tripmix.warehouse.connection import rewrite
from tripmix.weeks import monday_of, today

SEARCHES = "user_id,destination,searched_at\nu,A,2025-01-01\n"
OTHER_USER_ID = 54321
CONSUMER_GROUP_ID = 54322

requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change users")


@pytest.fixture(autouse=True)
def default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


@pytest.fixture
def public_desk(empty_warehouse):
    """A workspace whose parent directories, unlike pytest's, other users can enter."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        desk = Desk(Path(name, "workspace"), empty_warehouse)
        desk.ingest(searches=SEARCHES)
        publish_empty_build(desk.workspace, "2025-09-01")
        yield desk


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_to_everyone(root):
    """Give a workspace the modes that version 0.1.0 created under the umask 022."""
    for path in list_tree(root):
        path.chmod(0o755 if path.is_dir() else 0o644)


def list_readable_files(root, group_id):
    """Return the files below `root` that another user, in that group, can read."""
    paths = [path for path in list_tree(root) if path.is_file()]
    script = 'for path; do if [ -r "$path" ]; then echo "$path"; fi; done'
    output = subprocess.check_output(
        ["sh", "-c", script, "sh", *paths],
        user=OTHER_USER_ID,
        group=group_id,
        extra_groups=[],
        text=True,
    )
    return {str(Path(line).relative_to(root)) for line in output.splitlines()}


@pytest.mark.parametrize("root_exists", [False, True])
def test_new_workspace_is_private(tmp_path, root_exists):
    root = tmp_path / "workspace"
    if root_exists:
        root.mkdir()
    said("init", "--workspace", str(root))
    desk = Desk(root)
    desk.ingest(searches=SEARCHES)
    build = publish_empty_build(desk.workspace, "2025-09-01")
    with desk.open() as db:
        db.execute("delete from searches")
        assert (root / "warehouse.duckdb.wal").exists()
        modes = {path.name: get_mode(path) & 0o077 for path in [*root.iterdir(), *list_tree(build)]}
    assert modes == dict.fromkeys(modes, 0)
    assert get_mode(root) == (0o755 if root_exists else 0o700)
    assert os.umask(0o022) == 0o022


def test_existing_workspace_stays_readable_to_its_consumers(public_desk):
    workspace = public_desk.workspace
    open_to_everyone(workspace.root)
    build = publish_empty_build(workspace, "2025-09-08")
    rewrite(workspace)
    files = [workspace.warehouse, workspace.releases / "state.json", build / "pccs.parquet"]
    assert ({get_mode(path) for path in files}, get_mode(build)) == ({0o644}, 0o755)


@requires_root
def test_commands_of_root_keep_modes_and_owners(public_desk):
    workspace = public_desk.workspace
    build = store.find_build(workspace, None)
    (build / "pccs.parquet").chmod(0o440)
    workspace.warehouse.chmod(0o640)
    for path in list_tree(workspace.root):
        os.chown(path, OTHER_USER_ID, CONSUMER_GROUP_ID)
    modes = {path: get_mode(path) for path in [workspace.warehouse, *list_tree(build)]}
    with store.rewrite_build(workspace, build) as copy:
        (copy / "pccs.parquet").unlink()
        (copy / "pccs.parquet").write_bytes((build / "pccs.parquet").read_bytes())
    (workspace.internal / "compiled").mkdir()  # as JAX does during root's run
    for arguments in (["forget", "u"], ["status"], ["prune"]):
        said(*arguments, "--workspace", str(workspace.root))
    assert {path: get_mode(path) for path in modes} == modes
    owners = {(path.stat().st_uid, path.stat().st_gid) for path in list_tree(workspace.root)}
    assert owners == {(OTHER_USER_ID, CONSUMER_GROUP_ID)}


def test_write_text_follows_link_and_keeps_mode(tmp_path):
    (tmp_path / "target").touch(0o640)
    (tmp_path / "link").symlink_to("target")
    write_text(tmp_path / "link", "new")
    assert ((tmp_path / "target").read_text(), get_mode(tmp_path / "target")) == ("new", 0o640)


@requires_root
def test_release_group_reaches_linked_releases_directory(public_desk):
    workspace = public_desk.workspace
    target = workspace.releases.rename(workspace.root.with_name("releases"))
    workspace.releases.symlink_to(target)
    public_desk.configure(f"[releases]\ngroup = {CONSUMER_GROUP_ID}")
    said("repair", "--workspace", str(workspace.root))
    assert "state.json" in list_readable_files(target, CONSUMER_GROUP_ID)


def test_workspace_option_needs_no_permission_to_list_directory(public_desk, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    root = public_desk.workspace.root
    assert "Wrote 0" in said("export", "pccs", str(root / "out.csv"), "--workspace", str(root))


def test_status_keeps_denials_that_run_took_from_environment(public_desk, monkeypatch):
    workspace = public_desk.workspace
    with monkeypatch.context() as patch:
        patch.setenv("TRIPMIX_LISTS__DENY", '["P0054"]')
        publish_empty_build(workspace, "2025-09-08")
    said("status", "--workspace", str(workspace.root))
    assert "P0054" in (workspace.releases / "restrictions.json").read_text()
    publish_empty_build(workspace, "2025-09-15")
    assert "P0054" not in (workspace.releases / "restrictions.json").read_text()


@requires_root
def test_release_group_reads_releases_and_nothing_else(public_desk):
    workspace = public_desk.workspace
    public_desk.configure(f"[releases]\ngroup = {CONSUMER_GROUP_ID}")  # saved with mode 644
    assert list_readable_files(workspace.root, CONSUMER_GROUP_ID) == set()
    said("repair", "--workspace", str(workspace.root))
    publish_empty_build(workspace, "2025-09-08")
    paths = (path for path in list_tree(workspace.releases) if path.is_file())
    expected = {str(path.relative_to(workspace.root)) for path in paths}
    assert "releases/.revisions/2025-09-08.1/model/popular.parquet" in expected
    assert list_readable_files(workspace.root, CONSUMER_GROUP_ID) == expected
    assert list_readable_files(workspace.root, OTHER_USER_ID) == set()


def test_unknown_release_group_is_usage_error(desk):
    desk.configure("[releases]\ngroup = 'no-such-group'")
    with pytest.raises(UsageError, match="'no-such-group' is not a group"):
        said("repair", "--workspace", str(desk.workspace.root))


@requires_root
@pytest.mark.integration
def test_status_and_quarantine_work_for_read_only_user(public_desk):
    workspace = public_desk.workspace
    public_desk.ingest(searches=SEARCHES + "v,B,not a date\n" + "w,C,2025-01-02\n" * 200)
    note_outcome(workspace, monday_of(today("UTC")), "the disk was full")
    open_to_everyone(workspace.root)
    # The first calls import everything, since the other user may be unable to read the modules.
    script = textwrap.dedent(f"""
        import os, sys
        from tripmix.cli import app
        def run_commands():
            for command in ("status", "quarantine"):
                app([command, "--workspace", sys.argv[1]], standalone_mode=False)
        run_commands()
        os.setgroups([])
        os.setgid({OTHER_USER_ID})
        os.setuid({OTHER_USER_ID})
        print("=====")
        run_commands()
    """)
    with workspace.lock("workspace"):
        output = subprocess.check_output([sys.executable, "-c", script, workspace.root], text=True)
    as_owner, as_monitor = output.split("=====\n")
    assert as_monitor == as_owner
    for text in ("the disk was full", "not a date", f"Running: tripmix process {os.getpid()}"):
        assert text in as_monitor


def test_scratch_ignores_stray_files(desk):
    runs = desk.workspace.internal / "runs"
    runs.mkdir()
    (runs / ".DS_Store").touch()
    with desk.workspace.scratch():
        pass
    assert [path.name for path in runs.iterdir()] == [".DS_Store"]


@pytest.fixture
def emulate_nfs(monkeypatch):
    """NFS keeps a deleted file while it is open, so that its directory cannot be removed."""
    real_rmdir = os.rmdir

    def rmdir(path, *, dir_fd=None):
        name = Path(path).name
        targets = (
            str(Path("/proc/self/fd", entry).resolve())
            for entry in os.listdir("/proc/self/fd")  # noqa: PTH208
        )
        if any(f"/{name}/" in target for target in targets):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), path)
        real_rmdir(path, dir_fd=dir_fd)

    if not psutil.LINUX:
        pytest.skip("the emulation reads /proc")
    monkeypatch.setattr(os, "rmdir", rmdir)


@pytest.mark.usefixtures("emulate_nfs")
def test_scratch_of_killed_run_is_removed_on_nfs(desk):
    runs = desk.workspace.internal / "runs"
    (runs / "killed").mkdir(parents=True)
    (runs / "killed" / "in-use.lock").touch()
    (runs / "killed.lock").touch()
    with desk.workspace.scratch() as scratch:
        assert {path.stem for path in runs.iterdir()} == {scratch.name}
        open_file = (scratch / "mapped.npy").open("wb")
    assert scratch.exists()
    open_file.close()
    with desk.workspace.scratch() as outer, desk.workspace.scratch():
        assert outer.exists()
    assert list(runs.iterdir()) == []
