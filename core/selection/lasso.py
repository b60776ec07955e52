"""The LASSO, for prediction: Newton's method with a proximal step, tuned by blocked folds."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

import numpy as np
import pandas as pd

from ..fitting.newton import Objective
from ..runtime.errors import MoveHabError
from ..runtime.parallel import run_all
from ..runtime.types import Array
from .likelihood import added

_PATH = np.geomspace(1, 1e-3, 25)


def shrunk(objective: Objective, start: Array, costs: Array) -> Array:
    """Maximise log-likelihood - sum(costs * |coefficients|)."""
    estimate = start
    value, score, information = objective(estimate)
    for _ in range(100):
        step = _proximal(estimate, score, information, costs) - estimate
        if step @ information @ step < 1e-10:
            return estimate + step
        floor = value - costs @ np.abs(estimate)
        for _ in range(40):
            value, score, information = objective(estimate + step)
            if value - costs @ np.abs(estimate + step) >= floor - 1e-10 * abs(floor):
                break
            step /= 2
        estimate = estimate + step
    raise MoveHabError("The LASSO does not converge. Simplify the formula, or turn LASSO off.")


def _proximal(origin: Array, score: Array, information: Array, costs: Array) -> Array:
    """Coordinate descent on the quadratic approximation."""
    estimate, slope = origin.copy(), score.copy()
    for _ in range(500):
        largest = 0.0
        for at in np.flatnonzero(np.diag(information) > 0):
            curvature = information[at, at]
            pull = slope[at] + curvature * estimate[at]
            change = np.sign(pull) * max(abs(pull) - costs[at], 0) / curvature - estimate[at]
            estimate[at] += change
            slope -= change * information[at]
            largest = max(largest, curvature * change**2)
        if largest < 1e-14:
            break
    return estimate


def tuned(
    whole: Objective, parts: Sequence[Objective], start: Array, penalised: Array
) -> tuple[Array, pd.DataFrame]:
    """The coefficients at the strength that predicts left-out parts best, and the whole path."""
    # Costs in proportion to each column's spread treat covariates alike, whatever their units.
    spread = np.sqrt(np.diag(whole(start)[2])) * penalised
    empty = shrunk(whole, start, spread * 1e9)
    pulls = np.abs(whole(empty)[1])[spread > 0] / spread[spread > 0]
    strengths = pulls.max(initial=0) * _PATH
    share = (len(parts) - 1) / len(parts)

    def held_out(left: Objective) -> list[float]:
        rest, left = [copy(part) for part in parts if part is not left], copy(left)
        estimate, scores = empty, []
        for strength in strengths:
            costs = share * strength * spread
            estimate = shrunk(lambda at: added(part(at) for part in rest), estimate, costs)
            scores.append(left(estimate)[0])
        return scores

    scores = np.sum(run_all(held_out, parts), axis=0)
    path = pd.DataFrame({"strength": strengths, "log_score": scores - scores[0]})
    return shrunk(whole, empty, strengths[scores.argmax()] * spread), path
