"""The chain's long-run frequencies against the posterior, on a corpus small enough to enumerate."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, softmax

from tripmix.arrays import incidence
from tripmix.topics import draws, sampler
from tripmix.topics.corpus import build_corpus
from tripmix.topics.layout import lay_out
from tripmix.topics.likelihood import Likelihood

K, SWEEPS = 3, 400_000

# Two tourists, two seasons and two areas, in documents of three, two and one tokens.
CORPUS = build_corpus(
    tourists=[0, 0, 1],
    packages=[0, 1, 2],
    seasons=[0, 1, 0],
    season_count=2,
    sights=incidence([0, 0, 0, 1, 1, 2], [0, 1, 2, 0, 3, 2], (3, 4)),
    areas=np.array([0, 0, 1, 1]),
)
STATES = np.array(list(product(range(K), repeat=len(CORPUS.words))))


_TOGETHER = (STATES[:, :, None] == STATES[:, None, :]).reshape(len(STATES), -1)
PARTITIONS = np.unique(_TOGETHER, axis=0, return_inverse=True)[1]


def log_joint(topics, alpha, beta):
    """By the chain rule: each token's probability given those before it."""
    seen, total = [], 0
    for document, word, topic in zip(CORPUS.documents, CORPUS.words, topics, strict=True):
        area = CORPUS.word_areas[word]
        in_document = [k for d, _, k in seen if d == document]
        in_area = [w for _, w, k in seen if k == topic and CORPUS.word_areas[w] == area]
        total += np.log((in_document.count(topic) + alpha) / (len(in_document) + K * alpha))
        total += np.log((in_area.count(word) + beta) / (len(in_area) + 2 * beta))
        seen.append((document, word, topic))
    return total


def distance_from_posterior(alpha=0.4, beta=0.3, longest_short=255, sweeps=SWEEPS):
    """Total variation, over the states that differ by more than the topics' numbering."""
    layout, rng = lay_out(CORPUS, K, longest_short), np.random.default_rng(0)
    state, priors = sampler.init(rng, layout, STATES[0], K), sampler.make_priors(alpha, beta)
    tokens, areas = layout.tokens, layout.word_areas
    weights = {
        name: group.lay_out((K ** np.arange(6)[::-1])[group.members], 0)
        for name, group in layout.groups.items()
    }

    def sweep(state, keys):
        state = sampler.step(keys, state, tokens, areas, priors, layout.area_count)
        return state, sum((state.topics[name] * weights[name]).sum() for name in weights)

    keys = rng.integers(2**32, size=(sweeps, sampler.KEYS_A_SWEEP, 2), dtype=np.uint32)
    seen = np.bincount(jax.lax.scan(sweep, state, keys)[1], minlength=len(STATES)) / sweeps
    posterior = softmax([log_joint(topics, alpha, beta) for topics in STATES])
    return np.abs(np.bincount(PARTITIONS, seen - posterior)).sum() / 2


TOLERANCE = 0.015


@pytest.mark.parametrize("longest_short", [255, 2, 0], ids=["short", "mixed", "long"])
def test_the_chain_is_exact(longest_short):
    assert distance_from_posterior(longest_short=longest_short) < TOLERANCE


@pytest.mark.integration
def test_the_chain_is_exact_under_small_priors():
    assert distance_from_posterior(alpha=0.05, beta=0.02, sweeps=3 * SWEEPS) < TOLERANCE


@pytest.mark.integration
def test_the_check_fails_if_phi_is_normalised_over_all_areas(monkeypatch):
    real = sampler.draw_phi

    def one_area(key, mass, areas, area_count, priors):
        return real(key, mass, jnp.where(areas == area_count - 1, areas, 0), area_count, priors)

    monkeypatch.setattr(sampler, "draw_phi", one_area)
    assert distance_from_posterior() > 3 * TOLERANCE


@pytest.mark.integration
def test_the_check_fails_if_a_token_counts_itself(monkeypatch):
    real = sampler.move

    def counting_itself(key, at, current, words, proposal, weigh):
        return real(key, at, current, words, proposal, lambda k: weigh(k) + (k == current))

    monkeypatch.setattr(sampler, "move", counting_itself)
    assert distance_from_posterior() > 3 * TOLERANCE


def test_the_likelihood_is_the_joint_probability():
    for topics in STATES[::37]:
        found = Likelihood.of(CORPUS, topics, K).a_token(0.4, 0.3)
        assert found * len(topics) == pytest.approx(log_joint(topics, 0.4, 0.3))


@pytest.mark.parametrize("shape", [1e-4, 0.1, 1, 50])
def test_gamma_variates_follow_scipys_distribution(shape):
    bits = draws.bits(jnp.array([1, 2], jnp.uint32), jnp.arange(200_000), 0)
    logs = np.asarray(draws.log_gamma(bits, jnp.asarray(draws.log_gamma_quantiles(shape))), float)
    levels = np.where(
        logs > -60, stats.gamma.cdf(np.exp(logs), shape), np.exp(shape * logs - gammaln(shape + 1))
    )
    assert levels == pytest.approx(np.asarray(draws.uniform(bits)), abs=1e-5)
    assert stats.kstest(levels, "uniform").pvalue > 0.01


def test_streams_and_neighbouring_counters_are_uncorrelated():
    key, counters = jnp.array([7, 8], jnp.uint32), jnp.arange(200_000)
    series = [
        draws.uniform(draws.bits(key, counters + shift, stream))
        for shift in (0, 1)
        for stream in (0, 1)
    ]
    assert np.corrcoef(series) == pytest.approx(np.eye(4), abs=0.01)
