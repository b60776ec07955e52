"""The RSF's default test: would the track look as selective anywhere else in the landscape?

The fixes and their available points are rotated and shifted together, which keeps the
autocorrelation of both the track and the habitat. Each term is judged by its score under the
model without it. Only the part of the term that the others do not explain is moved (Freedman &
Lane 1983), so that selection for one covariate does not count for a correlated one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..design.design import Block, Design
from ..fitting.estimates import Z95
from ..fitting.newton import Fit, maximise
from ..fitting.penalties import Penalty
from ..journal import Journal
from ..landscape.grid import Grid, bounds_of
from ..landscape.landscape import CENTRE_DISTANCE, Landscape
from ..parallel import generator, run_all
from ..types import Array
from .inference import Inference
from .likelihood import USED_WEIGHT, Problem
from .sample import Sample

MOVES = 199
_FEWEST_MOVES = 39
_MOST_ROWS = 20_000  # of each kind, for each animal
_METHOD = (
    f"Intervals and p-values come from {MOVES} random rotations and shifts of the track over the "
    "landscape, which allow for autocorrelation."
)


@dataclass(frozen=True)
class _Null:
    """The model without some columns."""

    columns: Array
    expected: Array  # used weight of each row
    covariance: Array  # of the other coefficients
    contrasts: Array  # each of the columns, less what the other moved ones explain


def spatial_test(
    sample: Sample, design: Design, fit: Fit, landscape: Landscape, seed: int, journal: Journal
) -> Inference:
    size = len(fit.coefficients)
    result = Inference.naive(fit, _METHOD)
    sample = _subsample(sample)
    centre, radius = _centres(sample)
    reasons = [_obstacle(block, sample, landscape, centre) for block in design.blocks]
    untested = np.arange(size) >= len(design.labels)
    result = result.without(untested, "an intercept only reflects the number of available points")
    for block, reason in zip(design.blocks, reasons, strict=True):
        if reason:
            result = result.without(np.isin(np.arange(size), np.r_[block.columns]), reason)
    tested = [block for block, reason in zip(design.blocks, reasons, strict=True) if not reason]
    if not tested:
        return replace(result, method="No valid test exists for these terms; see their notes.")

    names = [name for name in design.columns if landscape.layer_of(name)]
    moved = design.mask(block for block in design.blocks if block.term.columns & set(names))
    problem = Problem(sample, design, journal)
    full = maximise(problem, fit.coefficients[: len(moved)], design.penalties(), fit.strengths)
    groups = [
        group
        for block in tested
        for group in ([np.r_[block.columns]] if block.term.smooth else np.c_[block.columns])
    ]
    nulls = [_null(problem, design, full, group, moved) for group in groups]
    score = _Scorer(sample, design.matrix(sample, sample.count), nulls)
    reach = Grid.of_size(bounds_of(sample["x"], sample["y"], 3 * radius.max()), 300**2)
    landscape = landscape.only(names).baked(replace(reach, crs=landscape.frame.crs), False)
    arms = sample["x"] + 1j * sample["y"] - centre
    fixed = {name: sample[name] for name in design.columns if name not in names}
    time = sample["time"]

    def move(draw: Array) -> Array:
        journal.tick(draw[3])
        shift = radius * ((2 * draw[1] - 1) + 1j * (2 * draw[2] - 1))
        places = centre + arms * np.exp(2j * np.pi * draw[0]) + shift
        there = landscape.at({"x": places.real, "y": places.imag, "time": time}, mirror=True)
        return score(design.matrix(fixed | {name: there[name] for name in names}, sample.count))

    draws = np.c_[generator(seed, "moves").random((MOVES, 3)), np.arange(MOVES) / MOVES]
    scores, observed = np.array(run_all(move, draws)), score(score.matrix.copy())
    return _judged(result, design, full, groups, observed, scores)


def _subsample(sample: Sample) -> Sample:
    """Fewer rows, spread from west to east whatever the order of the table."""
    kept = np.zeros(sample.count, bool)
    animal = np.repeat(sample.animal_of_stratum[0], sample.sizes)
    for number in range(animal[-1] + 1):
        used, available = (np.flatnonzero((animal == number) & c) for c in (sample.case, ~sample.case))
        for rows, most in ((used, _MOST_ROWS), (available, np.clip(2 * len(used), 4000, _MOST_ROWS))):
            rows = rows[np.argsort(sample.rows["x"][rows], kind="stable")]
            kept[rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]] = True
    return sample.take(kept)


def _centres(sample: Sample) -> tuple[Array, Array]:
    """For each row, its animal's centroid (as x + iy) and root-mean-square radius."""
    animal = np.repeat(sample.animal_of_stratum[0], sample.sizes)
    own, places = animal[sample.case], (sample["x"] + 1j * sample["y"])[sample.case]
    counts = np.bincount(own)
    centre = (np.bincount(own, places.real) + 1j * np.bincount(own, places.imag)) / counts
    radius = np.sqrt(np.bincount(own, np.abs(places - centre[own]) ** 2) / counts)
    return centre[animal], radius[animal]


def _obstacle(block: Block, sample: Sample, landscape: Landscape, centre: Array) -> str:
    """Why the term cannot be tested, if it cannot."""
    own_range = "it is defined by the animal's own range, which moving the track cannot judge"
    columns = block.term.columns
    if columns & {"x", "y", CENTRE_DISTANCE}:
        return own_range
    spatial = [name for name in columns if name in sample.rows]
    if not spatial:
        return "it only adjusts for how the fixes are spread over its values"
    if absent := [name for name in spatial if not landscape.layer_of(name)]:
        return f"the test moves the track over the layer of '{absent[0]}', which was not given"
    if np.isnan(centre).any():
        return "the test moves the track, and the sample has no coordinates"
    distance = np.abs(sample["x"] + 1j * sample["y"] - centre)[~sample.case]
    for name in spatial:
        if not landscape.layers[name].categorical and np.ptp(values := sample[name][~sample.case]):
            if abs(np.corrcoef(values, distance)[0, 1]) > 0.9:
                return own_range
    return ""


def _null(problem: Problem, design: Design, full: Fit, columns: Array, moved: Array) -> _Null:
    held = Penalty(columns, [np.diag(np.diag(full.information + full.penalty)[columns])])
    start = full.coefficients.copy()
    start[columns] = 0
    fit = maximise(problem, start, [*design.penalties(), held], np.append(full.strengths, 1e10))
    explained = (fit.covariance @ fit.information[:, columns]).T * moved
    contrasts = np.eye(len(start))[columns] - explained
    return _Null(columns, problem.shares(fit.coefficients), fit.covariance, contrasts)


class _Scorer:
    """Standardised efficient scores of a moved model matrix, one for each tested column."""

    def __init__(self, sample: Sample, matrix: Array, nulls: list[_Null]) -> None:
        self.matrix, self._nulls = matrix, nulls
        self._case, self._starts, self._sizes = sample.case, sample.starts, sample.sizes
        self._used = sample.case * (sample[USED_WEIGHT] if USED_WEIGHT in sample else 1.0)
        self._totals = np.add.reduceat(self._used, self._starts)

    def _spread(self, weighted: Array, totals: Array) -> Array:
        """Each stratum's weighted mean, on each of its rows."""
        means = np.add.reduceat(weighted, self._starts, axis=1) / totals
        return means if len(self._starts) == 1 else np.repeat(means, self._sizes, axis=1)

    def __call__(self, moved: Array) -> Array:
        known = np.isfinite(moved.sum(axis=0))
        usable = known[self._case].mean() >= 0.5
        if not known.all():  # a place on NoData says nothing either way
            moved[:, ~known] = 0
            counted = known & ~self._case
            totals = np.maximum(np.add.reduceat(counted, self._starts, dtype=float), 1)
            moved += ~known * self._spread(moved * counted, totals)
        scores = []
        for null in self._nulls:
            rest = null.contrasts @ moved
            size = (rest**2) @ null.expected
            rest -= self._spread(rest * null.expected, self._totals)
            weighted = rest * null.expected
            cross = weighted @ self.matrix.T
            variance = np.sum(weighted * rest, axis=1) - np.sum(cross @ null.covariance * cross, 1)
            variance = np.where(usable & (variance > 1e-13 * size), variance, np.nan)
            scores.append(rest @ self._used / np.sqrt(variance))
        return np.concatenate(scores)


def _judged(
    result: Inference, design: Design, full: Fit, groups: list[Array], observed: Array, scores: Array
) -> Inference:
    naive = np.sqrt(np.diag(result.covariance))
    inflation, tests, first = np.ones(len(naive)), {}, 0
    for columns in groups:
        own, first = slice(first, first + len(columns)), first + len(columns)
        valid = np.abs(scores[np.isfinite(scores[:, own]).all(axis=1), own])
        if len(valid) < _FEWEST_MOVES or not np.isfinite(observed[own]).all():
            reason = "too few moved tracks fall where this covariate has values that vary"
            result = result.without(np.isin(np.arange(len(naive)), columns), reason)
            continue
        beaten = np.sum(np.sum(valid**2, axis=1) >= np.sum(observed[own] ** 2))
        at, bound = int(columns[0]), np.quantile(valid, 0.95, method="higher") / Z95
        if len(columns) == 1:
            # The secant from score to coefficient makes the interval agree with the test.
            score = abs(observed[own][0])
            unit = abs(full.coefficients[at]) / score if score > 0.2 else full.covariance[at, at] ** 0.5
            bound *= unit / naive[at]
        inflation[columns] = max(bound, 1.0)
        tests[at] = (float(inflation[at] * naive[at]), float((1 + beaten) / (1 + len(valid))))
    # The terms of one curve must widen alike, or their strong correlations would distort it.
    widened = inflation.copy()
    for block in design.blocks:
        kin = design.mask(other for other in design.blocks if other.term.columns & block.term.columns)
        widened[block.columns] = inflation[: len(kin)][kin].max()
    return replace(result, covariance=result.covariance * np.outer(widened, widened), tests=tests)
