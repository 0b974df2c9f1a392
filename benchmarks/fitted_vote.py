"""The fitted neighbour vote beside the exact one: top-10 agreement of the cocktail, and time.

python benchmarks/fitted_vote.py WORKSPACE...

Each workspace must have a release. The tourists compared are a random 1,024.
"""

import sys
import time

import numpy as np
import pandas as pd

import tripmix
from tripmix.arrays import blocks
from tripmix.packages.fitted import Methods, ModelFolder
from tripmix.packages.lists import Lister
from tripmix.packages.rules import Rules
from tripmix.parallel import one_blas_thread

COMPARED = 1024


def main(*workspaces: str) -> None:
    for release in map(tripmix.open_release, workspaces):
        threshold, lists, costs = (
            release.manifest["settings"]["lists"]["new_package_correlation"],
            [],
            [],
        )
        for exact_up_to in (float("inf"), 0):
            methods = Methods(
                ModelFolder(release.path / "model"), release.as_of, threshold, exact_up_to
            )
            lister, count = (
                Lister(methods.scene, methods.cocktail, Rules()),
                len(methods.scene.trips.tourists),
            )
            some, start = (
                np.random.default_rng(1).permutation(count)[:COMPARED],
                time.perf_counter(),
            )
            with one_blas_thread():
                tables = [lister.of_tourists(some[block], 10) for block in blocks(len(some))]
            costs.append((time.perf_counter() - start) / len(some) * 1000)
            lists.append(pd.concat(own.to_pandas()[["tourist_id", "package_id"]] for own in tables))
        print(
            f"{release.path.parents[2].name}, {count:,} tourists: agreement "
            f"{len(pd.merge(*lists)) / len(lists[0]):.1%}; {costs[0]:.2f} ms a tourist exact, "
            f"{costs[1]:.2f} fitted"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
