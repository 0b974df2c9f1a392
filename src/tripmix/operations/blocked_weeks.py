"""The reports of weeks that drift has blocked. While its report exists, a week stays blocked.

They are kept in `blocked/`, because `.tripmix/` may be deleted between runs.
"""

from datetime import date
from pathlib import Path

from tripmix.files import list_directory, write_text
from tripmix.workspace import Workspace


def get_report_path(workspace: Workspace, as_of: date) -> Path:
    return workspace.root / "blocked" / f"{as_of}.html"


def block_week(workspace: Workspace, as_of: date, report: str) -> None:
    report_path = get_report_path(workspace, as_of)
    workspace.create_directory(report_path.parent)
    write_text(report_path, report)


def unblock_weeks(workspace: Workspace, published_week: date) -> None:
    """Unblock `published_week`, and the earlier weeks, which can no longer become `latest`."""
    last_path = get_report_path(workspace, published_week)
    for path in list_directory(last_path.parent):
        if path.match("????-??-??.html") and path.name <= last_path.name:
            path.unlink(missing_ok=True)
