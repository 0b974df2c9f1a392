import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tripmix.release.lookup import SortedTable

KEYS = ["a", "a", "b", "b", "b", "b", "b", "d", "é", "東"]


@pytest.mark.parametrize("key", ["", "a", "b", "c", "d", "東", "龍"])
def test_rows_are_found_across_groups(tmp_path, key):
    pq.write_table(pa.table({"key": KEYS, "at": range(10)}), tmp_path / "t", row_group_size=3)
    first, rows = SortedTable(tmp_path / "t", "key").rows(key)
    expected = [at for at, own in enumerate(KEYS) if own == key]
    assert rows["at"].to_pylist() == expected == list(range(first, first + len(expected)))
