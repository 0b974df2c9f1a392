"""From scores to the rows of a list: rank, package, score, season, source and reason."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from tripmix.arrays import Ints, Sparse, blocks, top_columns
from tripmix.packages.popularity import Popularity
from tripmix.packages.rules import Rules
from tripmix.packages.scorer import Recommender, Scene
from tripmix.packages.shelf import Shelf
from tripmix.parallel import thread_stream
from tripmix.progress import progress


class Lister:
    """One method's lists. Where it has no score, the season's popular packages fill in."""

    def __init__(self, scene: Scene, method: Recommender, rules: Rules) -> None:
        self._scene, self._method = scene, method
        self._shelf, self._fallback = Shelf(scene, rules), Popularity(scene)
        self._sources = pa.array([method.source, "new", self._fallback.source])
        self._tourist_ids = pa.array(scene.trips.tourists["tourist_id"])
        self._package_ids = pa.array(scene.trips.packages["package_id"])

    def of_tourists(self, tourists: Ints, k: int) -> pa.Table:
        """k rows for each, or as many as are eligible."""
        rows, table = self._rows(tourists, self._scene.trips.taken[tourists], k)
        return table.add_column(0, "tourist_id", self._tourist_ids.take(tourists[rows]))

    def of_stranger(self, k: int, taken: Sparse | None = None) -> pd.DataFrame:
        """For somebody whom the method knows as tourist 0, and who has taken these products."""
        nothing = sparse.csr_array((1, self._scene.trips.taken.shape[1]))
        return self._rows(np.zeros(1, int), nothing if taken is None else taken, k)[1].to_pandas()

    def _rows(self, tourists: Ints, taken: Sparse, k: int) -> tuple[Ints, pa.Table]:
        offers = self._shelf.offers(self._method.scores(tourists), taken)
        top = top_columns(offers, k)
        rows, places = np.nonzero(np.take_along_axis(offers, top, axis=1) > -np.inf)
        packages, scores = self._shelf.packages[top[rows, places]], offers[rows, top[rows, places]]
        reasons = np.where(
            scores > 0,
            self._method.reasons(tourists, rows, packages),
            self._fallback.reasons(tourists, rows, packages),
        )
        columns = {
            "rank": places.astype(np.int64) + 1,
            "package_id": self._package_ids.take(packages),
            "score": scores.astype(float),
            "season": pa.repeat(self._scene.seasons.name(self._scene.season), len(rows)),
            "source": self._sources.take(np.where(scores > 0, self._scene.is_new[packages], 2)),
            "reason": pa.array(reasons, pa.large_string()),
        }
        return rows, pa.table(columns)


def list_blocks(listers: Sequence[Lister], tourists: int, k: int) -> Iterator[list[pa.Table]]:
    """Each lister's rows for all tourists. They go block by block together, to share the vote."""
    with progress("Building lists", tourists) as advance:

        def list_block(block: Ints) -> list[pa.Table]:
            tables = [lister.of_tourists(block, k) for lister in listers]
            advance(len(block))
            return tables

        yield from thread_stream(list_block, blocks(tourists))
