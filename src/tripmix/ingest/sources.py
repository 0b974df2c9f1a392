"""Where a file is: on this machine, or behind a URL that fsspec supports."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from tripmix.ingest.remote_files import RemoteFile, list_remote_files
from tripmix.ingest.source_errors import translate_errors
from tripmix.ingest.urls import is_url, redact_url, strip_credentials

Input = str | Path
"""A path, or as text also a URL."""

_RELATIVE_PATH_IN_URL = re.compile(r"((?:.*::)?file://|.*::(?!.*://))(?![/~])(.+)")
_WORKSPACE_DIRECTORIES = ("releases", "evaluations", "expectations", "prefect")


@dataclass(frozen=True)
class LocalFile:
    path: Path

    def get_name(self, root: Path) -> str:
        """Return the path, relative to `root` if it is inside, so that `root` can be moved."""
        path = self.path.parent.resolve() / self.path.name
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    def get_signature(self) -> str:
        """Return a value that changes with the file, except within one tick of its clock."""
        status = self._read_status()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"

    def is_signature_stable(self) -> bool:
        """Whether that tick is over. Some file systems count in steps of two seconds."""
        changed_at = self._read_status().st_ctime_ns
        return time.time_ns() - changed_at > (5e7 if changed_at % 10**7 else 2e9)

    def fetch_path(self) -> Path:
        return self.path

    def _read_status(self) -> os.stat_result:
        with translate_errors(self.path):
            return self.path.stat()


Location = LocalFile | RemoteFile


def make_absolute(source: Input, start: Input = "") -> Input:
    """Resolve a relative path against `start`. A symbolic link keeps its name.

    In a URL such as zip://::export.zip, `/./` marks the end of `start`, which log names leave out.
    """
    if not is_url(source):
        return Path(os.path.abspath(start / Path(source).expanduser()))  # noqa: PTH100
    match = _RELATIVE_PATH_IN_URL.fullmatch(str(source))
    if start and match and redact_url(source) == source:  # a password may contain `::`
        return f"{match[1]}{start}/./{match[2]}"
    return source


def get_log_name(source: Input, root: Path) -> str:
    """Return the name under which the load log of the workspace at `root` knows a file."""
    if is_url(source):
        return strip_credentials(str(source))
    return LocalFile(Path(make_absolute(source))).get_name(root)


def list_files(
    source: Input, is_skipped: Callable[[PurePath], bool], scratch: Path | None
) -> dict[Location, PurePath | None]:
    """Return each file with its path below `source`, which is None if `source` is the file.

    Args:
        source: A file or a directory. Any failure to list it raises `TripmixError`.
        is_skipped: Selects, by their path below `source`, directories that need not be entered.
            They may be returned like files.
        scratch: The directory for downloads. Without it, remote files cannot be read.
    """
    root = make_absolute(source)
    if isinstance(root, str):
        return dict(list_remote_files(root, is_skipped, scratch))
    with translate_errors(source):
        if not stat.S_ISDIR(root.stat().st_mode):
            return {LocalFile(root): None}
        paths = _walk_directory(root, lambda path: is_skipped(path.relative_to(root)))
        return {LocalFile(path): path.relative_to(root) for path in paths}


def is_hidden(name: str) -> bool:
    """Whether `name` is hidden, an office program's lock file or a marker of Spark."""
    return name.startswith((".", "~$", "_")) or name.lower() in ("thumbs.db", "desktop.ini")


def find_files_open_for_writing() -> set[Path]:
    """Return the files that processes on this machine are writing, as far as this user may see."""
    import psutil

    processes = psutil.process_iter(["open_files"])
    files = (file for process in processes for file in process.info["open_files"] or ())
    return {Path(file.path) for file in files if getattr(file, "mode", "r") != "r"}


def _walk_directory(directory: Path, is_skipped: Callable[[Path], bool]) -> Iterator[Path]:
    entries = list(directory.iterdir())
    if (directory / ".tripmix").is_dir():  # a workspace has files that are named like feeds
        entries = [path for path in entries if path.name not in _WORKSPACE_DIRECTORIES]
    for path in entries:
        is_entered = False
        with suppress(FileNotFoundError):  # `Path.is_dir` would also hide a denied access
            is_entered = not is_skipped(path) and stat.S_ISDIR(path.stat().st_mode)
        yield from _walk_directory(path, is_skipped) if is_entered else [path]
