"""Tests of an HMM's covariates: by moved tracks, and by how the animals differ."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..design.design import Design
from ..fitting.newton import Fit, Pass
from ..fitting.penalties import inverse
from ..inference import moved_test
from ..inference.animals import ENOUGH_ANIMALS, differ, jackknife, only_these
from ..inference.moved_test import Verdict, Verdicts, moved_track_test
from ..inference.result import Inference, curves_of
from ..inference.rows import ScoredRows
from ..landscape.landscape import Landscape
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.likelihood import Problem
from ..selection.model import POSITION
from ..selection.moved import movable_columns
from ..selection.thinning import fewer_controls
from .decoys import against_decoys
from .information import measure_animals
from .likelihood import Likelihood
from .model import TRANSITIONS
from .scores import choice_scores, row_scores
from .search import climb_without, whitening
from .uncertainty import never_flat

_UNIDENTIFIED = "unidentified: the likelihood is flat here, as when a switch never happens"
_CHANCE_INFLATION = 1.25  # under a right model the moved scores' spread is 1 ± 0.2
_NEAR_ENOUGH = 0.02  # squared standard errors from a refit's optimum
_FROM_DATA = 0.9  # share of a coefficient's precision; with less, it rests on its prior

# Residuals and their variances, each (channels, rows), at some coefficients.
Scoring = Callable[[Array], tuple[Array, Array]]


def compares_animals(likelihood: Likelihood) -> bool:
    varying = any(predictor.varying for predictor in likelihood.structure.predictors)
    return not varying and likelihood.chain.fixes.animal.nunique() >= ENOUGH_ANIMALS


def infer(
    likelihood: Likelihood,
    fit: Fit,
    landscape: Landscape,
    seed: int,
    journal: Journal,
    of_animals: Sequence[Pass] = (),
) -> Inference:
    """`of_animals` are their measures at the fit, if these are at hand."""
    structure = likelihood.structure
    if of_animals or compares_animals(likelihood):
        of_animals = of_animals or measure_animals(likelihood, fit.coefficients)
        inference = _among_animals(likelihood, fit, of_animals)
    elif any(predictor.varying for predictor in structure.predictors):
        inference = Inference.naive(fit, "Random effects describe how the animals differ.")
    else:
        inference = Inference.naive(fit, only_these(likelihood.chain.fixes.animal.nunique()))
    inference = inference.without(fit.flat, _UNIDENTIFIED)
    results, curves = [], []
    for design, places in structure.covariate_places:
        rows, scoring = _scored_rows(likelihood, design, places, landscape)
        if rows is None:
            continue
        scores_without = _Refits(likelihood, fit, places, scoring)
        every = np.flatnonzero(design.mask(rows.blocks))
        rows = replace(rows, weights=scores_without.scores(every)[1])
        results.append(
            moved_track_test(rows, fit, places, scores_without.residuals, landscape, seed, journal)
        )
        curves += curves_of(design, places)
    inference = _apply_verdicts(inference, fit, results, curves) if results else inference
    return against_decoys(likelihood, fit, inference, landscape.company, journal)


def _apply_verdicts(
    inference: Inference, fit: Fit, results: list[Verdicts], curves: list[Array]
) -> Inference:
    """The moved tracks decide, unless the animals differ by more than these allow for.

    The likelihood sets no floor: with few switches, its errors are often too wide. But what rests
    on a prior moves little with the tracks, and is no surer for that.
    """
    verdicts = [_beyond_chance(verdict) for result in results for verdict in result.terms]
    inference, binding = inference.beside(fit, verdicts)
    lone = [verdict.coefficients[0] for verdict in verdicts if len(verdict.coefficients) == 1]
    binding[lone] |= fit.edf[lone] < _FROM_DATA
    inference = inference.judged(fit, verdicts, curves, binding)
    joint = np.fmin.reduce([result.joint_p for result in results]) * len(results)
    method = f"{moved_test.METHOD} {inference.method}"
    return replace(inference, method=method, joint_p=float(np.minimum(joint, 1.0)))


def _beyond_chance(verdict: Verdict) -> Verdict:
    """A widening that a right model often shows by chance is undone, so that it keeps its power."""
    if len(verdict.coefficients) > 1 or not 1 < verdict.inflation < _CHANCE_INFLATION:
        return verdict
    return replace(verdict, moved=verdict.moved / verdict.inflation, inflation=1.0)


def _among_animals(likelihood: Likelihood, fit: Fit, of_animals: Sequence[Pass]) -> Inference:
    structure, axes = likelihood.structure, whitening(likelihood.curvature(fit.coefficients))
    _, scores, informations = zip(*(never_flat(one, axes) for one in of_animals), strict=True)
    parts = [np.arange(len(fit.flat)), structure.places[TRANSITIONS].ravel()]
    if not any(differ(fit, np.array(scores), np.array(informations), at) for at in parts):
        method = f"The {len(scores)} animals did not differ detectably, and were pooled."
        return Inference.naive(fit, method)
    whole = replace(fit, information=np.sum(informations, axis=0))
    inference, lone = jackknife(whole, np.array(scores), np.array(informations))
    # What rests on one animal, or on none, keeps the likelihood's variance.
    plain = lone | fit.flat
    covariance = np.where(
        plain[:, None] | plain, fit.covariance * np.outer(plain, plain), inference.covariance
    )
    return replace(inference, covariance=covariance, dof=np.where(plain, np.inf, inference.dof))


class _Refits:
    """The residuals of the model without some columns of one design, in all its channels."""

    def __init__(self, likelihood: Likelihood, fit: Fit, places: Array, scoring: Scoring) -> None:
        self._likelihood, self._fit, self._places, self._scoring = likelihood, fit, places, scoring
        self._done: dict[bytes, Array] = {}

    def scores(self, columns: Array) -> tuple[Array, Array]:
        """The residuals and their variances."""
        residuals, variances = self._scoring(self._without(columns))
        self._done[columns.tobytes()] = residuals
        return residuals, variances

    def residuals(self, columns: Array) -> Array:
        done = self._done.get(columns.tobytes())
        return self.scores(columns)[0] if done is None else done

    def _without(self, columns: Array) -> Array:
        """Newton steps under the full fit's curvature nearly always suffice; else a climb."""
        fit = self._fit
        likelihood = self._likelihood
        held = self._places[:, columns].ravel()
        free = ~fit.flat
        free[held] = False
        curvature = fit.information + fit.penalty
        spread = inverse(curvature[np.ix_(free, free)])
        values, best = fit.coefficients.copy(), -np.inf
        values[free] += spread @ curvature[np.ix_(free, held)] @ values[held]
        values[held] = 0
        start = values.copy()
        for _ in range(8):
            value, slope = likelihood(values)
            value -= float(values @ fit.penalty @ values) / 2
            if not value > best:
                break
            start = values.copy()
            best = value
            slope = (slope - fit.penalty @ values)[free]
            if slope @ spread @ slope < _NEAR_ENOUGH:
                return values
            values[free] += spread @ slope
        return climb_without(likelihood, start, fit.penalty, held)


def _scored_rows(
    likelihood: Likelihood, design: Design, places: Array, landscape: Landscape
) -> tuple[ScoredRows | None, Scoring]:
    """The rows on which a design is moved, still without weights; None if nothing can be."""
    chain, structure = likelihood.chain, likelihood.structure
    animal = pd.factorize(chain.fixes.animal)[0]
    none = np.empty(0)
    if design is structure.selection and chain.sample is not None:
        sample = fewer_controls(chain.sample)
        movable = movable_columns(sample, design, landscape)
        rows = ScoredRows(
            sample, design, movable, sample.animal_of_row, sample.case, none, sample.starts
        )
        choice = Problem(sample, design, likelihood.journal)
        return rows if movable else None, partial(choice_scores, likelihood, choice, sample.sizes)
    predictor = next(each for each in structure.predictors if each.design is design)
    # A field such as sex belongs to the animal, and the hour to the clock, not to a place.
    movable = [
        name
        for name in design.columns
        if name not in POSITION and landscape.depends_on(name) != "time"
        if not landscape.company.among([name])
        if landscape.is_spatial(name, chain.fixes)
        or chain.fixes.groupby(animal)[name].nunique().max() > 1
    ]
    table = chain.table
    rows = ScoredRows(
        table, design, movable, animal[table.rows["owner"]], np.ones(table.count, bool), none
    )
    scoring = partial(row_scores, likelihood, predictor, table.complete(design.columns))
    return rows if movable and np.isfinite(rows.places).all() else None, scoring
