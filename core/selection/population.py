"""From animals to the population: own fits, their mean, robust errors and random slopes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..design.design import Design
from ..fitting import penalties as tuning
from ..fitting.newton import Fit, Pass, head_start, maximise
from ..fitting.penalties import Penalty
from ..inference.animals import jackknife
from ..inference.result import Inference
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from .likelihood import Problem


def _require_animals(problem: Problem, fewest: int, what: str) -> int:
    count = len(problem.animals)
    if count < fewest:
        raise MoveHabError(
            f"Too few animals for {what}: there are {count}, and it takes at least {fewest}. "
            "Leave POPULATION at auto, and remove re() from the formula."
        )
    return count


def individual_fits(problem: Problem, design: Design, pooled: Fit, journal: Journal) -> list[Fit]:
    """Each animal alone, with the smoothness of the pooled fit."""
    fit = partial(_fit_alone, pooled=pooled, penalties=design.penalties())
    each = (problem.of_animal(at, pooled.coefficients) for at in range(len(problem.animals)))
    return run_all(fit, each, journal.executor)


def _fit_alone(alone: Problem, pooled: Fit, penalties: list[Penalty]) -> Fit:
    start, scale = pooled.coefficients.copy(), np.diag(pooled.information)
    if (unused := alone.never_used() & (np.diag(pooled.penalty) == 0) & (scale > 0)).any():
        start[unused] -= head_start(np.diag(alone(start).information)[unused], scale[unused])
    return maximise(alone, start, penalties, pooled.strengths, scale=scale)


def two_step(problem: Problem, fits: list[Fit]) -> tuple[Inference, Array]:
    """The plain mean of the finite estimates, and the coefficients that rest on one animal."""
    _require_animals(problem, 2, "a mean over animals")
    finite = ~np.array([fit.flat for fit in fits])
    counts = finite.sum(axis=0)
    if not counts.all():
        raise MoveHabError(
            f"No animal has a finite estimate of '{problem.labels[counts.argmin()]}', so there is "
            "no mean. Remove the term, or set POPULATION to auto."
        )
    each = np.array([fit.coefficients for fit in fits])
    mean = np.sum(each * finite, axis=0) / counts
    spread = (each - mean) * finite / np.sqrt(counts * np.maximum(counts - 1, 1))
    method = "Estimates are means of the animals' own; intervals reflect how the animals differ."
    lone = np.diag([fits[animal].covariance[at, at] for at, animal in enumerate(finite.argmax(0))])
    covariance = spread.T @ spread + lone * (counts < 2)
    return Inference(mean, covariance, np.maximum(counts - 1.0, 1), method), counts < 2


def robust(problem: Problem, fit: Fit, corrected: bool) -> tuple[Inference, Array]:
    """A sandwich over animals or, corrected, the jackknife; and what rests on one animal."""
    _require_animals(problem, 2, "robust errors")
    _, scores, informations = problem.by_animal(fit.coefficients)
    if corrected:
        return jackknife(fit, scores, informations)
    shifts = scores @ fit.covariance
    method = "Standard errors are cluster-robust by animal, without a small-sample correction."
    return replace(Inference.naive(fit, method), covariance=shifts.T @ shifts), fit.flat


def random_slopes(
    problem: Problem, design: Design, pooled: Fit, ml: bool
) -> tuple[Fit, Inference, dict[str, float]]:
    """Independent normal slopes by animal: the fit, the population's part of it, and their SDs."""
    count = _require_animals(problem, 3, "a random slope")
    size = len(problem.labels)
    varying = np.flatnonzero(design.mask(block for block in design.blocks if block.term.random))
    # Where each animal's deviations stand in the long vector: (animals, varying).
    places = size + np.arange(len(varying) * count).reshape(len(varying), count).T

    def objective(coefficients: Array) -> Pass:
        each = np.tile(coefficients[:size], (count, 1))
        each[:, varying] += coefficients[places]
        values, scores, informations = problem.by_animal(each)
        score = np.zeros(len(coefficients))
        information = np.zeros((len(coefficients),) * 2)
        source = np.append(np.arange(size), varying)
        for animal_columns, animal_score, animal_information in zip(
            places, scores, informations, strict=True
        ):
            target = np.append(np.arange(size), animal_columns)
            score[target] += animal_score[source]
            information[np.ix_(target, target)] += animal_information[np.ix_(source, source)]
        return Pass(float(values.sum()), score, information)

    penalties = design.penalties() + [Penalty(columns, [np.eye(count)]) for columns in places.T]
    start = np.append(pooled.coefficients, np.zeros(places.size))
    tuner = tuning.maximum_likelihood if ml else tuning.fellner_schall
    fit = maximise(objective, start, penalties, tuner=tuner).checked(problem.labels)
    target = (fit.information + fit.penalty) @ fit.coefficients
    extra = tuning.variance_from_strengths(penalties, fit.strengths, fit.information, target, ml)
    dof = np.full(size, np.inf)
    dof[varying] = np.inf if ml else count - 1
    method = (
        f"Slopes vary among the {count} animals as normal random effects "
        f"({'maximum likelihood, normal' if ml else 'REML, t'} intervals)."
    )
    covariance = (fit.covariance + extra)[:size, :size]
    spreads = fit.strengths[-len(varying) :] ** -0.5
    named = {problem.labels[at]: float(sd) for at, sd in zip(varying, spreads, strict=True)}
    each = np.tile(fit.coefficients[:size], (count, 1))
    each[:, varying] += fit.coefficients[places]
    slopes = _laplace_slopes(problem, each, varying, spreads, np.sqrt(np.diag(pooled.covariance)))
    pull = np.zeros(len(start))
    pull[:size], pull[places] = slopes.sum(axis=0), slopes[:, varying]
    population = (fit.coefficients + fit.covariance @ pull)[:size]
    return fit, Inference(population, covariance, dof, method), named


def _laplace_slopes(
    problem: Problem, each: Array, varying: Array, spreads: Array, units: Array
) -> Array:
    """(animals, coefficients) slopes of Laplace's -log|curvature| / 2, which the mode ignores."""

    def volume(coefficients: Array) -> Array:
        curvature = problem.by_animal(coefficients).informations[:, varying][:, :, varying]
        return -np.linalg.slogdet(curvature + np.diag(spreads**-2))[1] / 2

    here, steps = volume(each), 0.01 * units
    return np.array([volume(each + step) - here for step in np.diag(steps)]).T / steps
