"""`fit_topics`: the topic model on DataFrames, with no workspace."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from tripmix.arrays import Sparse
from tripmix.errors import UsageError
from tripmix.seasons import Seasons
from tripmix.settings.schema import TopicSettings
from tripmix.topics import estimates
from tripmix.topics.chains import ChainResult, run_chains
from tripmix.topics.corpus import VARIANTS
from tripmix.topics.frames import LabelledCorpus, read_frames


@dataclass(frozen=True)
class Chain:
    """One chain's estimates. Its topics do not correspond to those of another chain."""

    _data: LabelledCorpus = field(repr=False)
    _result: ChainResult = field(repr=False)
    _topic_count: int = field(repr=False)

    @property
    def alpha(self) -> float:
        return self._result.trace.alpha

    @property
    def beta(self) -> float:
        return self._result.trace.beta

    @property
    def log_likelihood(self) -> float:
        """log P(landscapes, topics) a token, at the end of burn-in."""
        return self._result.trace.log_likelihoods[-1]

    @property
    def trace(self) -> pd.Series:
        """The log-likelihood, indexed by sweep."""
        trace = self._result.trace
        return pd.Series(trace.log_likelihoods, pd.Index(trace.sweeps, name="sweep"))

    def _by_document(self) -> Sparse:
        return estimates.document_counts(self._data.corpus, self._result.samples, self._topic_count)

    @cached_property
    def tourist_topics(self) -> pd.DataFrame:
        """Index tourist_id, one column a topic: the tourist's topics over all seasons."""
        ids = self._data.tourist_ids
        counts = estimates.tourist_counts(self._data.corpus, self._by_document(), len(ids))
        return pd.DataFrame(estimates.theta(counts, self.alpha), ids, copy=False)

    @cached_property
    def season_topics(self) -> pd.DataFrame:
        """Index (tourist_id, season), one column a topic: θ, for the seasons travelled in."""
        corpus, seasons = self._data.corpus, self._data.seasons
        names = pd.Index([seasons.name(season) for season in range(len(seasons))], name="season")
        index = [self._data.tourist_ids[corpus.document_tourists], names[corpus.document_seasons]]
        return pd.DataFrame(estimates.theta(self._by_document(), self.alpha), index)

    @cached_property
    def landscape_topics(self) -> pd.DataFrame:
        """Index landscape_id, one column a topic: P(landscape | its area, topic)."""
        corpus = self._data.corpus
        counts = estimates.word_counts(corpus, self._result.samples, self._topic_count)
        return pd.DataFrame(estimates.phi(corpus, counts, self.beta), self._data.landscape_ids)


@dataclass(frozen=True)
class TopicModel:
    variant: str
    seasons: Seasons
    chains: list[Chain] = field(repr=False)

    @property
    def best(self) -> Chain:
        return max(self.chains, key=lambda chain: chain.log_likelihood)

    @property
    def tourist_topics(self) -> pd.DataFrame:
        return self.best.tourist_topics

    @property
    def landscape_topics(self) -> pd.DataFrame:
        return self.best.landscape_topics


def fit_topics(
    bookings: pd.DataFrame,
    itineraries: pd.DataFrame,
    landscapes: pd.DataFrame | None = None,
    variant: str = "tast",
    topics: int = 100,
    sweeps: int = 1001,
    chains: int = 4,
    seed: int = 0,
    *,
    alpha: float | None = None,
    beta: float = 0.1,
    fit_priors: bool = False,
    stop_early: bool = False,
    samples: int = 1,
) -> TopicModel:
    """Fits TAST, or TAT (one season), TST (one area) or TT (both; plain LDA).

    The frames have the feeds' columns. Each live row of `bookings` is one trip. The defaults are
    the paper's protocol: α = 50 / topics, and estimates from the last sweep. The keywords are
    those of the [topics] settings.
    """
    if variant.lower() not in VARIANTS:
        raise UsageError(f"variant must be one of {', '.join(VARIANTS)}, not {variant!r}.")
    if seed < 0:
        raise UsageError("seed must not be negative.")
    try:
        settings = TopicSettings(
            count=topics,
            sweeps=sweeps,
            chains=chains,
            alpha=alpha,
            beta=beta,
            fit_priors=fit_priors,
            stop_early=stop_early,
            samples=samples,
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(
            f"{str(first['loc'][0]).replace('count', 'topics')}: {first['msg']}."
        ) from None
    with_areas, with_seasons = VARIANTS[variant.lower()]
    data = read_frames(bookings, itineraries, landscapes if with_areas else None, with_seasons)
    pa.default_memory_pool().release_unused()  # Arrow would keep what the ids' text took
    results = run_chains(data.corpus, settings, seed)
    return TopicModel(
        variant.lower(), data.seasons, [Chain(data, result, settings.count) for result in results]
    )
