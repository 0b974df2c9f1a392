"""Burn-in mostly finds the topics, and a sample of a large corpus shows them as well."""

import numpy as np

from tripmix.arrays import Ints
from tripmix.topics.corpus import Corpus

LEAST_TOKENS = 200_000
_TOKENS_A_WORD = 200
_WORTH_IT = 4.5
"""A corpus must be so many times its pilot."""


def pilot_of(corpus: Corpus, rng: np.random.Generator) -> Corpus | None:
    """Documents at random; None if the corpus is small."""
    share = max(LEAST_TOKENS, _TOKENS_A_WORD * len(corpus.vocabulary)) / len(corpus.words)
    if share * _WORTH_IT > 1:
        return None
    chosen = rng.random(len(corpus.document_lengths)) < share
    return corpus.only(chosen) if corpus.document_lengths[chosen].sum() > LEAST_TOKENS / 2 else None


def carry_over(
    pilot: Corpus, topics: Ints, corpus: Corpus, topic_count: int, rng: np.random.Generator
) -> Ints:
    """For each token of the corpus, the topic of a random token of its word in the pilot.

    Each word has one more, in a random topic, so that those which the pilot lacks have some.
    """
    words = np.arange(len(corpus.vocabulary))
    extra = rng.integers(topic_count, size=len(words), dtype=topics.dtype)
    words = np.concatenate([pilot.words, words])
    by_word, sizes = np.append(topics, extra)[words.argsort(kind="stable")], np.bincount(words)
    starts, sizes = (sizes.cumsum() - sizes).astype(np.int32), sizes.astype(np.int32)
    return by_word[starts[corpus.words] + rng.integers(sizes[corpus.words], dtype=np.int32)]
