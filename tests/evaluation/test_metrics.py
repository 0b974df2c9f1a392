from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import ndcg_score, roc_auc_score, top_k_accuracy_score

from tripmix.evaluation import metrics, significance
from tripmix.evaluation.figures import means
from tripmix.evaluation.metrics import Places


def test_doa_and_ndcg_match_scikit_learn_ties_included():
    rng = np.random.default_rng(0)
    scores, targets = rng.integers(1, 7, (50, 25)).astype(float), rng.integers(0, 25, 50)
    truth, places = np.eye(25)[targets], Places.of(scores, targets)
    assert metrics.ndcg(places, 10).mean() == pytest.approx(ndcg_score(truth, scores, k=10))
    assert metrics.doa(places) == pytest.approx(
        list(map(roc_auc_score, truth, scores, strict=True))
    )


def test_hit_rate_and_top_k_match_scikit_learn():
    rng = np.random.default_rng(0)
    scores, targets = rng.random((200, 21)), rng.integers(0, 21, 200)
    places, expected = Places.of(scores, targets), top_k_accuracy_score(targets, scores, k=5)
    assert metrics.hit_rate(places, 5).mean() == pytest.approx(expected)
    # The fifth of 21 has four of the twenty others above it.
    assert metrics.top_k(places, np.array([20.0, 100])).mean(axis=0) == pytest.approx([expected, 1])


def test_a_constant_scorer_gets_chance():
    places = Places.of(np.ones((1, 40)), np.array([0]))
    assert (metrics.doa(places).item(), metrics.hit_rate(places, 10).item()) == (0.5, 0.25)


def test_an_item_with_no_score_is_a_miss_even_in_a_short_list():
    places = Places.of(np.array([[0, 1.0, 0]]), np.array([0]))
    assert metrics.hit_rate(places, 10).item() == metrics.ndcg(places, 10).item() == 0
    assert metrics.top_k(places, np.array([50.0, 100])).tolist() == [[0, 1]]
    assert metrics.doa(places).item() == 0.25


def test_what_is_no_candidate_does_not_count():
    assert metrics.doa(Places.of(np.array([[1, 2, 0, -np.inf]]), np.array([0]))).item() == 0.5


def test_the_papers_ndcg_of_a_worked_example():
    scores, relevance = np.array([[4, 3, 2, -np.inf, 0]]), np.array([[0.25, 0, 1, 1, 0.5]])
    third = (0.25 + 1 / np.log2(3)) / (1.5 + 0.25 / np.log2(3))
    expected = [0.25, 0.25 / 1.5, third, third, third, third]
    assert metrics.graded_ndcg(scores, relevance, 6)[0] == pytest.approx(expected)


def test_the_papers_ndcg_averages_over_all_orders_of_ties():
    scores, relevance = np.array([3.0, 3, 2, 1, 1, 1]), np.array([[0.1, 0.7, 0, 1, 0.2, 0.4]])
    shuffled = scores + np.array(list(permutations(range(6)))) / 100
    expected = metrics.graded_ndcg(shuffled, relevance.repeat(720, axis=0), 4).mean(axis=0)
    assert metrics.graded_ndcg(scores[None], relevance, 4)[0] == pytest.approx(expected)


def test_the_interval_matches_scipys_bootstrap():
    values = np.random.default_rng(0).exponential(size=400)
    (found,) = means(pd.DataFrame({"a": values}).rename_axis(columns="method")).itertuples()
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert (found.low, found.high) == pytest.approx(expected, abs=0.012)
    assert (found.method, found.value, found.cases) == ("a", pytest.approx(values.mean()), 400)


def test_holm_of_a_worked_example():
    corrected = significance.holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9]))
    assert corrected == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_ranks_and_tests_of_a_worked_example():
    # One method wins all of eight blocks, which has a two-sided p of 2 / 2⁸. Two others tie.
    blocks = pd.DataFrame({"a": np.arange(1.0, 9), "b": 0.0, "c": 0.0})
    p_values = significance.wilcoxon_holm(blocks)
    assert p_values == pytest.approx({("a", "b"): 3 / 128, ("a", "c"): 3 / 128, ("b", "c"): 1})
    assert significance.ranks(blocks).mean().tolist() == [1, 2.5, 2.5]
    assert significance.cliques(["a", "b", "c"], p_values) == [(1, 2)]


def test_cliques_may_overlap():
    assert significance.cliques(list("abcd"), {("a", "c"): 0.01, ("a", "d"): 0}) == [(0, 1), (1, 3)]
