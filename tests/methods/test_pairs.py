import numpy as np
import pytest
from scipy import sparse

from tripmix.arrays import incidence, with_rows
from tripmix.destinations import pairs
from tripmix.parallel import thread_map

# Rows, columns and entries: none, no pair, usual, rows of over 255, and the widest that is allowed.
SIZES = [(0, 3, 0), (4, 1, 9), (300, 64, 1500), (3, 700, 1500), (200, 200_000, 1500)]


@pytest.fixture(params=SIZES, ids=str)
def rows(request, monkeypatch):
    monkeypatch.setattr(pairs, "_PAIRS_AT_A_TIME", 500)
    count, width, entries = request.param
    rng = np.random.default_rng(width)
    used = np.append(rng.integers(width, size=600), [0, width - 1])
    return incidence(rng.integers(count, size=entries), rng.choice(used, entries), (count, width))


def assert_same(found, expected):
    assert found.has_canonical_format
    assert found.nnz == expected.count_nonzero()
    assert abs(found - expected).max() < 1e-5


@pytest.mark.parametrize("least", [1, 2, 3])
def test_counts_are_those_of_scipys_product(rows, least):
    product = sparse.triu(rows.T @ rows, 1, "csr")
    assert_same(pairs.upper_pairs(rows, least=least, each=thread_map), product * (product >= least))


def test_weighted_sums_are_those_of_scipys_product(rows):
    weights = np.random.default_rng(0).random(rows.shape[0])
    product = sparse.triu(rows.T @ (rows * weights[:, None]), 1, "csr")
    assert_same(pairs.upper_pairs(rows, weights), product)


def test_mirroring_gives_the_whole_product_or_some_rows(rows):
    product = (rows.T @ rows).tocsr()
    product -= sparse.diags_array(product.diagonal(), dtype=product.dtype)
    upper, some = pairs.upper_pairs(rows), np.arange(0, rows.shape[1], 3)
    assert_same(pairs.mirrored(upper, None), product)
    assert_same(pairs.mirrored(upper, some), with_rows(product, some))
