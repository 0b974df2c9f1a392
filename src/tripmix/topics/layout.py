"""Lays tokens out as steps × lanes, so that a step never holds two tokens of one short document.

Tokens run down the lanes, 256 at a time. A document of up to 255 tokens therefore has each of them
in another step, wherever it starts, and nothing is padded but the end. Longer documents are laid
out apart. Sizes are rounded up, so that similar corpora share a compiled program.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from tripmix.arrays import Bools, Ints
from tripmix.errors import DataError
from tripmix.topics.corpus import Corpus

LONGEST_SHORT = 255
"""A short document's counts fit a byte."""
_MOST_LANES = 1024


class Tokens(NamedTuple):
    words: Array
    """Steps × lanes."""
    rows: Array
    """Steps × lanes: the document's row in its table."""


@dataclass(frozen=True)
class Group:
    """The short or the long documents. Padding has the last row and the last word to itself."""

    members: Bools | slice
    """The group's tokens among the corpus's."""
    size: int
    depth: int
    shape: tuple[int, int]
    row_count: int

    def lay_out(self, own: Ints, padding: int) -> Ints:
        """From a value for each of the group's tokens."""
        padded = np.full(self.shape[0] * self.shape[1], padding, own.dtype)
        padded[: self.size] = own
        return padded.reshape(-1, self.shape[1], self.depth).swapaxes(1, 2).reshape(self.shape)

    def read_back(self, laid_out: Ints, into: Ints) -> None:
        stream = laid_out.reshape(-1, self.depth, self.shape[1]).swapaxes(1, 2).ravel()
        into[self.members] = stream[: self.size]


@dataclass(frozen=True)
class Layout:
    groups: dict[str, Group]
    """'short' and 'long', where there are such documents."""
    tokens: dict[str, Tokens]
    word_areas: Array
    area_count: int


def lay_out(corpus: Corpus, topics: int, longest_short: int = LONGEST_SHORT) -> Layout:
    lengths = corpus.document_lengths
    word_count, area_count = round_up(len(corpus.vocabulary) + 1), round_up(corpus.area_count + 1)
    if max(1.5 * len(lengths), 5 * word_count) * topics >= 2**31:
        raise DataError(f"The data are too large for {topics} topics. Use fewer.")
    groups, tokens = {}, {}
    for name, documents in (("short", lengths <= longest_short), ("long", lengths > longest_short)):
        if documents.any():
            group = groups[name] = _group(documents, lengths, in_turn=name == "short")
            rows = np.repeat(np.arange(documents.sum(), dtype=np.int32), lengths[documents])
            words = corpus.words[group.members].astype(np.min_scalar_type(word_count))
            tokens[name] = Tokens(
                jax.device_put(group.lay_out(words, word_count - 1)),
                jax.device_put(group.lay_out(rows, group.row_count - 1)),
            )
    areas = np.full(word_count, area_count - 1, np.int32)
    areas[: len(corpus.word_areas)] = corpus.word_areas
    return Layout(groups, tokens, jax.device_put(areas), area_count)


def round_up(size: int, bits: int = 4) -> int:
    """To so many significant bits. With four, that is at most an eighth more."""
    step = 1 << max(0, size.bit_length() - bits)
    return -(-size // step) * step


def _group(documents: Bools, lengths: Ints, in_turn: bool) -> Group:
    size = int(lengths[documents].sum())
    if in_turn:
        depth = 1 << int(lengths[documents].max()).bit_length()
        blocks = round_up(-(-size // (depth * _MOST_LANES)))
        lanes = round_up(-(-size // (depth * blocks)))
    else:
        depth, lanes = 1, min(_MOST_LANES, round_up(size, bits=1))
        blocks = round_up(-(-size // lanes))
    members = slice(None) if documents.all() else np.repeat(documents, lengths)
    row_count = round_up(max(int(documents.sum()) + 1, 16), bits=3)
    return Group(members, size, depth, (blocks * depth, lanes), row_count)
