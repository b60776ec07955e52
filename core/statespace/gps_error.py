"""The size of GPS errors that no column states, from the track itself.

A smooth walk would take sharp turns, and the turning back within a range, for errors of hundreds of
metres. So the walk that sizes them may also diffuse, and may keep to a range.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..runtime.journal import Journal
from ..runtime.types import Array
from .contrasts import Contrasts, damped_moves, space_gaps
from .errors import Errors
from .kalman import ANYWHERE, ROUND, SEARCH, innovations_of

_PRIOR_SD = 1.0  # of the log of the size; it decides where the track cannot
_MOST_FIXES = 2000


class Size(NamedTuple):
    scales: Array  # (1,) metres
    start: Array  # for the next fit


def size_of_error(
    times: Array, fixes: Array, errors: Errors, journal: Journal, earlier: Size | None = None
) -> Size:
    """`times` are seconds, and `fixes` (rows, 2) metres."""
    first = max(len(times) - _MOST_FIXES, 0) // 2
    some = np.arange(first, min(first + _MOST_FIXES, len(times)))
    gaps, errors = np.diff(times[some]), errors.part(some)
    gaps = gaps / np.median(gaps)
    offsets = fixes[some] - fixes[some].mean(axis=0)
    stride = np.median(np.hypot(*np.diff(offsets, axis=0).T)) + 1e-3

    def cost(values: Array) -> float:
        """Times count in usual gaps, and lengths in usual steps."""
        journal.tick()
        log_size, log_tau, log_speed, diffusion, pull = values
        tau, variance = np.exp(log_tau), (stride * np.exp(log_speed)) ** 2
        spaced = space_gaps(gaps, tau)
        moves = damped_moves(spaced, pull, pull + 1 / tau, variance)
        spread = -np.expm1(-2 * pull * spaced) / (2 * pull)
        moves = moves._replace(var_x=moves.var_x + stride**2 * diffusion * spread)
        sizes = errors.total(errors.usual * np.exp([log_size]))
        try:
            factor = Contrasts.of(moves, ANYWHERE, variance).with_errors(ROUND, sizes)
        except np.linalg.LinAlgError:
            return 1e10
        value = innovations_of(factor, offsets)[0] - (log_size / _PRIOR_SD) ** 2 / 2
        return -value / len(offsets) if np.isfinite(value) else 1e10

    bounds = [(-5, 10), (-5, 10), (-10, 10), (0, 1e6), (1e-6, 5)]
    # Noise and quick turns can stand in for each other, so the search starts on both sides.
    starts = [[0, 0, -0.5, 0.1, 0.01], [np.log(stride / 2 / errors.usual), 2, -0.5, 0, 0.01]]
    fits = [
        minimize(cost, start, method="L-BFGS-B", bounds=bounds, options=SEARCH)
        for start in ([earlier.start] if earlier else starts)
    ]
    best = min(fits, key=lambda fit: fit.fun).x
    return Size(errors.usual * np.exp(best[:1]), best)
