"""The uncertainty that suits a selection model and its number of animals."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..fitting.estimates import Estimate
from ..fitting.newton import Fit
from ..inference import moved_test
from ..inference.animals import ENOUGH_ANIMALS, only_these
from ..inference.moves import MOVES
from ..inference.radii import Radius, allowing_for_search
from ..inference.result import Inference, curves_of
from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..settings import Selection
from . import lasso, population
from .decoys import against_decoys
from .folds import folds
from .likelihood import Problem
from .model import is_movement
from .moved import judge_selection, movable_columns, unmovable_reason
from .pooled import Pooled

_ONE_ANIMAL = "nearly all information on it comes from one animal"


@dataclass(frozen=True)
class Conclusion:
    """`spreads` are the SDs of random slopes; `tables` are for the report."""

    inference: Inference
    log_likelihood: float
    parameters: float
    spreads: list[Estimate] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    radii: list[Radius] = field(default_factory=list)


def infer(
    pooled: Pooled,
    individuals: list[Fit],
    settings: Selection,
    landscape: Landscape,
    journal: Journal,
    n_moves: int = MOVES,
) -> Conclusion:
    if pooled.design.learned:
        method = "A learner serves prediction, so nothing has an interval or a p-value."
        every = np.ones(len(pooled.fit.coefficients), bool)
        inference = Inference.naive(pooled.fit, method).without(every, "LEARNER only predicts")
        return Conclusion(inference, pooled.fit.log_likelihood, np.nan)
    given = _given_the_radii(pooled, individuals, settings, landscape, journal, n_moves)
    designs = [(pooled.design, np.arange(len(pooled.design.labels))[None])]
    inference, radii = allowing_for_search(given.inference, pooled.fit, pooled.profiles, designs)
    return replace(
        given, inference=inference, radii=radii, parameters=given.parameters + len(radii)
    )


def _given_the_radii(
    pooled: Pooled,
    individuals: list[Fit],
    settings: Selection,
    landscape: Landscape,
    journal: Journal,
    n_moves: int,
) -> Conclusion:
    if settings.lasso:
        inference, path = lasso_inference(pooled, journal)
        value, count = (
            pooled.problem(inference.coefficients).log_likelihood,
            inference.coefficients != 0,
        )
        return Conclusion(inference, value, float(count.sum()), tables={"lasso": path})
    conclusion, unjudged = _among_animals(pooled, individuals, settings)
    inference = conclusion.inference
    if settings.population in ("auto", "pooled") or not settings.textbook:
        inference, judged = _with_moved_tracks(
            pooled, inference, settings, landscape, journal, n_moves
        )
        unjudged = {at: reason for at, reason in unjudged.items() if at not in judged}
    inference = against_decoys(pooled, inference, landscape.company, journal)
    return replace(conclusion, inference=replace(inference, notes=inference.notes | unjudged))


def _among_animals(
    pooled: Pooled, individuals: list[Fit], settings: Selection
) -> tuple[Conclusion, dict[int, str]]:
    """Also the coefficients that have no valid test unless moved tracks give one, and why."""
    design, problem, fit, how = pooled.design, pooled.problem, pooled.fit, settings.population
    plain = Conclusion(
        Inference.naive(fit, only_these(len(problem.animals))),
        fit.log_likelihood,
        float(fit.edf.sum()),
    )
    lone = np.zeros(len(problem.labels), bool)
    if any(term.random for term in design.terms):
        mixed, inference, sds = population.random_slopes(problem, design, fit, "_ml" in how)
        spreads = [Estimate(f"sd(re({name}))", sd) for name, sd in sds.items()]
        random = np.flatnonzero(design.mask(b for b in design.blocks if b.term.random))
        shared = [] if pooled.sample.steps else np.setdiff1d(range(len(lone)), random).tolist()
        conclusion = Conclusion(inference, mixed.log_likelihood, float(mixed.edf.sum()), spreads)
        return conclusion, dict.fromkeys(shared, "without re() it would take fixes as independent")
    if how == "two_step":
        inference, lone = population.two_step(problem, individuals)
        plain = replace(plain, log_likelihood=problem(inference.coefficients).log_likelihood)
    elif how.startswith("robust") or (how == "auto" and len(problem.animals) >= ENOUGH_ANIMALS):
        inference, lone = population.robust(problem, fit, corrected=how != "robust_uncorrected")
    elif pooled.sample.steps:
        return plain, {}
    else:
        reasons = dict.fromkeys(
            range(len(design.labels), len(lone)),
            "an intercept only reflects the number of available points",
        )
        for block in design.blocks:
            reasons |= dict.fromkeys(
                np.r_[block.columns].tolist(), unmovable_reason(pooled.sample, block)
            )
        return plain, reasons
    inference = replace(inference, dof=np.where(lone, np.inf, inference.dof))
    unjudged = dict.fromkeys(np.flatnonzero(lone).tolist(), _ONE_ANIMAL)
    return replace(plain, inference=inference), unjudged


def _with_moved_tracks(
    pooled: Pooled,
    inference: Inference,
    settings: Selection,
    landscape: Landscape,
    journal: Journal,
    n_moves: int,
) -> tuple[Inference, set[int]]:
    """Also the coefficients that the moved tracks judged."""
    sample, design, fit = pooled.sample, pooled.design, pooled.fit
    if not movable_columns(sample, design, landscape):
        return inference, set()
    verdicts, confounded = judge_selection(pooled, landscape, settings.seed, journal, n_moves)
    places = np.arange(len(design.labels))[None]
    binding = np.ones(len(fit.coefficients), bool)
    if settings.population == "auto":
        inference, _ = inference.beside(fit, verdicts.terms)
    inference = inference.judged(fit, verdicts.terms, curves_of(design, places), binding)
    for block, reason in confounded:
        inference = inference.without(np.r_[block.columns], reason)
    method = f"{moved_test.METHOD} {inference.method}"
    judged = {int(at) for verdict in verdicts.terms for at in verdict.coefficients}
    return replace(inference, method=method, joint_p=verdicts.joint_p), judged


def lasso_inference(pooled: Pooled, journal: Journal) -> tuple[Inference, pd.DataFrame]:
    sample, design, problem = pooled.sample, pooled.design, pooled.problem
    if any(term.smooth or term.random for term in design.terms):
        raise MoveHabError(
            "The LASSO takes linear terms. Remove s(), te() and re(), or turn it off."
        )
    fold, what = folds(sample.owners, len(problem.animals) > 2, 5, journal)
    samples = (sample.of_owners(fold == number) for number in range(fold.max() + 1))
    parts = [
        Problem(part, design, journal, problem.form, problem.pulls)
        for part in samples
        if part.count
    ]
    penalised = np.zeros(len(problem.labels), bool)
    penalised[: len(design.labels)] = design.mask(b for b in design.blocks if not is_movement(b))
    coefficients, path = lasso.tune_lasso(problem, parts, problem.start, penalised)
    method = (
        f"The LASSO shrank the habitat terms as far as best predicted each left-out {what}. "
        "Such estimates serve prediction and have no intervals."
    )
    result = replace(Inference.naive(pooled.fit, method), coefficients=coefficients)
    return result.without(np.ones(len(coefficients), bool), "shrunk by the LASSO"), path
