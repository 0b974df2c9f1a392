"""The load log: one record for every file that was loaded or refused, and the quarantine."""

import json
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from tripmix import sql
from tripmix.ingest.feeds import Mode
from tripmix.warehouse.connection import Connection
from tripmix.warehouse.erasure import build_register_redactor


@dataclass(frozen=True)
class RowCounts:
    """What became of a file's rows: read = loaded + duplicate + skipped + quarantined."""

    read: int = 0
    loaded: int = 0
    duplicate: int = 0
    skipped: int = 0
    quarantined: int = 0
    added: int | None = None
    changed: int | None = None
    removed: int | None = None
    """The last three count stored rows. They are None until the file is loaded, and in loads from
    before schema version 4."""

    def __add__(self, other: RowCounts) -> RowCounts:
        pairs = zip(astuple(self), astuple(other), strict=True)
        totals: list[Any] = [b if a is None else a + (b or 0) for a, b in pairs]
        return RowCounts(*totals)


@dataclass(frozen=True)
class ReadMetadata:
    """How a file was read. The field names are keys of the stored column `loads.reading`."""

    encoding: str | None = None
    header: list[str] = field(default_factory=list)
    currencies: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    """The columns of the feed that the file has."""


@dataclass(frozen=True)
class FileSource:
    feed: str
    file: str
    """The path: relative if it is inside the workspace, so that the workspace can be moved."""
    digest: str
    rules: str
    """The feed's settings and tripmix's version when the file was read, as JSON."""
    open_ends: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By part name, the size and digest of each part that does not end with a line break."""
    metadata: ReadMetadata = field(default_factory=ReadMetadata)


@dataclass(frozen=True)
class LoadRecord:
    """One row of the table `loads`. The migrations describe its columns."""

    load_id: int
    ingest_id: int
    delivery_id: int
    source: FileSource
    loaded_at: datetime
    mode: Mode | Literal["groups"] | None
    position: int = 0
    yields_after: int | None = None
    counts: RowCounts = field(default_factory=RowCounts)
    refusal: str | None = None
    is_unloaded: bool = False
    is_kept: bool = True
    """Whether its rows are kept as received, so that it can be replayed."""
    parent_load_id: int | None = None
    """The load of the same file, if these rows came in one of its columns."""
    reread_count: int = 0

    @property
    def is_active(self) -> bool:
        return not self.refusal and not self.is_unloaded


def read_records(db: Connection) -> list[LoadRecord]:
    """Return all records, oldest first."""
    return [_parse_record(**row[0]) for row in sql.run(db, "load_log/records")]


def _parse_record(
    source: dict[str, str],
    open_ends: str,
    metadata: str,
    counts: list[int],
    loaded_at: float,
    **fields: Any,
) -> LoadRecord:
    return LoadRecord(
        source=FileSource(
            **source,
            open_ends=json.loads(open_ends),
            metadata=ReadMetadata(**json.loads(metadata)),
        ),
        counts=RowCounts(*counts),
        loaded_at=datetime.fromtimestamp(loaded_at, UTC),
        **fields,
    )


def write_record(db: Connection, record: LoadRecord) -> None:
    """Insert the record, or replace the one with its `load_id`. Erased ids are redacted."""
    values = vars(record) | asdict(record.source) | asdict(record.counts)
    values["feed_name"] = values.pop("feed")
    if record.refusal:
        redactor = build_register_redactor(db, record.refusal)
        values |= {name: redactor.redact_value(values[name]) for name in ("refusal", "metadata")}
    for name in ("open_ends", "metadata"):
        values[name] = json.dumps(values[name], ensure_ascii=False)
    sql.run(db, "load_log/write", **values)


def get_revision(db: Connection) -> list[int]:
    """Return the last load, and how often earlier loads were reverted or parsed again."""
    return list(sql.run(db, "load_log/revision")[0])


def compute_totals(records: Iterable[LoadRecord]) -> dict[str, tuple[int, RowCounts]]:
    """Return the number of active loads and their summed counts, by feed."""
    totals: dict[str, tuple[int, RowCounts]] = {}
    for record in records:
        if record.is_active:
            file_count, counts = totals.get(record.source.feed, (0, RowCounts()))
            totals[record.source.feed] = (file_count + 1, counts + record.counts)
    return dict(sorted(totals.items()))


def collect_currencies(records: Iterable[LoadRecord]) -> set[str]:
    return {
        code for record in records if record.is_active for code in record.source.metadata.currencies
    }


def summarize_quarantine(db: Connection) -> list[tuple[str, str, int, list[int]]]:
    """Return the file, reason, row count and first lines of each group, latest loads first."""
    sql.run(db, "load_log/quarantined_rows")
    return sql.run(db, "load_log/quarantine")


def list_quarantined_rows(
    db: Connection, name: str | None, with_earlier: bool, max_rows: int | None
) -> tuple[int, int, list[dict[str, Any]]]:
    """List the bad rows of the feed or file `name`, or all if it is None.

    Returns:
        Their count, the count of rows that only earlier versions of the files had, and the first
        `max_rows` rows.
    """
    sql.run(db, "load_log/quarantined_rows")
    options = {"name": name, "with_earlier": with_earlier, "max_rows": max_rows}
    row_count, earlier_count, rows = sql.run(db, "load_log/quarantine_list", **options)[0]
    rows = [row | {"written": json.loads(row["written"])} for row in rows or []]
    return row_count, earlier_count, rows
