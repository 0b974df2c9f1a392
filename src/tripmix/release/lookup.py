"""Reads a release's small tables whole, and finds rows in its large, sorted ones."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from threading import Lock
from typing import Any

import pyarrow as pa

from tripmix.release.format import open_table, table_path

Rows = list[dict[str, Any]]


def whole_table(folder: Path, name: str) -> pa.Table:
    return open_table(table_path(folder, name)).read()


class SortedTable:
    """A Parquet file whose rows are in the order of one column. It may be shared by threads."""

    def __init__(self, path: Path, key: str) -> None:
        self._file, self._key, self._lock = open_table(path), key, Lock()

    def rows(self, value: str | int) -> tuple[int, pa.Table]:
        """Those with this key, and the number of the first."""
        groups = range(self._file.num_row_groups if self._file.metadata.num_rows else 0)
        first = bisect_left(groups, value, key=lambda group: self._bounds(group).max)
        last = bisect_right(groups, value, key=lambda group: self._bounds(group).min)
        if first >= last:
            return 0, pa.Table.from_batches([], self._file.schema_arrow)
        with self._lock:
            table = self._file.read_row_groups(groups[first:last], use_threads=False)
        keys = table[self._key]
        start = bisect_left(keys, value, key=_plain)
        return self._starts[first] + start, table[
            start : bisect_right(keys, value, start, key=_plain)
        ]

    def _bounds(self, group: int) -> Any:
        column = self._file.schema_arrow.get_field_index(self._key)
        return self._file.metadata.row_group(group).column(column).statistics

    @cached_property
    def _starts(self) -> Sequence[int]:
        sizes = (
            self._file.metadata.row_group(n).num_rows for n in range(self._file.num_row_groups)
        )
        return [0, *accumulate(sizes)]


def _plain(value: pa.Scalar) -> str | int:
    return value.as_py()
