"""The search for the likeliest walk, by damped Fisher scoring within bounds.

Error, turning and diffusion can stand in for each other. Along that ridge, a search by slopes alone
stops far short of the top.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..fitting.newton import Pass
from ..runtime.journal import Journal
from ..runtime.types import Array
from .kalman import Scores

_NUDGE = 1e-4  # well above the likelihood's rounding noise
_FIXES_AT_ONCE = 5000  # times the walks; more would not stay in the processor's cache
_SETTLED = 1e-3  # twice the gain in log-likelihood that may be left
_FLATTEST = 0.01  # holds a parameter of which the fixes say nothing
_MOST_STEPS = 100
_SHORTEST_STEP, _LONGEST_STEP = 1e-6, 1.5


class Likeliest(NamedTuple):
    parameters: Array
    log_likelihood: float


def likeliest_walk(
    scores_of: Callable[[Array], Scores],
    starts: Sequence[ArrayLike],
    bounds: Sequence[tuple[float, float]],
    fixes: int,
    journal: Journal,
) -> Likeliest:
    """`scores_of` takes (walks, parameters): on a short track, several cost no more than one.

    The starts should lie on both sides of the ridge, with small errors and with large ones.
    """
    size = len(bounds)
    nudges = _NUDGE * np.eye(size + 1, size, -1)
    at_once = max(_FIXES_AT_ONCE // fixes, 1)
    absurd = Pass(-np.inf, np.zeros(size), np.eye(size))

    def measure(parameters: Array) -> Pass:
        journal.tick()
        walks = np.split(parameters + nudges, range(at_once, len(nudges), at_once))
        try:
            values, terms = map(np.concatenate, zip(*map(scores_of, walks), strict=True))
        except np.linalg.LinAlgError:  # only for walks that are absurd beside the errors
            return absurd
        if not np.isfinite(values).all():
            return absurd
        changes = (terms[1:] - terms[0]) / _NUDGE
        return Pass(values[0], (values[1:] - values[0]) / _NUDGE, changes @ changes.T)

    low, high = np.transpose(bounds)
    tops = [_climb(measure, np.clip(start, low, high), low, high) for start in starts]
    return max(tops, key=lambda top: top.log_likelihood)


def _climb(measure: Callable[[Array], Pass], at: Array, low: Array, high: Array) -> Likeliest:
    value, slope, information = measure(at)
    damping = 0.1
    for _ in range(_MOST_STEPS):
        free = np.where(slope > 0, at < high, at > low)
        sizes, axes = np.linalg.eigh(information * np.outer(free, free))
        sizes, along = sizes.clip(0), (slope * free) @ axes
        while (length := np.abs(step := axes @ (along / (sizes + damping))).max()) > _LONGEST_STEP:
            damping *= 2
        if along**2 @ (1 / (sizes + _FLATTEST)) < _SETTLED or length < _SHORTEST_STEP:
            break
        trial = (at + step).clip(low, high)
        if (there := measure(trial)).log_likelihood > value:
            at, damping = trial, damping / 5
            value, slope, information = there
        else:
            damping = max(4 * damping, float(step @ information @ step / (step @ step)))
    return Likeliest(at, value)
