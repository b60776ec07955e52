"""Resident, migrant, disperser or nomad: a class for each year of an animal's track."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..runtime.types import Array
from .animals import Animal
from .periods import Period, shortest_stay
from .stays import DAY, FEWEST_BINS, Outline, crossings

YEAR = 365.25 * DAY
_RESIDENT_CROSSINGS = 8.0  # about nine random walks in ten give fewer
_NOMAD_MOVES = 3


@dataclass(frozen=True)
class Year:
    """Fixes from `start` up to but not including `stop`. The class is empty if they are too few."""

    start: int
    stop: int
    movement_class: str
    migrations: int


def is_resident(times: Array, xy: Array) -> bool:
    """Whether the animal crosses its range more often than a random walk would seem to."""
    bin_width = min(shortest_stay(times), (times[-1] - times[0]) / 3 + 1)
    return crossings(Outline.of(times, xy, bin_width).xy) >= _RESIDENT_CROSSINGS


def classify_years(animal: Animal) -> list[Year]:
    """Years run from the animal's first fix. A last part under half a year joins the one before."""
    times = animal.times
    count = max(round((times[-1] - times[0]) / YEAR), 1)
    edges = [*np.searchsorted(times, times[0] + YEAR * np.arange(count)).tolist(), len(times)]
    return [
        _classify(animal, start, stop)
        for start, stop in zip(edges, edges[1:], strict=False)
        if stop > start
    ]


def _classify(animal: Animal, start: int, stop: int) -> Year:
    times = animal.times
    moves = [move for move in animal.journeys if move.start < stop and move.stop > start]
    if not moves:
        if stop - start < 3 * FEWEST_BINS:
            return Year(start, stop, "", 0)
        settled = is_resident(times[start:stop], animal.xy[start:stop])
        return Year(start, stop, "resident" if settled else "nomad", 0)
    # The way out and the way back may fall in different years.
    first, last = np.searchsorted(times, [times[start] - YEAR / 2, times[stop - 1] + YEAR / 2])
    nearby = [period for period in animal.periods if period.start < last and period.stop > first]
    if _comes_back(np.concatenate([_landmarks(animal, period) for period in nearby])):
        return Year(start, stop, "migrant", len(moves))
    wanders = len(moves) >= _NOMAD_MOVES or all(period.kind != "range" for period in nearby)
    return Year(start, stop, "nomad" if wanders else "disperser", len(moves))


def _landmarks(animal: Animal, period: Period) -> Array:
    """The centre of a range; the start, the farthest point and the end of a migration."""
    xy = animal.xy[period.start : period.stop]
    if period.kind == "range":
        return np.median(xy, axis=0)[None]
    return xy[[0, np.hypot(*(xy - xy[0]).T).argmax(), -1]]


def _comes_back(places: Array) -> bool:
    """Whether a large move is followed by one that undoes at least half of it."""
    extent = np.hypot(*np.ptp(places, axis=0))
    for origin, turn in combinations(range(len(places) - 1), 2):
        way_back = places[origin] - places[turn]
        length, later = np.hypot(*way_back), places[turn + 1 :]
        regained = (later - places[turn]) @ way_back >= length**2 / 2
        near = np.hypot(*(later - places[origin]).T) < length
        if length >= extent / 3 and (regained & near).any():
            return True
    return False
