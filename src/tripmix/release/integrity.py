"""Detects that an open build was rewritten or pruned, and names the file that broke a look-up."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tripmix.errors import DamagedFileError, TripmixError
from tripmix.release.checksums import find_damaged_files
from tripmix.release.format import EVIDENCE
from tripmix.release.manifest import MANIFEST_NAME


class BuildVersion(NamedTuple):
    path: Path
    manifest_signature: tuple[int, ...]
    """Empty if the manifest is missing."""


def find_build_version(build: Path) -> BuildVersion:
    """Follow `build` through the swap of `store.rewrite_build`, which passes through `*.ready`."""
    final_path = build.with_name(build.name.removesuffix(".ready"))
    ready_path = build.with_name(f"{final_path.name}.ready")
    for path in (build, ready_path, final_path):
        with suppress(FileNotFoundError):
            status = (path / MANIFEST_NAME).stat()
            return BuildVersion(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    if final_path.is_dir():
        return BuildVersion(final_path, ())
    raise TripmixError(
        f"The build {final_path} no longer exists: it was pruned or moved. Open the release again."
    )


def require_no_damage(build: Path, damaged_files: Sequence[str]) -> None:
    """Raise `DamagedFileError` unless `damaged_files`, which are relative to `build`, is empty."""
    if damaged_files:
        paths = " and ".join(str(build / name) for name in damaged_files[:3])
        verb = "is" if len(damaged_files) == 1 else "are"
        raise DamagedFileError(
            f"{paths} {verb} missing or damaged. `tripmix status --check` names the remedy."
        )


def diagnose_build(build: Path, manifest: dict[str, Any]) -> list[str]:
    """Return the damaged files. Without checksums, the model's files are loaded to find them."""
    damaged_files = find_damaged_files(build)
    if "files" not in manifest:
        names = _list_model_files(build, manifest)
        damaged_files += [name for name in names if not _can_load_file(build / name)]
    return damaged_files


def _list_model_files(build: Path, manifest: dict[str, Any]) -> list[str]:
    names = [str(path.relative_to(build)) for path in build.glob("model/*.npz")]
    if "packages" in manifest["inputs"]:
        names += ["model/seasons.json", "model/prices.json"]
        names += ["model/blend.json"] * ("methods" in manifest)
    if manifest.get("methods", {}).get("destinations") == "Borrowed":
        names += [
            f"{EVIDENCE}/{table}_{part}.npy"
            for table in ("recent", "older", "interest", "demand")
            for part in ("data", "indices", "indptr", "shape")
        ]
    return names


def _can_load_file(path: Path) -> bool:
    from zipfile import BadZipFile, ZipFile

    import numpy as np

    try:
        if path.suffix == ".npz":
            ZipFile(path).close()
        elif path.suffix == ".npy":
            np.load(path, "r")
        else:
            json.loads(path.read_bytes())
    except FileNotFoundError, ValueError, EOFError, BadZipFile:
        return False
    return True
