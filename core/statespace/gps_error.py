"""The size of GPS errors that no column states, from the track itself.

A smooth walk would take sharp turns, and the turning back within a range, for errors of hundreds of
metres. So the walk that sizes them may also diffuse, and may keep to a range.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..runtime.journal import Journal
from ..runtime.types import Array
from .contrasts import damped_moves, space_gaps
from .errors import Errors
from .kalman import ROUND, Scores, scores_of
from .search import likeliest_walk

_PRIOR_SD = 1.0  # of the log of the size; it decides where the track cannot
_MOST_FIXES = 2000
_SHORT_SHARE = 0.05  # of the steps
# A diffusion and a pull. The search is linear below these, so that it can leave 0, and log above.
_SLIGHT = np.array([1e-2, 1e-4])


class Size(NamedTuple):
    scales: Array  # (1,) metres
    start: Array  # for the next fit


def _largest_size(steps: Array, errors: Errors) -> float:
    """In metres. With larger errors, not even an animal at rest would show so many short steps."""
    variances = errors.total(np.ones(1)) @ ROUND / 2
    moved = steps > 0  # a collar may repeat its last position
    if not moved.any():
        return 0.0
    squares = steps**2 / (2 * (variances[1:] + variances[:-1]))  # exponential, for one at rest
    size = np.sqrt(np.quantile(squares[moved], _SHORT_SHARE) / -np.log1p(-_SHORT_SHARE))
    return float(size * np.exp(1.5 / np.sqrt(_SHORT_SHARE * moved.sum())))  # 3 standard errors


def size_of_error(
    times: Array, fixes: Array, errors: Errors, journal: Journal, earlier: Size | None = None
) -> Size:
    """`times` are seconds, and `fixes` (rows, 2) metres."""
    first = max(len(times) - _MOST_FIXES, 0) // 2
    some = np.arange(first, min(first + _MOST_FIXES, len(times)))
    gaps, errors = np.diff(times[some]), errors.part(some)
    gaps = gaps / np.median(gaps)
    offsets = fixes[some] - fixes[some].mean(axis=0)
    steps = np.hypot(*np.diff(offsets, axis=0).T)
    stride = np.median(steps) + 1e-3

    def with_prior(walks: Array) -> Scores:
        """Times count in usual gaps, and lengths in usual steps."""
        log_size, log_tau, log_speed, *rates = walks.T[:, :, None]
        diffusion, pull = _SLIGHT[:, None, None] * np.sinh(rates)
        tau, variance = np.exp(log_tau), (stride * np.exp(log_speed)) ** 2
        spaced = space_gaps(gaps, tau)
        moves = damped_moves(spaced, pull, pull + 1 / tau, variance)
        spread = -np.expm1(-2 * pull * spaced) / (2 * pull)
        moves = moves._replace(var_x=moves.var_x + stride**2 * diffusion * spread)
        sizes = errors.total(errors.usual * np.exp(log_size))
        values, terms = scores_of(moves, variance, offsets, sizes)
        prior = log_size / _PRIOR_SD
        return Scores(values - prior[:, 0] ** 2 / 2, np.hstack([terms, prior]))

    largest = max(_largest_size(steps, errors) / errors.usual, 1)
    # The last two allow a diffusion of up to about 1e6, and a pull from 1e-6 to 5.
    bounds = [(-5, np.log(largest)), (-5, 10), (-10, 10), (0, 19), (0.01, 11.5)]
    starts = [[0, 0, -0.5, 3, 5], [np.log(stride / 2 / errors.usual), 2, -0.5, 0, 5]]
    best = likeliest_walk(
        with_prior, [earlier.start] if earlier else starts, bounds, len(offsets), journal
    ).parameters
    return Size(errors.usual * np.exp(best[:1]), best)
