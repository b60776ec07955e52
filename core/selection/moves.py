"""Would the track look as selective anywhere else in the landscape?

The used and the available places are rotated and shifted together, which keeps the
autocorrelation of both the track and the habitat, and each term is scored there.
"""

from __future__ import annotations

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
        self.columns = design.mask(b for b in design.blocks if b.term.columns & set(self._names))
        self.matrix = design.matrix(sample, sample.count)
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

    def scores(self, baselines: list[Baseline], seed: int, journal: Journal) -> Array:
        """(moves, contrasts) standardised scores; NaN where a move tells nothing."""
        sample, design, names = self._sample, self._design, self._names
        reach = bounds_of(sample["x"], sample["y"], 3 * self._radius.max())
        grid = replace(Grid.of_size(reach, 300**2), crs=self._landscape.frame.crs)
        landscape = self._landscape.baked(grid, rasters_too=False)
        ends = [""] + ["_start"] * any(name not in landscape.layers for name in names)
        arms = {end: sample["x" + end] + 1j * sample["y" + end] - self._centre for end in ends}
        fixed = {name: sample[name] for name in design.columns if name not in names}
        times = {name: sample[name] for name in ("time", "time_end") if name in sample}

        def move(draw: Array) -> Array:
            journal.tick(draw[3])
            middle = self._centre + self._radius * ((2 * draw[1] - 1) + 1j * (2 * draw[2] - 1))
            known = dict(times)
            for end, arm in arms.items():
                places = middle + arm * np.exp(2j * np.pi * draw[0])
                known |= {"x" + end: places.real, "y" + end: places.imag}
            there = landscape.at(known, mirror=True)
            moved = design.matrix(fixed | {name: there[name] for name in names}, sample.count)
            return self.score(moved, baselines)

        draws = np.c_[generator(seed, "moves").random((MOVES, 3)), np.arange(MOVES) / MOVES]
        return np.array(run_all(move, draws))

    def _means(self, weighted: Array, totals: Array) -> Array:
        """Each stratum's weighted mean, on each of its rows."""
        means = np.add.reduceat(weighted, self._sample.starts, axis=1) / totals
        return means if len(totals) == 1 else np.repeat(means, self._sizes, axis=1)

    def score(self, moved: Array, baselines: list[Baseline]) -> Array:
        """Efficient scores: adjusted for the columns where the track really was."""
        known, case = np.isfinite(moved.sum(axis=0)), self._sample.case
        usable = known[case].mean() >= 0.5
        if not known.all():  # a place on NoData says nothing either way
            moved = np.where(known, moved, 0)
            counted = known & (self._sample.steps | ~case)
            totals = np.maximum(np.add.reduceat(counted, self._sample.starts, dtype=float), 1)
            moved += ~known * self._means(moved * counted, totals)
        scores = []
        for baseline in baselines:
            rest = baseline.contrasts @ moved
            size = (rest**2) @ baseline.expected
            rest -= self._means(rest * baseline.expected, self._totals)
            weighted = rest * baseline.expected
            cross = weighted @ self.matrix.T
            variance = np.sum(weighted * rest, axis=1) - np.sum(
                cross @ baseline.covariance * cross, 1
            )
            variance = np.where(usable & (variance > 1e-13 * size), variance, np.nan)
            scores.append(rest @ self._used / np.sqrt(variance))
        return np.concatenate(scores)
