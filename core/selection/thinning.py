"""Smaller samples that stand for a large one, for work that is repeated hundreds of times."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..design.design import Design
from ..formats.schema import USED_WEIGHT
from ..landscape.grid import in_strips
from ..runtime.parallel import run_all
from ..runtime.types import Array
from .pull import Pulls
from .sample import Sample

_FIXES, _POINTS = 4000, 8000  # of all animals together
_FEWEST_FIXES, _FEWEST_POINTS, _MOST_POINTS = 200, 400, 3000  # of each stratum
_OF_EACH_CLASS = 30  # fixes, and as many available points
_BY_USE = 0.1  # of the points; only those with ten times their usual share gain by it
MANY_STRATA = 40  # beyond which their fewest rows already make a large sample
_STEP_ROWS = 16_000
_MOST_STEPS = 20_000
_FEWEST_PLACES, _MOST_PLACES = 4, 16  # a step and its controls
_RUN = 200  # consecutive steps that are kept or left out together


def systematic(mass: Array, count: int, least: Array | float = 0.0) -> tuple[Array, Array]:
    """About so many of the rows, evenly along their order, and how many each stands for.

    No row has less than its `least` chance.
    """
    if len(mass) <= count:
        return np.arange(len(mass)), np.ones(len(mass))
    chances = np.clip(mass * count / mass.sum(), np.minimum(least, 1), 1)
    picked = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
    return picked, 1 / chances[picked]


def _least_chances(sample: Sample, design: Design) -> Array:
    """Of each row, such that no rare class is missed. A layer of 0 and 1 has two classes."""
    least = np.zeros(sample.count, np.float32)
    for name in filter(sample.rows.__contains__, design.columns):
        values, span = sample.rows[name], design.spans.get(name)
        marks = span and (span.low, span.high) == (0, 1) and ((values == 0) | (values == 1)).all()
        if marks or name in design.classes:
            kinds = 2 * pd.factorize(values, use_na_sentinel=False)[0] + sample.case
            np.maximum(least, (_OF_EACH_CLASS / np.bincount(kinds).clip(1))[kinds], out=least)
    return least


def fewer_points(
    sample: Sample,
    pulls: Pulls,
    more: int = 1,
    design: Design | None = None,
    expected: Array | None = None,
) -> Sample:
    """Fixes evenly in time, and available points evenly in space but densest within the range.

    It keeps `more` times the usual numbers, some of each of the `design`'s classes, and the points
    that bear much of a fit's `expected` use, such as those at a nest.
    """
    strata, (animal, names) = len(sample.starts), sample.animal_of_stratum
    fixes = more * max(_FIXES // strata, _FEWEST_FIXES)
    points = more * int(np.clip(_POINTS // strata, _FEWEST_POINTS, _MOST_POINTS))
    weights = np.array(sample.get("weight", np.ones(sample.count)), float)
    weights[sample.case] = sample.used_weights
    kept = np.zeros(sample.count, bool)
    x = sample.rows["x"]
    y = sample.rows["y"]
    times, least = sample.shared("time"), _least_chances(sample, design or Design())

    def thin(stratum: tuple[int, int, int]) -> None:
        number, first, size = stratum
        rows = np.arange(first, first + size)
        used, available = rows[sample.case[rows]], rows[~sample.case[rows]]
        used = used[np.argsort(times[sample.rows["owner"][used]], kind="stable")]
        available = available[in_strips(x[available], y[available], points)]
        density = weights[available] / weights[available].sum()
        if pull := pulls.get(names[number]):
            logs = pull.log_weight(x[available], y[available])
            pulled = density * np.exp(logs - logs.max())
            density = 0.25 * density + 0.75 * pulled / pulled.sum()
        if expected is not None:
            by_use = _BY_USE * points * expected[available] / expected[available].sum()
            least[available] = np.maximum(least[available], by_use)
        for part, mass, count in ((used, weights[used], fixes), (available, density, points)):
            picked, stands_for = systematic(mass, count, least[part])
            kept[part[picked]] = True
            weights[part[picked]] *= stands_for

    run_all(thin, list(zip(animal, sample.starts, sample.sizes, strict=True)))
    columns = sample.rows | {"weight": weights, USED_WEIGHT: weights}
    return Sample(columns, sample.owners, steps=False).take(kept)


def sizes_to_try(sample: Sample, design: Design) -> tuple[int, ...]:
    """Values of `more` for `fewer_points`. Each of several classes has only a part of the fixes,
    so the usual few would cost its test much power. Many strata bring more by themselves."""
    several = any(len(classes.levels) > 2 for classes in design.classes.values())
    thinned = np.count_nonzero(sample.case) > _FIXES and len(sample.starts) <= MANY_STRATA
    return (4, 16) if several and thinned else (1, 4, 16)


def fewer_steps(sample: Sample, more: int = 1) -> Sample:
    """Runs of consecutive steps, with `more` times the usual few controls."""
    steps, animal = len(sample.starts), sample.animal_of_stratum[0]
    rank = np.arange(steps) - np.searchsorted(animal, animal)
    return fewer_controls(sample, rank // _RUN % (1 + steps // _MOST_STEPS) == 0, more)


def fewer_controls(sample: Sample, steps: Array | slice = slice(None), more: int = 1) -> Sample:
    """Each of these steps with a few of its controls, which are a lattice of their own."""
    sizes = sample.sizes[steps]
    places = np.clip(more * _STEP_ROWS / len(sizes), _FEWEST_PLACES, more * _MOST_PLACES)
    stride = 2 ** int(np.round(np.log2(max(sizes.max() / places, 1))))
    # NoData may have left a step few controls.
    return sample.of_strata(steps, np.minimum(stride, sizes - 1))
