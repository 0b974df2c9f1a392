"""manifest.json: what a release was made from, and how."""

import json
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tripmix.errors import DamagedFileError, TripmixError
from tripmix.files import write_text

if TYPE_CHECKING:
    from tripmix.settings.schema import Settings

FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"

_REQUIRED_SETTINGS = {"seed", "seasons", "prices", "topics", "lists", "destinations"}
_LIBRARIES = (
    "tripmix",
    "duckdb",
    "great-expectations",
    "jax",
    "numpy",
    "pandas",
    "prefect",
    "scipy",
)


def read_manifest(build: Path) -> dict[str, Any]:
    """Raise `DamagedFileError` if it is unreadable, and `TripmixError` if its format is newer."""
    path = build / MANIFEST_NAME
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise TripmixError(
                f"{build} was written by a newer tripmix, and is left as it is. Upgrade."
            )
        date.fromisoformat(manifest["as_of"])
        if (
            datetime.fromisoformat(manifest["built_at"]).tzinfo
            and manifest["settings"].keys() >= _REQUIRED_SETTINGS
            and manifest["inputs"].keys() <= {"packages", "destinations"}
        ):
            return manifest
    except FileNotFoundError, ValueError, KeyError, TypeError, AttributeError:
        pass
    raise DamagedFileError(f"{path} is missing or damaged. `tripmix status` names the remedy.")


def write_manifest(folder: Path, as_of: date, settings: Settings, **facts: Any) -> None:
    # Look-ups import this module, and need none of these.
    import platform
    from importlib.metadata import version

    from tripmix.ingest.urls import redact_url

    shown = settings.model_dump()
    # A release may be handed on, and these hold people's ids and perhaps passwords.
    shown["destinations"]["ignore_users"] = len(settings.destinations.ignore_users)
    shown["feeds"]["inputs"] = list(map(redact_url, settings.feeds.inputs))
    manifest = {
        "format_version": FORMAT_VERSION,
        "as_of": str(as_of),
        "built_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": settings.seed,
        **facts,
        "settings": shown,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    }
    save_manifest(folder, manifest)


def save_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
    write_text(folder / MANIFEST_NAME, text)
