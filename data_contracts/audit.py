"""Holds a finished build to the release's own contract, reading only the files as written.

The facts that the suites judge are worked out apart from the code that made the lists.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tripmix.arrays import Ints, entries_at, runs
from tripmix.data_contracts import gate
from tripmix.errors import TripmixError
from tripmix.history import Trips
from tripmix.packages.rules import Rules, list_rules
from tripmix.parallel import one_ahead
from tripmix.settings.schema import DestinationSettings, ListSettings

_ROWS_AT_A_TIME = 2_000_000
_NAMES = ("tourist_id", "market", "destination", "other", "similar_destination")
"""Read as categories, which compare quickly."""
Check = tuple[str, str, pd.DataFrame]
"""A table, a suite, and facts about some of the table's rows."""


def audit_release(
    folder: Path, settings: ListSettings, has_lists: bool, destinations: DestinationSettings
) -> None:
    """Raises, with the rules that are broken, unless the build may be published."""
    broken = Counter[str]()
    for table, suite, facts in one_ahead(_checks(folder, settings, has_lists, destinations)):
        broken.update(f"{table}: {reason}" for reason in gate.failures(facts, f"release/{suite}"))
    if broken:
        raise TripmixError(
            "The result breaks its own contract, so it was not published, and the last release "
            "stands. This is a fault in tripmix: please report it."
            + "".join(f"\n  {rule} ({count:,} rows)" for rule, count in broken.items())
        )


def _checks(
    folder: Path, settings: ListSettings, has_lists: bool, destinations: DestinationSettings
) -> Iterator[Check]:
    for name in ("pccs", "model/pooled_pccs"):
        for rows, starts in _whole_lists(folder, name, "market", "destination"):
            yield name, "pccs", _pair_facts(rows, starts, destinations)
    name = "similar_destinations"
    for rows, starts in _whole_lists(folder, name, "market", "destination"):
        is_self = _is_self(rows, "similar_destination")
        is_denied = _is_denied(rows["similar_destination"], destinations.deny)
        yield name, name, _order_facts(rows, starts).assign(is_self=is_self, is_denied=is_denied)
    if has_lists:
        trips = Trips.load(folder / "model")
        for name, rules in list_rules(settings).items():
            yield from _list_checks(folder, name, trips, rules, settings.length)


def _whole_lists(folder: Path, table: str, *keys: str) -> Iterator[tuple[pd.DataFrame, Ints]]:
    """The rows in parts that split no run of equal keys, and where each run starts."""
    path, waiting = folder / f"{table}.parquet", list[pa.Table]()
    file = pq.ParquetFile(
        path, read_dictionary=[n for n in pq.read_schema(path).names if n in _NAMES]
    )
    for group in range(file.num_row_groups):
        waiting.append(file.read_row_group(group, use_threads=False))
        is_last = group == file.num_row_groups - 1
        if is_last or sum(map(len, waiting)) >= _ROWS_AT_A_TIME:
            whole = pa.concat_tables(waiting).combine_chunks()  # `to_pandas` would hold the GIL
            rows = whole.to_pandas(split_blocks=True)
            starts = runs(*(rows[key].array.codes for key in keys))
            starts = starts if is_last else starts[:-1]
            waiting = [whole[starts[-1] :]]
            if starts[-1]:
                yield rows[: starts[-1]], starts


def _is_self(rows: pd.DataFrame, other: str) -> pd.Series:
    return rows["destination"].cat.set_categories(rows[other].cat.categories) == rows[other]


def _is_denied(names: pd.Series, deny: list[str]) -> pd.Series:
    categories = names.cat.categories
    return names.isin(categories[categories.str.lower().isin(pd.Index(deny, "str").str.lower())])


def _order_facts(rows: pd.DataFrame, starts: Ints) -> pd.DataFrame:
    position = np.arange(len(rows)) - starts[:-1].repeat(np.diff(starts)) + 1
    rise = rows["score"].diff().where(position > 1)
    return rows[["rank", "score"]].assign(position=position, rise=rise)


def _pair_facts(pairs: pd.DataFrame, starts: Ints, settings: DestinationSettings) -> pd.DataFrame:
    """With a deny list, a row may lack its maximum, so only a peak above 1 is an error."""
    peaks = np.maximum.reduceat(pairs["ccs_norm"].to_numpy(), starts[:-1])
    return pairs[["users", "ccs", "ccs_norm", "pccs"]].assign(
        is_self=_is_self(pairs, "other"),
        is_denied=_is_denied(pairs["other"], settings.deny),
        min_users=settings.min_users,
        row_maximum=(peaks.clip(1) if settings.deny else peaks).repeat(np.diff(starts)),
    )


def _list_checks(folder: Path, name: str, trips: Trips, rules: Rules, k: int) -> Iterator[Check]:
    """An unknown tourist or package gets the code -1, and with it one more place in each table."""
    tourist_ids, package_ids = pd.Index(trips.tourists["tourist_id"]), trips.packages["package_id"]
    permitted = np.append(rules.permits(trips.packages), False)
    barred = trips.taken_in(trips.bookings[: 0 if rules.repeats else None])
    lengths = np.zeros(len(tourist_ids) + 1, int)
    for rows, starts in _whole_lists(folder, name, "tourist_id"):
        tourists = tourist_ids.get_indexer(rows["tourist_id"][starts[:-1]])
        np.add.at(lengths, tourists, np.diff(starts))
        tourists = tourists.repeat(np.diff(starts))
        found = pc.index_in(pa.array(rows["package_id"]), pa.array(package_ids))
        packages = np.asarray(found.fill_null(-1))
        products = np.concatenate([trips.products, [-1]])[packages]
        facts = _order_facts(rows, starts).assign(
            on_sale=permitted[packages],
            taken=entries_at(barred, tourists, products) > 0,
            repeated=pd.Series(tourists << 32 | products + 1).duplicated(),
            explained=rows[["season", "source", "reason"]].fillna("").ne("").all(axis=1),
        )
        yield name, "list_rows", facts
    on_sale = np.unique(trips.products[permitted[:-1]])
    due = (len(on_sale) - barred[:, on_sale].sum(axis=1)).clip(max=k)
    yield name, "list_lengths", pd.DataFrame({"due": np.pad(due, (0, 1)), "length": lengths})
