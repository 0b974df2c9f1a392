"""The one folder that holds a user's settings, feeds, warehouse and releases."""

import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname
from typing import TYPE_CHECKING, Self

from tripmix.errors import UsageError
from tripmix.files import copy_owner, copy_permissions, list_directory

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from tripmix.settings.schema import Settings

DEFAULT_FOLDER = "tripmix-workspace"
FOLDER_VARIABLE = "TRIPMIX_WORKSPACE"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def locate(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """The given folder, else the one in TRIPMIX_WORKSPACE, else ./tripmix-workspace."""
        root = Path(folder or os.environ.get(FOLDER_VARIABLE) or DEFAULT_FOLDER).expanduser()
        if (
            root == Path(DEFAULT_FOLDER)
            and not folder
            and not root.exists()
            and Path(".tripmix").is_dir()
        ):
            raise UsageError("You are inside a workspace. Add --workspace . or go up a folder.")
        if root.is_file():
            raise UsageError(f"The workspace must be a folder, and {root} is a file.")
        return cls(root.resolve())

    @property
    def settings_file(self) -> Path:
        return self.root / "tripmix.toml"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def evaluations(self) -> Path:
        return self.root / "evaluations"

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    @property
    def sample_marker(self) -> Path:
        """Present where the feeds are the demo's generated ones."""
        return self.root / "sample.json"

    @property
    def internal(self) -> Path:
        """Locks, caches and work in progress. Safe to delete between runs."""
        return self.root / ".tripmix"

    @property
    def compiled(self) -> Path:
        return self.internal / "compiled"

    def suites(self, feed: str) -> list[Path]:
        """The user's own expectations of a feed."""
        found = (self.root / "expectations").glob("*.json")
        return sorted(path for path in found if path.name.lower().startswith(feed))

    def settings(self) -> Settings:
        from tripmix.settings.file import load_settings  # look-ups do without pydantic

        return load_settings(self.settings_file)

    def warn_of_stray_settings(self) -> None:
        """The messages say tripmix.toml, and a newcomer may write it beside the workspace."""
        if (stray := self.root.parent / self.settings_file.name).is_file():
            log.warning("%s is not read: the settings are in %s", stray, self.settings_file)

    def create(self) -> None:
        self.create_directory(self.inbox)
        self.create_directory(self.internal)

    def create_directory(self, directory: Path) -> None:
        """Create the root and a directory below it, private to the owner, unless they exist.

        `.tripmix/` is instead as accessible as the warehouse, since users may delete it.
        """
        if directory.is_dir():
            return
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        if directory.parent != self.root:
            self.create_directory(directory.parent)
        directory.mkdir(0o700, exist_ok=True)
        if directory == self.internal and self.warehouse.exists():
            copy_permissions(self.warehouse, directory)
        elif directory.parent == self.internal:
            copy_permissions(self.internal, directory)
        else:
            copy_owner(directory.parent, directory)

    def initialise(self) -> bool:
        """Creates it with a commented settings file. False if it already had one, which is kept."""
        from tripmix.settings.file import template

        self.create()
        is_new = not self.settings_file.exists()
        if is_new:
            self.settings_file.touch(0o600)  # it may come to hold credentials and user ids
            copy_owner(self.root, self.settings_file)
            self.settings_file.write_text(template(), "utf-8")
        return is_new

    def restore_owner(self) -> None:
        """As root, give the files that Prefect and JAX have created to the workspace's owner."""
        root_stat = self.root.stat()
        if os.geteuid() != 0 or root_stat.st_uid == 0:
            return
        for path in [*self.prefect.rglob("*"), *self.internal.rglob("*")]:
            with suppress(OSError):
                path_stat = path.lstat()
                if path_stat.st_uid == 0 and (path_stat.st_nlink == 1 or path.is_dir()):
                    os.lchown(path, root_stat.st_uid, root_stat.st_gid)

    @property
    def is_writable(self) -> bool:
        """False for a read-only user or mount, which cannot create lock files or caches."""
        return os.access(self.internal if self.internal.exists() else self.root, os.W_OK)

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[None]:
        """A lock that the system frees when its holder dies. Without `wait`, TimeoutError."""
        self.create_directory(self.internal)
        path = self.internal / f"{name}.lock"
        if not path.exists():
            path.touch()
            copy_permissions(self.internal, path)
        lock = _create_file_lock(path)
        try:
            lock.acquire(timeout=2 if wait else 0.2)
        except TimeoutError:
            if not wait:
                raise
            log.warning("Waiting for %s, which holds the %s", self.describe_holder(name), name)
            lock.acquire()
        note = self.internal / f"{name}.holder"
        try:
            with suppress(OSError):  # a full disk must not keep `prune` from freeing it
                note.write_text(f"process {os.getpid()} on {gethostname()}", "utf-8")
            yield
        finally:
            note.unlink(missing_ok=True)
            lock.release()

    @contextmanager
    def lock_shared(self, name: str, wait: bool = True) -> Iterator[None]:
        """Exclude the holders of `lock`, with read access only. Without `wait`, TimeoutError."""
        import fcntl

        with ExitStack() as stack:
            with suppress(FileNotFoundError):  # then nobody holds it
                file = stack.enter_context((self.internal / f"{name}.lock").open("rb"))
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | (0 if wait else fcntl.LOCK_NB))
                except BlockingIOError:
                    raise TimeoutError(name) from None
            yield

    def describe_holder(self, name: str) -> str:
        try:
            return f"tripmix {(self.internal / f'{name}.holder').read_text('utf-8')}"
        except OSError:
            return "another tripmix process"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a directory for one run's work in progress. Those of killed runs are removed first.

        Its lock file lies beside it: NFS cannot remove a directory that holds an open file.
        """
        directory = self.internal / "runs" / uuid.uuid4().hex
        lock = _create_file_lock(directory.with_suffix(".lock"))
        with self.lock("scratch"):
            self.clear_scratch()
            self.create_directory(directory.parent)
            lock.acquire()
            self.create_directory(directory)
        try:
            yield directory
        finally:
            with self.lock("scratch"):
                lock.release()
                _remove_scratch(directory)

    def clear_scratch(self) -> None:
        """Remove the scratch directories that no process uses. The caller holds `scratch`."""
        for path in list_directory(self.internal / "runs"):
            if path.is_dir() or path.suffix == ".lock":
                with suppress(TimeoutError):
                    with self.lock_shared(f"runs/{path.stem}", wait=False):
                        pass
                    _remove_scratch(path.with_suffix(""))


def _remove_scratch(directory: Path) -> None:
    """Ignore errors: NFS keeps a file that is still open or mapped, so the next run removes it."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.with_suffix(".lock").unlink(missing_ok=True)


def _create_file_lock(path: Path) -> BaseFileLock:
    from filelock import FileLock  # look-ups take no lock

    return FileLock(path)
