"""Finds, publishes, pins, rewrites and removes builds. `layout.py` describes how they are stored.

Each change first alters the builds, then `state.json`, then the links. Every step is atomic, and
`repair_releases` completes the steps that a kill left undone.
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path

from tripmix.errors import TripmixError, UsageError
from tripmix.files import (
    copy_permissions,
    list_directory,
    list_tree,
    sync_path,
    write_text,
)
from tripmix.release import layout
from tripmix.release.checksums import find_damaged_files, record_checksums
from tripmix.release.copies import displace_directory, remove_copy, restore_builds_from_copies
from tripmix.release.layout import LATEST, REVISIONS, BuildId, State
from tripmix.release.manifest import MANIFEST_NAME, read_manifest
from tripmix.release.restrictions import write_restrictions
from tripmix.release.swap import delete_directory, get_temporary_path, swap_build
from tripmix.workspace import Workspace

log = logging.getLogger(__name__)


def list_release_dates(workspace: Workspace) -> list[date]:
    return list(layout.scan_weeks(workspace.releases))


def list_builds(workspace: Workspace, as_of: date | None = None) -> list[Path]:
    """Return all builds, or those of one week, oldest first. Damaged builds are included."""
    builds = layout.scan_builds(workspace.releases)
    return [path for build_id, path in builds.items() if as_of in (None, build_id.as_of)]


def get_build_date(build: Path) -> date:
    """Return the as-of date without the manifest, which may be damaged, wherever possible."""
    if build_id := layout.parse_build_id(build.name):
        return build_id.as_of
    return date.fromisoformat(read_manifest(build)["as_of"])


def get_latest_date(workspace: Workspace) -> date | None:
    return get_build_date(find_build(workspace, None)) if list_release_dates(workspace) else None


def is_pinned(workspace: Workspace) -> bool:
    state = layout.read_state(workspace.releases)
    return bool(state and state.weeks_at_rollback)


def find_build(workspace: Workspace, as_of: date | None) -> Path:
    """Return the directory of a week's release, or of `latest`. It is never a link."""
    releases = workspace.releases
    state = None if as_of else layout.read_state(releases)
    if state and (build := layout.scan_builds(releases).get(state.latest)):
        return build
    if state and state.weeks_at_rollback and releases / LATEST not in layout.scan_copies(releases):
        return releases / REVISIONS / str(state.latest)  # it is missing, and no other may stand in
    if not (weeks := layout.scan_weeks(releases)):
        raise TripmixError(
            f"There is no release in {workspace.root}. Make one with `tripmix run`, or name "
            "another workspace with --workspace."
        )
    if as_of is None:
        if releases / LATEST in layout.scan_copies(releases):
            return releases / LATEST
        until = state.latest.as_of if state else datetime.now(UTC).date()
        return weeks[max((week for week in weeks if week <= until), default=min(weeks))]
    if as_of in weeks:
        return weeks[as_of]
    nearest = sorted(sorted(weeks, key=lambda week: abs(week - as_of))[:3])
    raise UsageError(f"There is no release as of {as_of}. Nearest: {', '.join(map(str, nearest))}.")


def publish_build(workspace: Workspace, build: Path, as_of: date, today: date) -> Path:
    """Move a finished build in, with the permissions of `.revisions/`. Return its week's link."""
    revisions = workspace.releases / REVISIONS
    record_checksums(build)
    workspace.create_directory(revisions)
    build = Path(shutil.move(build, get_temporary_path(revisions / str(as_of))))
    for path in list_tree(build):
        copy_permissions(revisions, path)
        sync_path(path)
    write_restrictions(workspace, is_run=True)
    with _lock_releases(workspace):
        build.rename(revisions / str(layout.get_next_build_id(workspace.releases, as_of)))
        sync_path(revisions)
        _update_latest(workspace, layout.read_state(workspace.releases), max(today, as_of))
    return workspace.releases / str(as_of)


def repair_releases(workspace: Workspace, today: date) -> None:
    """Rebuild the state and the links after a kill or a copy, and delete temporary directories.

    The caller must hold the workspace lock, since a running command owns such directories.
    """
    if not workspace.releases.exists():
        return
    with _lock_releases(workspace):
        state = layout.read_state(workspace.releases)
        _update_latest(workspace, state, max(today, state.latest.as_of) if state else today)
        for path in list_directory(workspace.releases / REVISIONS):
            target = path.resolve()
            leftovers = target.parent.glob(f".{target.name}.*.tmp") if path.is_symlink() else ()
            for leftover in [path] if path.suffix == ".tmp" else leftovers:
                delete_directory(leftover)


def pin_latest(workspace: Workspace, as_of: date, revision: int | None, today: date) -> Path:
    """Point `latest` to an intact build until a newer week is published. Return the build."""
    with _lock_releases(workspace):
        build = find_build(workspace, as_of)
        builds = layout.scan_builds(workspace.releases)
        if revision is not None:
            if BuildId(as_of, revision) not in builds:
                revisions = [build_id.revision for build_id in builds if build_id.as_of == as_of]
                raise UsageError(f"That week has no revision {revision}, only {revisions}.")
            build = builds[BuildId(as_of, revision)]
        if damaged_files := find_damaged_files(build):
            raise UsageError(
                f"{build / damaged_files[0]} is missing or damaged, so `latest` was not moved. "
                "Name another date or revision."
            )
        build_id = next(build_id for build_id, path in builds.items() if path == build)
        pin = layout.create_pin(build_id, {other.as_of for other in builds}, today)
        _update_latest(workspace, pin, today)
    return build


def unpin_latest(workspace: Workspace, today: date) -> None:
    with _lock_releases(workspace):
        _update_latest(workspace, None, today)


def remove_build(workspace: Workspace, build: Path) -> bool:
    """Delete a build, unless `latest` points to it by now. This needs no free space."""
    with workspace.lock("releases"):
        if build == find_build(workspace, None):
            return False
        removed_path = build.rename(get_temporary_path(build))
        _update_week_links(workspace.releases)
    delete_directory(removed_path)
    return True


@contextmanager
def rewrite_build(workspace: Workspace, build: Path) -> Iterator[Path]:
    """Yield a copy of `build` to edit, and then replace the build with it as a whole.

    Files keep their permissions and owners. The checksums are updated unless the build was
    damaged, in which case it stays so. The caller must hold the workspace lock.
    """
    is_intact = not find_damaged_files(build)
    build = build.resolve()  # a user may have moved it to another disk
    copy = get_temporary_path(build)
    try:
        copy.mkdir(0o700)
        for path in build.iterdir():
            path.copy_into(copy)
        yield copy
        if is_intact:
            record_checksums(copy)
        for path in list_tree(copy):
            original = build / path.relative_to(copy)
            copy_permissions(original if original.exists() else build, path)
            sync_path(path)
        with workspace.lock("releases"):
            swap_build(copy.rename(f"{build}.ready"))
    finally:
        shutil.rmtree(copy, ignore_errors=True)


@contextmanager
def _lock_releases(workspace: Workspace) -> Iterator[None]:
    """Take the lock, and make the builds and `state.json` complete, so that links are redundant."""
    releases = workspace.releases
    with workspace.lock("releases"):
        for path in list_directory(releases / REVISIONS):
            ready_path = Path(f"{str(path.resolve()).removesuffix('.ready')}.ready")
            if ready_path.is_dir():
                swap_build(ready_path)
        copies = restore_builds_from_copies(workspace)
        if state := layout.read_state(releases):
            _write_state(releases, state)
        elif (releases / layout.STATE_NAME).exists():
            log.warning(
                "%s is damaged. If a rollback was in force, repeat it.",
                releases / layout.STATE_NAME,
            )
        for copy in copies:
            remove_copy(releases, copy)
        for marker in releases.glob(".*.lifts"):
            marker.unlink()
        yield


def _update_latest(workspace: Workspace, state: State | None, until: date) -> None:
    """Keep the pin in `state` if it still holds. Otherwise choose the newest week up to `until`."""
    releases = workspace.releases
    if not (builds := layout.scan_builds(releases)):
        return
    if state and _is_pin_valid(state, builds):
        target = releases / REVISIONS / str(state.latest)
    else:
        state = State(max((b for b in builds if b.as_of <= until), default=max(builds)))
        target = releases / str(state.latest.as_of)
    _write_state(releases, state)
    _update_week_links(releases)
    _update_link(releases / LATEST, target)


def _is_pin_valid(state: State, builds: dict[BuildId, Path]) -> bool:
    if not (known_weeks := state.weeks_at_rollback):
        return False
    weeks = {b.as_of for b, path in builds.items() if (path / MANIFEST_NAME).exists()}
    return all(week in known_weeks or week < min(known_weeks) for week in weeks)


def _write_state(releases: Path, state: State) -> None:
    if state != layout.read_state_file(releases):
        write_text(releases / layout.STATE_NAME, state.to_json())


def _update_week_links(releases: Path) -> None:
    targets = {str(b.as_of): path for b, path in layout.scan_builds(releases).items()}
    for name, target in targets.items():
        _update_link(releases / name, target)
    for link in layout.scan_links(releases):
        if link.name not in (LATEST, *targets) and link.is_symlink():
            link.unlink()


def _update_link(link: Path, target: Path) -> None:
    relative_target = target.relative_to(link.parent)
    if link.is_symlink() and link.readlink() == relative_target:
        return
    if link.is_dir() and not link.is_symlink():
        displace_directory(link.parent, link)
    temporary_link = link.with_name(f".{link.name}.new")
    temporary_link.unlink(missing_ok=True)
    temporary_link.symlink_to(relative_target, target_is_directory=True)
    temporary_link.replace(link)
    sync_path(link.parent)
