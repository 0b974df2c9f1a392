"""Counts searches by market, user, week and destination. NumPy sorts them several times faster
than the warehouse groups them, and in less memory."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tripmix.arrays import Ints, runs
from tripmix.errors import DataError
from tripmix.parallel import thread_map

_TYPES = {"market": np.int32, "user": np.uint64, "week": np.int16, "destination": np.int32}
_RANGE_BITS = 5


def count_interests(searches: pa.RecordBatchReader, count: int) -> pd.DataFrame:
    """`searches` has `count` rows, whose users are hashes. Their codes follow the hashes' order."""
    columns: dict[str, np.ndarray] = {name: np.empty(count, kind) for name, kind in _TYPES.items()}
    start = 0
    for batch in searches:
        for name, values in columns.items():
            values[start : start + len(batch)] = batch[name].to_numpy()
        start += len(batch)
    columns["user"] = _ranks(columns["user"])

    kinds = {name: values.dtype for name, values in columns.items()}
    bits = {name: int(values.max(initial=0)).bit_length() for name, values in columns.items()}
    if sum(bits.values()) > 64:
        raise DataError("There are too many markets for so many users. Is the right column mapped?")
    keys = np.zeros(count, np.uint64)
    for name in bits:
        keys <<= bits[name]
        np.bitwise_or(keys, columns.pop(name), keys, dtype=np.uint64, casting="unsafe")
    keys.sort()
    starts = runs(keys)
    keys = keys[starts[:-1]]
    for name in reversed(bits):
        columns[name] = keys.astype(kinds[name]) & ((1 << bits[name]) - 1)
        keys >>= bits[name]
    return pd.DataFrame(
        {name: columns[name] for name in bits} | {"searches": np.diff(starts)}, copy=False
    )


def _ranks(hashes: Ints) -> Ints:
    """Each one's place among the distinct ones. A range at a time, the table stays in the cache."""
    ranges = np.right_shift(
        hashes, 64 - _RANGE_BITS, np.empty(len(hashes), np.uint8), casting="unsafe"
    )
    ranks = np.empty(len(hashes), np.int32)

    def rank(number: int) -> int:
        own = np.flatnonzero(ranges == number)
        ranks[own], distinct = pd.factorize(hashes[own], sort=True)
        return len(distinct)

    sizes = np.array(thread_map(rank, range(1 << _RANGE_BITS)), np.int32)
    ranks += (sizes.cumsum(dtype=np.int32) - sizes)[ranges]
    return ranks
