"""Checks of a hidden Markov model: forecasts of left-out data, and pseudo-residuals."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from ..behaviour.chain import Chain
from ..behaviour.decode import RESIDUAL
from ..behaviour.likelihood import Likelihood
from ..behaviour.model import BehaviourModel, Structure
from ..behaviour.search import climb
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from .check import Check, log_score_check


def _forecasts(structure: Structure, coefficients: Array, chain: Chain, journal: Journal) -> Array:
    """Each fix's log density, given the fixes before it."""
    likelihood = Likelihood(structure, chain, journal)
    emissions = likelihood.evaluate(coefficients).log_emissions
    forecast = likelihood.smoothed(coefficients).forecast
    return special.logsumexp(emissions, axis=0, b=forecast)[chain.real]


def _gains(
    model: BehaviourModel, refit: bool, journal: Journal, chains: tuple[Chain, Chain]
) -> Array:
    training, held = chains
    coefficients = model.coefficients
    if refit:
        coefficients = climb(
            Likelihood(model.structure, training, journal), coefficients
        ).coefficients
    # The first state of the fitted tracks says nothing about that of other tracks.
    structure = replace(model.structure, stationary=True)
    single = Likelihood(replace(structure.without_covariates(), states=1), training, journal)
    plain = climb(single, single.guess(np.ones((1, single.rows)), np.zeros(0))).coefficients
    ours = _forecasts(structure, coefficients[: structure.size], held, journal)
    return ours - _forecasts(single.structure, plain, held, journal)


def forecast_check(
    model: BehaviourModel,
    chain: Chain,
    test: Chain | None,
    fold: Array,
    fold_names: Array,
    blocks: Array,
    journal: Journal,
) -> Check:
    if test is not None:
        gains = _gains(model, False, journal, (chain, test))
    else:
        pairs = (
            (chain.of_fixes(fold != k), chain.of_fixes(fold == k)) for k in range(fold.max() + 1)
        )
        gains = np.empty(len(fold))
        by_fold = run_all(partial(_gains, model, True, journal), pairs, journal.executor)
        gains[np.argsort(fold, kind="stable")] = np.concatenate(by_fold)
    return log_score_check(gains, fold_names[fold], blocks, "a model with one state", "step")


def residual_quantiles(model: BehaviourModel, decoded: pd.DataFrame) -> pd.DataFrame:
    tables = []
    for stream in model.structure.streams:
        values = decoded[stream.name + RESIDUAL].dropna()
        shares = special.ndtr(np.linspace(-1, 1, 41) * special.ndtri(1 - 1 / (len(values) + 2)))
        quantiles = {
            "expected": special.ndtri(shares),
            "residual": values.quantile(shares).to_numpy(),
        }
        tables.append(pd.DataFrame({"stream": stream.name, **quantiles}))
    return pd.concat(tables, ignore_index=True)


def residual_check(model: BehaviourModel, decoded: pd.DataFrame) -> Check:
    """Kolmogorov's test of normality and a test of lag-1 correlation, for each stream."""
    tests = {}
    for stream in model.structure.streams:
        values = decoded[stream.name + RESIDUAL]
        shares = np.sort(special.ndtr(values.dropna()))
        count = len(shares)
        if count > 2 and not stream.family.support.discrete:
            distance = np.abs(shares - (np.arange(count) + 0.5) / count).max() + 0.5 / count
            tests[f"the distribution of '{stream.name}'"] = special.kolmogorov(
                distance * count**0.5
            )
        correlation = np.nan_to_num(values.autocorr())
        tests[f"the autocorrelation of '{stream.name}'"] = 2 * special.ndtr(
            -abs(correlation) * count**0.5
        )
    worst = min(tests, key=lambda name: tests[name])
    p = float(min(1, tests[worst] * len(tests)))
    return Check(
        "Pseudo-residuals",
        "smallest adjusted p",
        p,
        p >= 0.05,
        f"The weakest point is {worst} (p = {p:.2g}). Under a right model the residuals are normal "
        "and independent, and follow the diagonal. A p below 0.05 calls for another distribution "
        "or state, though with thousands of steps even a harmless misfit shows.",
        residual_quantiles(model, decoded),
    )
