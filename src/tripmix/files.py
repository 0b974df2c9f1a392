"""File operations that survive a kill or a power cut, and that preserve permissions and owners."""

import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_GROUP_BITS = stat.S_IRWXG
_READ_BITS = stat.S_IRUSR | stat.S_IRGRP | stat.S_IROTH
_EXECUTE_BITS = _READ_BITS >> 2


@contextmanager
def replace_file(path: Path, inherit: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write, and then move it onto `path` atomically.

    A symbolic link at `path` is followed. An existing file keeps its permissions and owner. A new
    file takes those of its directory if `inherit` is true, and follows the umask otherwise.
    """
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.{os.urandom(4).hex()}.new")
    template = path if path.exists() else path.parent if inherit else None
    try:
        temporary_path.touch(0o600 if template else 0o666)
        yield temporary_path
        if template:
            copy_permissions(template, temporary_path)
        sync_path(temporary_path)
        temporary_path.replace(path)
        sync_path(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text through `replace_file`."""
    with replace_file(path) as temporary_path:
        temporary_path.write_text(text, "utf-8")


def read_json_cache(path: Path) -> dict[str, Any]:
    """Return the object in `path`, or an empty one if the file is missing or damaged."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the owner, group and mode of `source`, as far as this process may.

    Between a file and a directory, the execute bits follow the read bits. If the group cannot be
    copied, its permissions are dropped, because they would apply to another group.
    """
    source_stat = source.stat()
    mode = stat.S_IMODE(source_stat.st_mode)
    if source.is_dir() == target.is_dir():
        with suppress(PermissionError):
            shutil.copystat(source, target)  # for access control lists
            os.utime(target)
    elif target.is_dir():
        mode |= stat.S_IRWXU | (mode & _READ_BITS) >> 2
    else:
        mode &= 0o777 & ~_EXECUTE_BITS
    if not copy_owner(source, target):
        mode &= ~_GROUP_BITS
    with suppress(PermissionError):  # some network file systems have fixed modes
        target.chmod(mode)


def copy_owner(source: Path, target: Path) -> bool:
    """Copy the owner and group, so that root's commands lock nobody out of their own workspace.

    Return whether `target` has the group of `source` afterwards.
    """
    source_stat = source.stat()
    for owner, group in ((-1, source_stat.st_gid), (source_stat.st_uid, -1)):
        with suppress(OSError):  # only root may give a file away
            os.chown(target, owner, group)
    return target.stat().st_gid == source_stat.st_gid


def list_tree(directory: Path) -> list[Path]:
    """Return everything below `directory`, and then `directory` itself."""
    return [*directory.rglob("*"), directory]


def list_directory(directory: Path) -> list[Path]:
    """Return the sorted entries, or none if it is missing. Unlike `glob`, this hides no error."""
    try:
        return sorted(directory.iterdir())
    except FileNotFoundError:
        return []


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
