"""Learns the blend's weights by replaying earlier dates.

At each date the ingredients see only what was booked before it, and a case is what a returning
tourist took next. So the weights are learned on the very task that the lists are for.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from scipy.special import softmax

from tripmix.arrays import Floats, Ints, blocks
from tripmix.history import Trips
from tripmix.packages.blend.ingredients import Ingredients, mix
from tripmix.packages.blend.softmax import Choices, fit_softmax, sample_rivals
from tripmix.packages.blend.weights import INGREDIENTS, Weights
from tripmix.packages.purchases import Purchases, next_purchases
from tripmix.packages.scorer import segment
from tripmix.parallel import one_blas_thread, thread_map
from tripmix.settings.schema import Settings

REPLAYS = 8
HORIZON = timedelta(weeks=13)
ENOUGH_CASES = 5000
_MOST_CASES_A_REPLAY = 2500
_RIVALS = 127

Lesson = tuple[Ints, Floats, Floats]
"""Each case's tourist; and the values and offsets of its candidates, as in `Choices`."""


@dataclass(frozen=True)
class Replay:
    """An earlier date whose ingredients are at hand, the vote among them."""

    cutoff: date
    ingredients: Ingredients


def learn_weights(
    trips: Trips, as_of: date, settings: Settings, at_hand: Replay | None = None
) -> Weights:
    """Only `at_hand` teaches the vote's weight: other dates would each need a topic model."""
    lessons: list[Lesson] = []
    if at_hand:
        cases = _cases(at_hand.ingredients.scene.trips, trips, at_hand.cutoff, settings)
        with one_blas_thread():
            lessons += _lessons(at_hand.ingredients, cases, at_hand.cutoff, settings)
    plan, count = [], sum(len(lesson[0]) for lesson in lessons)
    for cutoff in replay_dates(trips, as_of):
        if count < ENOUGH_CASES and not (at_hand and cutoff == at_hand.cutoff):
            earlier = trips.before(cutoff)
            if len(cases := _cases(earlier, trips, cutoff, settings)):
                plan.append((earlier, cutoff, cases))
                count += len(cases)

    def replay(earlier: Trips, cutoff: date, cases: Purchases) -> list[Lesson]:
        ingredients = Ingredients(segment(earlier, cutoff, settings), cutoff)
        return _lessons(ingredients, cases, cutoff, settings)

    lessons += [own for part in thread_map(lambda job: replay(*job), plan) for own in part]
    return _fit(lessons) if lessons else Weights()


def replay_dates(trips: Trips, as_of: date) -> list[date]:
    """Latest first: 13 weeks apart, or spread over the dated history if it is shorter."""
    first = trips.bookings["booked_on"][~trips.undated].min().date()
    step = min(HORIZON.days, (as_of - first).days / REPLAYS)
    days_back = {round(step * number) for number in range(1, REPLAYS + 1)}
    return [as_of - timedelta(days) for days in sorted(days_back) if days > 0]


def _cases(earlier: Trips, later: Trips, cutoff: date, settings: Settings) -> Purchases:
    cases = next_purchases(earlier, later, cutoff, cutoff + HORIZON, settings.lists.repeats)
    return cases.sample(_MOST_CASES_A_REPLAY, _stream(settings, cutoff))


def _lessons(
    ingredients: Ingredients, cases: Purchases, cutoff: date, settings: Settings
) -> list[Lesson]:
    """Rivals are drawn where the default weights expect them, and a little everywhere."""
    rng, lessons = _stream(settings, cutoff), []
    products = ingredients.scene.trips.products[ingredients.offered]
    ids = ingredients.scene.trips.tourists["tourist_id"].to_numpy()
    for block in blocks(len(cases)):
        values = ingredients.of_tourists(cases.tourists[block])
        is_chosen = products == cases.products[block, None]
        chances = softmax(mix(values, Weights().values), axis=1) + 0.3 / len(products)
        chances *= ~is_chosen & ((values["taken"] == 0) | settings.lists.repeats)
        rivals, offsets = sample_rivals(chances, _RIVALS, rng)
        columns = np.column_stack([is_chosen.argmax(axis=1), rivals])
        picked = [np.take_along_axis(values[name], columns, axis=1) for name in INGREDIENTS]
        offsets = np.pad(offsets, ((0, 0), (1, 0)))
        lessons.append((ids[cases.tourists[block]], np.stack(picked, axis=2), offsets))
    return lessons


def _fit(lessons: list[Lesson]) -> Weights:
    """A tourist counts once, at however many dates they are a case."""
    tourists, values, offsets = (np.concatenate(part) for part in zip(*lessons, strict=True))
    _, who, times = np.unique(tourists, return_inverse=True, return_counts=True)
    choices = Choices(values, offsets, 1 / times[who])
    with one_blas_thread():
        weights = fit_softmax(choices, np.array(list(Weights().values.values())))
    return Weights(
        dict(zip(INGREDIENTS, weights.round(4).tolist(), strict=True)),
        dict(zip(INGREDIENTS, choices.spreads().round(4).tolist(), strict=True)),
        len(tourists),
    )


def _stream(settings: Settings, cutoff: date) -> np.random.Generator:
    return np.random.default_rng([settings.seed, cutoff.toordinal()])
