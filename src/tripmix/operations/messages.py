"""Redacts ids in the copies of refusals and notes: reports, manifests, caches and run history."""

import json
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

from tripmix.files import list_directory, replace_file
from tripmix.redaction import Redactor
from tripmix.release.erasure import Edit
from tripmix.release.manifest import MANIFEST_NAME
from tripmix.workspace import Workspace

_REPORT_NAME = "report.html"
_SQLITE_TIMEOUT_SECONDS = 15
_PREFECT_COLUMNS = (
    ("log", "message"),
    ("flow_run_state", "message"),
    ("task_run_state", "message"),
    ("artifact", "data"),
    ("artifact_collection", "data"),
    ("events", "payload"),
    ("events", "resource"),
    ("event_resources", "resource"),
)


def list_message_edits(redactor: Redactor) -> list[Edit]:
    """Return the edits of a build's manifest and report."""

    def is_needed(name: str, build: Path) -> bool:
        return _redact_file(build / name, redactor) is not None

    def apply(name: str, build: Path) -> None:
        redact_files([build / name], redactor)

    names = (MANIFEST_NAME, _REPORT_NAME)
    return [Edit((name,), partial(is_needed, name), partial(apply, name)) for name in names]


def list_message_files(workspace: Workspace) -> list[Path]:
    """Return the files outside the builds that may quote a refusal."""
    paths = [
        workspace.internal / "summary.json",
        *list_directory(workspace.internal / "failed"),
        *workspace.evaluations.glob(f"*/{MANIFEST_NAME}"),
        *workspace.evaluations.glob(f"*/{_REPORT_NAME}"),
        workspace.prefect / "server.log",
    ]
    return [path for path in paths if path.is_file()]


def redact_files(paths: Iterable[Path], redactor: Redactor, dry_run: bool = False) -> list[Path]:
    """Return the files that had an id."""
    redacted_paths = []
    for path in paths:
        if (text := _redact_file(path, redactor)) is not None:
            redacted_paths.append(path)
            if not dry_run:
                with replace_file(path) as temporary_path:
                    temporary_path.write_text(text, "utf-8", "surrogateescape")
    return redacted_paths


def remove_leftovers(workspace: Workspace) -> None:
    """Delete what killed commands left, and the exceptions that Prefect pickled for failed runs."""
    for directory in (workspace.internal / "new-warehouse", workspace.prefect / "storage"):
        if directory.exists():
            shutil.rmtree(directory)
    for pattern in (
        ".tripmix/.*.new",
        "evaluations/*/.*.new",
        "prefect/.*.new",
        "releases/.revisions/*/.*.new",
    ):
        for path in workspace.root.glob(pattern):
            path.unlink()


def redact_run_history(workspace: Workspace, redactor: Redactor) -> str | None:
    """Redact and compact the database of the workspace's Prefect server. Return any error."""
    path = workspace.prefect / "prefect.db"
    if not path.exists():
        return None
    try:
        db = sqlite3.connect(path, timeout=_SQLITE_TIMEOUT_SECONDS, autocommit=True)
        with closing(db):
            db.create_function(
                "redact", 1, lambda v: redactor.redact_json(v) if isinstance(v, str) else v
            )
            for table, column in _PREFECT_COLUMNS:
                query = "select 1 from pragma_table_info(?) where name = ?"
                if db.execute(query, (table, column)).fetchall():
                    redacted = f"redact({column})"
                    db.execute(
                        f"update {table} set {column} = {redacted} where {column} != {redacted}"
                    )
            db.execute("vacuum")
            is_busy = db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        return str(error)
    return "a server is reading it" if is_busy else None


def _redact_file(path: Path, redactor: Redactor) -> str | None:
    """Return the redacted content, or None if it has no id."""
    text = path.read_text("utf-8", "surrogateescape")
    if path.name == MANIFEST_NAME:
        redacted = _redact_manifest(text, redactor)
    elif path.suffix == ".html":
        redacted = redactor.redact_html(text)
    else:
        redacted = redactor.redact_json(text)
    return None if redacted == text else redacted


def _redact_manifest(text: str, redactor: Redactor) -> str:
    """Redact only free text, since a numeric id may also occur in a timestamp."""
    try:
        manifest = json.loads(text)
        for parent, key in ((manifest, "notes"), (manifest["settings"], "feeds")):
            if key in parent:
                parent[key] = redactor.redact_value(parent[key])
    except ValueError, KeyError, TypeError:
        return redactor.redact_text(text)
    if manifest == json.loads(text):
        return text
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
