"""Fits the weights of a softmax over each case's candidates."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from tripmix.arrays import Floats, top_columns

PRIOR_CASES = 5
"""The default weights count for about this many cases."""
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class Choices:
    """Cases in which the first candidate was chosen."""

    values: Floats
    """Cases × candidates × ingredients."""
    offsets: Floats
    """Cases × candidates: the log of how many candidates each stands for; -inf for padding."""
    weights: Floats
    """For each case."""

    def spreads(self) -> Floats:
        """For each ingredient, its standard deviation among a case's candidates."""
        real = np.isfinite(self.offsets)[:, :, None]
        return np.sqrt(self.values.var(axis=1, where=real).mean(axis=0, dtype=float))


def sample_rivals(
    chances: Floats, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, Floats]:
    """`count` columns of each row, and their offsets. A column with no chance is never real.

    Priority sampling (Duffield, Lund and Thorup 2007): the sample's weighted sum of anything is
    unbiased, and a row with few enough candidates keeps them all, at weight one.
    """
    chances = np.pad(chances, ((0, 0), (0, max(0, count + 1 - chances.shape[1]))))
    priorities = chances / (1 - rng.random(chances.shape))
    top = top_columns(priorities, count + 1)
    threshold = np.take_along_axis(priorities, top[:, -1:], axis=1)
    own = np.take_along_axis(chances, top[:, :-1], axis=1)
    stands_for = np.maximum(1, threshold / np.where(own > 0, own, 1))
    return top[:, :-1] * (own > 0), np.where(own > 0, np.log(stands_for), -np.inf)


def fit_softmax(choices: Choices, prior: Floats) -> Floats:
    """The most probable weights, under a normal prior around `prior`."""
    values = (choices.values - choices.values[:, :1]).astype(float)
    stiffness = PRIOR_CASES * (choices.spreads() + _LEAST_SPREAD) ** 2

    @lru_cache(1)
    def at(weights: tuple[float, ...]) -> tuple[float, Floats, Floats]:
        logs = log_softmax(values @ weights + choices.offsets, axis=1)
        chances, moved = np.exp(logs), weights - prior
        means = (chances[:, None] @ values)[:, 0]
        scaled = (values * np.sqrt(chances * choices.weights[:, None])[:, :, None]).reshape(
            -1, len(prior)
        )
        return (
            stiffness @ moved**2 / 2 - choices.weights @ logs[:, 0],
            stiffness * moved + choices.weights @ means,
            np.diag(stiffness) + scaled.T @ scaled - means.T * choices.weights @ means,
        )

    return minimize(
        lambda weights: at(tuple(weights))[:2],
        prior,
        method="trust-exact",
        jac=True,
        hess=lambda weights: at(tuple(weights))[2],
        options={"gtol": 1e-3, "initial_trust_radius": 4},
    ).x
