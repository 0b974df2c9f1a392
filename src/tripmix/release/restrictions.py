"""The deny lists as they are now. Look-ups apply them to every release.

The settings loader imports pydantic, which takes longer than a look-up, so this module reads
`lists.deny` and `destinations.deny` itself, with the loader's precedence and coercion.
"""

import json
import os
import tomllib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tripmix.errors import DamagedFileError, UsageError
from tripmix.files import read_json_cache, write_text
from tripmix.release.layout import REVISIONS
from tripmix.workspace import Workspace

RESTRICTIONS_NAME = "restrictions.json"


class Restrictions(NamedTuple):
    """The value of `deny` in the settings section of the same name."""

    lists: frozenset[str] = frozenset()
    destinations: frozenset[str] = frozenset()


def find_releases_directory(build: Path) -> Path:
    """Return the `releases/` directory that holds `build`, or `build` if it was copied out."""
    build = build.absolute()
    if build.parent.name == REVISIONS:
        return build.parent.parent
    return build.parent if build.parent == Workspace(build.parent.parent).releases else build


def read_restrictions(build: Path) -> Restrictions:
    """Read tripmix.toml or, if it is absent or unreadable, `releases/restrictions.json`.

    The environment overrides both. The files are read on every call and parsed when they change.
    """
    releases = find_releases_directory(build)
    workspace = Workspace(releases.parent)
    if workspace.releases == releases:
        with suppress(FileNotFoundError, PermissionError):
            return _apply_environment(_read_file(workspace.settings_file))
    with suppress(FileNotFoundError):
        return _apply_environment(_read_file(releases / RESTRICTIONS_NAME))
    return _apply_environment(Restrictions())


def write_restrictions(workspace: Workspace, is_run: bool = False) -> None:
    """Update `releases/restrictions.json`, for readers that cannot read tripmix.toml.

    Nothing is written if the file is current, if `releases/` is missing or read-only, if the
    settings are unreadable, or if the workspace is only a copy of `releases/`. Only a run drops
    the denials that came from the environment, since other commands may lack its variables.
    """
    if not os.access(workspace.releases, os.W_OK):
        return
    try:
        restrictions = _read_file(workspace.settings_file)
    except PermissionError:
        return
    except FileNotFoundError:
        if not workspace.warehouse.exists():
            return
        restrictions = Restrictions()
    path = workspace.releases / RESTRICTIONS_NAME
    stored = read_json_cache(path)
    sections = {}
    for name, ids in _apply_environment(restrictions)._asdict().items():
        from_environment = ids - getattr(restrictions, name)
        if not (is_run or from_environment):
            with suppress(KeyError, TypeError):
                from_environment = _parse_ids(stored[name]["from_environment"])
        deny = ids | from_environment
        sections[name] = {"deny": sorted(deny), "from_environment": sorted(from_environment)}
    if sections != stored:
        write_text(path, json.dumps(sections) + "\n")


def _read_file(path: Path) -> Restrictions:
    return _parse_file(path, path.read_bytes())


@lru_cache(16)
def _parse_file(path: Path, content: bytes) -> Restrictions:
    if path.name == RESTRICTIONS_NAME:
        try:
            stored = json.loads(content)
            return Restrictions(
                *(_parse_ids(stored[name]["deny"]) for name in Restrictions._fields)
            )
        except ValueError, KeyError, TypeError:
            raise DamagedFileError(
                f"{path} is damaged, so the deny lists are unknown. `tripmix status` rewrites it "
                "when the owner of the workspace runs it."
            ) from None
    try:
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not TOML, so the deny lists are unknown: {error}.") from None
    restrictions = Restrictions()
    for section in settings.keys() & Restrictions._fields:
        restrictions = _apply_section(restrictions, section, settings[section], str(path))
    return restrictions


def _apply_environment(restrictions: Restrictions) -> Restrictions:
    """A variable holds a whole section, or else its `deny` list, which takes precedence."""
    variables = {name.upper(): name for name in os.environ}
    for section in Restrictions._fields:
        for suffix in ("", "__DENY"):
            if name := variables.get(f"TRIPMIX_{section.upper()}{suffix}"):
                try:
                    value = json.loads(os.environ[name])
                except ValueError:
                    raise UsageError(f'{name} must be JSON, such as ["a", "b"].') from None
                values = {"deny": value} if suffix else value
                restrictions = _apply_section(restrictions, section, values, name)
    return restrictions


def _apply_section(
    restrictions: Restrictions, section: str, values: Any, source: str
) -> Restrictions:
    if isinstance(values, dict) and "deny" not in values:
        return restrictions
    try:
        return restrictions._replace(**{section: _parse_ids(values["deny"])})
    except TypeError:
        raise UsageError(
            f'Wrong setting {section}.deny in {source}: it must be a list, such as ["a", "b"].'
        ) from None


def _parse_ids(values: Any) -> frozenset[str]:
    if not isinstance(values, list) or any(type(v) not in (str, int, float) for v in values):
        raise TypeError(values)
    return frozenset(map(str, values))
