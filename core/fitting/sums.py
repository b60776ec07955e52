"""Sums over all rows, and over runs of them such as a step and its controls."""

from functools import lru_cache

import numpy as np

from ..runtime.types import Array


def cross_sums(one: Array, other: Array) -> Array:
    """one @ other.T, for (variables, rows). Unlike @, it lets other threads run meanwhile."""
    return np.dot(one, other.T)


def run_sums(values: Array, starts: Array) -> Array:
    """Along the last axis. Where runs are equally long, a product is several times as fast."""
    size, rest = divmod(values.shape[-1], len(starts))
    if rest or np.count_nonzero(starts[1:] - starts[:-1] - size):
        return np.add.reduceat(values, starts, axis=-1)
    return np.dot(values.reshape(-1, size), _ones(size)).reshape(*values.shape[:-1], len(starts))


_ones = lru_cache(8)(np.ones)
