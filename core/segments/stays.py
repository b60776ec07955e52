"""Where an animal stays: stretches of a track that keep to one place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..runtime.types import Array

DAY = 86_400.0
FEWEST_BINS = 5
_BINS_PER_STAY = 30
_STOPS_AT_ONCE = 50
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
    covariance: Array  # (2, 2) of the widest stretch that it was joined from

    @classmethod
    def of(cls, start: int, stop: int, xy: Array) -> Stay:
        offsets = xy - np.median(xy, axis=0)
        lengths = np.hypot(*offsets.T) + 1e-9
        offsets *= np.minimum(1, np.quantile(lengths, 0.98) / lengths)[:, None]  # tames outliers
        return cls(start, stop, xy, offsets.T @ offsets / len(xy) + np.eye(2))

    @cached_property
    def centre(self) -> Array:
        return np.median(self.xy, axis=0)

    @cached_property
    def usual_reach(self) -> float:
        """The radius of the circle that holds most of the stay."""
        return float(np.quantile(np.hypot(*(self.xy - self.centre).T), 0.9))

    def duration(self, outline: Outline) -> float:
        return float(outline.times[self.stop - 1] - outline.times[self.start])

    def is_away(self, xy: Array) -> Array:
        radius = np.sqrt(((self.xy - self.centre) ** 2).sum(axis=1).mean())
        return np.hypot(*(xy - self.centre).T) > SEPARATION * radius

    def distance(self, other: Stay) -> float:
        return float(np.hypot(*(other.centre - self.centre)))

    def separation(self, other: Stay) -> float:
        """The distance, in standard deviations of the wider stay along the line between them."""
        line = other.centre - self.centre
        widest = max(line @ self.covariance @ line, line @ other.covariance @ line)
        return float(line @ line / np.sqrt(widest)) if widest else 0.0

    def joined(self, later: Stay) -> Stay:
        # With the spread of the whole, a slow migration would be swallowed stretch by stretch.
        covariance = max(self.covariance, later.covariance, key=np.trace)
        return Stay(self.start, later.stop, np.r_[self.xy, later.xy], covariance)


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
    east, north = np.pad(xy.T.cumsum(axis=1), [(0, 0), (1, 0)]).copy()
    squares = np.r_[0.0, (xy**2).sum(axis=1).cumsum()]
    floor = 1.0 + 1e-8 * squares[-1] / count  # m²; keeps the cost of a still collar finite
    travel_cost = np.log(squares[-1] / count + floor) + 1
    cloud_cost = 4 * np.log(count)
    # The tracking cuts the first and the last stay short.
    at_ends = min(shortest_stay, max(shortest_stay / 4, 4 * DAY))
    best = np.zeros(count + 1)
    starts = np.full(count + 1, -1)
    needed = np.append(np.full(count - 1, shortest_stay), at_ends)
    choices = np.searchsorted(times, times - needed, "right")
    choices = np.maximum(choices, times - times[0] >= at_ends)
    choices = np.minimum(choices, np.arange(count) + 2 - FEWEST_BINS)

    def clouds_up_to(stops: Array) -> Array:
        """(stops, starts): the cost of each cloud that may end there."""
        firsts, stops = np.arange(choices[stops - 1].max()), stops[:, None]
        sizes = np.maximum(stops - firsts, 1.0)
        centres = (east[stops] - east[firsts]) ** 2 + (north[stops] - north[firsts]) ** 2
        variances = (squares[stops] - squares[firsts] - centres / sizes) / sizes
        with np.errstate(invalid="ignore", divide="ignore"):  # where a start is no choice
            return sizes * np.log(variances + floor) + cloud_cost

    for stops in np.array_split(np.arange(1, count + 1), 1 + count // _STOPS_AT_ONCE):
        for stop, clouds in zip(stops.tolist(), clouds_up_to(stops), strict=True):
            best[stop] = best[stop - 1] + travel_cost
            if (options := choices[stop - 1]) > 0:
                costs = best[:options] + clouds[:options]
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
