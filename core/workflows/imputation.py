"""Location error carried into a model: fit it to several possible tracks, and pool (Rubin 1987)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..behaviour import estimates as state_table
from ..behaviour.decode import chain_for
from ..behaviour.fit import BehaviourResult, fit_hmm, ordered
from ..behaviour.likelihood import Likelihood
from ..behaviour.model import Model
from ..behaviour.search import calmed, climb, is_sound
from ..inference.radii import radius_rows
from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from ..selection.analysis import analyse, sample_for
from ..selection.fit import SelectionResult, estimates, refit, support_of, with_corrected
from ..selection.model import SelectionModel
from ..settings import Behaviour, Selection, Smoothing
from ..statespace.smooth import Smoothed, smooth_track


def rubin(draws: Array, within: Array, freedom: Array) -> tuple[Array, Array, Array, Array]:
    """The mean, its covariance, its degrees of freedom, and the share of variance due to error.

    `draws` is (tracks, coefficients); `within` and `freedom` are those of one track.
    """
    between = np.atleast_2d(np.cov(draws.T)) * (1 + 1 / len(draws))
    total = within + between
    share = np.diag(between) / np.diag(total)
    pooled_freedom = 1 / (share**2 / (len(draws) - 1) + (1 - share) ** 2 / freedom + 1e-9)
    return draws.mean(axis=0), total, pooled_freedom, share


def _refit(
    model: Model, penalty: Array, landscape: Landscape, journal: Journal, fixes: pd.DataFrame
) -> Array | None:
    """The coefficients of the same design, and for an HMM the same states, on another track."""
    try:
        if isinstance(model, SelectionModel):
            sample = sample_for(model, fixes, landscape, journal)
            pooled = refit(sample, model.design, model.settings, journal)
            return pooled.fit.checked(pooled.problem.labels).coefficients
        likelihood = Likelihood(
            model.structure, chain_for(model, fixes, landscape, journal), journal
        )
        optimum = climb(likelihood, model.coefficients, penalty)
        if not is_sound(likelihood, optimum):
            return None
    except MoveHabError:
        return None
    values = ordered(likelihood, calmed(likelihood, optimum.coefficients))
    for predictor in model.structure.predictors:  # a mean turn of pi and one of -pi are the same
        if predictor.link == "angle" and predictor.kind == "linear":
            at = model.structure.places[predictor.name]
            values[at] -= 2 * np.pi * np.round((values[at] - model.coefficients[at]) / (2 * np.pi))
    return values


def fit_with_error(
    fixes: pd.DataFrame,
    landscape: Landscape,
    smoothing: Smoothing,
    settings: Behaviour | Selection,
    journal: Journal,
) -> SelectionResult | BehaviourResult:
    """The fit to the most likely track settles the design, the states and the test.

    The draws give the estimates, and add their spread to its uncertainty.
    """
    smoothed = smooth_track(
        fixes, landscape.frame, smoothing, journal.part(0, 0.2, "Fitting the walk")
    )
    result: SelectionResult | BehaviourResult
    if isinstance(settings, Behaviour):
        result = fit_hmm(smoothed.track, landscape, settings, journal.part(0.2, 0.5))
    else:
        result = analyse(smoothed.track, landscape, settings, journal.part(0.2, 0.5))
    return _pool(
        result,
        smoothed,
        landscape,
        smoothing.n_draws,
        journal.part(0.5, 1, "Fitting the drawn tracks"),
    )


def _pool(
    result: SelectionResult | BehaviourResult,
    smoothed: Smoothed,
    landscape: Landscape,
    count: int,
    journal: Journal,
) -> SelectionResult | BehaviourResult:
    model = result.model
    if not 2 <= count <= 1000:
        raise MoveHabError(f"N_DRAWS is {count}. Ask for 2 to 1,000; 20 is usual.")
    tracks = (smoothed.draw(model.settings.seed, number) for number in range(count))
    found = run_all(
        partial(_refit, model, result.fit.penalty, landscape, journal.aside()),
        tracks,
        journal.executor,
    )
    draws = [draw for draw in found if draw is not None]
    journal.drop(count - len(draws), "drawn tracks", "the model could not be fitted to them")
    if len(draws) < max(2, count / 2):
        raise MoveHabError(
            f"The model could be fitted to only {len(draws)} of {count} drawn tracks: the "
            "location error swamps the steps. Use a longer INTERVAL or a simpler model."
        )
    fit, tested = result.fit, result.inference
    values, covariance, freedom, share = rubin(np.array(draws), tested.covariance, tested.freedom)
    added = np.diag(covariance - tested.covariance)
    journal.note(
        f"Location error makes up {np.median(share[~fit.flat]):.0%} of a typical coefficient's "
        "variance."
    )
    inference = replace(
        tested,
        coefficients=values,
        covariance=covariance,
        freedom=freedom,
        errors={at: float(np.sqrt(error**2 + added[at])) for at, error in tested.errors.items()},
        method=f"{tested.method} They were pooled by Rubin's rules over {len(draws)} tracks "
        "drawn from the smoother.",
    )
    if isinstance(result, BehaviourResult):
        structure = result.model.structure
        pooled = replace(
            result.model,
            coefficients=values,
            covariance=covariance,
            estimates=state_table.estimates(structure, fit, inference) + radius_rows(model.radii),
            inference=inference.method,
            support=state_table.support_of(structure, fit, inference),
        )
        return replace(result, model=pooled, inference=inference)
    design, size = result.model.design, len(result.model.coefficients)
    chosen = replace(
        result.model,
        coefficients=values[:size],
        covariance=inference.tested_covariance[:size, :size],
        freedom=freedom[:size],
        estimates=estimates(design, fit, inference) + radius_rows(model.radii),
        inference=inference.method,
        support=support_of(design, fit, inference),
    )
    return replace(result, model=with_corrected(chosen), inference=inference)
