"""Long-run use without simulation noise, when a step's end acts apart from its length and turn.

An animal's state is its cell and one of 16 headings. One step is a convolution for each heading,
done by FFT, and the steady state solves (I - P) use = 0. Plain iteration would take as many steps
as the animal needs to cross the map, so BiCGSTAB is preconditioned with the diffusion that the
walk amounts to over long distances. Turns that depend on the length are a sum of a few parts, each
a weight for the length times one for the turn, and each part has its own convolutions.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from operator import iadd

import numpy as np
from scipy import fft, ndimage, sparse
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from ..fitting.quasirandom import unit_square
from ..landscape.grid import Grid
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from ..selection.movement import Movement

_HEADINGS = 16
_TOLERANCE = 1e-3  # of the estimated error, relative to the map
_MOST_PARTS, _LEAST_PART = 5, 0.01  # of the first part's size
_COARSE_CELLS = 200**2
_FAINTEST = 1e-6  # of the best cell's weight; single precision sees nothing fainter


def _parts(kernel: Movement, lengths: Array) -> tuple[Array, Array]:
    """(parts, lengths) and (parts, headings), whose products sum to the chance of each turn."""
    chances = kernel.chances()
    rows = chances if kernel.dependent else chances.sum(axis=0, keepdims=True)
    angles = np.arange(_HEADINGS) * 2 * np.pi / _HEADINGS
    turning = np.array([np.interp(angles, kernel.turns[0], row, period=2 * np.pi) for row in rows])
    turning /= np.maximum(turning.sum(axis=1, keepdims=True), 1e-300)
    if not kernel.dependent:
        return np.ones((1, len(lengths))), turning
    # Short steps count for the headings that they leave, and long ones for the ground covered.
    weights = chances.sum(axis=1)[:, None] * (1 + kernel.lengths**2 / np.mean(lengths**2))
    _, sizes, by_turn = np.linalg.svd(np.sqrt(weights) * turning, full_matrices=False)
    by_turn = by_turn[sizes > _LEAST_PART * sizes[0]][:_MOST_PARTS]
    by_length = [np.interp(lengths, kernel.lengths[:, 0], row) for row in by_turn @ turning.T]
    return np.array(by_length), by_turn


class _Step:
    """P, on (headings, rows, columns) arrays."""

    def __init__(self, weights: Array, grid: Grid, kernel: Movement) -> None:
        chances = kernel.chances()
        shares, sideways = unit_square(2**15, np.random.default_rng(0))
        lengths = np.interp(
            shares, chances.sum(axis=1).cumsum(), kernel.lengths[:, 0] * kernel.half
        )
        by_length, by_turn = _parts(kernel, lengths)
        # (new headings, parts, old headings)
        rolled = [np.roll(by_turn, k, axis=1) for k in range(_HEADINGS)]
        self.turning = np.array(rolled, np.float32).T.copy()
        cosines = np.cos(np.arange(_HEADINGS) * 2 * np.pi / _HEADINGS)
        persistence = chances.sum(axis=0) @ np.cos(kernel.turns[0])
        onward = lengths.mean() * persistence
        if kernel.dependent:
            onward = np.mean(by_turn @ cosines @ by_length * lengths)
        self.spread = np.sqrt(np.mean(lengths**2))
        self.diffusion = self.spread**2 / 4 + lengths.mean() * onward / (2 - 2 * persistence)
        self.diffusion += grid.dx * grid.dy / 12
        self.shape = weights.shape
        reach = np.minimum(lengths.max() / np.array([grid.dy, grid.dx]) + 2, self.shape).astype(int)
        self._padded = [fft.next_fast_len(int(size), True) for size in self.shape + reach]
        self._spectra = []
        for heading in range(_HEADINGS):
            angles = (heading + sideways - 0.5) * 2 * np.pi / _HEADINGS
            moves = np.array([-np.sin(angles) / grid.dy, np.cos(angles) / grid.dx]) * lengths
            near = (np.abs(moves) < reach[:, None] - 1).all(axis=0)
            counts = (_splat(moves[:, near], part[near], self._padded) for part in by_length)
            self._spectra.append([fft.rfft2(part / np.float32(len(lengths))) for part in counts])
        self.weights = weights.astype(np.float32)
        self.normaliser = np.zeros((_HEADINGS, *self.shape), np.float32)
        for part in range(len(by_turn)):
            spectra = ([spectra[part].conj()] for spectra in self._spectra)
            ahead = np.array(run_all(partial(self._convolve, [weights]), spectra), np.float32)
            self.normaliser += np.tensordot(self.turning[:, part].T, ahead, 1)
        np.maximum(self.normaliser, np.float32(_FAINTEST / 10), out=self.normaliser)

    def _convolve(self, parts: Iterable[Array], spectra: list[Array]) -> Array:
        """The sum of each part's convolution."""
        products = (
            fft.rfft2(values, self._padded) * spectrum
            for values, spectrum in zip(parts, spectra, strict=True)
        )
        return fft.irfft2(reduce(iadd, products), self._padded)[: self.shape[0], : self.shape[1]]

    def __call__(self, use: Array) -> Array:
        leaving = np.tensordot(self.turning, use / self.normaliser, 1)

        def arrive(heading: int) -> None:
            moved = self._convolve(leaving[heading], self._spectra[heading])
            leaving[heading, 0] = moved * self.weights

        run_all(arrive, range(_HEADINGS))
        return np.ascontiguousarray(leaving[:, 0])


def _splat(moves: Array, weights: Array, shape: list[int]) -> Array:
    """Cell-to-cell counts for moves that may start anywhere within a cell."""
    low = np.floor(moves).astype(int)
    over, counts = moves - low, np.zeros(shape, np.float32)
    for down, right in np.ndindex(2, 2):
        share = weights * np.abs(1 - down - over[0]) * np.abs(1 - right - over[1])
        np.add.at(counts, (low[0] + down, low[1] + right), share.astype(np.float32))
    return counts


def block_sums(values: Array, factor: int) -> Array:
    """Of (rows, columns) values, in squares of `factor` cells; the last may be cut short."""

    def merge_rows(cells: Array) -> Array:
        sums = cells[::factor].copy("K")
        for first in range(1, factor):
            more = cells[first::factor]
            sums[: len(more)] += more
        return sums

    return merge_rows(merge_rows(values).T).T


class _Diffusion:
    """How much use must shift, in the long run, to carry off a surplus."""

    def __init__(self, use: Array, grid: Grid, step: _Step) -> None:
        cell = np.sqrt(grid.dx * grid.dy)
        self._factor = int(max(step.spread / cell / 2, np.ceil(np.sqrt(use.size / _COARSE_CELLS))))
        blur = step.spread / cell / self._factor / 3
        mass = ndimage.gaussian_filter(block_sums(use.astype(float), self._factor), blur)
        mass += 1e-5 * mass.mean()
        node = np.arange(mass.size).reshape(mass.shape)
        links = []
        for one, other, apart in (
            (node[:-1], node[1:], grid.dy),
            (node[:, :-1], node[:, 1:], grid.dx),
        ):
            one, other = one.ravel(), other.ravel()
            between = 2 / (1 / mass.flat[one] + 1 / mass.flat[other])
            flow = step.diffusion / (apart * self._factor) ** 2 * between
            links.append(sparse.coo_matrix((flow, (one, other)), (mass.size,) * 2))
        both = (links[0] + links[1]) + (links[0] + links[1]).T
        leak = 0.01 * step.diffusion / (cell * max(use.shape)) ** 2 * mass.ravel()
        self._solver = splu((sparse.diags(np.ravel(both.sum(axis=1)) + leak) - both).tocsc())
        self._coarse = mass.shape

    def __call__(self, surplus: Array) -> Array:
        """The relative change of each cell's use."""
        sums = block_sums(surplus.astype(float), self._factor)
        change = self._solver.solve(sums.ravel()).reshape(self._coarse)
        fine = ndimage.zoom(change, self._factor, order=1, mode="nearest", grid_mode=True)
        return fine[: surplus.shape[0], : surplus.shape[1]].astype(np.float32)


def steady_state(weights: Array, grid: Grid, kernel: Movement, journal: Journal) -> Array | None:
    """Use of each cell, summing to 1; None if the solver did not settle. 0 is impassable."""
    weights = np.where(weights > 0, np.maximum(weights / weights.max(), _FAINTEST), 0)
    step = _Step(weights, grid, kernel)
    # Exact when turns are uniform: weight times the weight within reach.
    guess = step(step.weights * step.normaliser)
    guess /= guess.sum(dtype=float)
    diffusion = _Diffusion(guess.sum(axis=0), grid, step)
    calls = iter(range(10**6))

    def error_of(use: Array) -> Array:
        journal.tick(1 - 0.95 ** next(calls))
        use = use.reshape(guess.shape).astype(np.float32, copy=False)
        surplus = use - step(use)
        surplus -= guess * np.float32(surplus.sum(dtype=float))
        surplus += guess * diffusion(surplus.sum(axis=0))
        surplus -= guess * np.float32(surplus.sum(dtype=float))
        return surplus.ravel()

    scale = np.float32(1 / np.linalg.norm(guess))
    operator = LinearOperator((guess.size,) * 2, error_of, dtype=np.float32)
    shift, _ = bicgstab(operator, -scale * error_of(guess), atol=_TOLERANCE, maxiter=100)
    use = guess + shift.reshape(guess.shape) / scale
    if not np.abs(error_of(use)).sum() < 10 * _TOLERANCE:
        return None
    use = np.maximum(use.sum(axis=0, dtype=float), 0)
    return use / use.sum()
