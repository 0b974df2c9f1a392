"""Lists that a release does not hold, scored on the spot from its model."""

from dataclasses import replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tripmix.arrays import BLOCK, blocks
from tripmix.errors import DataError, UsageError
from tripmix.packages.blend.histories import Histories
from tripmix.packages.blend.scorer import Blend
from tripmix.packages.fitted import Methods, ModelFolder
from tripmix.packages.lists import Lister, list_blocks
from tripmix.packages.rules import Rules, named
from tripmix.parallel import thread_stream
from tripmix.release.integrity import require_no_damage
from tripmix.release.names import Name, Names, Spellings, clean, listed
from tripmix.release.restrictions import read_restrictions


class Rescorer:
    def __init__(self, path: Path, manifest: dict[str, Any], packages: pd.DataFrame) -> None:
        # A missing topics file would raise nothing, and change the scores.
        topic_files = [name for name in manifest.get("files", ()) if name.endswith(".npz")]
        require_no_damage(path, [name for name in topic_files if not (path / name).exists()])
        self._path = path
        self._model, self._packages = ModelFolder(path / "model"), packages
        self._as_of, self._settings = (
            date.fromisoformat(manifest["as_of"]),
            manifest["settings"]["lists"],
        )
        self._has_blend = "methods" in manifest
        self._method = manifest["methods"]["packages"] if self._has_blend else "Cocktail"
        ids = pd.concat([packages["package_id"], packages["product_id"]])
        self._ids = Spellings(ids.dropna().tolist(), "package")
        self._methods = lru_cache(2)(self._load)

    @property
    def can_score(self) -> bool:
        """False if `forget` has erased every tourist that the topic model was fitted to."""
        return bool(self._model.topic_files())

    def rules(
        self, only: Names | None, exclude: Names, max_price: float | None, repeats: bool | None
    ) -> Rules:
        """The release's own rules and the current `lists.deny` hold; the arguments narrow them."""
        own = Rules.of(self._settings)
        allow = None if only is None else self._ids.among(only)
        deny = [*self._ids.among(exclude), *read_restrictions(self._path).lists]
        asked = Rules(allow, deny, max_price)
        return replace(own, also=asked, repeats=own.repeats if repeats is None else repeats)

    def of_all(self, k: int, rules: Rules, season: Name | None) -> pd.DataFrame:
        methods = self._in_season(season)
        lister = Lister(methods.scene, methods.named(self._method, rules.repeats), rules)
        parts = list_blocks([lister], len(methods.scene.trips.tourists), k)
        return pa.concat_tables(rows for (rows,) in parts).to_pandas()

    def rescore_table(self, table: str, tourist_ids: pd.Series, k: int) -> pd.DataFrame:
        """Return the current lists of `table` for every block that has one of `tourist_ids`."""
        is_cocktail = table == "cocktail"
        rules = self.rules(None, (), None, False if is_cocktail else None)
        methods = self._in_season(None)
        method = methods.named("Cocktail" if is_cocktail else self._method, rules.repeats)
        lister = Lister(methods.scene, method, rules)
        is_requested = methods.scene.trips.tourists["tourist_id"].isin(tourist_ids).to_numpy()
        requested = [block for block in blocks(len(is_requested)) if is_requested[block].any()]
        parts = thread_stream(lambda block: lister.of_tourists(block, k), requested)
        return pa.concat_tables(parts).to_pandas()

    def of_tourist(
        self, code: int | None, k: int, rules: Rules, season: Name | None
    ) -> pd.DataFrame:
        """Scored with the tourist's whole block, so that it rounds as the published list did."""
        methods = self._in_season(season)
        if code is None:
            return Lister(methods.scene, methods.named("Popularity"), rules).of_stranger(k)
        lister = Lister(methods.scene, methods.named(self._method, rules.repeats), rules)
        ids, first = methods.scene.trips.tourists["tourist_id"], code - code % BLOCK
        rows = lister.of_tourists(np.arange(first, min(first + BLOCK, len(ids))), k).to_pandas()
        return rows[rows["tourist_id"] == ids[code]]

    def of_customer(self, taken: Names, k: int, rules: Rules, season: Name | None) -> pd.DataFrame:
        """Always by the blend, which alone needs nothing of a person but their packages."""
        if not self._has_blend:
            raise DataError(
                f"The release as of {self._as_of} has no blend. Rebuild it with "
                f"`tripmix run --as-of {self._as_of}`."
            )
        codes = [named(self._packages, [self._ids.find(name)]).argmax() for name in listed(taken)]
        if not codes:
            raise UsageError("Name at least one package.")
        methods = self._in_season(season)
        person = Histories.of_stranger(methods.scene, np.array(codes))
        blend = Blend(methods.ingredients, self._model.weights(), rules.repeats, person)
        return Lister(methods.scene, blend, rules).of_stranger(k, person.taken)

    def _in_season(self, name: Name | None) -> Methods:
        if not self.can_score:
            raise DataError(f"The release as of {self._as_of} has no tourist left to score from.")
        seasons, coming = self._model.seasons()
        season = coming if name is None else seasons.find(clean(name))
        return self._methods(None if season == coming else season)

    def _load(self, season: int | None) -> Methods:
        exact_up_to = self._settings.get("exact_vote_up_to", float("inf"))
        threshold = self._settings["new_package_correlation"]
        return Methods(self._model, self._as_of, threshold, exact_up_to, season)
