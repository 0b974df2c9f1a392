"""Opens the warehouse, one process at a time, and brings its schema up to date."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

from tripmix import sql, weeks
from tripmix.columns import INVISIBLE
from tripmix.errors import DamagedFileError, TripmixError
from tripmix.files import copy_owner, copy_permissions, sync_path
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.parsing.currencies import resolve_rates
from tripmix.settings.schema import Settings
from tripmix.warehouse import erasure
from tripmix.warehouse.register import read_register, write_register
from tripmix.workspace import Workspace

Connection = duckdb.DuckDBPyConnection

SECONDS_TO_WAIT = 15.0
_DAMAGE_MESSAGE = re.compile(
    r"corrupt database|not a valid DuckDB|could not read (all|enough)", re.I
)
_STORAGE_ERRORS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "preserve_insertion_order": False,
    # So that users' own tools, which may have DuckDB 1.x inside, can open the file.
    "storage_compatibility_version": "v1.2.0",
}


class WarehouseBusy(TripmixError):
    """Another process holds it."""


@contextmanager
def open_warehouse(
    workspace: Workspace, settings: Settings, read_only: bool = False, blocking: bool = True
) -> Iterator[Connection]:
    """Open and migrate the warehouse, which is created if it is missing.

    If `blocking` is false and another process holds it, raise `WarehouseBusy`.
    """
    path = workspace.warehouse
    seconds = SECONDS_TO_WAIT if blocking else 0
    with _lock_warehouse(workspace, blocking), _translate_errors(path), ExitStack() as stack:
        if not path.exists():
            _create_warehouse(workspace)
        with closing(_connect(path, seconds, read_only=True)) as db:
            is_behind = _stored_version(db, path) < len(sql.migrations())
        if is_behind or not read_only:
            _require_write_access(workspace, is_behind)
            stack.enter_context(_restrict_umask(path))
        is_writable = is_behind or not read_only
        db = stack.enter_context(closing(_connect(path, seconds, not is_writable)))
        if not read_only:  # no other process has it open, so these are a killed one's rows
            for name in (path, path.resolve()):
                shutil.rmtree(f"{name}.tmp", ignore_errors=True)
        if is_behind:
            _migrate(db)
        _start_session(db, settings)
        if is_writable and _reconcile_register(workspace, db, is_behind):
            db.close()
            _copy_warehouse(path)
            db = stack.enter_context(closing(_connect(path, seconds, read_only=False)))
            _start_session(db, settings)
        yield db


@contextmanager
def inspect_warehouse(workspace: Workspace, settings: Settings) -> Iterator[Connection]:
    """Open the warehouse without writing in the workspace.

    One that is missing or has an older schema is created or migrated in a temporary directory.
    """
    path = workspace.warehouse
    with (
        tempfile.TemporaryDirectory() as directory,
        workspace.lock_shared("warehouse"),
        _translate_errors(path),
    ):
        if path.exists():
            with closing(_connect(path, SECONDS_TO_WAIT, read_only=True)) as db:
                if _stored_version(db, path) == len(sql.migrations()):
                    db.execute("set temp_directory = ?", [directory])
                    _start_session(db, settings)
                    yield db
                    return
        copy = Workspace(Path(directory))
        for suffix in ("", ".wal"):
            if (source := Path(f"{path.resolve()}{suffix}")).exists():
                shutil.copyfile(source, f"{copy.warehouse}{suffix}")
        with open_warehouse(copy, settings) as db:
            yield db


def get_retention_start(settings: Settings) -> date | None:
    """Return the first day whose searches `retention.search_weeks` keeps, which is a Monday."""
    week_count = settings.retention.search_weeks
    monday = weeks.monday_of(weeks.today(settings.timezone))
    return monday - min(week_count * weeks.WEEK, monday - date.min) if week_count else None


def _reconcile_register(workspace: Workspace, db: Connection, is_migrated: bool) -> bool:
    """Give the table and the file of erased people their union. Return whether rows were erased."""
    in_table = erasure.read_stored_register(db)
    in_file = read_register(workspace)
    if in_table - in_file:
        write_register(workspace, in_table | in_file)
    if not (in_file - in_table or (is_migrated and in_table)):
        return False
    with transaction(db):
        erasure.store_register(db, in_table | in_file)
        return erasure.erase_registered_people(db)


def _start_session(db: Connection, settings: Settings) -> None:
    for feed in (feed for feed in FEEDS.values() if feed.get_columns("time")):
        zone = settings.feeds.get_feed(feed.name).timezone or settings.timezone
        sql.run(db, "set_feed_zone", feed=feed, zone=zone)
    feeds = [feed for feed in FEEDS.values() if feed.person_column]
    column_types = {name: type_ for feed in feeds for name, type_ in feed.columns.items()}
    sql.run(
        db,
        "session",
        timezone=settings.timezone,
        rates=json.dumps(resolve_rates(settings.feeds.rates)),
        invisible=INVISIBLE,
        column_types=json.dumps(column_types | {feed.person_column: "person" for feed in feeds}),
        retention_start=get_retention_start(settings),
    )
    sql.run(db, "booking_versions")


def require_known_schema(workspace: Workspace, blocking: bool = True) -> None:
    """Raises, and leaves the file as it is, if a newer tripmix wrote it."""
    if (path := workspace.warehouse).exists():
        seconds = SECONDS_TO_WAIT if blocking else 0
        with _lock_warehouse(workspace, blocking), closing(_connect(path, seconds, True)) as db:
            _stored_version(db, path)


def rewrite(workspace: Workspace) -> None:
    """Copies the warehouse into a new file, which holds no trace of deleted rows."""
    with _lock_warehouse(workspace), _translate_errors(workspace.warehouse):
        _copy_warehouse(workspace.warehouse)


def _copy_warehouse(path: Path) -> None:
    def fill(db: Connection) -> None:
        old = str(path).replace("'", "''")  # ATTACH takes no parameter
        db.execute(f"attach '{old}' as old; copy from database old to warehouse; detach old")

    _replace_warehouse(path, fill)


@contextmanager
def transaction(db: Connection) -> Iterator[None]:
    db.begin()
    try:
        yield
    except BaseException:
        db.rollback()
        raise
    db.commit()


@contextmanager
def limit_memory(db: Connection, megabytes: int) -> Iterator[None]:
    """DuckDB would otherwise take most of the machine's memory before it works on disk."""
    db.execute(f"set memory_limit = '{megabytes:d}MB'")
    yield
    db.execute("reset memory_limit")


@contextmanager
def _lock_warehouse(workspace: Workspace, blocking: bool = True) -> Iterator[None]:
    lock = workspace.lock if workspace.is_writable else workspace.lock_shared
    with ExitStack() as stack:
        try:
            stack.enter_context(lock("warehouse", wait=blocking))
        except TimeoutError:
            holder = workspace.describe_holder("warehouse")
            raise WarehouseBusy(f"{holder} holds the warehouse.") from None
        yield


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if _DAMAGE_MESSAGE.search(str(error)):
            raise _build_damage_error(path, error) from None
        if not isinstance(error, _STORAGE_ERRORS):
            raise
        raise TripmixError(
            f"{path} could not be written: {error}. A load is stored whole or not at all. "
            "If the disk is full, free some space and run again."
        ) from None


def _build_damage_error(path: Path, error: duckdb.Error) -> DamagedFileError:
    return DamagedFileError(
        f"{path} is damaged: {str(error).splitlines()[0].rstrip('.!')}. Restore it from a backup, "
        "or move it away and load the feed files again."
    )


def _require_write_access(workspace: Workspace, is_behind: bool) -> None:
    if not (workspace.is_writable and os.access(workspace.warehouse, os.W_OK)):
        action = "migrated to this version's schema" if is_behind else "changed"
        raise TripmixError(
            f"{workspace.warehouse} cannot be {action} without write access. Run the command as "
            "the owner of the workspace."
        )


@contextmanager
def _restrict_umask(path: Path) -> Iterator[None]:
    """Make the write-ahead log and spill files that DuckDB creates as private as `path`."""
    permitted_bits = path.stat().st_mode & 0o066
    umask = os.umask(0o077)
    os.umask(umask | (0o077 & ~(permitted_bits | permitted_bits >> 2)))
    try:
        yield
    finally:
        os.umask(umask)


def _create_warehouse(workspace: Workspace) -> None:
    path = workspace.warehouse
    if path.is_symlink() and not path.resolve().parent.is_dir():
        raise TripmixError(f"{path} links to {path.resolve()}, whose directory does not exist.")
    Path(f"{path.resolve()}.wal").unlink(
        missing_ok=True
    )  # it belongs to a warehouse that was removed
    _replace_warehouse(path, _migrate)


def _replace_warehouse(path: Path, fill: Callable[[Connection], None]) -> None:
    """Build a database beside the file that `path` resolves to, and then move it onto that file."""
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.new") / "warehouse.duckdb"
    shutil.rmtree(temporary_path.parent, ignore_errors=True)
    temporary_path.parent.mkdir(0o700)
    try:
        with closing(duckdb.connect(temporary_path, config=_CONFIG)) as db:
            fill(db)
            db.checkpoint()
        temporary_path.chmod(0o600)
        if path.exists():
            copy_permissions(path, temporary_path)
        else:
            copy_owner(path.parent, temporary_path)
        temporary_path.replace(path)
        sync_path(path.parent)
    finally:
        shutil.rmtree(temporary_path.parent, ignore_errors=True)


def _connect(path: Path, seconds: float, read_only: bool) -> Connection:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return duckdb.connect(path, read_only, config=_CONFIG)
        except (duckdb.ConnectionException, duckdb.BinderException) as error:
            raise WarehouseBusy(
                f"{path} is already open in this process. Close that connection first. ({error})"
            ) from None
        except (duckdb.SerializationException, duckdb.InternalException) as error:
            raise _build_damage_error(path, error) from None
        except duckdb.Error as error:
            message = f"The warehouse cannot be opened. {str(error).partition(' See also')[0]}"
            if _DAMAGE_MESSAGE.search(message):
                raise _build_damage_error(path, error) from None
            if "could not set lock" not in message.lower():
                raise TripmixError(message) from None
            if time.monotonic() > deadline:
                raise WarehouseBusy(f"{message} Close it there and run again.") from None
            time.sleep(0.25)


def _stored_version(db: Connection, path: Path | None = None) -> int:
    stored = sql.scalar(db, "schema_version") if sql.scalar(db, "has_schema") else 0
    if stored > len(sql.migrations()):
        raise TripmixError(
            f"{path} has schema version {stored}, and this tripmix knows versions up to "
            f"{len(sql.migrations())}. It was left as it is. Upgrade tripmix."
        )
    return stored


def _migrate(db: Connection) -> None:
    stored = _stored_version(db)
    for version, migration in enumerate(sql.migrations()[stored:], start=stored + 1):
        with transaction(db):
            sql.run(db, migration)
            sql.run(db, "record_schema_version", version=version)
