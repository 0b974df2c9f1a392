"""How well each topic model predicts the landscapes of held-out bookings."""

import numpy as np
import pandas as pd

from tripmix.arrays import Floats, blocks, members
from tripmix.evaluation.figures import join, means
from tripmix.evaluation.splits import PaperSplit
from tripmix.seasons import Seasons
from tripmix.settings.schema import Settings, TopicSettings
from tripmix.topics.chains import count_topics
from tripmix.topics.corpus import Corpus, code_areas, corpus_of
from tripmix.topics.estimates import TopicCounts, theta, tourist_counts

_MOST_CHAINS = 2
_MOST_BOOKINGS = 20_000


def perplexities(
    split: PaperSplit, seasons: Seasons, variant: str, topic_count: int, settings: Settings
) -> pd.DataFrame:
    """The paper's figure, and one for which every model is told each landscape's area."""
    trips = split.training
    test = split.test[np.diff(trips.sights.indptr)[split.test["package"]] > 0]
    if test.empty:
        return join([])
    test = test.sample(min(_MOST_BOOKINGS, len(test)), random_state=settings.seed)
    options: TopicSettings = settings.topics.model_copy(
        update={"count": topic_count, "chains": min(_MOST_CHAINS, settings.topics.chains)}
    )
    corpus = corpus_of(trips, seasons, variant)
    test = test.assign(season=seasons.of_dates(test["travel_date"]) % corpus.season_count)
    chains = zip(*count_topics(corpus, options, settings.seed), strict=True)
    rates = np.mean(
        [information_rates(split, test, corpus, counts, t.alpha, t.beta) for counts, t in chains],
        axis=0,
    )
    columns = pd.Index(["perplexity", "perplexity_given_area"], name="metric")
    labels = {"task": "topics", "split": "paper", "method": variant.upper(), "at": topic_count}
    found = means(pd.DataFrame(rates, columns=columns), **labels)
    return found.assign(**{name: np.exp(found[name]) for name in ("value", "low", "high")})


def information_rates(
    split: PaperSplit,
    test: pd.DataFrame,
    corpus: Corpus,
    counts: TopicCounts,
    alpha: float,
    beta: float,
) -> Floats:
    """Bookings × 2: -log P(landscape), averaged over the booking's; as fitted, and given the area.

    A landscape that training never saw has the share that β gives it.
    """
    trips = split.training
    smoothed = np.full((len(trips.landscapes), counts.words.shape[1]), beta)
    smoothed[corpus.vocabulary] += counts.words.toarray()
    phi = smoothed / _area_totals(corpus.landscape_areas, smoothed)
    phi_of_area = _area_totals(code_areas(trips.landscapes["area"]), phi)

    documents = pd.MultiIndex.from_arrays([corpus.document_tourists, corpus.document_seasons])
    in_season = documents.get_indexer(pd.MultiIndex.from_frame(test[["tourist", "season"]]))
    overall = tourist_counts(corpus, counts.documents, len(trips.tourists))
    tastes = np.where(
        in_season[:, None] >= 0,
        theta(counts.documents[in_season], alpha),
        theta(overall[test["tourist"].to_numpy()], alpha),
    )

    rates = []
    for block in blocks(len(test), 1024):
        sights = trips.sights[test["package"].to_numpy()[block]]
        sizes = np.diff(sights.indptr)
        own = tastes[block].repeat(sizes, axis=0)
        chance, of_area = (
            np.einsum("ij,ij->i", own, t[sights.indices]) for t in (phi, phi_of_area)
        )
        logs = np.log(np.column_stack([chance, chance / of_area]))
        rates.append(-np.add.reduceat(logs, sights.indptr[:-1]) / sizes[:, None])
    return np.vstack(rates)


def _area_totals(areas: np.ndarray, table: Floats) -> Floats:
    """For each row, the sum of its area's rows."""
    return (members(areas, areas.max() + 1) @ table)[areas]
