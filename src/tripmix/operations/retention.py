"""Deletes the searches that `retention.search_weeks` no longer keeps."""

from datetime import date
from typing import NamedTuple

from tripmix import sql
from tripmix.errors import DataError, UsageError
from tripmix.operations.damage import describe_damage
from tripmix.operations.staleness import preserve_freshness
from tripmix.release import layout
from tripmix.release.manifest import read_manifest
from tripmix.settings.schema import Settings
from tripmix.warehouse.connection import Connection, open_warehouse, rewrite, transaction
from tripmix.weeks import WEEK
from tripmix.workspace import Workspace


class ExpiredCounts(NamedTuple):
    stored: int = 0
    received: int = 0
    quarantined: int = 0


def require_sufficient_retention(settings: Settings) -> None:
    """Refuse a retention that would delete searches which the current week reads."""
    if (week_count := settings.retention.search_weeks) is None:
        return
    from tripmix.evaluation.destinations import MOST_TEST_WEEKS  # imports SciPy

    if week_count < (min_week_count := settings.destinations.weeks + MOST_TEST_WEEKS):
        raise UsageError(
            f"retention.search_weeks={week_count} would delete searches that the current week "
            f"needs: destinations.weeks={settings.destinations.weeks} and {MOST_TEST_WEEKS} test "
            f"weeks. Set it to at least {min_week_count}. Nothing was deleted."
        )


def count_expired_searches(db: Connection, cutoff: date) -> ExpiredCounts:
    return ExpiredCounts(*sql.run(db, "expire/count", cutoff=cutoff)[0])


def expire_searches(workspace: Workspace, settings: Settings, cutoff: date) -> None:
    """Delete the searches before `cutoff`, and make later loads skip them.

    The file is rewritten even if no row is left to delete, which completes a killed call.
    """
    with (
        open_warehouse(workspace, settings) as db,
        transaction(db),
        preserve_freshness(workspace, settings, db),
    ):
        count_expired_searches(db, cutoff)
        sql.run(db, "expire/delete", cutoff=cutoff)
    rewrite(workspace)


def get_expiry_cutoff(db: Connection) -> date | None:
    """Return the day before which the searches are missing, if any have expired."""
    rows = sql.run(db, "expire/cutoff")
    return rows[0][0] if rows else None


def require_unexpired_searches(
    workspace: Workspace, settings: Settings, db: Connection, as_of: date
) -> None:
    """Refuse to replace a week's intact similarities with ones from an incomplete window."""
    cutoff = get_expiry_cutoff(db)
    if cutoff is None or as_of - settings.destinations.weeks * WEEK >= cutoff:
        return
    build = layout.scan_weeks(workspace.releases).get(as_of)
    if not build or describe_damage(workspace, build):
        return
    if "destinations" in read_manifest(build)["inputs"]:
        raise DataError(
            f"The release as of {as_of} is kept: its destination similarities need searches before "
            f"{cutoff}, which retention.search_weeks has deleted. To rebuild it without them, "
            f"first delete {build.parent / str(as_of)}.*"
        )
