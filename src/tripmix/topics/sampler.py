"""The blocked Gibbs sampler. docs/sampler.md derives it and shows why it is exact.

A sweep draws φ as a block, which makes the documents independent, and then moves one token in each
of a thousand documents at a time. θ is integrated out of short documents and drawn for long ones.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tripmix.arrays import Ints
from tripmix.topics import draws
from tripmix.topics.draws import add, take
from tripmix.topics.layout import Layout, Tokens
from tripmix.topics.proposal import PROPOSALS, Proposal, build_proposal, move, topic_type

KEYS_A_SWEEP = 4
_XLA_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # The kernels are too small to share between threads, and other chains use the other cores.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


class Priors(NamedTuple):
    alpha: Array
    alpha_quantiles: Array
    beta_quantiles: Array


class State(NamedTuple):
    """Tables are flat, with a row of K topics for each word or document.

    A mass is a sum of one exponential variate for each token that a cell counts. Adding a
    Gamma(prior) variate gives Gamma(prior + count), and so a Dirichlet draw with no rejection loop.
    """

    topics: dict[str, Array]
    """Steps × lanes, for the short and the long documents."""
    documents: dict[str, Array]
    """Counts for the short documents, masses for the long."""
    word_mass: Array


def make_priors(alpha: float, beta: float) -> Priors:
    values = np.float32(alpha), draws.log_gamma_quantiles(alpha), draws.log_gamma_quantiles(beta)
    return Priors(*jax.device_put(values))


def init(rng: np.random.Generator, layout: Layout, start: Ints, topic_count: int) -> State:
    """`start` holds a topic for each token of the corpus."""
    word_mass = np.zeros(len(layout.word_areas) * topic_count, np.float32)
    topics, documents = {}, {}
    for name, group in layout.groups.items():
        is_short = name == "short"
        topics[name] = group.lay_out(start[group.members].astype(topic_type(topic_count)), 0)
        table = np.zeros(group.row_count * topic_count, np.uint8 if is_short else np.float32)
        for own, words, rows in zip(
            topics[name], *map(np.asarray, layout.tokens[name]), strict=True
        ):
            masses = rng.standard_exponential((2, len(own)), np.float32)
            np.add.at(word_mass, words.astype(int) * topic_count + own, masses[0])
            np.add.at(table, rows * topic_count + own, np.uint8(1) if is_short else masses[1])
        documents[name] = table
    return State(*jax.device_put((topics, documents, word_mass)))


def step(
    keys: Array,
    state: State,
    tokens: dict[str, Tokens],
    areas: Array,
    priors: Priors,
    area_count: int,
) -> State:
    """One sweep. `keys` is KEYS_A_SWEEP × 2 random uint32."""
    phi = draw_phi(keys[0], state.word_mass.reshape(len(areas), -1), areas, area_count, priors)
    proposal = build_proposal(keys[0], phi)
    topics, documents, word_mass = {}, {}, jnp.zeros_like(state.word_mass)
    for name, group in tokens.items():
        visit = _visit_short if name == "short" else _visit_long
        topics[name], documents[name], word_mass = visit(
            keys, state.topics[name], state.documents[name], word_mass, group, proposal, priors
        )
    return State(topics, documents, word_mass)


@partial(
    jax.jit, static_argnames="area_count", donate_argnames="state", compiler_options=_XLA_OPTIONS
)
def run(
    keys: Array,
    sweeps: int,
    state: State,
    tokens: dict[str, Tokens],
    areas: Array,
    priors: Priors,
    area_count: int,
) -> State:
    """Up to as many sweeps as there are keys. Another number of sweeps compiles nothing anew."""
    return lax.fori_loop(
        0, sweeps, lambda i, state: step(keys[i], state, tokens, areas, priors, area_count), state
    )


def draw_phi(key: Array, mass: Array, areas: Array, area_count: int, priors: Priors) -> Array:
    """Words × topics: one Dirichlet draw for each area and topic."""
    cells = jnp.arange(mass.size).reshape(mass.shape)
    log_prior = draws.log_gamma(draws.bits(key, cells, 0), priors.beta_quantiles)
    # Where an area has no token in a topic, a small β could underflow all of its variates.
    is_empty = jax.ops.segment_sum(mass, areas, area_count) == 0
    shift = jnp.where(is_empty, jax.ops.segment_max(log_prior, areas, area_count), 0)
    variates = mass + jnp.exp(log_prior - take(shift, areas))
    return variates / take(jax.ops.segment_sum(variates, areas, area_count), areas)


def _visit_short(
    keys: Array,
    topics: Array,
    counts: Array,
    word_mass: Array,
    tokens: Tokens,
    proposal: Proposal,
    priors: Priors,
) -> tuple[Array, Array, Array]:
    topic_count, (steps, lanes) = len(proposal.bias), topics.shape

    def visit(carry: Any, inputs: Any) -> tuple[Any, Array]:
        counts, word_mass, arrivals = carry
        at, current, words, cells = _unpack(inputs, topic_count)
        # The last step's arrivals are counted here: writing to the table after reading it
        # would make XLA copy it.
        counts = add(add(counts, arrivals, jnp.uint8(1)), cells + current, jnp.uint8(255))
        moved = move(
            keys[1], at, current, words, proposal,
            lambda topic: take(counts, cells + topic) + priors.alpha,
        )  # fmt: skip
        mass = draws.exponential(draws.bits(keys[1], at, PROPOSALS))
        word_mass = add(word_mass, words * topic_count + moved, mass)
        return (counts, word_mass, cells + moved), moved.astype(topics.dtype)

    nowhere = jnp.full(lanes, len(counts) - 1)
    (counts, word_mass, arrivals), topics = lax.scan(
        visit, (counts, word_mass, nowhere), (jnp.arange(steps), topics, *tokens)
    )
    return topics, add(counts, arrivals, jnp.uint8(1)), word_mass


def _visit_long(
    keys: Array,
    topics: Array,
    mass: Array,
    word_mass: Array,
    tokens: Tokens,
    proposal: Proposal,
    priors: Priors,
) -> tuple[Array, Array, Array]:
    topic_count = len(proposal.bias)
    prior = draws.log_gamma(draws.bits(keys[2], jnp.arange(len(mass)), 0), priors.alpha_quantiles)
    theta = mass + jnp.exp(prior)

    def visit(masses: Any, inputs: Any) -> tuple[Any, Array]:
        at, current, words, cells = _unpack(inputs, topic_count)
        moved = move(
            keys[3], at, current, words, proposal, lambda topic: take(theta, cells + topic)
        )
        new = [draws.exponential(draws.bits(keys[3], at, PROPOSALS + n)) for n in range(2)]
        masses = (
            add(masses[0], cells + moved, new[0]),
            add(masses[1], words * topic_count + moved, new[1]),
        )
        return masses, moved.astype(topics.dtype)

    inputs = jnp.arange(len(topics)), topics, *tokens
    masses, topics = lax.scan(visit, (jnp.zeros_like(mass), word_mass), inputs)
    return topics, masses[0], masses[1]


def _unpack(inputs: Any, topic_count: int) -> tuple[Array, Array, Array, Array]:
    """For each lane of a step: the token's counter, topic and word, and its row's first cell."""
    number, topics, words, rows = inputs
    at = number * len(words) + jnp.arange(len(words))
    return at, topics.astype(jnp.int32), words.astype(jnp.int32), rows * topic_count
