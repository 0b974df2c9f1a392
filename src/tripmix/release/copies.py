"""Turns the directories that a copy made of links back into builds, and removes the duplicates."""

import logging
import os
from datetime import date
from pathlib import Path

from tripmix.files import copy_owner
from tripmix.release import layout
from tripmix.release.checksums import find_damaged_files
from tripmix.release.layout import DISPLACED, LATEST, REVISIONS
from tripmix.release.manifest import MANIFEST_NAME
from tripmix.release.swap import delete_directory, get_temporary_path, swap_build
from tripmix.workspace import Workspace

log = logging.getLogger(__name__)


def restore_builds_from_copies(workspace: Workspace) -> list[Path]:
    """Return the copies, which the caller removes once `state.json` records the pin."""
    copies = [c for c in layout.scan_copies(workspace.releases) if (c / MANIFEST_NAME).exists()]
    for copy in sorted(copies, key=lambda copy: (copy.name != LATEST, _get_build_time(copy))):
        _restore_from_copy(workspace, copy)
    return copies


def _restore_from_copy(workspace: Workspace, copy: Path) -> None:
    """Add a copied link's content to the builds, if its original is missing or damaged."""
    if not (manifest := layout.try_read_manifest(copy)):
        return
    revisions = workspace.releases / REVISIONS
    workspace.create_directory(revisions)
    as_of = date.fromisoformat(manifest["as_of"])
    builds = layout.scan_builds(workspace.releases)
    state = layout.read_state_file(workspace.releases)
    if build_id := layout.find_original(copy, builds):
        if not find_damaged_files(builds[build_id]) or find_damaged_files(copy):
            return
    elif (
        state and copy.name == LATEST and state.latest.as_of == as_of and state.latest not in builds
    ):
        build_id = state.latest
    elif all(
        manifest["built_at"] >= _get_build_time(builds[b]) for b in builds if b.as_of == as_of
    ):
        build_id = layout.get_next_build_id(workspace.releases, as_of)
    else:
        return  # as the highest revision, it would replace a newer build
    build = (revisions / str(build_id)).resolve()
    restored_path = copy.copy(get_temporary_path(build), preserve_metadata=True)
    swap_build(restored_path.rename(f"{build}.ready"))


def remove_copy(releases: Path, copy: Path) -> None:
    """Delete `copy` if a build has all of its files. Otherwise keep it under another name."""
    builds = layout.scan_builds(releases)
    original = layout.find_original(copy, builds)
    names = [path.relative_to(copy) for path in copy.rglob("[!.]*")]
    if original and all((builds[original] / name).exists() for name in names):
        delete_directory(copy.rename(get_temporary_path(builds[original])))
    else:
        displace_directory(releases, copy)


def displace_directory(releases: Path, directory: Path) -> None:
    """Move a directory out of the way of a link, without losing its content."""
    if not any(directory.iterdir()):
        directory.rmdir()
        return
    target = releases / DISPLACED / f"{directory.name}.{os.urandom(4).hex()}"
    target.parent.mkdir(0o700, exist_ok=True)
    copy_owner(releases, target.parent)
    directory.rename(target)
    log.warning("%s is no exact copy of a build, and was moved to %s", directory, target)


def _get_build_time(build: Path) -> str:
    return (layout.try_read_manifest(build) or {}).get("built_at", "")
