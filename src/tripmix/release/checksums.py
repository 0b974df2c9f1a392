"""The sizes and SHA-256 checksums of a build's files, which its manifest records."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tripmix.errors import DamagedFileError
from tripmix.release.manifest import MANIFEST_NAME, read_manifest, save_manifest


def record_checksums(build: Path) -> None:
    """Store the size and checksum of every other file under `files` in the manifest."""
    paths = sorted(path for path in build.rglob("[!.]*") if path.is_file())
    files = {
        str(path.relative_to(build)): _compute_checksum(path)
        for path in paths
        if path != build / MANIFEST_NAME
    }
    save_manifest(build, read_manifest(build) | {"files": files})


def find_damaged_files(build: Path, names: Iterable[str] | None = None) -> list[str]:
    """Return the relative paths, among `names` or all, of the files that are missing or altered.

    For a build that has no checksums, only a missing table or an unreadable footer is detected.
    """
    try:
        manifest = read_manifest(build)
    except DamagedFileError:
        return [MANIFEST_NAME]
    files = manifest.get("files")
    if names is None:
        names = _list_tables(build, manifest) if files is None else files
    if files is None:
        return [name for name in names if not _has_readable_footer(build / name)]
    return [
        name
        for name in names
        if not (build / name).is_file() or _compute_checksum(build / name) != files.get(name)
    ]


def _compute_checksum(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest(), "bytes": file.tell()}


def _list_tables(build: Path, manifest: dict[str, Any]) -> list[str]:
    from tripmix.release.format import TABLES  # imports Arrow

    required = list(TABLES)
    if "packages" in manifest["inputs"]:
        required += ["model/tourists", "model/bookings", "model/packages"]
    present = {str(path.relative_to(build)) for path in build.rglob("[!.]*.parquet")}
    return sorted(present.union(f"{name}.parquet" for name in required))


def _has_readable_footer(path: Path) -> bool:
    import pyarrow.parquet as pq

    try:
        pq.read_metadata(path)
    except PermissionError:
        raise
    except OSError, ValueError:
        return False
    return True
