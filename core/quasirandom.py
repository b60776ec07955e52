"""Evenly spread points, with which integrals settle far sooner than with random ones."""

import numpy as np

from .types import Array

# Roberts' R2 sequence. Every run of consecutive points is itself evenly spread, so a sample
# can be cut in half to measure its own noise.
_PLASTIC = 1.324717957244746
STRIDES = np.array([1 / _PLASTIC, 1 / _PLASTIC**2])


def unit_square(count: int, rng: np.random.Generator) -> Array:
    """(2, count) points, each one uniform on the unit square."""
    return (rng.random((2, 1)) + STRIDES[:, None] * np.arange(count)) % 1.0


def table_indices(sets: int, count: int, bits: int, rng: np.random.Generator) -> Array:
    """(2, sets, count) indices below 2**bits: `sets` independent shifts of one sequence."""
    sequence = ((STRIDES[:, None] * np.arange(count)) % 1.0 * 2**32).astype(np.uint32)
    shifts = rng.integers(0, 2**32, (2, sets, 1), dtype=np.uint32)
    # Overflow of the unsigned sum is the wrap around the unit square.
    return ((shifts + sequence[:, None, :]) >> np.uint32(32 - bits)).astype(np.intp)
