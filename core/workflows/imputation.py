"""Location error carried into a model: fit it to several possible tracks, and pool (Rubin 1987)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..behaviour import uncertainty
from ..behaviour.decode import chain_for
from ..behaviour.fit import BehaviourResult, fit_hmm, ordered
from ..behaviour.likelihood import Likelihood
from ..behaviour.model import BehaviourModel
from ..behaviour.search import calmed, climb, is_sound
from ..errors import MoveHabError
from ..fitting.estimates import critical
from ..fitting.newton import Fit
from ..journal import Journal
from ..landscape.landscape import Landscape
from ..parallel import run_all
from ..selection.analysis import analyse, sample_for
from ..selection.fit import SelectionResult, conclude, fit_design, form_of, with_corrected
from ..selection.inference import Inference, estimates
from ..selection.model import SelectionModel
from ..settings import Behaviour, Selection, Smoothing
from ..statespace.smooth import Smoothed, smooth_track
from ..types import Array

Draw = tuple[Array, Array, Array]  # coefficients, covariance, degrees of freedom


def rubin(draws: list[Draw]) -> tuple[Array, Array, Array, Array]:
    """The mean, its covariance, its degrees of freedom, and the share of variance due to error."""
    values, covariances, freedoms = (np.array(part) for part in zip(*draws, strict=True))
    between = np.atleast_2d(np.cov(values.T)) * (1 + 1 / len(draws))
    total = covariances.mean(axis=0) + between
    share = np.diag(between) / np.diag(total)
    freedom = 1 / (np.nan_to_num(share) ** 2 / (len(draws) - 1) + 1 / freedoms.min(axis=0))
    return values.mean(axis=0), total, freedom, share


def _refit(
    model: SelectionModel | BehaviourModel,
    landscape: Landscape,
    journal: Journal,
    fixes: pd.DataFrame,
) -> Draw | None:
    """The same design, and for an HMM the same states, on another track."""
    try:
        if isinstance(model, SelectionModel):
            sample = sample_for(model, fixes, landscape, journal)
            pooled = fit_design(sample, model.design, form_of(model.settings), journal)
            pooled.fit.checked(pooled.problem.labels)
            refitted = conclude(pooled, model.settings, landscape, journal).model
            return refitted.coefficients, refitted.covariance, refitted.freedom
        likelihood = Likelihood(
            model.structure, chain_for(model, fixes, landscape, journal), journal
        )
        found = climb(likelihood, model.coefficients)
        if not is_sound(likelihood, found):
            return None
        fit = uncertainty.finish(
            likelihood, ordered(likelihood, calmed(likelihood, found.coefficients))
        )
    except MoveHabError:
        return None
    values = fit.coefficients.copy()
    for own in model.structure.predictors:  # a mean turn of pi and one of -pi are the same
        if own.link == "angle" and own.kind == "linear":
            at = model.structure.places[own.name]
            values[at] -= 2 * np.pi * np.round((values[at] - model.coefficients[at]) / (2 * np.pi))
    return values, fit.covariance, np.where(fit.flat, 1e-9, 1e9)


def fit_with_error(
    fixes: pd.DataFrame,
    landscape: Landscape,
    smoothing: Smoothing,
    settings: Behaviour | Selection,
    journal: Journal,
) -> SelectionResult | BehaviourResult:
    """The fit to the most likely track settles the design and the states; the draws, the rest."""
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
    found = run_all(partial(_refit, model, landscape, journal.aside()), tracks, journal.executor)
    draws = [draw for draw in found if draw is not None]
    journal.drop(count - len(draws), "drawn tracks", "the model could not be fitted to them")
    if len(draws) < max(2, count / 2):
        raise MoveHabError(
            f"The model could be fitted to only {len(draws)} of {count} drawn tracks: the "
            "location error swamps the steps. Use a longer INTERVAL or a simpler model."
        )
    values, covariance, freedom, share = rubin(draws)
    method = (
        f"{model.inference} They were pooled by Rubin's rules over {len(draws)} tracks drawn from "
        "the smoother."
    )
    size, flat = len(values), freedom < 1e-6
    journal.note(
        f"Location error makes up {np.nanmedian(np.append(share[~flat], [])):.0%} of a typical "
        "coefficient's variance."
    )
    fit = Fit(
        values, covariance, np.nan, np.eye(size), np.zeros((size, size)), np.ones(0), flat, flat
    )
    if isinstance(result, BehaviourResult):
        widen = np.array([critical(max(own, 1.0)) / critical(np.inf) for own in freedom])
        fit = replace(fit, covariance=covariance * np.outer(widen, widen))
        rows = [
            row
            for row in uncertainty.estimates(result.model.structure, fit)
            if "sd(re(" not in row.term
        ]
        pooled = replace(
            result.model,
            coefficients=values,
            covariance=fit.covariance,
            estimates=rows,
            inference=method,
        )
        return replace(result, model=pooled)
    design = result.model.design
    rows = estimates(design, design.labels, fit, Inference(values, covariance, freedom, method))
    first = {row.term: row for row in result.model.estimates}
    rows = [
        replace(row, naive_se=own.naive_se, naive_p=own.naive_p, edf=own.edf, note=own.note)
        for row in rows
        for own in [first[row.term]]
    ]
    chosen = replace(
        result.model,
        coefficients=values,
        covariance=covariance,
        freedom=freedom,
        estimates=rows,
        inference=method,
    )
    return replace(result, model=with_corrected(chosen))
