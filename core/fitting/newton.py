"""One penalised Newton solver, for any concave log-likelihood."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..runtime.errors import MoveHabError, listed
from ..runtime.types import Array
from .penalties import Penalty, Tuner, balance_strengths, fellner_schall, inverse, total

_RIDGE = 1e-11  # of the first information: moves no estimate, but keeps every step finite
_FLAT = 1e-3  # a coefficient whose variance owes this share to the ridge has no finite estimate
_TUNING_STEPS = 40
_MOST_STEPS = 150
# In log weights, after a step that went too far; it doubles with each that does not. Where a small
# place holds most fixes, as a nest does, Newton's steps would swing ever wider.
_SAFE_STEP = 4.0


class Pass(NamedTuple):
    """One pass over the rows, at some coefficients."""

    log_likelihood: float
    score: Array  # (coefficients,)
    information: Array  # (coefficients, coefficients)


Objective = Callable[[Array], Pass]


@runtime_checkable
class OfColumns(Protocol):
    """An objective that knows how far a step of each coefficient can move a row's log weight."""

    @property
    def column_ranges(self) -> Array: ...


@dataclass(frozen=True)
class Fit:
    """`flat` marks coefficients without a finite estimate; `aliased`, those flat from the start."""

    coefficients: Array
    covariance: Array  # (coefficients, coefficients), like the next two matrices
    log_likelihood: float
    information: Array  # of the data alone
    penalty: Array
    strengths: Array  # one for each matrix of the penalties
    flat: Array
    aliased: Array

    @property
    def edf(self) -> Array:
        """Each coefficient's effective degrees of freedom."""
        return 1 - np.sum(self.covariance * self.penalty, axis=1)

    @property
    def aic(self) -> float:
        return 2 * float(self.edf.sum() - self.log_likelihood)

    def checked(self, labels: Sequence[str]) -> Fit:
        """Itself, if every coefficient has a finite estimate."""
        names = np.array([*labels, *["random slopes"] * (len(self.flat) - len(labels))])
        if self.aliased.sum() == 1:
            raise MoveHabError(
                f"{listed(names[self.aliased])} is constant: it does not differ between used and "
                "available places, so its effect cannot be estimated. Remove it from the model."
            )
        if self.aliased.any():
            raise MoveHabError(
                f"{listed(names[self.aliased])} are constant or collinear: one can be computed "
                "from the others, so their effects cannot be told apart. Remove one of them."
            )
        if self.flat.any():
            # Once the places are separated every term is flat, but only the cause runs far.
            reach = (
                self.flat * np.abs(self.coefficients) / np.sqrt(np.abs(np.diag(self.covariance)))
            )
            raise MoveHabError(
                f"The fit does not converge: {listed(names[reach >= 0.2 * reach.max()])} "
                "separates the used places "
                "from the available ones completely, so it has no finite estimate. Remove the "
                "term, merge rare classes, or add data."
            )
        return self


def with_penalty(objective: Objective, penalty: Array) -> Objective:
    """Less a quadratic penalty whose strength is settled."""

    def penalised_objective(coefficients: Array) -> Pass:
        value, score, information = objective(coefficients)
        pull = penalty @ coefficients
        return Pass(value - coefficients @ pull / 2, score - pull, information + penalty)

    return penalised_objective


def head_start(information: Array, scale: Array) -> Array:
    """How far down to start classes that were never used, given their information so far.

    Each step would take them one further, until the ridge holds them some twenty steps on.
    """
    return np.log(np.maximum(information / (100 * _RIDGE * scale), 1))


def maximise(
    objective: Objective,
    start: Array,
    penalties: Sequence[Penalty] = (),
    strengths: Array | None = None,
    tuner: Tuner = fellner_schall,
    scale: Array | None = None,
) -> Fit:
    """The strengths are tuned unless given. `scale` is a typical information per coefficient."""
    estimate = np.array(start, float)
    size = len(start)
    value, score, information = objective(estimate)
    if not np.isfinite(value + information.sum()):
        raise MoveHabError(
            "A term of the formula is infinite or too large for some rows. Rescale the "
            "covariate, or use lower powers."
        )
    scale = np.diag(information) if scale is None else scale
    tuning = _TUNING_STEPS if strengths is None and penalties else 0
    strengths = balance_strengths(penalties, information) / 10 if strengths is None else strengths
    scale = (
        scale + np.diag(total(penalties, balance_strengths(penalties, information), size)) * 1e-6
    )
    ridge = np.where(scale > 0, _RIDGE * scale, 1.0)
    aliased, reach = None, np.inf
    for number in range(_MOST_STEPS):
        if 0 < number < tuning:
            target = information @ estimate + score
            strengths = tuner(penalties, strengths, information + np.diag(ridge), target)
        penalty = total(penalties, strengths, size)
        whole = penalty + np.diag(ridge)
        covariance = inverse(information + whole)
        flat = ~(np.abs(np.diag(covariance)) * ridge < _FLAT)
        aliased = flat if aliased is None else aliased
        gradient = score - whole @ estimate
        step = covariance @ gradient
        if step @ gradient < (1e-6 if tuning else 1e-11) and (number or not tuning):
            return Fit(
                estimate + step, covariance, value, information, penalty, strengths, flat, aliased
            )
        floor = value - estimate @ whole @ estimate / 2
        reach *= 2
        for _ in range(60):
            if np.isfinite(reach) and isinstance(objective, OfColumns):
                step = step / max(np.max(np.abs(step) * objective.column_ranges) / reach, 1)
            trial = estimate + step
            at_trial = objective(trial)
            if at_trial[0] - trial @ whole @ trial / 2 >= floor - 1e-11 * abs(floor):
                break
            step, reach = step / 3, _SAFE_STEP
        else:
            break
        estimate, (value, score, information) = trial, at_trial
    raise MoveHabError(
        "The fit does not converge. A covariate may have extreme values or separate used from "
        "available places. Simplify the formula, or transform the covariate."
    )
