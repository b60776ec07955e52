"""The pull of each animal's own range: a quadratic surface, fitted as a nuisance.

Without it, an animal's keeping to its range passes for indifference to the habitat beyond, or for
selection of whatever lies at its centre.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..formats.schema import USED_WEIGHT
from ..runtime.types import Array
from .sample import Sample

TERMS = 5  # u, v, u², v² and uv
_PRIOR_PRECISION = 0.1  # keeps the surface finite for an animal with a handful of fixes
_FEWEST_POINTS = 30  # available points within a range, for its surface to be integrated
_MOST_STEPS = 100
# In squared standard errors: within the first no pass is needed, and the second will do as a start.
_NEAR, _ROUGH = 0.01, 30.0
_STEADY = 0.2  # relative change of the information
_FADED = 1e-3  # of the most information that a coefficient has had


class Passes(NamedTuple):
    """One pass over each animal's rows."""

    log_likelihoods: Array  # (animals,)
    scores: Array  # (animals, coefficients)
    informations: Array  # (animals, coefficients, coefficients)


@dataclass(frozen=True)
class Pull:
    """`whitening` turns metres from the `centre` into u and v, which have an SD of 1."""

    centre: tuple[float, float]
    whitening: Array  # (2, 2)
    coefficients: Array  # (TERMS,)

    def terms(self, x: Array, y: Array, out: Array | None = None) -> Array:
        """(TERMS, *shape of the places)."""
        east, north = np.broadcast_arrays(x - self.centre[0], y - self.centre[1])
        terms = np.empty((TERMS, *east.shape)) if out is None else out
        for axis, (by_east, by_north) in enumerate(self.whitening):
            np.add(by_east * east, by_north * north, out=terms[axis, ...])
        np.square(terms[:2], out=terms[2:4])
        np.multiply(terms[0], terms[1], out=terms[4, ...])
        return terms

    def log_weight(self, x: Array, y: Array) -> Array:
        """At places in ground metres, in the shape of `x`."""
        return np.tensordot(self.coefficients, self.terms(x, y), 1)

    def homeward(self) -> Pull:
        """Only its directions that hold an animal: a surface that opens upwards is no range."""
        *slope, uu, vv, uv = self.coefficients
        bends, axes = np.linalg.eigh([[uu, uv / 2], [uv / 2, vv]])
        axes = axes * (bends < 0)
        bend, slope = axes * bends @ axes.T, axes @ axes.T @ slope
        return replace(
            self, coefficients=np.array([*slope, bend[0, 0], bend[1, 1], 2 * bend[0, 1]])
        )


Pulls = dict[str, Pull]


def starting_pulls(sample: Sample) -> Pulls:
    """For each animal, unless its range is a speck among the available points."""
    pulls, (_, animals) = {}, sample.animal_of_stratum
    for animal, span in zip(animals, sample.animal_spans, strict=True):
        rows = sample.part(span)
        fixes = rows.part(rows["case"])
        places = np.array([fixes["x"], fixes["y"]])
        weights = fixes.get(USED_WEIGHT)
        spread = np.cov(places, aweights=weights, ddof=0)
        variances, axes = np.linalg.eigh(spread + (1e-4 * np.trace(spread) + 1e-6) * np.eye(2))
        x, y = np.average(places, axis=1, weights=weights)
        bend = 0.0 if sample.steps else -0.5  # the fixes' own normal distribution
        pull = Pull(
            (float(x), float(y)), (axes / np.sqrt(variances)).T, np.array([0, 0, bend, bend, 0])
        )
        if not sample.steps:
            points = rows.part(~rows["case"])
            if np.exp(pull.log_weight(points["x"], points["y"])).sum() < _FEWEST_POINTS / 2:
                continue
        pulls[animal] = pull
    return pulls


class _Call(NamedTuple):
    """What a `Profile` keeps of a call."""

    at: Array
    pulls: Array
    response: Array
    passes: Passes


def _squared_errors(moves: Array, informations: Array) -> Array:
    return np.einsum("ai,aij,aj->a", moves, informations, moves)


class Profile:
    """Takes the pulls out of a likelihood, by maximising over them at any other coefficients.

    Each call starts from where the last one ended, so that it seldom needs a second pass. A
    `quick` one needs none for a call close to the last, where the likelihood is a parabola.
    """

    def __init__(self, pulls: Sequence[Array], size: int, quick: bool = False) -> None:
        self.pulls = np.array(pulls, float)  # (animals, TERMS)
        count = len(self.pulls)
        self._quick, self._at = quick and size > 0, np.full((count, size), np.nan)
        self.response = np.zeros((count, TERMS, size))  # how the pulls give way to a coefficient
        self._last = Passes(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))
        self._steady = False  # whether the information hardly changed with the last call
        self._before: _Call | None = None  # the one from which the last call began
        self._most_information = np.zeros((count, size))

    def of_animal(self, animal: int, start: Array) -> Profile:
        """For a fit of its own, whose first call comes with these coefficients."""
        alone, only, each = copy(self), [animal], start[None]
        alone.pulls, alone._at = self.pulls[only], self._at[only]
        alone.response = self.response[only]
        alone._most_information = self._most_information[only]
        alone._last = Passes(*(part[only] for part in self._last))
        if alone.is_near(each):
            alone._last, alone.pulls = alone._on_parabola(each), alone.predicted(each)
            alone._at = each.copy()
        alone._steady, alone._before = False, None
        return alone

    def _distance(self, each: Array) -> Array:
        """From the last call, in squared standard errors; NaN before the first."""
        return _squared_errors(each - self._at, self._last.informations)

    def is_near(self, each: Array) -> bool:
        distance = self._distance(each)
        # A class that was never used has no information left, so any value of it would seem near.
        faded = np.diagonal(self._last.informations, 0, 1, 2) < _FADED * self._most_information
        if (np.abs(each - self._at) > 0.1 * np.abs(self._at))[faded].any():
            return False
        if self._quick and self._steady:
            return bool(distance.sum() < _NEAR * np.sqrt(len(each)))
        return bool((distance < 1e-6).all())

    def _on_parabola(self, each: Array) -> Passes:
        values, scores, informations = self._last
        move = each - self._at
        fall = np.einsum("aij,aj->ai", informations, move)
        values = values + np.sum(move * (scores - fall / 2), axis=1)
        return Passes(values, scores - fall, informations.copy())

    def predicted(self, each: Array) -> Array:
        """(animals, TERMS): the pulls that suit these (animals, coefficients), to first order."""
        return self.pulls - np.einsum("aij,aj->ai", self.response, np.nan_to_num(each - self._at))

    def _undo_step_too_far(self, each: Array) -> None:
        """The solver steps back after one, and pulls that went astray would predict no others."""
        if (before := self._before) is not None:
            back = _squared_errors(each - before.at, before.passes.informations)
            onward = _squared_errors(each - self._at, before.passes.informations)
            if back.sum() < onward.sum():
                self._at, self.pulls, self.response, self._last = before
        self._before = _Call(self._at, self.pulls, self.response, self._last)

    def __call__(self, each: Array, passes: Callable[[Array, Array], Passes]) -> Passes:
        """`passes` takes (animals, coefficients and then pulls) and a mask of animals to do."""
        if self._quick and (self.is_near(each) if self._steady else (each == self._at).all()):
            return self._on_parabola(each)
        self._undo_step_too_far(each)
        count, size = each.shape
        # The further the coefficients have moved, the less exactly the pulls must follow.
        least, at_first = (_NEAR, _ROUGH) if self._quick else (1e-10, 0.1)
        enough = least + np.nan_to_num(1e-3 * self._distance(each), nan=at_first)
        pulls = self.predicted(each)
        steps = np.zeros_like(pulls)
        busy = np.ones(count, bool)
        values = np.full(count, -np.inf)
        scores = np.zeros((count, size + TERMS))
        informations = np.tile(np.eye(size + TERMS), (count, 1, 1))
        for _ in range(_MOST_STEPS):
            trial = pulls + steps
            value, score, information = passes(np.hstack([each, trial]), busy)
            value = value - _PRIOR_PRECISION * np.sum(trial**2, axis=1) / 2
            score[:, size:] -= _PRIOR_PRECISION * trial
            information[:, size:, size:] += _PRIOR_PRECISION * np.eye(TERMS)
            finite = np.isfinite(value + information.sum(axis=(1, 2)))
            if (busy & ~finite & np.isinf(values)).any():  # the coefficients themselves overflow
                return Passes(np.full(count, np.nan), score[:, :size], information[:, :size, :size])
            better = busy & finite & (value >= values - 1e-12 * np.abs(value))
            pulls[better], values[better] = trial[better], value[better]
            scores[better], informations[better] = score[better], information[better]
            newton = np.linalg.solve(informations[:, size:, size:], scores[:, size:, None])[:, :, 0]
            steps = np.where(better[:, None], newton, steps / 3)
            busy &= np.sum(steps * scores[:, size:], axis=1) > enough
            if not busy.any():
                break
        cross = informations[:, size:, :size]
        self.response = np.linalg.solve(informations[:, size:, size:], cross)
        information = informations[:, :size, :size] - cross.swapaxes(1, 2) @ self.response
        score = scores[:, :size] - np.einsum("aij,ai->aj", self.response, scores[:, size:])
        # A coefficient on its way to infinity loses most of its information with each step.
        now, before = (np.diagonal(one, 0, 1, 2) for one in (information, self._last.informations))
        self._steady = bool((np.abs(now - before) <= _STEADY * np.abs(before)).all())
        self._most_information = np.fmax(self._most_information, now)
        gains = np.sum(steps * scores[:, size:], axis=1) / 2
        self._last = Passes(values + gains, score, information)
        self._at, self.pulls = each.copy(), pulls + steps
        return Passes(values, score.copy(), information.copy())
