"""Finds damage to the builds and the warehouse without reading every file for each command.

What was found intact is verified again when a file's size or times change, or after
`_VERIFICATION_LIFETIME`, which catches corruption that leaves the metadata alone.
"""

import hashlib
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from tripmix import sql
from tripmix.files import write_text
from tripmix.release import store
from tripmix.release.checksums import find_damaged_files
from tripmix.warehouse.connection import Connection
from tripmix.workspace import Workspace

_VERIFICATION_LIFETIME = timedelta(weeks=4)

log = logging.getLogger(__name__)


def describe_damage(workspace: Workspace, build: Path, update_cache: bool = True) -> str | None:
    """Return a sentence that names the damaged files of `build`, or None if it is intact."""
    signature = _compute_signature(sorted(build.rglob("*")))
    if _is_verified(workspace, build.name, signature):
        return None
    if names := find_damaged_files(build):
        paths = ", ".join(str((build / name).relative_to(workspace.root)) for name in names[:3])
        others = f" and {len(names) - 3} more" if names[3:] else ""
        return f"{paths}{others} {'are' if names[1:] else 'is'} missing or damaged"
    if update_cache:
        _mark_verified(workspace, build.name, signature)
    return None


def verify_warehouse(workspace: Workspace, db: Connection) -> None:
    """Read every table, which makes DuckDB raise on a block whose checksum is wrong."""
    signature = _compute_signature([workspace.warehouse])
    if not _is_verified(workspace, "warehouse", signature):
        for (table,) in sql.run(db, "status/tables"):
            sql.run(db, "status/read_table", table_name=table)
        _mark_verified(workspace, "warehouse", signature)


def list_intact_builds(workspace: Workspace, weeks: Iterable[date]) -> dict[date, list[Path]]:
    """Return the intact builds, oldest first, of each week that has one. Log the others."""
    intact_builds: dict[date, list[Path]] = {}
    for week in weeks:
        for build in store.list_builds(workspace, week):
            if damage := describe_damage(workspace, build):
                log.warning("The build %s is skipped: %s", build.name, damage)
            else:
                intact_builds.setdefault(week, []).append(build)
    return intact_builds


def _is_verified(workspace: Workspace, name: str, signature: str) -> bool:
    cache_file = workspace.internal / "verified" / name
    with suppress(OSError):
        age = timedelta(seconds=time.time() - cache_file.stat().st_mtime)
        return age < _VERIFICATION_LIFETIME and cache_file.read_bytes() == signature.encode()
    return False


def _mark_verified(workspace: Workspace, name: str, signature: str) -> None:
    with suppress(OSError):
        workspace.create_directory(workspace.internal / "verified")
        write_text(workspace.internal / "verified" / name, signature)


def _compute_signature(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with suppress(FileNotFoundError):
            metadata = path.stat()
            times = (metadata.st_mtime_ns, metadata.st_ctime_ns)
            digest.update(repr((str(path), metadata.st_size, times)).encode())
    return digest.hexdigest()
