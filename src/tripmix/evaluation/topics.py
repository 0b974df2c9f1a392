"""What a fitted TAST model's topics are about (Liu et al. 2011, section V.E)."""

import numpy as np
import pandas as pd

from tripmix.arrays import Floats, reciprocal, top_columns
from tripmix.evaluation.figures import figures, join
from tripmix.packages.neighbours import standardise
from tripmix.packages.scorer import Scene
from tripmix.topics.corpus import Corpus
from tripmix.topics.estimates import TopicCounts

NO_AREA = "(no area)"
_NAMED = 5
_MOST_AREAS = 12


def describe_topics(scene: Scene, corpus: Corpus, counts: TopicCounts) -> pd.DataFrame:
    """Topics are numbered from the largest. Correlations are of the busiest areas."""
    by_word = counts.words.toarray()
    order = np.argsort(-by_word.sum(axis=0), kind="stable")
    by_word = by_word[:, order]
    cells = counts.area_seasons.toarray()[:, order].reshape(
        corpus.area_count, corpus.season_count, -1
    )

    landscapes = scene.trips.landscapes.iloc[corpus.vocabulary]
    sights = landscapes["name"].fillna(landscapes["landscape_id"]).to_numpy()
    areas = landscapes["area"].fillna(NO_AREA).groupby(corpus.word_areas).first().to_numpy()
    seasons = np.array([scene.seasons.name(season) for season in range(len(scene.seasons))])
    by_area, by_season = cells.sum(axis=1), cells.sum(axis=0)
    busiest = np.sort(top_columns(by_area.sum(axis=1)[None], _MOST_AREAS)[0])
    sizes = {"at": np.arange(len(order)) + 1, "value": by_word.sum(axis=0) / by_word.sum()}
    parts = [
        figures(sizes, metric="topic_share"),
        _leaders("landscape_share", sights, by_word),
        _leaders("area_share", areas, by_area),
        _leaders("season_share", seasons, by_season),
        _correlations("area_correlation", areas[busiest], by_area[busiest]),
        _correlations("season_correlation", seasons, by_season),
    ]
    return join(parts).assign(task="topics", method="TAST", cases=len(corpus.words))


def _leaders(metric: str, names: np.ndarray, counts: Floats) -> pd.DataFrame:
    """Each topic's largest shares, from names × topics."""
    shares = (counts * reciprocal(counts.sum(axis=0))).T
    top = top_columns(shares, _NAMED)
    topics, places = np.nonzero(np.take_along_axis(shares, top, axis=1))
    leaders = top[topics, places]
    rows = {"at": topics + 1, "subset": names[leaders], "value": shares[topics, leaders]}
    return figures(rows, metric=metric)


def _correlations(metric: str, names: np.ndarray, counts: Floats) -> pd.DataFrame:
    """The whole matrix, row by row: `subset` names the row, and `at` numbers the column."""
    rows = standardise(counts)
    cells = {
        "subset": names.repeat(len(names)),
        "at": np.tile(np.arange(len(names)) + 1, len(names)),
        "value": (rows @ rows.T).ravel().clip(-1, 1),
    }
    return figures(cells, metric=metric)
