"""Where the animals were, as a few hundred round kernels each: the ranges of a use map.

A kernel is as wide as its fix is far from the places that the animal visited at other times. So
a den or a winter range stays sharp, and a single excursion is spread wide.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..runtime.types import Array

_KERNELS, _FEWEST_KERNELS, _MOST_KERNELS = 4000, 40, 400  # for all animals; for each
_APART = 0.05  # share of a track within which fixes count as one visit
_NEIGHBOURS = 0.05  # share of the fixes that a kernel's width is measured to
_FACTORS = 2.0 ** np.arange(0.5, -3, -0.5)
_STRAYS = 0.02  # share of fixes that may fall where no kernel reaches, when factors are judged
_FULL_ANIMAL = 50  # steps; an animal with fewer counts in proportion


@dataclass(frozen=True)
class Haunts:
    """Each is (kernels,). Places and SDs are in metres; `condition` numbers the model's mix."""

    x: Array
    y: Array
    sd: Array
    share: Array
    animal: Array
    condition: Array

    @classmethod
    def of(cls, places: Array, animal: Array, condition: Array, alike: bool) -> Haunts:
        """`places` is (2, steps), in the order of animal and time."""
        counts, parts = np.bincount(animal), []
        most = int(np.clip(_KERNELS // len(counts), _FEWEST_KERNELS, _MOST_KERNELS))
        for number, (first, count) in enumerate(zip(counts.cumsum() - counts, counts, strict=True)):
            kernels = min(int(count), most)
            rows = first + ((np.arange(kernels) + 0.5) * count / kernels).astype(int)
            x, y = places[:, rows]
            share = (min(int(count), _FULL_ANIMAL) if alike else count) / kernels
            constants = np.full((2, kernels), [[share], [number]])
            parts.append(np.vstack([x, y, _widths(x + 1j * y), constants, condition[rows]]))
        x, y, sd, share, animals, conditions = np.hstack(parts)
        # Whole metres keep the model file short.
        return cls(x.round(), y.round(), np.ceil(sd), share / share.sum(), animals, conditions)


def _widths(places: Array) -> Array:
    """SDs in metres, scaled by the factor that best predicts each fix from other visits."""
    count, centred = len(places), places - places.mean()
    east, north = (axis.astype(np.float32) for axis in (centred.real, centred.imag))
    squares = np.square(east[:, None] - east) + np.square(north[:, None] - north)
    radius = np.sqrt(squares.mean(dtype=float) / 2) + 1
    order = np.arange(count, dtype=np.int16)
    same_visit = np.abs(order[:, None] - order) <= int(_APART * count)
    squares[same_visit] = np.inf
    nearest = np.sqrt(np.sort(squares, axis=1)[:, int(_NEIGHBOURS * count)], dtype=float)
    reach = np.clip(nearest, radius / 100, 2 * radius)
    others = np.maximum(count - np.count_nonzero(same_visit, axis=1), 1)

    # Each factor's kernels are the squares of the last one's. Far tails are cut off, since tiny
    # floats are slow.
    exponents = squares * (-0.5 / (_FACTORS[0] * reach) ** 2).astype(np.float32)
    kernels, scores = np.exp(exponents.clip(-60, 0)), []
    for factor in _FACTORS:
        density = kernels @ (factor * reach).astype(np.float32) ** -2 / others
        scores.append(np.log((1 - _STRAYS) * density + _STRAYS / (2 * radius) ** 2).sum())
        np.square(kernels.clip(1e-13, 1, out=kernels), out=kernels)
    return _FACTORS[::-1][np.argmax(scores[::-1])] * reach
