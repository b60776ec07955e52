"""Location error carried into a model: fit it to several possible tracks, and pool (Rubin 1987)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..behaviour.decode import chain_for
from ..behaviour.fit import BehaviourResult
from ..behaviour.model import Model
from ..design.annotate import tracked_names
from ..design.table import Table
from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from ..settings import Behaviour, Selection, Smoothing
from ..settings.pairs import entries
from ..statespace.smooth import smooth_track
from ..tracks.steps import with_movement
from .attenuation import Scorer, Summary, apply_correction, habitat_terms, scorer_for
from .kinds import MODEL_KINDS, Fitted, kind_of


class Pooling(NamedTuple):
    mean: Array
    covariance: Array
    dof: Array  # of the t distribution
    error_share: Array  # of each coefficient's variance, that due to location error


def rubin(draws: Array, within: Array, dof: Array) -> Pooling:
    """`draws` is (tracks, coefficients); the covariance `within` and `dof` are one track's."""
    between = np.atleast_2d(np.cov(draws.T)) * (1 + 1 / len(draws))
    total = within + between
    share = np.diag(between) / np.diag(total)
    pooled_dof = 1 / (share**2 / (len(draws) - 1) + (1 - share) ** 2 / dof + 1e-9)
    return Pooling(draws.mean(axis=0), total, pooled_dof, share)


def fit_with_error(
    fixes: pd.DataFrame,
    landscape: Landscape,
    smoothing: Smoothing,
    settings: Behaviour | Selection,
    journal: Journal,
) -> Fitted:
    """The fit to the most likely track settles the design, the states and the test.

    The draws give the estimates, and add their spread to its uncertainty. Habitat effects are
    then corrected for their attenuation.
    """
    kind, count = MODEL_KINDS[type(settings)], smoothing.n_draws
    if len(landscape.barriers) and not (isinstance(settings, Selection) and settings.kind.moves):
        raise MoveHabError("BARRIERS are for step models. Use METHOD=issf or ssf, or remove them.")
    _refuse_company(settings, landscape)
    walking = journal.part(0, 0.2, "Fitting the walk")
    smoothed = smooth_track(fixes, landscape.frame, smoothing, walking)
    fitted = kind.fit(smoothed.track, landscape, settings, journal.part(0.2, 0.5))

    drawing = journal.part(0.5, 0.9, "Fitting the drawn tracks")
    tracks = (smoothed.draw(settings.seed, number) for number in range(count))
    scorer = None
    if smoothing.correct_attenuation and habitat_terms(fitted):
        scorer = scorer_for(fitted, len(smoothed.track), count, landscape)
    refit = partial(_refit, fitted.model, fitted.fit.penalty, scorer, landscape, drawing.aside())
    draws = [draw for draw in run_all(refit, tracks, journal.executor) if draw is not None]
    journal.drop(count - len(draws), "drawn tracks", "the model could not be fitted to them")
    if len(draws) < max(2, count / 2):
        raise MoveHabError(
            f"The model could be fitted to only {len(draws)} of {count} drawn tracks: the "
            "location error swamps the steps. Use a longer INTERVAL or a simpler model."
        )

    fitted = _with_drawn_track(fitted, smoothed.draw(settings.seed, 0), landscape, journal.aside())
    tested = fitted.inference
    pooling = rubin(
        np.array([coefficients for coefficients, _ in draws]), tested.covariance, tested.dof
    )
    added = np.diag(pooling.covariance - tested.covariance)
    typical_share = np.median(pooling.error_share[~fitted.fit.flat])
    journal.note(
        f"Location error makes up {typical_share:.0%} of a typical coefficient's variance."
    )
    inference = replace(
        tested,
        coefficients=pooling.mean,
        covariance=pooling.covariance,
        dof=pooling.dof,
        errors={at: float(np.sqrt(error**2 + added[at])) for at, error in tested.errors.items()},
        method=f"{tested.method} They were pooled by Rubin's rules over {len(draws)} tracks "
        "drawn from the smoother.",
    )
    if scorer is None:
        return kind.with_inference(fitted, inference)
    summaries = [summary for _, summary in draws if summary is not None]
    correcting = journal.part(0.9, 1, "Undoing the attenuation")
    return apply_correction(fitted, inference, smoothed, scorer, summaries, correcting)


def _with_drawn_track(
    fitted: Fitted, fixes: pd.DataFrame, landscape: Landscape, journal: Journal
) -> Fitted:
    """For the report, where the pooled model would not match the smoothed track's steps."""
    if isinstance(fitted, BehaviourResult):
        return replace(fitted, drawn=chain_for(fitted.model, fixes, landscape, journal))
    steps = with_movement(fixes, landscape.frame).dropna(subset="turn_angle")
    return replace(fitted, drawn=Table.of(steps)) if fitted.model.moves else fitted


def _refuse_company(settings: Behaviour | Selection, landscape: Landscape) -> None:
    formulas, pulled = [settings.formula], False
    if isinstance(settings, Behaviour):
        example = "step_length.mean ~ forest"
        written = entries(settings.observation_formulas, "~", "OBSERVATION_FORMULAS", example)
        formulas, pulled = [*formulas, *written.values()], settings.group_pull
    if pulled or any(landscape.company.among(tracked_names(one, False)) for one in formulas):
        raise MoveHabError(
            "Memory and other animals cannot be fitted with location error, since each drawn "
            "place depends on later fixes. Leave them out, or fit the model to precise fixes."
        )


def _refit(
    model: Model,
    penalty: Array,
    scorer: Scorer | None,
    landscape: Landscape,
    journal: Journal,
    fixes: pd.DataFrame,
) -> tuple[Array, Summary | None] | None:
    """The coefficients, and what the correction needs to know of this track."""
    try:
        refit = kind_of(model).refit(model, penalty, fixes, landscape, journal)
        if refit is None:
            return None
        return refit.coefficients, scorer(refit, fixes, journal) if scorer else None
    except MoveHabError:
        return None
