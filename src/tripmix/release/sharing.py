"""Gives the group in `releases.group` read access to the releases, and to nothing else."""

import grp
import os
import stat
from pathlib import Path

from tripmix.errors import UsageError
from tripmix.files import list_tree
from tripmix.release.layout import REVISIONS
from tripmix.workspace import Workspace


def share_releases(workspace: Workspace, group: str) -> None:
    """Apply `group` to the stored builds. Later builds inherit it from `.revisions/`."""
    group_id = _get_group_id(group)
    revisions = workspace.releases / REVISIONS
    workspace.create_directory(revisions)
    try:
        _allow_traversal(workspace, group_id)
        if not _has_access(revisions, group_id, stat.S_IRGRP):
            paths = (
                path for path in list_tree(workspace.releases.resolve()) if not path.is_symlink()
            )
            for path in sorted(
                paths, key=lambda path: path.name == REVISIONS
            ):  # it marks completion
                _grant_access(path, group_id, stat.S_IRGRP | stat.S_IXGRP * path.is_dir())
    except PermissionError as error:
        raise UsageError(
            f"releases.group={group!r} cannot be applied to {error.filename}. Run tripmix as the "
            "owner of the workspace, who must be a member of that group."
        ) from None


def _get_group_id(group: str) -> int:
    try:
        return int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    except KeyError:
        raise UsageError(f"releases.group={group!r} is not a group on this machine.") from None


def _allow_traversal(workspace: Workspace, group_id: int) -> None:
    """Let the group pass through a private root, after closing what only the root protected."""
    root = workspace.root
    if root.stat().st_mode & stat.S_IXOTH or _has_access(root, group_id, stat.S_IXGRP):
        return
    for path in root.iterdir():
        if path != workspace.releases and not path.is_symlink():
            group_bits = stat.S_IRWXG * (path.stat().st_gid == group_id)
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~(stat.S_IRWXO | group_bits))
    _grant_access(root, group_id, stat.S_IXGRP)


def _has_access(path: Path, group_id: int, group_bit: int) -> bool:
    return path.stat().st_gid == group_id and bool(path.stat().st_mode & group_bit)


def _grant_access(path: Path, group_id: int, group_bits: int) -> None:
    os.chown(path, -1, group_id)
    path.chmod(stat.S_IMODE(path.stat().st_mode) & ~stat.S_IRWXG | group_bits)
