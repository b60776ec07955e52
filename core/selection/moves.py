"""Would the track look as selective anywhere else in the landscape?

The used and the available places are rotated and shifted together, which keeps the
autocorrelation of both the track and the habitat, and each term is scored there.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..design.design import Block, Design
from ..journal import Journal
from ..landscape.grid import Grid, bounds_of
from ..landscape.landscape import CENTRE_COS, CENTRE_DISTANCE, Landscape
from ..parallel import generator, run_all
from ..types import Array
from .likelihood import USED_WEIGHT
from .model import MOVEMENT
from .sample import Sample

MOVES = 199
FEWEST_MOVES = 39


@dataclass(frozen=True)
class Baseline:
    """The fit against which some combinations of the moved columns are scored."""

    expected: Array  # the used weight that it gives each row
    covariance: Array  # of the coefficients that it estimated
    contrasts: Array  # (combinations, columns)


class Moves:
    def __init__(self, sample: Sample, design: Design, landscape: Landscape) -> None:
        self._sample, self._design = sample, design
        self._names = [name for name in design.columns if landscape.layer_of(name)]
        self._landscape = landscape.only(self._names)
        self._blocks = [block for block in design.blocks if block.term.columns & set(self._names)]
        self.columns = design.mask(self._blocks)
        self._used = sample.case * sample.get(USED_WEIGHT, 1.0)
        self._totals, self._sizes = np.add.reduceat(self._used, sample.starts), sample.sizes
        # For each row, its animal's centroid (as x + iy) and root-mean-square radius.
        animal = np.repeat(sample.animal_of_stratum[0], self._sizes)
        own, places = animal[sample.case], (sample["x"] + 1j * sample["y"])[sample.case]
        counts = np.bincount(own)
        centre = (np.bincount(own, places.real) + 1j * np.bincount(own, places.imag)) / counts
        radius = np.sqrt(np.bincount(own, np.abs(places - centre[own]) ** 2) / counts)
        self._centre, self._radius = centre[animal], radius[animal]

    def obstacle(self, block: Block) -> str:
        """Why moving the track says nothing about the term, if it does not."""
        sample, columns = self._sample, block.term.columns
        own_range = "it is defined by the animal's own range, which moving the track cannot judge"
        if columns & {"x", "y", CENTRE_DISTANCE, CENTRE_COS}:
            return own_range
        spatial = sorted(
            name for name in columns - MOVEMENT if name in {*sample.rows, *self._names}
        )
        if not spatial:
            return "it only adjusts for how the fixes are spread over its values"
        if absent := [name for name in spatial if name not in self._names]:
            return f"the test moves the track over the layer of '{absent[0]}', which was not given"
        if np.isnan(self._centre).any() or (sample.steps and "x_start" not in sample):
            return "the test moves the track, and the sample has no coordinates"
        distance = np.abs(sample["x"] + 1j * sample["y"] - self._centre)[~sample.case]
        for name in set(spatial) - set(self._design.classes):
            values = sample[name][~sample.case]
            if np.ptp(values) and abs(np.corrcoef(values, distance)[0, 1]) > 0.9:
                return own_range
        return ""

    def scores(self, baselines: list[Baseline], seed: int, journal: Journal) -> tuple[Array, Array]:
        """Standardised scores: (moves, contrasts), and the real track's. NaN tells nothing."""
        sample, design, names = self._sample, self._design, self._names
        reach = bounds_of(sample["x"], sample["y"], 3 * self._radius.max())
        grid = replace(Grid.of_size(reach, 300**2), crs=self._landscape.frame.crs)
        landscape = self._landscape.baked(grid, rasters_too=False)
        ends = [""] + ["_start"] * any(name not in landscape.layers for name in names)
        arms = {end: sample["x" + end] + 1j * sample["y" + end] - self._centre for end in ends}
        bases = {
            end: np.array([self._centre.real, self._centre.imag, self._radius, arm.real, arm.imag])
            for end, arm in arms.items()
        }
        fixed = {name: sample[name] for name in design.columns if name not in names}
        times = {name: sample[name] for name in ("time", "time_end") if name in sample}
        matrix = design.matrix(sample, sample.count)
        scorers = [self._scorer(baseline, matrix) for baseline in baselines]

        def score(moved: Array) -> Array:
            known = np.isfinite(moved).all(axis=0)
            usable = known.all() or known[sample.case].mean() >= 0.5
            moved = moved if known.all() else self._filled(moved, known)
            return np.concatenate([scorer(moved) for scorer in scorers]) * (1 if usable else np.nan)

        def move(draw: Array) -> Array:
            journal.tick(draw[3])
            cos, sin = np.cos(2 * np.pi * draw[0]), np.sin(2 * np.pi * draw[0])
            east, north = 2 * draw[1:3] - 1
            shift, known = np.array([[1, 0, east, cos, -sin], [0, 1, north, sin, cos]]), dict(times)
            for end, basis in bases.items():
                known["x" + end], known["y" + end] = shift @ basis
            there = landscape.at(known, mirror=True)
            columns = fixed | {name: there[name] for name in names}
            return score(design.matrix(columns, sample.count, self._blocks))

        draws = np.c_[generator(seed, "moves").random((MOVES, 3)), np.arange(MOVES) / MOVES]
        return np.array(run_all(move, draws)), score(matrix[self.columns])

    def _filled(self, moved: Array, known: Array) -> Array:
        """A place on NoData gets its stratum's mean, and so says nothing either way."""
        sample, moved = self._sample, np.where(known, moved, 0)
        counted = known & (sample.steps | ~sample.case)
        totals = np.maximum(np.add.reduceat(counted, sample.starts, dtype=float), 1)
        means = np.add.reduceat(moved * counted, sample.starts, axis=1) / totals
        return moved + ~known * np.repeat(means, self._sizes, axis=1)

    def _scorer(self, baseline: Baseline, matrix: Array) -> Callable[[Array], Array]:
        """Efficient scores: adjusted for the columns where the track really was."""
        starts, contrasts = self._sample.starts, baseline.contrasts[:, self.columns]
        means = np.add.reduceat(matrix * baseline.expected, starts, axis=1) / self._totals
        residuals = self._used - baseline.expected

        def scorer(moved: Array) -> Array:
            rest = np.dot(contrasts, moved)
            weighted = rest * baseline.expected
            sums = np.add.reduceat(weighted, starts, axis=1)
            size, cross = (
                np.einsum("ij,ij->i", weighted, rest),
                weighted @ matrix.T - sums @ means.T,
            )
            variance = size - sums**2 @ (1 / self._totals)
            variance -= np.sum(cross @ baseline.covariance * cross, axis=1)
            return rest @ residuals / np.sqrt(np.where(variance > 1e-11 * size, variance, np.nan))

        return scorer
