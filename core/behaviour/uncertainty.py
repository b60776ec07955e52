"""Standard errors of a hidden Markov model, and the smoothness of its penalised terms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..design.design import Design
from ..errors import MoveHabError
from ..fitting import penalties as tuning
from ..fitting.estimates import Estimate, smooth_test, wald
from ..fitting.newton import Fit
from ..tracks.ground import wrap
from ..types import Array
from .chain import DIRECTION_PULLS
from .distributions import LINKS
from .likelihood import Likelihood
from .model import SELECTION, TRANSITIONS, Predictor, Structure
from .search import climb, whitening

_STEP = 1e-3  # in standard errors
_FLAT = 3e3  # times the variance that a coefficient would have if the states were known
_UNIDENTIFIED = "unidentified: the likelihood is flat here, as when a switch never happens"


def _information(
    likelihood: Likelihood, coefficients: Array, axes: Array
) -> tuple[float, Array, Array]:
    """The log-likelihood, its slope and its curvature, with no direction left quite flat."""
    value, slope = likelihood(coefficients)
    moved = likelihood.spread(lambda axis: likelihood(coefficients + _STEP * axis)[1], axes.T)
    bend = (slope - np.reshape(moved, axes.shape)) @ axes / _STEP
    sizes, vectors = np.linalg.eigh(np.nan_to_num(bend + bend.T) / 2)
    back = np.linalg.inv(axes).T @ vectors
    return value, slope, (back * np.maximum(sizes, 1e-7)) @ back.T


def finish(likelihood: Likelihood, coefficients: Array) -> Fit:
    """Tune the penalties, if there are any, and measure the curvature at the optimum."""
    penalties, size = likelihood.structure.penalties(), len(coefficients)
    rough = likelihood.curvature(coefficients)
    strengths, axes = tuning.balanced(penalties, rough), whitening(rough)
    penalty, before = tuning.total(penalties, strengths, size), np.inf
    for _ in range(15):
        if penalties:
            found = climb(likelihood, coefficients, penalty)
            if not found.converged:
                raise MoveHabError(
                    "The fit does not converge. Use fewer smooths or random effects."
                )
            coefficients = found.coefficients
        value, slope, information = _information(likelihood, coefficients, axes)
        if not penalties or abs(value - before) < 0.01:
            break
        # The small ridge keeps a switch that never happens from steering the smoothness.
        steadied = information + 1e-4 * rough
        strengths = tuning.fellner_schall(
            penalties, strengths, steadied, steadied @ coefficients + slope
        )
        penalty, before = tuning.total(penalties, strengths, size), value
    covariance = tuning.inverse(information + penalty)
    flat = np.diag(covariance) > _FLAT * np.diag(tuning.inverse(rough + penalty))
    return Fit(coefficients, covariance, value, information, penalty, strengths, flat, flat)


def delta_method(
    function: Callable[[Array], Array], coefficients: Array, covariance: Array, places: Array
) -> tuple[Array, Array]:
    """The function's values and their standard errors, if it depends on these places only."""
    places, values = places.ravel(), function(coefficients)
    slopes = np.zeros((len(places), *values.shape))
    for number, place in enumerate(places):
        moved = coefficients.copy()
        step = 1e-4 / np.sqrt(max(1 / covariance[place, place], 1.0))
        moved[place] += step
        slopes[number] = (function(moved) - values) / step
    variance = np.sum(slopes * np.tensordot(covariance[np.ix_(places, places)], slopes, 1), axis=0)
    return values, np.sqrt(np.maximum(variance, 0))


@dataclass(frozen=True)
class _Rows:
    """Turns parts of a fit into rows of the coefficient table."""

    fit: Fit

    def single(self, term: str, at: int) -> Estimate:
        value = self.fit.coefficients[at]
        if self.fit.flat[at]:
            return Estimate(term, float(value), note=_UNIDENTIFIED)
        return wald(term, value, np.sqrt(self.fit.covariance[at, at]))

    def natural(self, term: str, at: int, link: str) -> Estimate:
        row, back = self.single(term, at), LINKS[link][1]
        shift = wrap(np.array(row.estimate)) - row.estimate if link == "angle" else 0.0
        points = np.array([row.estimate, row.lower, row.upper, row.estimate + 1e-6]) + shift
        value, lower, upper, nudged = map(float, back(points))
        se = row.se * (nudged - value) / 1e-6
        return replace(row, estimate=value, se=se, lower=lower, upper=upper, p=np.nan)

    def design(self, prefix: str, design: Design, places: Array) -> Iterator[Estimate]:
        fit = self.fit
        for block in design.blocks:
            own = places[block.columns]
            if not block.term.smooth:
                yield from map(self.single, (f"{prefix}:{label}" for label in block.labels), own)
                continue
            square, edf = np.ix_(own, own), float(fit.freedom[own].sum())
            p = smooth_test(
                fit.coefficients[own], fit.covariance[square], fit.information[square], edf, np.inf
            )
            yield Estimate(f"{prefix}:{block.term.text(False)}", p=p, edf=edf)

    def predictor(self, prefix: str, own: Predictor, places: Array) -> Iterator[Estimate]:
        if own.kind == "biased":
            yield from map(self.single, (f"{prefix}:{label}" for label in own.labels), places)
            if own.pulls[-2:] == DIRECTION_PULLS:
                angle, se = delta_method(
                    lambda at: np.arctan2(at[places[-1:]], at[places[-2:-1]]),
                    self.fit.coefficients,
                    self.fit.covariance,
                    places[-2:],
                )
                yield wald(f"{prefix}:angle_to_direction", angle[0], se[0])
        elif own.constant and own.name != TRANSITIONS:
            yield from (self.natural(prefix, at, own.link) for at in places)
        else:
            yield self.single(f"{prefix}:(Intercept)", places[0])
            yield from self.design(prefix, own.design, places[1:])
            for number, at in enumerate(own.varying):
                first = places[len(own.labels) + number * len(own.animals)]
                sd = float(self.fit.penalty[first, first] ** -0.5)
                yield Estimate(f"{prefix}:sd(re({own.labels[at]}))", sd)


def estimates(structure: Structure, fit: Fit) -> list[Estimate]:
    """Constant parameters are on their natural scale; anything with covariates, on the link's."""
    rows, places = _Rows(fit), structure.places
    found: list[Estimate] = []
    for state in range(structure.states):
        for own in structure.predictors[:-1]:
            found += rows.predictor(f"state {state + 1}:{own.name}", own, places[own.name][state])
        if structure.selection is not None:
            found += rows.design(
                f"state {state + 1}", structure.selection, places[SELECTION][state]
            )
    for (i, j), own_places in zip(structure.switches, places[TRANSITIONS], strict=True):
        found += rows.predictor(f"{i + 1}->{j + 1}", structure.transitions, own_places)
    return found
