"""The sparse helpers, against dense arrays."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from tripmix import arrays as helpers
from tripmix.evaluation import masking
from tripmix.evaluation.metrics import hit_rate

tables = arrays(np.int32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 3))


@given(tables)
def test_entries_and_rows_are_picked_as_from_a_dense_table(table):
    matrix, (rows, columns) = sparse.csr_array(table), np.indices(table.shape).reshape(2, -1)
    assert helpers.entries_at(matrix, rows, columns).tolist() == table.ravel().tolist()
    is_even = np.arange(len(table)) % 2 == 0
    kept = helpers.with_rows(matrix, np.flatnonzero(is_even))
    assert kept.toarray().tolist() == (table * is_even[:, None]).tolist()
    assert np.concatenate(helpers.row_blocks(matrix, 3)).tolist() == list(range(len(table)))


@given(tables)
def test_the_order_within_rows_is_a_lexical_sort(table):
    matrix = sparse.csr_array(table)
    expected = np.lexsort((matrix.indices, -matrix.data, helpers.entry_rows(matrix)))
    assert helpers.order_within_rows(matrix, matrix.data, matrix.indices).tolist() == list(expected)


@given(tables.filter(lambda table: table.shape[1] > 1))
def test_sparse_and_dense_scores_give_a_masked_destination_the_same_chance(table):
    first = sparse.csr_array(np.indices(table.shape)[1] == 0)
    masked = 1 + np.arange(len(table)) % (table.shape[1] - 1)
    own = table[np.arange(len(table)), masked][:, None]
    above, level = (table[:, 1:] > own).sum(axis=1), (table[:, 1:] == own).sum(axis=1)
    expected = ((2 - above) / level).clip(0, 1) * (own[:, 0] > 0)
    for scores in (table * 1.0, sparse.csr_array(table * 1.0)):
        assert np.allclose(hit_rate(masking._places(scores, first, masked), 2), expected)


@given(tables)
def test_the_entries_near_the_top_are_those_that_tie_with_the_second_or_beat_it(table):
    second = np.sort(np.pad(table, ((0, 0), (2, 0))), axis=1)[:, [-2]]
    found = helpers.near_the_top(sparse.csr_array(table), 2, slack=0.5)
    assert found.toarray().tolist() == (table * (table >= second)).tolist()
