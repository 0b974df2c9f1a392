"""What every scorer must do, and the baselines against their definitions."""

import gc
import weakref
from datetime import date

import numpy as np
import pytest
from scipy import sparse

from helpers import make_trips
from tripmix.evaluation.package_study import ABLATIONS, Fitted
from tripmix.packages import baselines
from tripmix.packages.blend.ingredients import Ingredients
from tripmix.packages.blend.scorer import Blend
from tripmix.packages.blend.training import learn_weights
from tripmix.settings.schema import Settings

AS_OF, SETTINGS = date(2025, 6, 2), Settings(topics={"count": 8, "sweeps": 30, "chains": 1})
PUBLISHED = ["Blend", "Cocktail", "Popularity"]
NAMES = [*PUBLISHED, "TTER", "TASTcontent", "UCF", "SVD", "LUCF", "LSVD", "LItemRank"]
NAMES += ["Recent popularity", *ABLATIONS]
THIN = {
    "one booking": make_trips([(0, 0, 1, None)], [[0]]),
    "no itinerary for one": make_trips([(0, 0, 1, 5), (1, 1, 2, 0), (1, 0, 9, 5)], [[0], [], [1]]),
    "nothing on sale": make_trips([(0, 0, 1, 5), (1, 1, 2, 9)], [[0], [1]], off_sale=[0, 1]),
}


def all_scorers(trips):
    fitted = Fitted.of(trips, AS_OF, SETTINGS)
    ingredients = Ingredients(fitted.scene, AS_OF, fitted.cocktail(fitted.scene))
    blend = Blend(ingredients, learn_weights(trips, AS_OF, SETTINGS))
    return fitted.scorers(fitted.scene) | {"Blend": blend}


@pytest.fixture(scope="module")
def scorers(sample):
    found = all_scorers(sample[0])
    assert sorted(found) == sorted(NAMES)
    return found


@pytest.mark.parametrize("name", NAMES)
def test_a_score_depends_on_neither_the_block_nor_earlier_calls(scorers, sample, name):
    scorers[name].scores(np.arange(20))[:] = -1  # the caller owns what it gets
    block = scorers[name].scores(np.arange(20))
    assert block.shape == (20, len(sample[0].packages))
    assert np.isfinite(block).all()
    assert block.std(axis=1).min() > 0
    assert scorers[name].scores(np.array([17, 3])) == pytest.approx(block[[17, 3]], abs=1e-6)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_method_scores_from_0_to_1_and_gives_reasons(scorers, name):
    scores = scorers[name].scores(tourists := np.arange(20))
    assert 0 <= scores.min() < scores.max() <= 1
    assert all(scorers[name].reasons(tourists, tourists, scores.argmax(axis=1)))


@pytest.mark.parametrize("name", ["Blend", "Cocktail", "TTER", "LUCF", "LSVD", "LItemRank"])
def test_a_method_that_knows_landscapes_scores_new_packages(scorers, sample, name):
    trips = sample[0]
    is_new = trips.taken.sum(axis=0)[trips.products] == 0
    assert scorers[name].scores(np.arange(200))[:, is_new].any()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", THIN)
def test_thin_data_give_finite_scores(case):
    trips = THIN[case]
    for name, scorer in all_scorers(trips).items():
        assert np.isfinite(scorer.scores(np.arange(len(trips.tourists)))).all(), name


def test_a_scorer_is_freed_without_a_collection():
    """Each may hold a gigabyte, which later steps need."""
    gc.disable()
    try:
        found = all_scorers(THIN["no itinerary for one"])
        found["Blend"].scores(np.arange(2))
        references = {name: weakref.ref(scorer) for name, scorer in found.items()}
        del found
        assert [name for name, reference in references.items() if reference()] == []
    finally:
        gc.enable()


VISITS = np.random.default_rng(0).poisson(0.4, (40, 15))
VISITED = (VISITS > 0) * 1.0


@pytest.mark.parametrize("neighbours", [5, 1000])
def test_ucf_matches_its_definition(neighbours, monkeypatch):
    monkeypatch.setattr(baselines, "_SIMILARITIES_AT_A_TIME", 500)
    similarity = (np.corrcoef(VISITED) - np.eye(40)).round(10)
    last = np.sort(similarity)[:, -min(neighbours, 40)]
    similarity *= similarity >= last.clip(0)[:, None]
    found = baselines.user_cf(sparse.csr_array(VISITED), neighbours)(np.arange(40))
    assert found == pytest.approx(similarity @ VISITED / similarity.sum(axis=1, keepdims=True))


def test_svd_matches_numpys():
    left, values, right = np.linalg.svd(VISITED)
    found = baselines.svd(sparse.csr_array(VISITED), 4)(np.arange(40))
    assert found == pytest.approx(left[:, :4] * values[:4] @ right[:4])


def test_item_rank_matches_the_iteration():
    steps = VISITED.T @ VISITED * (1 - np.eye(15))
    ranks = start = VISITS[3] / VISITS[3].sum()
    for _ in range(200):
        ranks = 0.85 * (steps / steps.sum(axis=0)) @ ranks + 0.15 * start
    assert baselines.item_rank(sparse.csr_array(VISITS))(np.array([3]))[0] == pytest.approx(ranks)
