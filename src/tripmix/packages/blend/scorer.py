"""The blend as a recommender."""

from functools import lru_cache, partial

import numpy as np
from scipy.special import softmax

from tripmix.arrays import Floats, Ints, Texts
from tripmix.packages.blend.histories import Histories
from tripmix.packages.blend.ingredients import Ingredients, Values, mix
from tripmix.packages.blend.reasons import Reasons
from tripmix.packages.blend.weights import Weights
from tripmix.parallel import cores

_UNLIKELY = np.float32(-1e4)
_LEAST_CHANCE = np.float32(1e-30)


class Blend:
    """A package's score is the chance that it is the tourist's next, of those on sale."""

    source = "blend"

    def __init__(
        self,
        ingredients: Ingredients,
        weights: Weights,
        repeats: bool = False,
        strangers: Histories | None = None,
    ) -> None:
        """With `strangers`, they take the place of the snapshot's tourists."""
        self._ingredients, self._strangers = ingredients, strangers
        self._weights = weights.values | ({} if repeats else {"taken": float(_UNLIKELY)})
        self._reasons = Reasons(ingredients, weights.values)
        # A block's reasons are asked for right after its scores.
        self._values = lru_cache(2 * cores())(partial(_work_out, ingredients, strangers))

    def scores(self, tourists: Ints) -> Floats:
        offered, trips = self._ingredients.offered, self._ingredients.scene.trips
        scores = np.zeros((len(tourists), len(trips.packages)), np.float32)
        if len(offered):
            chances = softmax(mix(self._values(tuple(tourists)), self._weights), axis=1)
            scores[:, offered] = np.maximum(chances, _LEAST_CHANCE)
        return scores

    def reasons(self, tourists: Ints, rows: Ints, packages: Ints) -> Texts:
        if len(rows) == 0:
            return np.empty(0, object)
        people = (self._strangers or self._ingredients.tourists)[tourists]
        return self._reasons.give(people, self._values(tuple(tourists)), rows, packages)


def _work_out(
    ingredients: Ingredients, strangers: Histories | None, tourists: tuple[int, ...]
) -> Values:
    """Not a method: cached on its own object, it would keep the ingredients until a collection."""
    if strangers:
        return ingredients.of_people(strangers[np.array(tourists)])
    return ingredients.of_tourists(np.array(tourists))
