"""The probability of landscapes and topics, with θ and φ integrated out, and its best priors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from tripmix.arrays import Floats, Ints
from tripmix.topics.corpus import Corpus

PRIOR_RANGE = (1e-3, 50.0)
_DOCUMENTS_AT_A_TIME = 20_000


@dataclass(frozen=True)
class Likelihood:
    """All that one sample's probability depends on. Pairs are values and how often they occur."""

    topic_count: int
    document_cells: tuple[Ints, Ints]
    document_lengths: tuple[Ints, Ints]
    word_cells: tuple[Ints, Ints]
    area_cells: Ints
    """Areas × topics."""
    area_sizes: Ints

    @classmethod
    def of(cls, corpus: Corpus, topics: Ints, topic_count: int) -> Self:
        lengths = corpus.document_lengths
        cells = np.zeros(lengths.max() + 1, np.int64)
        words, start = np.zeros(len(corpus.vocabulary) * topic_count, np.int64), 0
        for first in range(0, len(lengths), _DOCUMENTS_AT_A_TIME):
            own = lengths[first : first + _DOCUMENTS_AT_A_TIME]
            tokens = slice(start, start := start + int(own.sum()))
            rows = np.repeat(np.arange(len(own), dtype=np.int32) * topic_count, own)
            counts = np.unique(rows + topics[tokens], return_counts=True)[1]
            cells += np.bincount(counts, minlength=len(cells))
            words += np.bincount(
                corpus.words[tokens] * topic_count + topics[tokens], minlength=len(words)
            )
        return cls(
            topic_count,
            _occurring(cells),
            _occurring(np.bincount(lengths)),
            _occurring(np.bincount(words)),
            corpus.areas @ words.reshape(-1, topic_count),
            np.bincount(corpus.word_areas)[:, None],
        )

    def a_token(self, alpha: float, beta: float) -> float:
        """log P(landscapes, topics | areas), over the number of tokens."""
        return (self._of_topics(alpha) + self._of_words(beta)) / int(self.area_cells.sum())

    def best_priors(self, alpha: float, beta: float) -> tuple[float, float]:
        """The α and β under which this sample is most probable. One that has no say is kept."""
        return _maximise(self._of_topics, alpha), _maximise(self._of_words, beta)

    def _of_topics(self, alpha: float) -> float:
        rows = _log_rising(alpha * self.topic_count, *self.document_lengths)
        return _log_rising(alpha, *self.document_cells) - rows

    def _of_words(self, beta: float) -> float:
        return _log_rising(beta, *self.word_cells) - _log_rising(
            beta * self.area_sizes, self.area_cells
        )


def _occurring(histogram: Ints) -> tuple[Ints, Ints]:
    values = np.flatnonzero(histogram)
    return values, histogram[values]


def _log_rising(start: Floats | float, steps: Ints, times: Ints | int = 1) -> float:
    return float((times * (gammaln(start + steps) - gammaln(start))).sum())


def _maximise(log_probability: Callable[[float], float], current: float) -> float:
    found = minimize_scalar(lambda x: -log_probability(np.exp(x)), bounds=np.log(PRIOR_RANGE))
    # Two digits are plenty, and let the sampler reuse its table of gamma quantiles.
    return (
        float(f"{np.exp(found.x):.2g}") if -found.fun > log_probability(current) + 1e-3 else current
    )
