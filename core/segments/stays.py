"""Where an animal stays: stretches of a track that keep to one place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..types import Array

FEWEST_BINS = 5
_BINS_PER_STAY = 30
# Two places differ when their centres lie this many standard deviations of the wider one apart.
SEPARATION = 4.0


@dataclass(frozen=True)
class Outline:
    """A track at an even pace: the median position in each bin of time that has a fix."""

    times: Array  # (bins,) seconds
    xy: Array  # (bins, 2) metres
    edges: Array  # (bins + 1,) the first fix of each bin, then the number of fixes

    @classmethod
    def of(cls, times: Array, xy: Array, shortest_stay: float) -> Outline:
        bins = ((times - times[0]) * _BINS_PER_STAY / shortest_stay).astype(int)
        medians = pd.DataFrame(np.c_[times, xy]).groupby(bins).median().to_numpy()
        edges = np.r_[0, np.flatnonzero(np.diff(bins)) + 1, len(times)]
        return cls(medians[:, 0], medians[:, 1:], edges)


@dataclass(frozen=True)
class Stay:
    """The bins from `start` up to but not including `stop`. `xy` leaves out excursions."""

    start: int
    stop: int
    xy: Array  # (fixes, 2)

    @cached_property
    def centre(self) -> Array:
        return np.median(self.xy, axis=0)

    def distance(self, other: Stay) -> float:
        return float(np.hypot(*(other.centre - self.centre)))

    def spread(self, towards: Array) -> float:
        """The standard deviation along the line to a point, with the wildest fixes pulled in."""
        angle = np.arctan2(*(towards - self.centre)[::-1])
        offsets = np.abs((self.xy - self.centre) @ np.array([np.cos(angle), np.sin(angle)]))
        clipped = np.minimum(offsets, np.quantile(offsets, 0.98))
        return max(float(np.sqrt(np.mean(clipped**2))), 1.0)

    def separation(self, other: Stay) -> float:
        return self.distance(other) / max(self.spread(other.centre), other.spread(self.centre))

    def joined(self, later: Stay) -> Stay:
        return Stay(self.start, later.stop, np.r_[self.xy, later.xy])


def crossings(xy: Array) -> float:
    """How often evenly timed positions cross their own cloud: the duration over the time scale.

    A random walk gives about 4 however long it is, and steady travel less.
    """
    variance = xy.var(axis=0).sum()
    if len(xy) < FEWEST_BINS or variance == 0:
        return float(len(xy))
    # Smooth movement looks slow at the shortest lag, so longer ones are tried too.
    lags = [lag for lag in (1, 2, 4, 8) if lag == 1 or 10 * lag <= len(xy)]
    rates = [((xy[lag:] - xy[:-lag]) ** 2).sum(axis=1).mean() / lag for lag in lags]
    return float(len(xy) * max(rates) / (2 * variance))


def tight_stretches(outline: Outline, shortest_stay: float) -> list[tuple[int, int]]:
    """The best partition into round Gaussian clouds and bins of travel, as the clouds' bins.

    A bin costs the log variance of its cloud, or of the whole track if it belongs to none.
    """
    times, xy = outline.times, outline.xy - outline.xy.mean(axis=0)
    count = len(times)
    sums = np.r_[[[0.0, 0.0]], xy.cumsum(axis=0)]
    squares = np.r_[0.0, (xy**2).sum(axis=1).cumsum()]
    floor = 1.0 + 1e-8 * squares[-1] / count  # m²; keeps the cost of a still collar finite
    travel_cost = np.log(squares[-1] / count + floor) + 1
    cloud_cost = 4 * np.log(count)
    best, starts = np.zeros(count + 1), np.full(count + 1, -1)
    for stop in range(1, count + 1):
        best[stop] = best[stop - 1] + travel_cost
        # The tracking cuts the first and the last stay short.
        needed = shortest_stay / 4 if stop == count else shortest_stay
        options = int(np.searchsorted(times, times[stop - 1] - needed, "right"))
        if times[stop - 1] - times[0] >= shortest_stay / 4:
            options = max(options, 1)
        options = min(options, stop - FEWEST_BINS + 1)
        if options < 1:
            continue
        sizes = stop - np.arange(options)
        means = (sums[stop] - sums[:options]) / sizes[:, None]
        variances = (squares[stop] - squares[:options]) / sizes - (means**2).sum(axis=1)
        costs = best[:options] + sizes * np.log(variances + floor) + cloud_cost
        start = int(costs.argmin())
        if costs[start] < best[stop]:
            best[stop], starts[stop] = costs[start], start
    stretches, stop = [], count
    while stop > 0:
        if starts[stop] < 0:
            stop -= 1
        else:
            stretches.append((int(starts[stop]), stop))
            stop = int(starts[stop])
    return stretches[::-1]
