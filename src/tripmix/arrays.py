"""Array types, and the operations on them that several methods share."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]
type Sparse = sparse.csr_array

BLOCK = 128
"""Rows scored at a time."""
_PARTS = ("data", "indices", "indptr", "shape")


def tally(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Sparse:
    """How often each (row, column) pair occurs, as int32."""
    ones = np.ones(np.size(rows), np.int32)
    return sparse.csr_array((ones, (np.asarray(rows), np.asarray(columns))), shape=shape)


def incidence(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Sparse:
    """1 where a (row, column) pair occurs, however often."""
    matrix = tally(rows, columns, shape)
    matrix.data[:] = 1
    return matrix


def members(groups: Ints, count: int) -> Sparse:
    """Groups × items, from each item's group. `members(...) @ table` sums the rows by group."""
    return incidence(groups, np.arange(len(groups), dtype=np.int32), (count, len(groups)))


def entry_rows(matrix: Sparse) -> Ints:
    """The row of each stored entry, to go with `matrix.indices` and `matrix.data`."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def runs(*columns: Ints) -> Ints:
    """Where each run of equal rows starts, and where the last one ends."""
    starts = np.ones(len(columns[0]) + 1, bool)
    starts[1:-1] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.flatnonzero(starts).astype(np.int32)


def grouped(starts: Ints, columns: Ints, width: int) -> Sparse:
    """The same as `incidence`, but quicker, for a row of each of the `runs`."""
    ones = np.ones(len(columns), np.int32)
    matrix = sparse.csr_array((ones, columns, starts), shape=(len(starts) - 1, width), copy=True)
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def with_rows(matrix: Sparse, rows: Ints) -> Sparse:
    """Of the same shape, and empty but for these rows, which are sorted."""
    part, ends = matrix[rows], np.zeros_like(matrix.indptr)
    ends[rows + 1] = part.indptr[1:]
    return sparse.csr_array((part.data, part.indices, np.maximum.accumulate(ends)), matrix.shape)


def row_blocks(matrix: Sparse, entries: int) -> list[Ints]:
    """The rows, in blocks of about so many entries."""
    return np.split(np.arange(matrix.shape[0]), runs(matrix.indptr[:-1] // entries)[1:-1])


def entries_at(matrix: Sparse, rows: Ints, columns: Ints) -> Floats:
    """As `matrix[rows, columns]`, which for a few cells would scan each one's whole row."""
    matrix.sort_indices()
    keys = np.append(entry_rows(matrix) * np.int64(matrix.shape[1]) + matrix.indices, 2**62)
    at = keys.searchsorted(wanted := rows * np.int64(matrix.shape[1]) + columns)
    return np.concatenate([matrix.data, [0]])[at] * (keys[at] == wanted)


def order_within_rows(matrix: Sparse, values: Ints, ties: Ints) -> Ints:
    """The entries row by row, the largest value first, and of equal ones the least of `ties`.

    Values are below 2⁴⁰, and ties below 2²³. Row by row, the sorts stay in the processor's cache.
    """
    keys, order = ties - (values.astype(np.int64) << 23), np.empty(len(values), np.intp)
    starts = np.unique(matrix.indptr)
    for start, end in pairwise(starts.tolist()):
        order[start:end] = keys[start:end].argsort()
    return order + np.repeat(starts[:-1], np.diff(starts))


def near_the_top(matrix: Sparse, k: int, slack: float) -> Sparse:
    """Each row's k largest entries, and those within `slack` of the least of them."""
    least = np.full(matrix.shape[0], -np.inf)
    for row, (start, end) in enumerate(pairwise(matrix.indptr.tolist())):
        if end - start > k:
            least[row] = np.partition(matrix.data[start:end], -k)[-k] - slack
    kept = np.flatnonzero(matrix.data >= least.repeat(np.diff(matrix.indptr)))
    layout = matrix.indices[kept], kept.searchsorted(matrix.indptr)
    return sparse.csr_array((matrix.data[kept], *layout), matrix.shape)


def with_values(matrix: Sparse, values: ArrayLike) -> Sparse:
    """Other values in the same entries."""
    return sparse.csr_array((np.asarray(values), matrix.indices, matrix.indptr), matrix.shape)


def scale_rows(matrix: Sparse, factors: Floats) -> Sparse:
    """As float32."""
    values = matrix.data * factors.repeat(np.diff(matrix.indptr))
    return with_values(matrix, values.astype(np.float32))


def row_shares(matrix: Sparse) -> Sparse:
    """Each row over its sum."""
    return scale_rows(matrix, reciprocal(matrix.sum(axis=1)))


def shares(counts: Floats) -> Floats:
    return counts * reciprocal(counts.sum())


def reciprocal(values: ArrayLike) -> Floats:
    """0 for 0."""
    values = np.asarray(values, float)
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)


def blocks(count: int, size: int = BLOCK) -> list[Ints]:
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def top_columns(values: Floats, k: int) -> Ints:
    """The k largest columns of each row, best first; of equal values the leftmost comes first."""
    k = min(k, values.shape[1])
    if k == 0:
        return np.empty((len(values), 0), np.intp)
    kth = np.partition(values, -k, axis=1)[:, [-k]]
    chosen = values >= kth
    tied = np.flatnonzero(np.count_nonzero(chosen, axis=1) > k)
    above, level = values[tied] > kth[tied], values[tied] == kth[tied]
    room = k - above.sum(axis=1, keepdims=True)
    chosen[tied] = above | (level & (level.cumsum(axis=1, dtype=np.int32) <= room))
    columns = np.flatnonzero(chosen).reshape(-1, k) % values.shape[1]
    order = np.argsort(-np.take_along_axis(values, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def save_sparse(path: Path, tables: dict[str, Sparse]) -> None:
    """Into one .npz file; or else into a folder, from which they are read only as far as needed."""
    arrays: dict[str, Any] = {
        f"{name}_{part}": getattr(table, part) for name, table in tables.items() for part in _PARTS
    }
    if path.suffix:
        np.savez(path, **arrays)
    else:
        save_arrays(path, arrays)


def load_sparse(path: Path) -> dict[str, Sparse]:
    arrays = dict(np.load(path)) if path.suffix else load_arrays(path)
    names = [key.removesuffix("_shape") for key in arrays if key.endswith("_shape")]
    parts = {name: [arrays[f"{name}_{part}"] for part in _PARTS] for name in names}
    return {
        name: sparse.csr_array(tuple(own[:3]), shape=tuple(own[3])) for name, own in parts.items()
    }


def save_arrays(folder: Path, arrays: Mapping[str, ArrayLike]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        np.save(folder / name, values)


def load_arrays(folder: Path) -> dict[str, NDArray[Any]]:
    """Mapped into memory, and read-only."""
    return {path.stem: np.asarray(np.load(path, "r")) for path in sorted(folder.glob("*.npy"))}
