"""Runs chains side by side. A chain's result depends on the seed and its number, nothing else."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tripmix.arrays import Ints
from tripmix.parallel import thread_map
from tripmix.progress import progress
from tripmix.settings.schema import TopicSettings
from tripmix.topics.corpus import Corpus
from tripmix.topics.estimates import TopicCounts
from tripmix.topics.layout import lay_out
from tripmix.topics.likelihood import Likelihood
from tripmix.topics.pilot import carry_over, pilot_of
from tripmix.topics.trace import CHECK_EVERY, Trace
from tripmix.topics.walk import Walk

SWEEPS_BETWEEN_SAMPLES = 10
_WARM_UP = 50
_SETTLING = 25
"""Sweeps of the whole corpus between a pilot and the first sample."""
_PILOTED_GAP = 2


@dataclass(frozen=True)
class ChainResult:
    samples: Ints
    """Samples × tokens: the topics."""
    trace: Trace


def run_chains(corpus: Corpus, settings: TopicSettings, seed: int) -> list[ChainResult]:
    """The paper's protocol, which never stops early, takes no pilot either."""
    root, layout = np.random.default_rng(seed), lay_out(corpus, settings.count)
    pilot = pilot_of(corpus, root) if settings.stop_early else None
    first = (pilot, lay_out(pilot, settings.count)) if pilot else (corpus, layout)
    gap = _PILOTED_GAP if pilot else SWEEPS_BETWEEN_SAMPLES
    later_samples = min(settings.samples - 1, settings.sweeps // (2 * gap))

    def run(rng: np.random.Generator) -> ChainResult:
        """Burn-in, in which the priors may move; then samples, under priors that no longer do."""
        walk = Walk(first[1], settings.count, rng)
        trace = _burn_in(walk, first[0], settings, settings.sweeps - later_samples * gap, advance)
        if pilot:
            walk = Walk(
                layout,
                settings.count,
                rng,
                carry_over(pilot, walk.topics(), corpus, settings.count, rng),
            )
            walk.advance(_SETTLING, trace.alpha, trace.beta)
        samples = [walk.topics()]
        for _ in range(later_samples):
            walk.advance(gap, trace.alpha, trace.beta)
            samples.append(walk.topics())
        advance(settings.sweeps - trace.sweeps[-1])
        return ChainResult(np.stack(samples), trace)

    with progress("Fitting topics", settings.chains * settings.sweeps) as advance:
        return thread_map(run, root.spawn(settings.chains))


def count_topics(
    corpus: Corpus, settings: TopicSettings, seed: int
) -> tuple[list[TopicCounts], list[Trace]]:
    """Runs the chains, and keeps only their counts and traces."""
    chains = run_chains(corpus, settings, seed)
    counts = thread_map(lambda chain: TopicCounts.of(corpus, chain.samples, settings.count), chains)
    return counts, [chain.trace for chain in chains]


def _burn_in(
    walk: Walk, corpus: Corpus, settings: TopicSettings, burn_in: int, report: Callable[[int], None]
) -> Trace:
    trace, done = Trace(settings.alpha or 50 / settings.count, settings.beta), 0
    if burn_in >= 2 * _WARM_UP:
        # A small α binds a document's tokens, and a large β lets words into new topics sooner.
        walk.advance(done := _WARM_UP, trace.alpha / 5, trace.beta * 2)
        report(done)
    while done < burn_in and not (settings.stop_early and trace.level_at):
        sweeps = min(CHECK_EVERY, burn_in - done)
        walk.advance(sweeps, trace.alpha, trace.beta)
        done += sweeps
        likelihood = Likelihood.of(corpus, walk.topics(), settings.count)
        if settings.fit_priors:
            trace.alpha, trace.beta = likelihood.best_priors(trace.alpha, trace.beta)
        trace.record(done, likelihood.a_token(trace.alpha, trace.beta))
        report(sweeps)
    return trace
