"""A folder that holds all it takes to score packages again: a release's model/, or a holdout's."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from tripmix.history import Trips
from tripmix.packages.blend.ingredients import Ingredients
from tripmix.packages.blend.scorer import Blend
from tripmix.packages.blend.weights import INGREDIENTS, Weights
from tripmix.packages.cocktail import Cocktail, Recipe
from tripmix.packages.popularity import Popularity
from tripmix.packages.scorer import Recommender, Scene
from tripmix.prices import PriceBands
from tripmix.seasons import Seasons
from tripmix.topics.corpus import corpus_of
from tripmix.topics.estimates import TopicCounts


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    def trips(self) -> Trips:
        return Trips.load(self.path)

    def save_seasons(self, seasons: Seasons, season: int, lead_days: int) -> None:
        self._write("seasons", asdict(seasons) | {"season": season, "lead_days": lead_days})

    def save_bands(self, bands: PriceBands) -> None:
        self._write("prices", asdict(bands))

    def save_topics(self, chains: list[TopicCounts]) -> None:
        for number, counts in enumerate(chains):
            counts.save(self.path / f"topics-{number:03}.npz")

    def save_weights(self, weights: Weights) -> None:
        self._write("blend", asdict(weights))

    def lead_days(self) -> int:
        return self._read("seasons")["lead_days"]

    def seasons(self) -> tuple[Seasons, int]:
        """And the one that the lists are for."""
        stored = self._read("seasons")
        return Seasons(tuple(stored["starts"])), stored["season"]

    def scene(self) -> Scene:
        seasons, season = self.seasons()
        return Scene(self.trips(), seasons, PriceBands(tuple(self._read("prices")["cuts"])), season)

    def topics(self) -> list[TopicCounts]:
        return [TopicCounts.load(path) for path in self.topic_files()]

    def topic_files(self) -> list[Path]:
        return sorted(self.path.glob("topics-*.npz"))

    def weights(self) -> Weights:
        """An ingredient that is newer than the folder has no say."""
        stored = Weights(**self._read("blend"))
        return replace(stored, values=dict.fromkeys(INGREDIENTS, 0.0) | stored.values)

    def _write(self, name: str, values: dict[str, Any]) -> None:
        (self.path / f"{name}.json").write_text(json.dumps(values), "utf-8")

    def _read(self, name: str) -> dict[str, Any]:
        return json.loads((self.path / f"{name}.json").read_text("utf-8"))


@dataclass(frozen=True)
class Methods:
    """The methods that can be published, each built from the folder when it is first needed."""

    model: ModelFolder
    as_of: date
    threshold: float
    exact_vote_up_to: float = float("inf")
    season: int | None = None
    """By default the coming one."""

    def named(self, name: str, repeats: bool = False) -> Recommender:
        if name == "Blend":
            return Blend(self.ingredients, self.model.weights(), repeats)
        return self.cocktail if name == "Cocktail" else Popularity(self.scene)

    @cached_property
    def scene(self) -> Scene:
        scene = self.model.scene()
        return scene if self.season is None else replace(scene, season=self.season)

    @cached_property
    def cocktail(self) -> Cocktail:
        scene = self.scene
        recipe = Recipe(self.threshold, len(scene.trips.tourists) > self.exact_vote_up_to)
        return Cocktail(scene, corpus_of(scene.trips, scene.seasons), self.model.topics(), recipe)

    @cached_property
    def ingredients(self) -> Ingredients:
        months = None if self.season is None else self.scene.seasons.months(self.season)
        return Ingredients(self.scene, self.as_of, self.cocktail, months)
