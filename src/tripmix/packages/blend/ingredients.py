"""Every ingredient of the blend, from one snapshot."""

from collections.abc import Collection
from datetime import date, timedelta

import numpy as np

from tripmix.arrays import Floats, Ints
from tripmix.packages.blend.content import Content
from tripmix.packages.blend.demand import demand
from tripmix.packages.blend.histories import Histories
from tripmix.packages.blend.together import Together
from tripmix.packages.blend.weights import INGREDIENTS
from tripmix.packages.cocktail import Cocktail
from tripmix.packages.popularity import booking_ages
from tripmix.packages.pricing import Pricing
from tripmix.packages.scorer import Scene, usual_lead_days
from tripmix.parallel import one_blas_thread

Values = dict[str, Floats]
"""By ingredient: people × offered packages, or one row if it is the same for all."""

_MONTHS_AHEAD = 3
_VOTE_PRIOR = 3


class Ingredients:
    def __init__(
        self,
        scene: Scene,
        as_of: date,
        cocktail: Cocktail | None = None,
        months: Collection[int] | None = None,
    ) -> None:
        """With no cocktail the vote is neutral. `months` of travel are by default the coming."""
        trips, ages = scene.trips, booking_ages(scene.trips, as_of)
        self.scene, self._cocktail = scene, cocktail
        self.offered: Ints = np.flatnonzero(trips.packages["on_sale"])
        first = (as_of + timedelta(usual_lead_days(trips.bookings))).month
        months = months or [(first - 1 + ahead) % 12 + 1 for ahead in range(_MONTHS_AHEAD)]
        self._demand = {
            name: values[None, self.offered].astype(np.float32)
            for name, values in demand(trips, as_of, ages, months).items()
        }
        self._content = Content(trips, self.offered)
        with one_blas_thread():
            self.together = Together(trips, ages, self.offered)

        pricing = Pricing(trips, scene.bands)
        chances = pricing.after_band.take(self.offered, axis=1)
        self._band_lifts = np.log(chances / chances[-1])
        self.tourists = Histories.of_tourists(trips, ages, pricing.last_band)

        self._products = trips.products[self.offered]
        self._least_vote = np.float32(_VOTE_PRIOR / len(trips.tourists))
        everyone = scene.taken_in_season.sum(axis=0)[self._products] / len(trips.tourists)
        self._usual_vote = everyone.astype(np.float32) + self._least_vote

    def of_people(self, people: Histories) -> Values:
        personal = self._content.values(people) | self.together.values(people)
        band = self._band_lifts[people.last_band]
        return self._demand | personal | {"band": band, "vote": np.zeros_like(band[:1])}

    def of_tourists(self, tourists: Ints) -> Values:
        values = self.of_people(self.tourists[tourists])
        if self._cocktail:
            votes = self._cocktail.votes(tourists).take(self._products, axis=1)
            values["vote"] = np.log((votes + self._least_vote) / self._usual_vote)
        return values


def mix(values: Values, weights: dict[str, float]) -> Floats:
    """People × offered packages: the weighted sum."""
    total = np.zeros((1, 1), np.float32)
    for name in INGREDIENTS:  # those of one row come first, and so are added once
        total = total + np.float32(weights[name]) * values[name]
    return total
