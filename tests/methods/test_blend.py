import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from helpers import make_trips
from tripmix.evaluation.lists import measure
from tripmix.packages.blend import softmax, together
from tripmix.packages.blend.ingredients import Ingredients
from tripmix.packages.blend.scorer import Blend
from tripmix.packages.blend.training import learn_weights
from tripmix.packages.blend.weights import Weights
from tripmix.packages.lists import Lister
from tripmix.packages.popularity import RecentPopularity
from tripmix.packages.purchases import next_purchases
from tripmix.packages.rules import Rules
from tripmix.packages.scorer import segment
from tripmix.settings.schema import Settings

CUTOFF, SETTINGS = date(2025, 6, 2), Settings()


def blend_of(trips, weights=None, as_of=CUTOFF):
    scene = segment(trips, as_of, SETTINGS)
    return scene, Blend(Ingredients(scene, as_of), weights or learn_weights(trips, as_of, SETTINGS))


def test_with_two_candidates_the_fit_is_scikit_learns_logistic_regression(monkeypatch):
    monkeypatch.setattr(softmax, "PRIOR_CASES", 1e-9)
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(500, 2, 3)), rng.random(500)
    first_wins = (values[:, 0] - values[:, 1]) @ [1, -2, 0] > rng.logistic(size=500)
    oracle = LogisticRegression(alpha=0, fit_intercept=False, tol=1e-9)
    oracle.fit(values[:, 0] - values[:, 1], first_wins, weights)
    chosen_first = np.where(first_wins[:, None, None], values, values[:, ::-1])
    choices = softmax.Choices(chosen_first, np.zeros((500, 2)), weights)
    assert softmax.fit_softmax(choices, np.zeros(3)) == pytest.approx(oracle.coef_[0], abs=1e-3)


def test_sampled_rivals_stand_for_all_candidates():
    rng = np.random.default_rng(0)
    chances, worth = rng.dirichlet(np.ones(200)) * (np.arange(200) >= 10), rng.random(200)
    columns, offsets = softmax.sample_rivals(
        np.tile(chances + 0.002 * (chances > 0), (3000, 1)), 30, rng
    )
    assert (worth[columns] * np.exp(offsets)).sum(axis=1).mean() == pytest.approx(
        worth[10:].sum(), rel=0.02
    )
    columns, offsets = softmax.sample_rivals(np.array([[0.2, 0, 0.8]]), 5, rng)
    assert sorted(columns[offsets == 0]) == [0, 2]
    assert np.isfinite(offsets).sum() == 2


def test_the_regression_is_a_ridge_regression_of_each_product_on_the_others():
    rng = np.random.default_rng(0)
    taken, sights = (rng.random((900, 6)) < 0.3) * 1.0, rng.random((6, 4))
    rows = np.vstack([taken, 10 * sights.T])
    expected = Ridge(300, fit_intercept=False).fit(rows[:, 1:], rows[:, 0]).coef_
    found = together._regression(taken.T @ taken, sparse.csr_array(sights))
    assert found[:, 0] == pytest.approx([0, *expected])


def test_learning_beats_the_defaults_and_popularity_on_generated_data(sample):
    earlier, later = sample
    scene, learned = blend_of(earlier)
    scorers = {
        "learned": learned,
        "defaults": blend_of(earlier, Weights())[1],
        "popularity": RecentPopularity(earlier, CUTOFF),
    }
    doa = measure(scene, scorers, next_purchases(earlier, later, CUTOFF)).of("DOA").mean()
    assert doa["learned"] > doa["defaults"] > doa["popularity"] + 0.05


def test_with_no_returning_tourist_the_defaults_hold_and_with_one_they_barely_move():
    singles = [(n, n % 3, n + 1, 10) for n in range(12)]
    assert learn_weights(make_trips(singles, [[0], [1], [2]]), CUTOFF, SETTINGS) == Weights()
    learned = learn_weights(
        make_trips([*singles, (0, 1, 9, 10)], [[0], [1], [2]]), CUTOFF, SETTINGS
    )
    assert learned.cases == 1
    moves = [(learned.values[n] - own) * learned.spreads[n] for n, own in Weights().values.items()]
    assert 0 < np.abs(moves).max() < 0.3


def test_undated_history_is_neither_recent_nor_seasonal_nor_a_case(sample):
    trips, day = sample[0], pd.Timestamp("2025-03-01")
    is_old = trips.bookings["booked_on"] < day
    moved = trips.bookings.assign(
        **{n: trips.bookings[n].mask(is_old, day) for n in ("booked_on", "travel_date")}
    )
    migrated = replace(trips, bookings=moved)
    assert migrated.undated[is_old].all()
    assert not trips.undated.any()
    assert learn_weights(migrated, CUTOFF, SETTINGS).cases < 8 * (~is_old).sum()
    ingredients = Ingredients(segment(migrated, CUTOFF, SETTINGS), CUTOFF)
    values = ingredients.of_tourists(np.arange(2))
    assert not values["season"].any()
    lately = np.bincount(moved["package"][moved["booked_on"] > day], minlength=len(trips.packages))
    assert np.exp(values["month"][0][lately[ingredients.offered] == 0]) == pytest.approx(
        0.5, abs=0.01
    )


def test_products_past_the_limit_are_still_scored(sample, monkeypatch):
    monkeypatch.setattr(together, "MOST_PRODUCTS", 10)
    scores = blend_of(sample[0], Weights())[1].scores(np.arange(5))
    assert (scores[:, sample[0].packages["on_sale"]] > 0).all()
    assert scores.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_reasons_are_true(sample):
    trips = sample[0]
    trips = replace(trips, packages=trips.packages.assign(name=trips.packages["package_id"]))
    scene, blend = blend_of(trips, Weights(Weights().values | {"seen": 3, "price_gap": -2}))
    rows = Lister(scene, blend, Rules()).of_tourists(np.arange(128), 10).to_pandas()
    ids, prices = trips.packages["package_id"], trips.packages.set_index("package_id")["price"]
    bookings = trips.bookings.join(ids, on="package").join(trips.tourists, on="tourist")
    stops = trips.itineraries.join(ids, on="package").join(trips.landscapes["area"], on="landscape")
    sights, areas = (stops.groupby("package_id")[name].agg(set) for name in ("landscape", "area"))
    takers, checked = bookings.groupby("package_id")["tourist_id"].agg(set), set()
    for row in rows.itertuples():
        own = bookings[bookings["tourist_id"] == row.tourist_id]
        if found := re.search(r"hares (\d+) sights with your (\w+)", row.reason):
            assert len(sights[found[2]] & sights[row.package_id]) == int(found[1])
            assert row.tourist_id in takers[found[2]]
            checked.add("sights")
        if found := re.search(r"by (\d+) others who took (\w+)", row.reason):
            assert len(takers[found[2]] & takers[row.package_id]) == int(found[1])
            assert row.tourist_id in takers[found[2]]
            checked.add("together")
        if "usual price" in row.reason:
            assert 0.79 < prices[row.package_id] / np.exp(np.log(own["price"]).mean()) < 1.26
            checked.add("price")
        if "an area" in row.reason:
            assert areas[row.package_id] & set().union(*areas[own["package_id"]])
            checked.add("area")
    assert len(checked) == 4


def test_a_reason_names_only_what_moved_the_score(sample):
    nothing = dict.fromkeys(Weights().values, 0.0)
    scene, blend = blend_of(sample[0], Weights(nothing | {"price_gap": -3}))
    reasons = Lister(scene, blend, Rules()).of_tourists(np.arange(20), 1)["reason"]
    assert set(reasons.to_pylist()) <= {
        "In your usual price range",
        "The best fit of what else is on offer",
    }
    assert reasons.to_pylist().count("In your usual price range") > 15
