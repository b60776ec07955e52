"""The correction of a pooled model's habitat effects, and the uncertainty that it adds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..behaviour.model import Model
from ..fitting.estimates import as_table
from ..inference.attenuation import (
    Correction,
    DrawnSteps,
    Refit,
    averaged_over_tracks,
    followers,
)
from ..inference.result import Inference
from ..landscape.landscape import Landscape
from ..report.attenuation import TABLE
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.blurred import averaged_over_places
from ..selection.controls import usual_controls
from ..statespace.smooth import Smoothed
from .kinds import Fitted, kind_of

# The standard error of the lost information, as a share: it rests on the walk and the errors' size.
# A size that the track alone must tell is off by about a sixth, and its square by a third.
_DOUBT, _DOUBT_IF_GUESSED = 0.2, 0.4
_TRUSTED_FROM = 0.5  # share of an effect's information that the error left
_MOST_SCORES, _MOST_STEPS = 10_000_000, 100_000
_FEWEST_CONTROLS = 63
_STEP_KEY = ["animal", "time"]
_RUN = 500  # consecutive steps that are kept or left out together
_UNRELATED, _LONGEST_REACH = 0.05, 60  # a correlation of drawn positions; steps


class Summary(NamedTuple):
    """Of one drawn track, for the habitat coefficients."""

    steps: Array  # (steps, 1 + habitat): each one's weight and scores; NaN if it was dropped
    information: Array


@dataclass(frozen=True)
class Scorer:
    """Keeps of a drawn track what the correction needs. It may travel to another process.

    The scores of few controls are noisy, which would pass for location error. The `chosen` steps
    are then fitted again under a `denser` model.
    """

    chosen: Array  # marks rows of the track
    following: Array
    denser: Model | None
    penalty: Array
    landscape: Landscape

    def refit(self, model: Model, fixes: pd.DataFrame, journal: Journal) -> Refit | None:
        fixes = fixes[self.chosen] if self.denser else fixes
        refit = kind_of(model).refit
        return refit(self.denser or model, self.penalty, fixes, self.landscape, journal)

    def __call__(self, refit: Refit, fixes: pd.DataFrame, journal: Journal) -> Summary:
        steps = pd.MultiIndex.from_frame(fixes.loc[self.chosen, _STEP_KEY])
        summary = np.full((len(steps), 1 + self.following.shape[1]), np.nan, np.float32)
        if len(steps):
            again = self.refit(self.denser, fixes, journal) if self.denser else None
            scores = (again or refit).scores()
            at = steps.get_indexer(pd.MultiIndex.from_frame(scores.steps[_STEP_KEY]))
            summary[at[at >= 0]] = np.c_[scores.weights, scores.values.T @ self.following][at >= 0]
        information = refit.information() + self.penalty
        return Summary(summary, self.following.T @ information @ self.following)


def scorer_for(fitted: Fitted, positions: int, draws: int, landscape: Landscape) -> Scorer:
    """An RSF needs no scores, so none of its positions is chosen."""
    model = fitted.model
    fit = fitted.fit
    habitat = _habitat_places(fitted)
    most, denser = min(_MOST_SCORES // (draws * (len(habitat) + 1)), _MOST_STEPS), None
    if model.moves and not model.state_names:
        (step_model,) = model.state_models()
        controls = step_model.settings.n_controls or usual_controls(positions)
        if controls < _FEWEST_CONTROLS:
            settings = replace(step_model.settings, n_controls=_FEWEST_CONTROLS)
            denser = replace(step_model, settings=settings)
    chosen = (np.arange(positions) // _RUN % (1 + positions // max(most, _RUN)) == 0) & model.moves
    following = followers(fit.covariance, habitat) * ~fit.flat[:, None]
    return Scorer(chosen, following, denser, fit.penalty, landscape)


def habitat_terms(fitted: Fitted) -> dict[str, Array]:
    """The terms to correct, and the places of their coefficients."""
    terms = kind_of(fitted.model).located_terms(fitted.model)
    return {term: at for term, at in terms.items() if not fitted.fit.flat[at].any()}


def _habitat_places(fitted: Fitted) -> Array:
    return np.concatenate(list(habitat_terms(fitted).values()))


def apply_correction(
    fitted: Fitted,
    pooled: Inference,
    smoothed: Smoothed,
    scorer: Scorer,
    summaries: list[Summary],
    journal: Journal,
) -> Fitted:
    """`summaries` are the scorer's, one for each drawn track."""
    terms = habitat_terms(fitted)
    habitat = _habitat_places(fitted)
    try:
        if not fitted.model.moves:
            (rsf,) = fitted.model.state_models()
            correction = averaged_over_places(
                rsf, fitted.fit, habitat, smoothed, scorer.landscape, journal
            )
        else:
            correction = _over_tracks(fitted, pooled, smoothed, scorer, summaries, journal.aside())
    except MoveHabError as error:
        raise MoveHabError(
            f"The habitat effects cannot be corrected for the location error. {error} Or turn "
            "CORRECT_ATTENUATION off, for estimates that lie too near zero."
        ) from error
    doubt = _DOUBT_IF_GUESSED if smoothed.guessed_errors else _DOUBT
    inference = _with_correction(pooled, correction, habitat, scorer.following, doubt)
    shares = dict(zip(habitat.tolist(), correction.kept.tolist(), strict=True))
    kept = {term: np.mean([shares[one] for one in at]) for term, at in terms.items()}
    if faint := [term for term, share in kept.items() if share < _TRUSTED_FROM]:
        journal.warn(
            f"The location error hides over {1 - _TRUSTED_FROM:.0%} of the information on "
            f"{listed(faint, 6)}, so the correction is rough. Use a covariate "
            "of coarser grain, such as mean(layer, radius)."
        )
    if smoothed.parameters.error_scale_m.notna().any():
        journal.note(
            "The size of the location errors was estimated from the track, which makes the "
            "correction less sure. Give ERROR_FIELD if you know the size."
        )
    rows = [
        one.term_row(term, fitted.fit, at)
        for term, at in terms.items()
        for one in (pooled, inference)
    ]
    table = as_table(rows).assign(fit=["uncorrected", "corrected"] * len(terms))
    table = table[["term", "fit", "estimate", "se", "lower", "upper"]]
    tables = fitted.tables | {TABLE: table.assign(information_kept=table.term.map(kept))}
    return kind_of(fitted.model).with_inference(replace(fitted, tables=tables), inference)


def _over_tracks(
    fitted: Fitted,
    pooled: Inference,
    smoothed: Smoothed,
    scorer: Scorer,
    summaries: list[Summary],
    journal: Journal,
) -> Correction:
    fit = fitted.fit
    following = scorer.following
    habitat = _habitat_places(fitted)
    start, share = pooled.coefficients[habitat], scorer.chosen.mean()
    stacked = np.array([summary.steps for summary in summaries])
    one, other = (smoothed.draw(fitted.model.settings.seed, number) for number in range(2))
    weights = np.nan_to_num(stacked[:, :, 0]).mean(axis=0) / share
    drawn = DrawnSteps(stacked[:, :, 1:], weights, _reach(one, other))
    refit, scale = scorer.refit(fitted.model, one, journal), 1 / share if scorer.denser else 1
    precision = np.mean([summary.information for summary in summaries], axis=0)

    def profile(values: Array) -> tuple[Array, Array]:
        journal.tick()
        if refit is None or refit.objective is None:
            return precision @ (start - values), precision
        coefficients = pooled.coefficients + following @ (values - start)
        _, score, information = refit.objective(coefficients)
        score = scale * score - fit.penalty @ coefficients
        return following.T @ score, following.T @ (scale * information + fit.penalty) @ following

    return averaged_over_tracks(drawn, start, profile)


def _with_correction(
    pooled: Inference, correction: Correction, habitat: Array, following: Array, doubt: float
) -> Inference:
    """Other coefficients follow the habitat ones, in their values and in their errors."""
    change = correction.coefficients - pooled.coefficients[habitat]
    shift, reach = following @ change, following @ correction.scaling(1) @ change
    scaling = np.eye(len(shift))
    scaling[:, habitat] += following @ (correction.scaling(0.5) - np.eye(len(habitat)))
    covariance = scaling @ pooled.covariance @ scaling.T
    covariance += (doubt**2 + correction.noise**2) * np.outer(reach, reach)
    growth = np.sqrt(np.diag(covariance) / np.diag(pooled.covariance))
    return replace(
        pooled,
        coefficients=pooled.coefficients + shift,
        covariance=covariance,
        errors={at: float(error * growth[at]) for at, error in pooled.errors.items()},
        method=f"{pooled.method} Habitat effects were corrected for attenuation by averaging "
        "the likelihood over the true locations, and their errors were widened for the "
        "information lost (Louis 1982).",
    )


def _reach(one: pd.DataFrame, other: pd.DataFrame) -> int:
    """Over how many steps two drawn tracks keep apart alike; a step also has the two before it."""
    apart = (one.x - other.x + 1j * (one.y - other.y)).to_numpy()
    for lag in range(1, _LONGEST_REACH):
        if np.vdot(apart[lag:], apart[:-lag]).real <= _UNRELATED * np.vdot(apart, apart).real:
            break
    return lag + 2
