"""The first paper's comparison of methods, and the cocktail with each step removed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np

from tripmix.evaluation.lists import MOST_CASES, Outcomes, measure
from tripmix.evaluation.splits import PaperSplit
from tripmix.history import Trips
from tripmix.packages.baselines import baselines
from tripmix.packages.blend.ingredients import Ingredients
from tripmix.packages.blend.scorer import Blend
from tripmix.packages.blend.training import learn_weights
from tripmix.packages.blend.weights import Weights
from tripmix.packages.cocktail import Cocktail, Recipe
from tripmix.packages.popularity import Popularity, RecentPopularity
from tripmix.packages.purchases import Purchases
from tripmix.packages.scorer import Scene, Scorer, segment
from tripmix.settings.schema import Settings
from tripmix.topics.chains import count_topics
from tripmix.topics.corpus import Corpus, corpus_of
from tripmix.topics.estimates import TopicCounts

ABLATIONS: dict[str, Callable[[Fitted, Scene, Cocktail], Cocktail]] = {
    "Cocktail without neighbours": lambda fit, scene, _: fit.cocktail(scene, neighbours=False),
    "Cocktail without seasons": lambda fit, scene, _: fit.cocktail(scene, seasons=False),
    "Cocktail without new packages": lambda _, __, whole: whole.without_newcomers(),
    "Cocktail without pricing": lambda _, __, whole: whole.without_pricing(),
}


@dataclass(frozen=True)
class Fitted:
    """All that is learned from a split's training part."""

    scene: Scene
    as_of: date
    topics: dict[str, tuple[Corpus, list[TopicCounts]]]
    """For 'tast' and 'tt'."""
    others: dict[str, Scorer]
    """The methods that know no seasons."""
    threshold: float

    @classmethod
    def of(cls, training: Trips, as_of: date, settings: Settings) -> Self:
        scene, topics = segment(training, as_of, settings), {}
        for variant in ("tast", "tt"):
            corpus = corpus_of(training, scene.seasons, variant)
            topics[variant] = corpus, count_topics(corpus, settings.topics, settings.seed)[0]
        others: dict[str, Scorer] = {
            **baselines(training),
            "Recent popularity": RecentPopularity(training, as_of),
        }
        return cls(scene, as_of, topics, others, settings.lists.new_package_correlation)

    def cocktail(self, scene: Scene, variant: str = "tast", **changes: bool) -> Cocktail:
        return Cocktail(scene, *self.topics[variant], Recipe(self.threshold, **changes))

    def scorers(self, scene: Scene, cocktail: Cocktail | None = None) -> dict[str, Scorer]:
        """A `cocktail` that the blend has too counts each block's votes once for both."""
        cocktail = cocktail or self.cocktail(scene)
        return {
            "Cocktail": cocktail,
            "TTER": self.cocktail(scene, "tt"),
            "TASTcontent": self.cocktail(scene, by_content=True),
            **self.others,
            "Popularity": Popularity(scene),
            **{name: make(self, scene, cocktail) for name, make in ABLATIONS.items()},
        }


def time_study(fitted: Fitted, cases: Purchases, settings: Settings) -> tuple[Outcomes, Weights]:
    """The lists as they would have been published at the cutoff, the blend among them."""
    scene, cocktail = fitted.scene, fitted.cocktail(fitted.scene)
    weights = learn_weights(scene.trips, fitted.as_of, settings)
    blend = Blend(Ingredients(scene, fitted.as_of, cocktail), weights)
    scorers = {"Blend": blend} | fitted.scorers(scene, cocktail)
    cases = cases.sample(MOST_CASES, np.random.default_rng(settings.seed))
    return measure(scene, scorers, cases, full=True), weights


def paper_study(fitted: Fitted, split: PaperSplit, settings: Settings) -> Outcomes:
    """Each case is ranked for the season in which its test trip travels."""
    test = split.test.sample(min(MOST_CASES, len(split.test)), random_state=settings.seed)
    parts = []
    for season, own in test.groupby(fitted.scene.seasons.of_dates(test["travel_date"])):
        scene = replace(fitted.scene, season=season)
        cases = Purchases(own["tourist"].to_numpy(), own["product"].to_numpy())
        parts.append(measure(scene, fitted.scorers(scene), cases, full=True))
    return Outcomes.concat(parts)
