"""Which builds a `releases/` directory holds, and which one is `latest`. It writes nothing.

The directories in `.revisions/` and the file `state.json` are the source of truth. The links
`2025-09-01` and `latest` are derived from them, because many ways to copy a directory drop links
or replace them with copies. A week's release is its build with the highest revision number.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

from tripmix.errors import DamagedFileError
from tripmix.files import list_directory
from tripmix.release.manifest import read_manifest

LATEST = "latest"
REVISIONS = ".revisions"
STATE_NAME = "state.json"
DISPLACED = "displaced"

_DATE = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_BUILD_NAME = re.compile(rf"({_DATE})\.(\d+)(?:\.ready)?")
_LINK_NAME = re.compile(rf"{_DATE}|{LATEST}")


class BuildId(NamedTuple):
    as_of: date
    revision: int

    def __str__(self) -> str:
        return f"{self.as_of}.{self.revision}"


@dataclass(frozen=True)
class State:
    latest: BuildId
    weeks_at_rollback: frozenset[date] | None = None
    """None unless a rollback pinned `latest`. Then the newest week and any future-dated ones."""

    def to_json(self) -> str:
        weeks = self.weeks_at_rollback and sorted(map(str, self.weeks_at_rollback))
        return json.dumps({"latest": str(self.latest), "weeks_at_rollback": weeks}) + "\n"


def parse_build_id(name: str) -> BuildId | None:
    if match := _BUILD_NAME.fullmatch(name):
        with suppress(ValueError):
            return BuildId(date.fromisoformat(match[1]), int(match[2]))
    return None


def scan_builds(releases: Path) -> dict[BuildId, Path]:
    """Return the builds in order. A rewritten one that a kill left as `*.ready` counts too."""
    builds = {
        build_id: path
        for path in list_directory(releases / REVISIONS)
        if (build_id := parse_build_id(path.name)) and path.is_dir() and any(path.iterdir())
    }
    return dict(sorted(builds.items()))


def scan_weeks(releases: Path) -> dict[date, Path]:
    """Return each week's release in order. A copy stands in where `.revisions/` was left out."""
    weeks = {build_id.as_of: path for build_id, path in scan_builds(releases).items()}
    for copy in scan_copies(releases):
        if manifest := try_read_manifest(copy):
            weeks.setdefault(date.fromisoformat(manifest["as_of"]), copy)
    return dict(sorted(weeks.items()))


def scan_links(releases: Path) -> list[Path]:
    """Return whatever has the name of a link: a link, a copied directory or a file."""
    return [path for path in list_directory(releases) if _LINK_NAME.fullmatch(path.name)]


def scan_copies(releases: Path) -> list[Path]:
    """Return the directories that were made by following a link, as `cp -rL` does."""
    paths = [*scan_links(releases), *(releases / REVISIONS).glob(f"{LATEST}.*")]
    return [path for path in paths if path.is_dir() and not path.is_symlink()]


def get_next_build_id(releases: Path, as_of: date) -> BuildId:
    revisions = (build_id.revision for build_id in scan_builds(releases) if build_id.as_of == as_of)
    return BuildId(as_of, 1 + max(revisions, default=0))


def identify_build(directory: Path) -> list[object] | None:
    """Return values that a build shares with its copies alone, or None without a manifest."""
    manifest = try_read_manifest(directory) if directory.is_dir() else None
    return [manifest.get(key) for key in ("as_of", "built_at", "flow_run")] if manifest else None


def find_original(copy: Path, builds: dict[BuildId, Path]) -> BuildId | None:
    """Return the build that the directory `copy` is a copy of."""
    if identity := identify_build(copy):
        for build_id, path in reversed(builds.items()):
            if str(build_id.as_of) == identity[0] and identify_build(path) == identity:
                return build_id
    return None


def try_read_manifest(build: Path) -> dict[str, Any] | None:
    try:
        return read_manifest(build)
    except DamagedFileError:
        return None


def read_state(releases: Path) -> State | None:
    """Read `state.json`. If it is missing or damaged, infer the state from `latest`."""
    return read_state_file(releases) or _infer_state(releases)


def read_state_file(releases: Path) -> State | None:
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        stored = json.loads((releases / STATE_NAME).read_bytes())
        weeks = frozenset(map(date.fromisoformat, stored["weeks_at_rollback"] or ()))
        if latest := parse_build_id(stored["latest"]):
            return State(latest, weeks or None)
    return None


def create_pin(latest: BuildId, weeks: set[date], today: date) -> State:
    newest = max((week for week in weeks if week <= today), default=min(weeks))
    return State(latest, frozenset(week for week in weeks if week >= newest))


def _infer_state(releases: Path) -> State | None:
    """A link to a build, not to a week, is a pin. So is a copy of any but the newest build."""
    link = releases / LATEST
    builds = scan_builds(releases)
    today = datetime.now(UTC).date()
    if link.is_symlink():
        is_pinned = link.readlink().parent.name == REVISIONS
        target = releases / link.readlink()
        is_week_link = not is_pinned and target.is_symlink()
        latest = parse_build_id((target.readlink() if is_week_link else target).name)
    else:
        latest = find_original(link, builds) if link.is_dir() else None
        is_pinned = any(latest and other > latest and other.as_of <= today for other in builds)
    if latest is None or latest not in builds:
        return None
    # Version 0.1.0 wrote such a marker before it published the week that ends a rollback.
    weeks = {b.as_of for b in builds if not (releases / f".{b.as_of}.lifts").exists()}
    return create_pin(latest, weeks | {latest.as_of}, today) if is_pinned else State(latest)
