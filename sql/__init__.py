"""Every query and migration. Values reach SQL as parameters, never as text.

A query that serves several feeds has fields such as {table}. They are filled from the argument
`feed`, which is a declaration in our own source.
"""

from collections.abc import Iterator
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import duckdb

from tripmix.ingest.feeds import Feed

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def run(db: duckdb.DuckDBPyConnection, name: str, /, **values: Any) -> list[tuple[Any, ...]]:
    """Runs a file's statements, each with the parameters it names. Returns the last one's rows."""
    return db.execute(*_up_to_last(db, name, values)).fetchall()


def scalar(db: duckdb.DuckDBPyConnection, name: str, /, **values: Any) -> Any:
    return run(db, name, **values)[0][0]


def frame(db: duckdb.DuckDBPyConnection, name: str, /, **values: Any) -> pd.DataFrame:
    statement, parameters = _up_to_last(db, name, values)
    return db.sql(statement, params=parameters).to_arrow_table().to_pandas()


def batches(db: duckdb.DuckDBPyConnection, name: str, /, **values: Any) -> pa.RecordBatchReader:
    statement, parameters = _up_to_last(db, name, values)
    return db.sql(statement, params=parameters).to_arrow_reader()


def stream(
    db: duckdb.DuckDBPyConnection, name: str, batch_size: int, /, **values: Any
) -> Iterator[tuple[Any, ...]]:
    """As `run`, but yield the rows, and hold only `batch_size` of them at a time."""
    result = db.execute(*_up_to_last(db, name, values))
    while rows := result.fetchmany(batch_size):
        yield from rows


def _up_to_last(
    db: duckdb.DuckDBPyConnection, name: str, values: dict[str, Any]
) -> tuple[duckdb.Statement, dict[str, Any]]:
    text = files(__name__).joinpath(f"{name}.sql").read_text("utf-8")
    if feed := values.get("feed"):
        text = text.format_map(_build_fragments(feed))
    *earlier, last = (
        (statement, {key: values[key] for key in statement.named_parameters})
        for statement in db.extract_statements(text)
    )
    for statement, parameters in earlier:
        db.execute(statement, parameters)
    return last


def _build_fragments(feed: Feed) -> dict[str, str]:
    """Return the SQL for each field that a query may have."""
    zone = f"getvariable('{feed.name}_zone')"
    event_time = f"{feed.event_time}, {feed.event_time}_basis, {zone}"
    is_dated = "updated_at" in feed.columns
    values = [name for name in feed.stored_columns if not name.startswith("updated_at")]
    folded = {name: f"lower({name})" if name in feed.case_insensitive else name for name in values}
    key = ", ".join(feed.key)
    return {
        "table": feed.name,
        "columns": ", ".join(feed.stored_columns),
        "key": f"json_array({key})::text" if feed.key[1:] else f"{key}::text",
        "values": ", ".join(values),
        "version_time": f"instant(updated_at, updated_at_basis, {zone})"
        if is_dated
        else "null::timestamptz",
        "filled_values": ", ".join(
            f"{name} = if(list_contains($columns::text[], '{name}'), {name}, stored.{name})"
            for name in values
        ),
        "person": str(feed.person_column),
        "event_time": str(feed.event_time),
        "local_time": f"local_clock({event_time})",
        "folded_key": ", ".join(folded[name] for name in feed.key),
        "folded_values": ", ".join(
            value for name, value in folded.items() if not name.startswith(str(feed.event_time))
        ),
        "market": "market" if "market" in feed.columns else "null::text",
    }


def migrations() -> list[str]:
    """The migrations' names, oldest first. The nth brings the schema to version n."""
    names = (file.name for file in files(__name__).joinpath("migrations").iterdir())
    return sorted(f"migrations/{name[:-4]}" for name in names if name.endswith(".sql"))
