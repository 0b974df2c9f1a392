"""No test event reaches training, segmentation or tuning: change them all, and nothing moves."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from helpers import Desk, make_searches, sample_trips, small_sample
from tripmix.evaluation.destination_study import study_destinations
from tripmix.evaluation.package_study import Fitted
from tripmix.evaluation.splits import paper_split
from tripmix.packages.blend.ingredients import Ingredients
from tripmix.packages.blend.training import learn_weights
from tripmix.packages.scorer import segment
from tripmix.settings.schema import DestinationSettings, Settings

pytestmark = pytest.mark.integration

CUTOFF, AS_OF = date(2025, 6, 2), date(2025, 9, 1)
SETTINGS = Settings(topics={"count": 8, "sweeps": 30, "chains": 1})


def all_that_is_learned(training, as_of):
    fitted = Fitted.of(training, as_of, SETTINGS)
    scores = {name: own.scores(np.arange(50)) for name, own in fitted.scorers(fitted.scene).items()}
    segments = fitted.scene.seasons, fitted.scene.bands
    return scores | {"segments": segments, "weights": learn_weights(training, as_of, SETTINGS)}


def spoil(bookings, rows, package_column):
    """Those bookings get a dear price, one month of travel, and one another's packages."""
    spoilt = bookings.copy()
    spoilt.loc[rows, ["price", "travel_date"]] = [2900.0, pd.Timestamp("2025-11-15")]
    spoilt.loc[rows, package_column] = np.roll(bookings.loc[rows, package_column], 1)
    return spoilt


def test_the_time_split(tmp_path):
    feeds = small_sample()
    feeds["packages"] = feeds["packages"].drop(columns="price")
    bookings = feeds["bookings"]
    spoilt = spoil(bookings, bookings["booked_at"] >= pd.Timestamp(CUTOFF), "package_id")
    (first, whole), (second, other) = (
        sample_trips(
            Desk(tmp_path / name), str(CUTOFF), str(AS_OF), feeds=feeds | {"bookings": own}
        )
        for name, own in {"a": bookings, "b": spoilt}.items()
    )
    np.testing.assert_equal(all_that_is_learned(first, CUTOFF), all_that_is_learned(second, CUTOFF))
    assert segment(whole, AS_OF, SETTINGS).bands != segment(other, AS_OF, SETTINGS).bands


def test_the_papers_split(desk):
    (trips,) = sample_trips(desk, str(AS_OF))
    trips.packages["catalogue_price"] = np.nan
    split = paper_split(trips, AS_OF)
    spoilt = spoil(trips.bookings, split.test.index, "package")
    repeats = spoilt.duplicated(["tourist", "package"])
    spoilt.loc[repeats, "package"] = trips.bookings["package"][repeats]
    other = paper_split(replace(trips, bookings=spoilt), AS_OF)
    assert (other.test["package"] != split.test["package"]).mean() > 0.5
    np.testing.assert_equal(*(all_that_is_learned(own.training, AS_OF) for own in (split, other)))


def test_a_replay_of_the_blend_sees_what_the_warehouse_knew_then(desk):
    feeds = small_sample()
    feeds["bookings"] = feeds["bookings"].query("status == 'confirmed'")
    feeds["packages"] = feeds["packages"].drop(columns="price")
    then, now = sample_trips(desk, str(CUTOFF), str(AS_OF), feeds=feeds)
    spoilt = spoil(now.bookings, now.bookings["booked_on"] >= pd.Timestamp(CUTOFF), "package")
    replays = [own.before(CUTOFF) for own in (now, replace(now, bookings=spoilt))]
    tourists = replays[0].bookings["tourist"].unique()[:50]
    np.testing.assert_equal(
        *(
            Ingredients(segment(own, CUTOFF, SETTINGS), CUTOFF).of_tourists(tourists)
            for own in replays
        )
    )
    on_sale = [own.packages.query("on_sale")[["package_id", "price"]] for own in (then, replays[0])]
    pd.testing.assert_frame_equal(*(own.reset_index(drop=True) for own in on_sale))


def crowd(seed, weeks, users=150):
    rng = np.random.default_rng(seed)
    return [
        (user % 2, week * 2000 + user, place, week)
        for week in weeks
        for user in range(users)
        for place in (rng.zipf(1.5) + rng.integers(0, 12, 4)) % 40
    ]


@pytest.mark.parametrize("changed", [range(10), range(1)])
def test_the_destinations(changed):
    rest = crowd(9, range(len(changed), 14))
    first, second = (
        study_destinations(
            make_searches(crowd(seed, changed) + rest, 40), AS_OF, DestinationSettings(), 0
        )
        for seed in (0, 1)
    )
    assert first.tuning == second.tuning
    assert first.tuning.curve[first.tuning.w] == max(first.tuning.curve.values())
    weekly = [own.figures.query("metric == 'weekly_accuracy'") for own in (first, second)]
    moved = weekly[0]["week"][weekly[0]["value"] != weekly[1]["value"]]
    assert moved.nunique() == len(changed)
