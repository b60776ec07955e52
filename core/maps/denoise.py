"""Simulated use without its noise, which on a wide map would pass for habitat.

The walkers show how use follows the model's covariates at and around a cell, and every cell gets
what they show on average. What that leaves out is kept as far as two chains agree on it, so a
longer simulation leaves ever less to the average.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy import ndimage

from ..fitting.newton import Pass, maximise
from ..fitting.penalties import Penalty
from ..fitting.sums import cross_sums
from ..landscape.grid import Grid
from ..runtime.types import Array
from ..selection.habitat import log_habitat
from ..selection.model import SelectionModel, is_movement
from ..selection.movement import Movement, step_columns
from ..tracks.times import DAY
from .surface import Scene
from .walker import is_static
from .weights import cell_columns

_STEPS = 12  # of different lengths, turns and hours, at which the terms are looked at
_MOST_PATTERNS, _LEAST_PATTERN = 3, 0.005  # the latter as an SD of log weights
_AROUND = 0.6, 2.0  # SDs in mean steps, over which covariates are averaged
_WIDTHS = 15, 5, 1.5, 0.5, 0  # the same, between which lie the scales of what they leave out
_FITTED_CELLS = 100_000
_FAINTEST = 1e-6  # of the best cell's weight
_LEAST_RATIO = 1e-3


def step_patterns(model: SelectionModel, scene: Scene, grid: Grid, kernel: Movement) -> Array:
    """(patterns, rows, columns): the few ways in which cells differ in the terms that are weighed
    step by step. 0 where they have no value."""
    design, rng = model.design, np.random.default_rng(0)
    blocks = [b for b in design.blocks if not (is_static(b, scene) or is_movement(b))]
    here = scene.on(grid)
    starts = [name for name in design.columns if scene.landscape.depends_on(name) == "start"]
    columns = cell_columns(design, scene, grid) | {name: here[name] for name in starts}
    clock = [name for name in design.columns if scene.landscape.depends_on(name) == "time"]
    x, y = (np.array(axis.mean()) for axis in grid.centres())
    logs = np.empty((_STEPS, grid.rows, grid.columns), np.float32)
    times = scene.time + DAY * (np.arange(_STEPS) / _STEPS - 0.5)
    for band, time, *step in zip(logs, times, *kernel.draw(_STEPS, rng), strict=True):
        now = scene.at({"x": x, "y": y, "time": np.array(time)})
        varied = {name: now[name] for name in clock} | step_columns(*map(np.array, step))
        band[:] = log_habitat(model, columns | varied, scene.held, blocks)
        known = np.isfinite(band)
        band -= band[known].sum(dtype=float) / max(np.count_nonzero(known), 1)
        band[~known] = 0
    flat = logs.reshape(_STEPS, -1)
    variances, axes = np.linalg.eigh(cross_sums(flat, flat) / flat.size)
    axes = axes[:, variances > _LEAST_PATTERN**2][:, -_MOST_PATTERNS:]
    return np.tensordot(axes.T, logs, 1)


def _blurred(values: Array, sd: float) -> Array:
    """Nothing lies beyond the edges."""
    if sd < 3:
        return ndimage.gaussian_filter(values, sd, mode="constant", truncate=3)
    for _ in range(2):  # two boxes cost the same at any width
        values = ndimage.uniform_filter(values, int(sd * 6**0.5) | 1, mode="constant")
    return values


class Denoiser:
    """`weights` are the cells' static ones, 0 where closed. `step` is the mean one, in cells."""

    def __init__(self, weights: Array, patterns: list[Array], step: float) -> None:
        self._open, self._step = weights > 0, step
        weights = np.maximum(weights / weights.max(), _FAINTEST * self._open).astype(np.float32)
        ground = self._open.astype(np.float32)
        at_cell = [np.log(weights + ~self._open)]
        at_cell += [
            (ground * pattern**power).astype(np.float32) for pattern in patterns for power in (1, 2)
        ]
        features = list(at_cell)
        for sd in np.multiply(_AROUND, step):
            around = np.maximum(_blurred(ground, sd), 1e-6)
            features += [np.log(around), np.log(np.maximum(_blurred(weights, sd), _FAINTEST))]
            features += [_blurred(values, sd) / around for values in at_cell]
        self._features = np.array([values[self._open] for values in features], np.float32)
        self._features -= self._features.mean(axis=1, keepdims=True)
        self._features /= self._features.std(axis=1, keepdims=True) + 1e-6

    def _expected(self, use: Array) -> Array:
        """A log-linear fit to the shares of the cells."""
        some = slice(None, None, (1 + self._features.shape[1] // _FITTED_CELLS) | 1)
        features, shares = self._features[:, some].astype(float), use[self._open][some]
        seen = features @ shares / shares.sum()

        def likelihood(slopes: Array) -> Pass:
            eta = slopes @ features
            chances = np.exp(eta - eta.max())
            total = chances.sum()
            mean = features @ chances / total
            squares = cross_sums(features * (chances / total), features) - np.outer(mean, mean)
            return Pass(slopes @ seen - eta.max() - np.log(total), seen - mean, squares)

        size = len(features)
        ridge = [Penalty(np.arange(size), [np.eye(size)])]
        slopes = maximise(likelihood, np.zeros(size), ridge, np.array([1e-4])).coefficients
        eta, expected = slopes.astype(np.float32) @ self._features, np.zeros(use.shape)
        eta = np.minimum(eta, eta[some].max() + 1)  # a cell unlike all that were fitted
        expected[self._open] = np.exp((eta - eta.max()).clip(-60), dtype=float)
        return expected * (use.sum() / expected.sum())

    def _bands(self, use: Array, expected: Array) -> list[Array]:
        """Use over what is expected, less 1, as a sum of ever finer parts."""
        ratios = [np.ones(())]
        for width in _WIDTHS:
            walked, due = (_blurred(values, width * self._step) for values in (use, expected))
            due = np.where(expected > 0, np.maximum(due, 1e-6 * expected), np.inf)
            ratios.append(np.maximum(walked, 0) / due)
        return [finer - coarser for coarser, finer in pairwise(ratios)]

    def __call__(self, one: Array, other: Array) -> list[Array]:
        """Two chains' use of each cell, whose mean is the best estimate."""
        expected = [self._expected(one), self._expected(other)]
        mean, ratios = (expected[0] + expected[1]) / 2, np.ones((2, *one.shape))
        for bands in zip(*map(self._bands, (one, other), expected), strict=True):
            shared = np.vdot(mean * bands[0], bands[1])
            of_mean = np.vdot(mean, (bands[0] + bands[1]) ** 2) / 4
            ratios += np.clip(shared / (of_mean + 1e-300), 0, 1) * np.array(bands)
        return list(expected * ratios.clip(_LEAST_RATIO))
