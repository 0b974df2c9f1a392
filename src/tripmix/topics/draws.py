"""Random draws that vectorise. jax.random's gamma alone would cost ten times the whole sweep."""

from functools import lru_cache

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from tripmix.arrays import Floats

_KNOTS = 4096
_LOGIT_RANGE = 17.0  # uniform() stays within this


def take(table: Array, index: Array) -> Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def add(table: Array, index: Array, amount: Array) -> Array:
    return table.at[index].add(amount, mode="promise_in_bounds", wrap_negative_indices=False)


def bits(key: Array, counter: Array, stream: int) -> Array:
    """32 random bits for each counter. `key` is two uint32; streams are independent."""
    salt = key[1] + jnp.uint32(stream * 0x9E3779B9 % 2**32)
    return _scramble(_scramble(counter.astype(jnp.uint32) + key[0]) ^ salt)


def uniform(bits: Array) -> Array:
    """Strictly between 0 and 1, from the 23 high bits."""
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23


def exponential(bits: Array) -> Array:
    return -jnp.log(uniform(bits))


@lru_cache(maxsize=8)
def log_gamma_quantiles(shape: float) -> Floats:
    """The log of Gamma(shape)'s quantiles, at even steps of the probability's logit."""
    logits = np.linspace(-_LOGIT_RANGE, _LOGIT_RANGE, _KNOTS + 1)
    quantiles = special.gammaincinv(shape, special.expit(logits))
    # Near zero the distribution function is x^shape / Γ(shape + 1), whose log inverts safely.
    near_zero = (special.log_expit(logits) + special.gammaln(shape + 1)) / shape
    return np.log(quantiles, out=near_zero, where=quantiles > 1e-30).astype(np.float32)


def log_gamma(bits: Array, quantiles: Array) -> Array:
    """The log of a gamma variate, by inverting the distribution function."""
    u = uniform(bits)
    position = (jnp.log(u / (1 - u)) + _LOGIT_RANGE) * (_KNOTS / (2 * _LOGIT_RANGE))
    knot = position.astype(jnp.int32)
    low, high = take(quantiles, knot), take(quantiles, knot + 1)
    return low + (position - knot) * (high - low)


def _scramble(x: Array) -> Array:
    """A bijection of 32 bits in which each input bit flips each output bit half of the time."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x21F0AAAD)
    x = (x ^ (x >> 15)) * jnp.uint32(0x735A2D97)
    return x ^ (x >> 15)
