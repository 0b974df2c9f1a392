"""The paper's cocktail: seasonal neighbours, then new packages, then collaborative pricing."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from tripmix.arrays import Floats, Ints, Texts
from tripmix.packages.neighbours import (
    EqualVote,
    FittedVote,
    Likeness,
    Vote,
    Voter,
    tourist_profiles,
)
from tripmix.packages.newcomers import Newcomers, new_package_counts, product_counts
from tripmix.packages.pricing import Pricing
from tripmix.packages.scorer import Scene
from tripmix.parallel import cores, thread_map
from tripmix.topics.corpus import Corpus
from tripmix.topics.estimates import TopicCounts


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's cocktail. The evaluation varies them."""

    threshold: float
    """The least correlation that brings a new package in."""
    fitted_vote: bool = False
    by_content: bool = False
    neighbours: bool = True
    """Without them, everybody's vote counts alike."""
    seasons: bool = True


class Cocktail:
    """Each chain scores alone and the scores are averaged: chains' topics don't correspond."""

    source = "cocktail"

    def __init__(
        self, scene: Scene, corpus: Corpus, chains: Sequence[TopicCounts], recipe: Recipe
    ) -> None:
        self._scene, self._corpus, self._recipe = scene, corpus, recipe
        self._new = np.flatnonzero(scene.is_new & scene.trips.packages["on_sale"])
        self._pricing: Pricing | None = Pricing(scene.trips, scene.bands)
        self._voters, self._newcomers = zip(*thread_map(self._prepare, chains), strict=True)
        # The blend asks for a block's votes right after the cocktail has scored that block.
        self._shares = lru_cache(2 * cores())(partial(_count_votes, self._voters))

    def without_newcomers(self) -> Cocktail:
        """This and `without_pricing` share the votes, which are most of the time and memory."""
        other = copy(self)
        other._new = self._new[:0]
        return other

    def without_pricing(self) -> Cocktail:
        other = copy(self)
        other._pricing = None
        return other

    def votes(self, tourists: Ints) -> Floats:
        """Tourists × products: steps 1 and 2 alone."""
        return np.mean(self._shares(tuple(tourists)), axis=0)

    def scores(self, tourists: Ints) -> Floats:
        trips = self._scene.trips
        taken = trips.taken[tourists].nonzero()
        of_new = np.zeros((len(tourists), len(self._new)), np.float32)
        of_products = np.zeros((len(tourists), trips.taken.shape[1]), np.float32)
        for shares, newcomers in zip(self._shares(tuple(tourists)), self._newcomers, strict=True):
            candidates = shares.copy()
            candidates[taken] = 0
            of_products += candidates
            if len(self._new):
                of_new += newcomers.scores(candidates)
        total = of_products.take(trips.products, axis=1)
        total[:, self._new] = of_new
        total = np.minimum(total / len(self._voters), 1)
        return total * self._pricing.weights(tourists) if self._pricing else total

    def reasons(self, tourists: Ints, rows: Ints, packages: Ints) -> Texts:
        reasons = [
            f"Taken{self._scene.when} by travellers with your tastes",
            "New, and like tours that travellers with your tastes took",
        ]
        return np.array(reasons, object)[self._scene.is_new[packages].astype(int)]

    def _prepare(self, counts: TopicCounts) -> tuple[Voter, Newcomers]:
        trips, corpus, recipe = self._scene.trips, self._corpus, self._recipe
        season = self._scene.season if corpus.season_count > 1 else 0
        of_products = product_counts(trips, counts)
        of_new = new_package_counts(trips.sights[self._new], corpus, counts, season)
        voter = self._voter(counts, season if recipe.seasons else None, of_products)
        return voter, Newcomers(of_products, of_new, recipe.threshold)

    def _voter(self, counts: TopicCounts, season: int | None, of_products: Floats) -> Voter:
        scene, recipe = self._scene, self._recipe
        taken = scene.taken_in_season if recipe.seasons else scene.trips.taken
        if not recipe.neighbours:
            return EqualVote(taken)
        profiles = tourist_profiles(self._corpus, counts, len(scene.trips.tourists), season)
        if recipe.by_content:
            return Likeness(profiles, of_products)
        vote = Vote(profiles, taken)
        return FittedVote(vote) if recipe.fitted_vote else vote


def _count_votes(voters: Sequence[Voter], tourists: tuple[int, ...]) -> list[Floats]:
    """Not a method: cached on its own object, it would keep the voters until a collection."""
    return [voter.shares(np.array(tourists)) for voter in voters]
