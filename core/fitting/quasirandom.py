"""Evenly spread points, with which integrals settle far sooner than with random ones."""

from functools import cache

import numpy as np

from ..runtime.types import Array

# Roberts' R2 sequence: every run of consecutive points is itself evenly spread.
_PLASTIC = 1.324717957244746
_STRIDES = np.array([1 / _PLASTIC, 1 / _PLASTIC**2])
_WHOLE = 2**32


def unit_square(count: int, rng: np.random.Generator) -> Array:
    """(2, count) points, each one uniform on the unit square."""
    points = rng.random((2, 1)) + _STRIDES[:, None] * np.arange(count)
    return points - np.floor(points)  # several times as quick as a remainder


def lattices_through(points: Array, count: int, bits: int, rng: np.random.Generator) -> Array:
    """For each of (2, n) points of the unit square, a lattice of `count` that begins with it.

    Returns (2, n, count) indices below 2**bits. A shifted lattice is the same set whichever of
    its points it was laid through, so the observed step is exchangeable with its controls and
    the conditional likelihood is exact. Evenly spread controls that ignored the observed step
    would bias it by about 1 / count.
    """
    options = _good_lattices(count)
    second = options[rng.integers(len(options), size=points.shape[1])]
    first = np.arange(count, dtype=np.int64) * _WHOLE // count
    shifts = np.minimum(points * _WHOLE, _WHOLE - 1).astype(np.uint32)[:, :, None]
    # Overflow of the unsigned sum is the wrap around the unit square.
    wrapped = np.stack([shifts[0] + first.astype(np.uint32), shifts[1] + second])
    return wrapped >> np.uint32(32 - bits)


@cache
def _good_lattices(count: int) -> Array:
    """The second coordinates of the most even rank-1 lattices, by their P2 error."""
    strides = np.flatnonzero(np.gcd(np.arange(count), count) == 1)
    strides = strides[:: 1 + len(strides) // 300]
    places = strides[:, None] * np.arange(count) % count
    share = np.arange(count) / count
    bernoulli = 1 + 2 * np.pi**2 * (share**2 - share + 1 / 6)
    best = np.argsort(np.round(bernoulli[places] @ bernoulli, 9), kind="stable")[:8]
    return (places[best].astype(np.int64) * _WHOLE // count).astype(np.uint32)
