"""Finds and erases people in the tables of every feed that declares a person column.

`select_people` names the people, and the other functions act on them.
"""

import json
from collections.abc import Iterable
from typing import Any

from duckdb import DuckDBPyConnection as Connection

from tripmix import sql
from tripmix.ingest.feeds import FEEDS, Feed
from tripmix.redaction import Redactor, list_candidate_ids
from tripmix.warehouse.register import Register


def select_people(db: Connection, ids: Iterable[str]) -> None:
    """Fill the temporary tables `selected_ids` and `selected_quarantine`."""
    sql.run(db, "erase/select", ids=json.dumps(list(ids)))


def count_rows(db: Connection) -> dict[str, int]:
    """Return the number of their rows in each feed and in quarantine."""
    row_counts = {feed.name: sql.scalar(db, "erase/count", feed=feed) for feed in _list_feeds()}
    return row_counts | {"quarantine": sql.scalar(db, "erase/count_quarantine")}


def find_stored_ids(db: Connection) -> set[str]:
    return {row[0] for feed in _list_feeds() for row in sql.run(db, "erase/find_ids", feed=feed)}


def read_rows(db: Connection) -> dict[str, list[dict[str, Any]]]:
    """Return their rows by table."""
    rows = [row for feed in _list_feeds() for row in sql.run(db, "erase/export", feed=feed)]
    tables: dict[str, list[dict[str, Any]]] = {}
    for table, text in rows + sql.run(db, "erase/export_quarantine"):
        tables.setdefault(table, []).append(json.loads(text))
    return tables


def count_ambiguous_rows(db: Connection) -> dict[str, int]:
    """Count, by table, the rows that are kept though a column of another meaning has the id."""
    row_counts = {"quarantine": sql.scalar(db, "erase/count_ambiguous_quarantine")}
    for feed in _list_feeds():
        columns = set(feed.get_columns("id", "optional id", "text")) - {feed.person_column}
        row_counts[feed.name] = sum(
            sql.scalar(db, "erase/count_ambiguous", feed=feed, column=name) for name in columns
        )
    return {table: row_count for table, row_count in row_counts.items() if row_count}


def erase_rows(db: Connection) -> None:
    sql.run(db, "erase/quarantine")
    for feed in _list_feeds():
        if feed.storage == "bookings":
            sql.run(db, "erase/bookings")
        sql.run(db, "erase/rows", feed=feed)


def redact_refusals(db: Connection, redactor: Redactor) -> dict[int, tuple[str, str]]:
    """Return the redacted refusal and metadata of the loads that had an id in either.

    The metadata holds the file's header, which in a refused file may be a row of data.
    """
    refusals = {}
    for load_id, refusal, metadata in sql.run(db, "erase/refusals"):
        redacted = redactor.redact_text(refusal), redactor.redact_json(metadata)
        if redacted != (refusal, metadata):
            refusals[load_id] = redacted
    return refusals


def store_refusals(db: Connection, refusals: dict[int, tuple[str, str]]) -> None:
    for load_id, (refusal, metadata) in refusals.items():
        sql.run(db, "erase/update_refusal", load_id=load_id, refusal=refusal, metadata=metadata)


def build_register_redactor(db: Connection, text: str) -> Redactor:
    """Return a redactor of the erased people's ids that `text` contains."""
    candidates = json.dumps(list_candidate_ids(text))
    return Redactor(row[0] for row in sql.run(db, "erase/filter_erased", ids=candidates))


def read_stored_register(db: Connection) -> Register:
    return set(sql.run(db, "erase/read_register"))


def store_register(db: Connection, register: Register) -> None:
    """Make later loads skip exactly the people in `register`."""
    sql.run(db, "erase/write_register", entries=json.dumps(list(register)))


def erase_registered_people(db: Connection) -> bool:
    """Erase people whom a restore or a migration brought back. Return whether there were any."""
    ids = {row[0] for feed in _list_feeds() for row in sql.run(db, "erase/stored_ids", feed=feed)}
    texts = (text for _, *texts in sql.run(db, "erase/refusals") for text in texts)
    candidates = json.dumps([id_ for text in set(texts) for id_ in list_candidate_ids(text)])
    ids.update(row[0] for row in sql.run(db, "erase/filter_erased", ids=candidates))
    if ids:
        select_people(db, ids)
        erase_rows(db)
        store_refusals(db, redact_refusals(db, Redactor(ids)))
    return bool(ids)


def _list_feeds() -> list[Feed]:
    return [feed for feed in FEEDS.values() if feed.person_column]
