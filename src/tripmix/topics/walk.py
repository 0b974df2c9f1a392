"""One chain's place, and the random stream that moves it."""

from pathlib import Path

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache

from tripmix.arrays import Ints
from tripmix.topics import sampler
from tripmix.topics.layout import Layout
from tripmix.topics.proposal import topic_type

_KEYS_A_CALL = (50, sampler.KEYS_A_SWEEP, 2)
_our_folders: set[str] = set()


class Walk:
    def __init__(
        self, layout: Layout, topic_count: int, rng: np.random.Generator, start: Ints | None = None
    ) -> None:
        """By default every token starts in a random topic."""
        self._layout, self._rng = layout, rng
        self._size = sum(group.size for group in layout.groups.values())
        self._type = topic_type(topic_count)
        if start is None:
            start = rng.integers(topic_count, size=self._size, dtype=self._type)
        self._state = sampler.init(rng, layout, start, topic_count)

    def advance(self, sweeps: int, alpha: float, beta: float) -> None:
        layout, priors = self._layout, sampler.make_priors(alpha, beta)
        for done in range(0, sweeps, _KEYS_A_CALL[0]):
            keys = self._rng.integers(2**32, size=_KEYS_A_CALL, dtype=np.uint32)
            count = min(len(keys), sweeps - done)
            data = layout.tokens, layout.word_areas, priors, layout.area_count
            self._state = jax.block_until_ready(sampler.run(keys, count, self._state, *data))

    def topics(self) -> Ints:
        """The topic of each token of the corpus."""
        topics = np.empty(self._size, self._type)
        for name, group in self._layout.groups.items():
            group.read_back(np.array(self._state.topics[name]), topics)
        return topics


def keep_compiled_programs(folder: Path) -> None:
    """In `folder`, unless the user has given JAX a cache of their own."""
    current = jax.config.values["jax_compilation_cache_dir"]
    if current != str(folder) and (not current or current in _our_folders):
        _our_folders.add(str(folder))
        compilation_cache.reset_cache()  # or JAX would stay with an earlier workspace's
        compilation_cache.set_cache_dir(str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
