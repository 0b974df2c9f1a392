"""Sums over the pairs of columns that share a row of a binary matrix R.

They are the upper triangle of RᵀR. Listing the pairs and sorting them is quicker than that sparse
product, which mostly waits for memory, and it leaves the result sorted.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from scipy import sparse

from tripmix.arrays import Floats, Ints, Sparse, runs, with_rows, with_values

_PAIRS_AT_A_TIME = 2_000_000
_Span = tuple[int, int]
_Mapper = Callable[[Callable[[_Span], Sparse], Iterable[_Span]], Iterable[Sparse]]


def upper_pairs(
    rows: Sparse, weights: Floats | None = None, least: int = 1, each: _Mapper = map
) -> Sparse:
    """For columns i < j, the sum of the `weights` of the rows with both; or without weights the
    number of those rows, where it is at least `least`.

    Each row's entries are sorted. `each` maps over spans of i, which bound the memory.
    """
    columns, width = rows.indices.astype(np.uint32), rows.shape[1]
    lengths, bits = np.diff(rows.indptr), width.bit_length()
    later = rows.indptr[1:].repeat(lengths) - np.arange(1, rows.nnz + 1, dtype=np.int32)
    later = later.astype(np.min_scalar_type(lengths.max(initial=0)))
    of_entries = None if weights is None else weights.astype(np.float32).repeat(lengths)

    def block(span: _Span) -> Sparse:
        """A pair's key is its i, counted from the span's start, and then its j, in 32 bits."""
        entries = np.flatnonzero((columns >= span[0]) & (columns < span[1]))
        entries = entries.take(later.take(entries).argsort(kind="stable"))
        firsts, counts = (columns.take(entries) - span[0]) << bits, later.take(entries)
        # From the nth of these starts on, an entry has a partner n places further in its row.
        starts = counts.searchsorted(np.arange(counts.max(initial=1), dtype=counts.dtype), "right")
        keys = np.concatenate(
            [columns[n:].take(entries[at:]) | firsts[at:] for n, at in enumerate(starts, 1)]
        )
        sums: Ints | Floats
        if of_entries is None:
            keys, sums = _counted(keys, least)
        else:
            own = of_entries.take(entries)
            keys, sums = _summed(keys, np.concatenate([own[at:] for at in starts]))
        ends = keys.searchsorted(np.arange(span[1] - span[0] + 1, dtype=np.uint32) << bits)
        layout = (keys & ((1 << bits) - 1)).view(np.int32), ends.astype(np.int32)
        return sparse.csr_array((sums, *layout), (span[1] - span[0], width))

    # Every span scans all the entries, so spans grow with the matrix rather than multiply.
    load = (np.ones(len(lengths), np.float32) @ with_values(rows, later)).cumsum(dtype=float)
    cuts = runs(load // max(_PAIRS_AT_A_TIME, rows.nnz // 8), np.arange(width) >> (31 - bits))
    return sparse.vstack(list(each(block, pairwise(cuts.tolist()))), "csr")


def mirrored(upper: Sparse, only: Ints | None) -> Sparse:
    """Both triangles. With `only`, which is sorted, the other rows are empty."""
    if only is None:
        return upper + upper.T
    return with_rows(upper, only) + with_rows(upper.T.tocsr(), only)


def _counted(keys: Ints, least: int) -> tuple[Ints, Ints]:
    keys.sort()
    if dropped := least - 1:
        keys = keys[dropped:].compress(keys[dropped:] == keys[:-dropped])
    starts = runs(keys)
    return keys.take(starts[:-1]), np.diff(starts) + dropped


def _summed(keys: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """A weight's bits ride below its key, since a sort is several times quicker than an argsort."""
    both = keys.astype(np.uint64) << 32 | weights.view(np.uint32)
    both.sort()
    keys = (both >> 32).astype(np.uint32)
    starts = runs(keys)[:-1]
    return keys.take(starts), np.add.reduceat(both.astype(np.uint32).view(np.float32), starts)
