"""Replaces and deletes build directories in steps that `store.repair_releases` can complete."""

import os
import shutil
from pathlib import Path

from tripmix.files import sync_path


def get_temporary_path(build: Path) -> Path:
    return build.with_name(f".{build.name}.{os.urandom(8).hex()}.tmp")


def swap_build(ready_path: Path) -> None:
    build = ready_path.with_suffix("")
    removed_path = get_temporary_path(build)
    if build.exists():
        build.rename(removed_path)
    ready_path.rename(build)
    sync_path(build.parent)
    shutil.rmtree(removed_path, ignore_errors=True)


def delete_directory(path: Path) -> None:
    """Spare a link's target, which may belong to another workspace too.

    Errors are ignored, since NFS keeps the files that a reader has open. The next repair retries.
    """
    if path.is_symlink():
        path.unlink()
    else:
        shutil.rmtree(path, ignore_errors=True)
