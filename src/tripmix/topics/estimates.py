"""What a chain leaves behind, and the paper's estimates from it. This needs no JAX."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from tripmix.arrays import Floats, Ints, Sparse, load_sparse, members, save_sparse
from tripmix.topics.corpus import Corpus

_TOKENS_AT_A_TIME = 4_000_000
_ROWS_AT_A_TIME = 20_000


@dataclass(frozen=True)
class TopicCounts:
    """Tokens by topic, averaged over a chain's samples. Every table has one column a topic."""

    documents: Sparse
    words: Sparse
    packages: Sparse
    area_seasons: Sparse
    """Row area × seasons + season."""

    @classmethod
    def of(cls, corpus: Corpus, samples: Ints, topic_count: int) -> Self:
        """`samples` is samples × tokens."""
        area_seasons = np.repeat(corpus.document_seasons, corpus.document_lengths)
        area_seasons += (corpus.word_areas * corpus.season_count)[corpus.words]
        by_area = _mean_counts(
            area_seasons, samples, (corpus.area_count * corpus.season_count, topic_count)
        )
        del area_seasons
        return cls(
            words=word_counts(corpus, samples, topic_count),
            packages=_mean_counts(corpus.packages, samples, (corpus.package_count, topic_count)),
            documents=document_counts(corpus, samples, topic_count),
            area_seasons=by_area,
        )

    def save(self, path: Path) -> None:
        save_sparse(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_sparse(path))


def document_counts(corpus: Corpus, samples: Ints, topic_count: int) -> Sparse:
    return _mean_counts(corpus.documents, samples, (len(corpus.document_lengths), topic_count))


def word_counts(corpus: Corpus, samples: Ints, topic_count: int) -> Sparse:
    return _mean_counts(corpus.words, samples, (len(corpus.vocabulary), topic_count))


def tourist_counts(corpus: Corpus, by_document: Sparse, tourists: int) -> Sparse:
    """Tourists × topics, over all seasons."""
    return members(corpus.document_tourists, tourists).astype(np.float32) @ by_document


def theta(counts: Sparse, alpha: float) -> Floats:
    """Each row's distribution over topics: (α + n) / Σ (α + n)."""
    smoothed = np.full(counts.shape, alpha)
    for start in range(0, len(smoothed), _ROWS_AT_A_TIME):
        part = slice(start, start + _ROWS_AT_A_TIME)
        smoothed[part] += counts[part].toarray()
    smoothed /= smoothed.sum(axis=1, keepdims=True)
    return smoothed


def phi(corpus: Corpus, by_word: Sparse, beta: float) -> Floats:
    """Words × topics: P(landscape | its area, topic) = (β + m) / Σ over the area of (β + m)."""
    smoothed = by_word.astype(float).toarray() + beta
    return smoothed / (corpus.areas @ smoothed)[corpus.word_areas]


def _mean_counts(rows: Ints, samples: Ints, shape: tuple[int, int]) -> Sparse:
    """A cell's number fits 31 bits: the sampler refuses larger tables."""
    step, parts = _TOKENS_AT_A_TIME // len(samples) + 1, []
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        found, counts = _occurring(rows[part].astype(np.intp) * shape[1], samples[:, part])
        parts.append((counts.astype(np.float32), *np.divmod(found, np.int32(shape[1]))))
    counts, of_row, of_topic = map(np.concatenate, zip(*parts, strict=True))
    total = sparse.csr_array((counts, (of_row, of_topic)), shape=shape)
    total.data /= len(samples)
    return total


def _occurring(starts: Ints, topics: Ints) -> tuple[Ints, Ints]:
    """The distinct sums, and how often. Where they lie close together, counting beats sorting."""
    if starts.max() - (first := starts.min()) > 2 * topics.size:
        return np.unique(starts.astype(np.int32) + topics, return_counts=True)
    counts = np.bincount((starts - first + topics).ravel())
    found = np.flatnonzero(counts > 0)
    return (found + first).astype(np.int32), counts[found]
