"""The Metropolis step: topics are proposed from φ, at the cost of a look-up whatever K is."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tripmix.topics import draws
from tripmix.topics.draws import add, take

PROPOSALS = 2
"""Metropolis steps for each token in a sweep."""


class Proposal(NamedTuple):
    """For each word, a wheel of equally likely slots that topics hold in rough proportion to φ."""

    wheel: Array
    """Slots × words: the topic that holds each."""
    bias: Array
    """Topics × words: the topic's slots over its φ, which the acceptance ratio corrects for."""


def topic_type(topic_count: int) -> np.dtype:
    return np.min_scalar_type(topic_count)


def build_proposal(key: Array, phi: Array) -> Proposal:
    """Systematic sampling: a random offset gives the least likely topic its chance of a slot."""
    word_count, topic_count = phi.shape
    slot_count = max(16, 2 << (topic_count - 1).bit_length())
    words = jnp.arange(word_count)
    total = jnp.maximum(phi.sum(axis=1, keepdims=True), 1e-30)
    shares = (phi / total).T
    edges = _running_sum(shares * slot_count, draws.uniform(draws.bits(key, words, 1)))
    starts = jnp.minimum(edges, slot_count).astype(jnp.int32)
    ends = jnp.concatenate([starts[1:], jnp.full((1, word_count), slot_count)])
    marks = jnp.zeros((slot_count + 1) * word_count, topic_type(topic_count))
    marks = add(marks, (ends * word_count + words).ravel(), jnp.ones((), marks.dtype))
    rows = marks.reshape(-1, word_count)
    wheel = _running_sum(rows[1:], rows[0])
    return Proposal(wheel, jnp.where(ends > starts, (ends - starts) / shares, 0))


def move(
    key: Array,
    at: Array,
    current: Array,
    words: Array,
    proposal: Proposal,
    weigh: Callable[[Array], Array],
) -> Array:
    """Metropolis steps for one token in each lane, towards φ[word, k] · weigh(k)."""
    slot_count, word_count = proposal.wheel.shape
    wheel, biases = proposal.wheel.ravel(), proposal.bias.ravel()
    weight, bias = weigh(current), take(biases, current * word_count + words)
    for attempt in range(PROPOSALS):
        bits = draws.bits(key, at, attempt)
        slot = (bits & (slot_count - 1)).astype(jnp.int32)
        rival = take(wheel, slot * word_count + words).astype(jnp.int32)
        rival_weight, rival_bias = weigh(rival), take(biases, rival * word_count + words)
        accept = draws.uniform(bits) * weight * rival_bias < rival_weight * bias
        current = jnp.where(accept, rival, current)
        weight, bias = jnp.where(accept, rival_weight, weight), jnp.where(accept, rival_bias, bias)
    return current


def _running_sum(rows: Array, start: Array) -> Array:
    """For each row, `start` plus the rows before it. Ten times as fast on a CPU as jnp.cumsum."""
    return lax.scan(lambda total, row: (total + row, total), start, rows)[1]
