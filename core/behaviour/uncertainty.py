"""Standard errors of a hidden Markov model, and the smoothness of its penalised terms."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..fitting import penalties as tuning
from ..fitting.newton import Fit, Pass
from ..runtime.errors import MoveHabError
from ..runtime.types import Array
from .information import measure
from .likelihood import Likelihood
from .search import climb, whitening

_FLAT = 3e3  # times the variance that a coefficient would have if the states were known


def information_at(likelihood: Likelihood, coefficients: Array, axes: Array) -> Pass:
    return never_flat(measure(likelihood, coefficients), axes)


def never_flat(measured: Pass, axes: Array) -> Pass:
    """With no direction of the curvature left quite flat."""
    value, slope, information = measured
    sizes, vectors = np.linalg.eigh(np.nan_to_num(axes.T @ information @ axes))
    back = np.linalg.inv(axes).T @ vectors
    return Pass(value, slope, (back * np.maximum(sizes, 1e-7)) @ back.T)


def finish(
    likelihood: Likelihood,
    coefficients: Array,
    prior: Array | float = 0.0,
    measured: Pass | None = None,
) -> Fit:
    """Tune the penalties, if there are any, and measure the curvature at the optimum.

    `prior` is a further penalty, which is not tuned. The start may come `measured`.
    """
    penalties = likelihood.structure.penalties()
    size = len(coefficients)
    rough = likelihood.curvature(coefficients)
    strengths = tuning.balance_strengths(penalties, rough)
    axes = whitening(rough)
    penalty, before = tuning.total(penalties, strengths, size) + prior, np.inf
    for _ in range(15):
        if penalties:
            optimum = climb(likelihood, coefficients, penalty)
            if not optimum.converged:
                raise MoveHabError(
                    "The fit does not converge. Use fewer smooths or random effects."
                )
            coefficients, measured = optimum.coefficients, None
        value, slope, information = never_flat(measured or measure(likelihood, coefficients), axes)
        if not penalties or abs(value - before) < 0.01:
            break
        # The small ridge keeps a switch that never happens from steering the smoothness.
        steadied = information + 1e-4 * rough
        strengths = tuning.fellner_schall(
            penalties, strengths, steadied, steadied @ coefficients + slope
        )
        penalty, before = tuning.total(penalties, strengths, size) + prior, value
    covariance = tuning.inverse(information + penalty)
    flat = np.diag(covariance) > _FLAT * np.diag(tuning.inverse(rough + penalty))
    return Fit(coefficients, covariance, value, information, penalty, strengths, flat, flat)


def delta_method(
    function: Callable[[Array], Array], coefficients: Array, covariance: Array, places: Array
) -> tuple[Array, Array]:
    """The function's values and their standard errors, if it depends on these places only."""
    places = places.ravel()
    values = function(coefficients)
    slopes = np.zeros((len(places), *values.shape))
    for number, place in enumerate(places):
        moved = coefficients.copy()
        step = 1e-4 / np.sqrt(max(1 / covariance[place, place], 1.0))
        moved[place] += step
        slopes[number] = (function(moved) - values) / step
    variance = np.sum(slopes * np.tensordot(covariance[np.ix_(places, places)], slopes, 1), axis=0)
    return values, np.sqrt(np.maximum(variance, 0))
