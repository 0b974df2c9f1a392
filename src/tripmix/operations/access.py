"""One command at a time changes a workspace. Look-ups and `status` never wait."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tripmix import weeks
from tripmix.errors import TripmixError
from tripmix.operations.damage import describe_damage
from tripmix.release import layout, store
from tripmix.release.restrictions import write_restrictions
from tripmix.release.sharing import share_releases
from tripmix.settings.schema import Settings
from tripmix.warehouse.connection import require_known_schema
from tripmix.workspace import Workspace

log = logging.getLogger(__name__)


def require_known_formats(workspace: Workspace, blocking: bool = True) -> None:
    """Raise, before anything is written, if a newer tripmix has used the workspace."""
    for build in store.list_builds(workspace):
        layout.try_read_manifest(build)
    require_known_schema(workspace, blocking)


def require_workspace(workspace: Workspace) -> None:
    if not workspace.root.exists():
        raise TripmixError(
            f"There is no workspace at {workspace.root}. Make one with `tripmix run`, "
            "or name yours with --workspace."
        )


@contextmanager
def lock_workspace(workspace: Workspace, settings: Settings) -> Iterator[None]:
    """Wait for any other holder, and then repair what a kill or a copy has left."""
    require_known_formats(workspace)
    with workspace.lock("workspace"):
        with workspace.lock("scratch"):
            workspace.clear_scratch()
        _update_releases(workspace, settings)
        _warn_of_damage(workspace)
        try:
            yield
        finally:
            workspace.restore_owner()


def _update_releases(workspace: Workspace, settings: Settings) -> None:
    try:
        store.repair_releases(workspace, weeks.today(settings.timezone))
        if settings.releases.group:
            share_releases(workspace, settings.releases.group)
        write_restrictions(workspace)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        # `prune` must still be able to free space.
        log.warning("%s could not be updated: %s", workspace.releases, error.strerror)


def _warn_of_damage(workspace: Workspace) -> None:
    builds = store.list_builds(workspace)
    for build in builds:
        if damage := describe_damage(workspace, build):
            log.warning("%s. `tripmix status` names the remedy.", damage)
    if builds and not workspace.warehouse.exists():
        log.warning(
            "%s is missing. A new warehouse holds only the feed files that are loaded again.",
            workspace.warehouse,
        )
