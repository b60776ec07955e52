"""Residuals of an HMM's rows, and their variances: each (states or switches, rows)."""

from __future__ import annotations

import numpy as np

from ..inference.attenuation import Scores
from ..runtime.types import Array
from ..selection.likelihood import Problem
from .likelihood import Likelihood
from .model import SELECTION, TRANSITIONS, Predictor


def row_scores(
    likelihood: Likelihood, predictor: Predictor, known: Array, coefficients: Array
) -> tuple[Array, Array]:
    """For each switch or state. A row whose covariates were filled in says nothing."""

    def of_switches(part: Likelihood) -> tuple[Array, Array]:
        evaluated, _, _, switches = part.passed(coefficients)
        switch = ~np.eye(len(switches), dtype=bool)
        chances = evaluated.transitions[switch]
        expected = switches.sum(axis=1).repeat(len(switches) - 1, axis=0) * chances
        return switches[switch] - expected, expected * (1 - chances)

    def of_states(part: Likelihood) -> tuple[Array, Array]:
        stream = next(each for each in part.structure.streams if predictor in each.predictors)
        evaluated, _, states, _ = part.passed(coefficients)
        shares = states * part.seen[stream.name]
        return np.nan_to_num(
            shares * part.to_rows(stream, evaluated.slopes[predictor.name])
        ), shares

    work = of_switches if predictor.name == TRANSITIONS else of_states
    residuals, variances = likelihood.joined(work, likelihood.rows)
    for residual, variance in zip(residuals, variances, strict=True):
        if work is of_states:
            variance *= residual @ residual / (variance @ variance + 1e-300)
        residual *= known
        variance *= known
        residual -= variance * (residual.sum() / (variance.sum() + 1e-300))
    return residuals, variances


def choice_scores(
    likelihood: Likelihood, choice: Problem, sizes: Array, coefficients: Array
) -> tuple[Array, Array]:
    """For each state of an HMM-SSF: its step model's, times the chance of being in it."""
    states = np.repeat(likelihood.states(coefficients)[:, likelihood.chain.real], sizes, 1)
    expected = np.array(
        list(map(choice.shares, coefficients[likelihood.structure.places[SELECTION]]))
    )
    used = np.concatenate([chunk.case for chunk in choice.chunks])
    return states * (used - expected), states * expected


def switch_scores(likelihood: Likelihood, coefficients: Array) -> Scores:
    """What each fix says about the coefficients of the transitions; 0 for all others."""
    structure, chain = likelihood.structure, likelihood.chain
    known = chain.table.complete(structure.transitions.design.columns)
    residuals = row_scores(likelihood, structure.transitions, known, coefficients)[0]
    by_row = residuals[:, None] * likelihood.matrices[TRANSITIONS]
    values = np.zeros((structure.size, len(chain.real)))
    values[structure.places[TRANSITIONS]] = by_row[:, :, chain.real]
    return Scores(chain.fixes, np.ones(len(chain.real)), values)
