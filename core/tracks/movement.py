"""One animal's own movement, as the measure against which its fixes are judged."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from ..runtime.types import Array
from .schedule import sighting_gaps


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def spread(places: Array, share: float) -> float:
    """The radius about the places' middle that holds this share of them."""
    return float(np.quantile(lengths(places - np.median(places, axis=0)), share))


def _nth_largest(values: Array, rank: int) -> float:
    rank = min(rank, len(values))
    return float(np.partition(values, -rank)[-rank])


@dataclass(frozen=True)
class Movement:
    """Fixes in order of time. Step i leads from fix i to fix i + 1."""

    times: Array  # seconds
    places: Array  # (fixes, 2 or 3), metres
    rows: Array  # where each fix stood in the input
    argos: bool

    def part(self, chosen: Array) -> Movement:
        return Movement(self.times[chosen], self.places[chosen], self.rows[chosen], self.argos)

    @cached_property
    def gaps(self) -> Array:
        return np.diff(self.times)

    @cached_property
    def steps(self) -> Array:
        return lengths(np.diff(self.places, axis=0))

    @cached_property
    def interval(self) -> float:
        return 60 * float(np.median(sighting_gaps(1000 * self.times)))

    @cached_property
    def durations(self) -> Array:
        """Never below the usual interval: over a moment, location error would pass for speed."""
        return np.maximum(self.gaps, self.interval)

    @cached_property
    def speeds(self) -> Array:
        return self.steps / self.durations

    @cached_property
    def steady(self) -> Array:
        """The places without excursions of up to three fixes: a running median."""
        return np.column_stack([median_filter(axis, 7, mode="mirror") for axis in self.places.T])

    @cached_property
    def everyday_speed(self) -> float:
        return _nth_largest(self.speeds, min(max(5, len(self.steps) // 4), len(self.steps) // 2))

    @cached_property
    def top_speed(self) -> float:
        """Metres per second that the animal has shown, by more than one fix, that it can keep up.

        Either two steps in a row lead onwards, or it stays where a step has taken it. A wild fix
        does neither. The very fastest are passed over, since a few may be wild all the same.
        """
        passed_over = 3 + len(self.steps) // 500
        across = lengths(self.places[2:] - self.places[:-2])
        onwards = across >= np.maximum(self.steps[1:], self.steps[:-1])
        sustained = np.minimum(self.speeds[1:], self.speeds[:-1]) * onwards
        lasting = lengths(np.diff(self.steady, axis=0)) / self.durations
        return max(
            _nth_largest(sustained, passed_over),
            _nth_largest(lasting, passed_over + 1),
            self.everyday_speed,
        )
