"""Chains on awkward corpora, and the schedule that stops them."""

import numpy as np
import pytest
from scipy import sparse

from tripmix.report.topics import verdict
from tripmix.settings.schema import TopicSettings
from tripmix.topics import pilot, sampler
from tripmix.topics.chains import run_chains
from tripmix.topics.corpus import build_corpus
from tripmix.topics.estimates import TopicCounts, phi
from tripmix.topics.layout import lay_out
from tripmix.topics.likelihood import Likelihood
from tripmix.topics.trace import Trace
from tripmix.topics.walk import Walk


def corpus_of(documents, words, areas=None):
    """Each package is one landscape, so a booking is a token."""
    count = np.max(words) + 1
    areas = np.zeros(count, int) if areas is None else np.array(areas)
    sights = sparse.eye_array(count, format="csr")
    return build_corpus(documents, words, np.zeros(len(words)), 1, sights, areas)


def random_corpus(lengths, words=40, areas=None):
    documents = np.repeat(np.arange(len(lengths)), lengths)
    return corpus_of(documents, np.random.default_rng(0).permutation(len(documents)) % words, areas)


def planted(documents=400, length=40, alpha=0.1):
    """Five topics of eight words each."""
    rng = np.random.default_rng(0)
    tastes = rng.dirichlet(np.full(5, alpha), documents)
    topics = np.concatenate([rng.choice(5, length, p=taste) for taste in tastes])
    return corpus_of(np.arange(len(topics)) // length, 8 * topics + rng.integers(0, 8, len(topics)))


def run(corpus, **options):
    settings = {"count": 5, "chains": 1, "samples": 1, "stop_early": False} | options
    return run_chains(corpus, TopicSettings(**settings), seed=0)[0]


def test_no_step_holds_two_tokens_of_a_short_document():
    lengths = np.random.default_rng(0).integers(1, 256, 5000)
    layout = lay_out(random_corpus(lengths), 5)
    for rows in np.asarray(layout.tokens["short"].rows):
        assert np.bincount(rows)[: len(lengths)].max(initial=0) <= 1


@pytest.mark.parametrize("topics", [1, 2, 255, 256, 1000])
def test_counts_stay_true_for_any_number_of_topics(topics):
    corpus = random_corpus([1, 1, 255, 255, 256, 1000])
    layout = lay_out(corpus, topics)
    walk = Walk(layout, topics, np.random.default_rng(0))
    walk.advance(60, 1e-3, 0.1)
    found = walk.topics()
    expected = TopicCounts.of(corpus, found[None], topics).documents.toarray()
    tables = {
        name: np.reshape(table, (-1, topics)) for name, table in walk._state.documents.items()
    }
    assert tables["short"][:4].tolist() == expected[:4].tolist()
    assert ((tables["long"][:2] > 0) == (expected[4:] > 0)).all()


def test_a_thousand_topics_are_used_evenly_when_nothing_tells_them_apart():
    corpus = random_corpus([1] * 50_000, words=1)
    sizes = np.bincount(run(corpus, count=1000, sweeps=30).samples[0], minlength=1000)
    assert sizes.var() == pytest.approx(50, rel=0.2)  # Poisson
    assert sizes.min() > 0


def test_an_agency_with_100_000_tokens_gets_its_mixture():
    people, rng = planted(), np.random.default_rng(1)
    agency = 8 * rng.choice(2, 100_000, p=[0.7, 0.3]) + rng.integers(0, 8, 100_000)
    corpus = corpus_of(np.r_[people.documents, np.full(100_000, 400)], np.r_[people.words, agency])
    counts = TopicCounts.of(corpus, run(corpus, sweeps=200, alpha=0.1).samples, 5)
    mixture = counts.documents[[400]].toarray()[0]
    assert mixture.sum() == 100_000
    expected = (phi(corpus, counts.words, 0.1) @ mixture / 100_000).reshape(5, 8).sum(axis=1)
    assert expected == pytest.approx([0.7, 0.3, 0, 0, 0], abs=0.02)


def test_an_area_with_one_landscape_is_certain_of_it():
    corpus = random_corpus([6] * 50, words=5, areas=[0, 1, 1, 1, 1])
    counts = TopicCounts.of(corpus, run(corpus, sweeps=30).samples, 5)
    assert phi(corpus, counts.words, 0.1)[0].tolist() == [1] * 5


def test_tiny_priors_underflow_nothing():
    mass = np.zeros((8, 50), np.float32)
    areas, key = np.array([0, 0, 0, 0, 1, 1, 1, 2]), np.array([1, 2], np.uint32)
    drawn = np.asarray(sampler.draw_phi(key, mass, areas, 3, sampler.make_priors(1e-6, 1e-6)))
    assert np.add.reduceat(drawn, [0, 4, 7]) == pytest.approx(np.ones((3, 50)))
    trace = run(random_corpus([3] * 99 + [300]), count=50, sweeps=150, alpha=1e-6, beta=1e-6).trace
    assert np.isfinite(trace.log_likelihoods).all()


def test_a_slightly_larger_corpus_and_other_priors_reuse_the_compiled_program():
    run(random_corpus([20] * 1000 + [300]), sweeps=2)
    programs = sampler.run._cache_size()
    run(random_corpus([20] * 1010 + [310], words=42), sweeps=60, alpha=0.3, beta=0.2)
    assert sampler.run._cache_size() == programs


def test_fitted_priors_find_the_planted_alpha():
    assert run(
        planted(alpha=0.3), sweeps=500, alpha=1, fit_priors=True
    ).trace.alpha == pytest.approx(0.3, rel=0.25)


def test_a_prior_that_has_no_say_is_kept():
    corpus = random_corpus([1] * 100)
    assert Likelihood.of(corpus, np.arange(100) % 5, 5).best_priors(0.7, 0.1)[0] == 0.7


def test_the_plateau_rule_on_a_worked_example():
    trace = Trace(0.5, 0.1)
    for check, value in enumerate([-7, -6.2, -6.05, -6.02, -6.0, -6.01, -5.995, -6.0], start=1):
        trace.record(25 * check, value)
    # At sweep 150 the mean has risen from -6.035 to -6.005, and at 175 from -6.01 to -6.0025.
    assert trace.level_at == 175


def test_a_chain_stops_on_its_plateau_and_averages_later_samples():
    corpus = planted()
    chain, full = run(corpus, alpha=0.1, stop_early=True, samples=10), run(corpus, alpha=0.1)
    assert chain.trace.sweeps[-1] == chain.trace.level_at < full.trace.sweeps[-1] == 1001
    assert chain.trace.log_likelihoods[-1] == pytest.approx(
        full.trace.log_likelihoods[-1], abs=0.03
    )
    singles = [TopicCounts.of(corpus, topics[None], 5).words.toarray() for topics in chain.samples]
    assert len(singles) == 10
    assert TopicCounts.of(corpus, chain.samples, 5).words.toarray() == pytest.approx(
        np.mean(singles, axis=0)
    )
    assert "Every chain had levelled off" in verdict([chain.trace])


def test_the_verdict_says_when_sweeps_ran_out():
    assert "Raise topics.sweeps" in verdict([run(planted(), sweeps=30).trace])


def test_a_pilot_brings_a_large_corpus_as_far_as_a_whole_burn_in(monkeypatch):
    corpus = planted(documents=1500)

    def likelihood(**options):
        topics = run(corpus, alpha=0.1, sweeps=300, **options).samples[-1]
        return Likelihood.of(corpus, topics, 5).a_token(0.1, 0.1)

    monkeypatch.setattr(pilot, "LEAST_TOKENS", 10_000)
    assert 7_000 < len(pilot.pilot_of(corpus, np.random.default_rng(0)).words) < 13_000
    assert likelihood(stop_early=True) > likelihood() - 0.01
    monkeypatch.setattr("tripmix.topics.chains.carry_over", lambda *_: None)
    monkeypatch.setattr("tripmix.topics.chains._SETTLING", 5)
    assert likelihood(stop_early=True) < likelihood() - 0.1
