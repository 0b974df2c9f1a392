import numpy as np
import pandas as pd
import pytest

import tripmix
from helpers import small_sample
from tripmix import parallel


@pytest.fixture(scope="module")
def feeds():
    sample = small_sample()
    return sample["bookings"], sample["itineraries"], sample["landscapes"]


def fit(*frames, **options):
    return tripmix.fit_topics(*frames, **{"topics": 6, "sweeps": 20, "chains": 2} | options)


@pytest.mark.parametrize(
    ("variant", "areas", "has_seasons"),
    [("tast", 7, True), ("tat", 7, False), ("tst", 1, True), ("TT", 1, False)],
)
def test_each_variant_normalises_within_its_areas(feeds, variant, areas, has_seasons):
    model = fit(*feeds, variant=variant)
    area_of = (
        feeds[2].set_index("landscape_id")["area"].where(lambda _: np.full(1065, areas > 1), "")
    )
    assert model.landscape_topics.groupby(area_of).sum().to_numpy() == pytest.approx(
        np.ones((areas, 6))
    )
    assert model.tourist_topics.sum(axis=1).to_numpy() == pytest.approx(1)
    assert (model.tourist_topics.index.name, model.landscape_topics.index.name) == (
        "tourist_id",
        "landscape_id",
    )
    assert (len(model.best.season_topics) > len(model.tourist_topics)) == has_seasons


def test_the_tables_are_the_best_chains(feeds):
    model = fit(*feeds, chains=3)
    likelihoods = [chain.log_likelihood for chain in model.chains]
    assert len(set(likelihoods)) == 3
    assert model.tourist_topics is model.chains[np.argmax(likelihoods)].tourist_topics


def test_a_seed_fixes_the_result_whatever_the_rows_order_and_the_cores(feeds, monkeypatch):
    first = fit(*feeds, chains=3).chains[1].tourist_topics
    monkeypatch.setattr(parallel, "cores", lambda: 1)
    shuffled = [frame.sample(frac=1, random_state=0) for frame in feeds]
    pd.testing.assert_frame_equal(fit(*shuffled).chains[1].tourist_topics, first)
    assert not fit(*feeds, seed=1).chains[1].tourist_topics.equals(first)


def test_planted_topics_are_recovered():
    rng = np.random.default_rng(0)
    tastes = np.repeat(np.arange(200) % 4, 60)
    bookings = pd.DataFrame(
        {
            "tourist_id": np.arange(len(tastes)) // 60,
            "package_id": 10 * tastes + rng.integers(0, 10, len(tastes)),
        }
    )
    itineraries = pd.DataFrame({"package_id": range(40), "landscape_id": range(40)})
    phi = fit(bookings, itineraries, variant="tt", topics=4, sweeps=300).landscape_topics
    blocks = phi.groupby(phi.index.astype(int) // 10).sum()
    assert sorted(blocks.idxmax()) == [0, 1, 2, 3]
    assert blocks.max().min() > 0.95


def test_cancelled_bookings_are_no_trips():
    bookings = pd.DataFrame(
        {"tourist_id": [1, 2], "package_id": 7.0, "status": ["confirmed", "Cancelled"]}
    )
    itineraries = pd.DataFrame({"package_id": ["7"], "landscape_id": ["x"]})
    assert fit(bookings, itineraries, variant="tt").tourist_topics.index.tolist() == ["1"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda b: b, {"variant": "lda"}, "variant must be one of"),
        (lambda b: b, {"topics": 0}, "topics: "),
        (lambda b: b.drop(columns="travel_date"), {}, "no column travel_date"),
        (lambda b: b.assign(tourist_id=None, status="paid"), {}, "no readable tourist_id"),
        (lambda b: b.assign(package_id="elsewhere"), {}, "nothing to fit"),
        (lambda b: b[:0], {}, "nothing to fit"),
    ],
)
def test_a_mistake_gets_a_message(feeds, change, options, message):
    with pytest.raises(tripmix.TripmixError, match=message):
        fit(change(feeds[0]), feeds[1], **options)
