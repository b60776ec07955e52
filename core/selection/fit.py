"""Fit a selection model to a sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..design.design import Design, columns_of
from ..design.formula import Term, merged, written
from ..errors import MoveHabError, listed
from ..fitting.estimates import Estimate
from ..fitting.newton import Fit, maximise
from ..journal import Journal
from ..landscape.landscape import Landscape
from ..origin import Origin
from ..settings import Selection
from ..table import Table
from . import autocorrelation, lasso, movement, population, spatial_test
from .controls import recorded_kernels
from .folds import folds
from .inference import Inference, estimates
from .likelihood import Problem
from .model import SelectionModel, is_movement
from .sample import Sample, complete, designed
from .terms import candidates, comparable, selection_terms


@dataclass(frozen=True)
class Pooled:
    """The fit to all animals together, before any inference. `tables` are for the report."""

    sample: Sample
    design: Design
    problem: Problem
    fit: Fit
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True)
class SelectionResult:
    model: SelectionModel
    used: Table  # the available rows are many, and no longer needed
    tables: dict[str, pd.DataFrame]


def form_of(settings: Selection) -> str:
    if settings.method == "point_process_grid":
        return "poisson"
    return settings.form if settings.method == "rsf" and settings.form != "poisson" else "softmax"


def suited(sample: Sample, settings: Selection) -> Selection:
    """The settings, with the method that the sample was drawn for."""
    kernels = recorded_kernels(sample.owners)
    method = settings.method
    if not sample.steps:
        if method not in ("rsf", "issf"):
            raise MoveHabError(f"METHOD={method} needs control steps. Use 'Available steps'.")
        return replace(settings, method="rsf")
    if any(kernel.family == "disc" for kernel in kernels.values()):
        return replace(settings, method="point_process_grid")
    if "duration_before" in sample:
        method = "point_process"
    elif method in ("rsf", "point_process_grid"):
        method = "issf"
    family = next((kernel.family for kernel in kernels.values()), settings.step_distribution)
    return replace(settings, method=method, step_distribution=family)  # type: ignore[arg-type]


def with_values(
    sample: Sample, names: Sequence[str], landscape: Landscape, journal: Journal
) -> Sample:
    sample = sample.with_columns(names, landscape, journal)
    if "scaled_length" in names:
        lengths = sample["step_length"]
        if "duration_before" in sample:
            growth = sample.shared("duration") ** sample.shared("sl_stretch")
            lengths = lengths / growth[sample.rows["owner"]]
        sample = Sample(sample.rows | {"scaled_length": lengths}, sample.owners, sample.steps)
    return sample


def fit_design(sample: Sample, design: Design, form: str, journal: Journal) -> Pooled:
    problem = Problem(sample, design, journal, form)
    return Pooled(sample, design, problem, maximise(problem, problem.start, design.penalties()))


def estimate(sample: Sample, settings: Selection, landscape: Landscape, journal: Journal) -> Pooled:
    terms = selection_terms(sample, settings.formula, landscape)
    options = candidates(sample, terms, settings, journal)
    names = columns_of(merged(term for option in options for term in option))
    sample = with_values(sample, names, landscape, journal.part(0, 0.4))
    tables = {}
    if not sample.steps and sample.owners.time.notna().all() and np.isfinite(sample["x"]).all():
        tables["autocorrelation"] = autocorrelation.position_correlation(sample)
    if not sample.steps and settings.thin > 1:
        sample = autocorrelation.thinned(sample, settings.thin, journal)
    sample = complete(sample, names, journal)
    if not sample.steps and settings.autocorrelation_weights:
        if "autocorrelation" not in tables:
            raise MoveHabError("Autocorrelation weights need a sample with times and coordinates.")
        sample = autocorrelation.weighted(sample, journal)
    best, ranking = None, []
    for number, option in enumerate(options):
        journal.tick(0.4 + 0.6 * number / len(options))
        try:
            found = _fit_terms(sample, comparable(sample, option), settings, journal)
        except MoveHabError:
            if best is None:  # the first formula is part of all the others
                raise
            ranking.append((written(option), np.nan, np.nan, np.nan))
            continue
        fit = found.fit
        ranking.append((written(option), fit.freedom.sum(), fit.log_likelihood, fit.aic))
        best = found if best is None or fit.aic < best.fit.aic else best
    if best is None or not best.design.labels:
        raise MoveHabError("There is nothing to select. Give COVARIATES or CATEGORICAL layers.")
    if len(options) > 1:
        tables["formulas"] = pd.DataFrame(
            ranking, columns=["formula", "df", "log_likelihood", "AIC"]
        )
        journal.method(f"Of {len(options)} formulas, AIC chose {best.design.formula}.")
    return replace(best, tables=tables)


def _fit_terms(sample: Sample, terms: list[Term], settings: Selection, journal: Journal) -> Pooled:
    found = fit_design(*designed(sample, terms, journal), form_of(settings), journal)
    if not settings.lasso:
        found.fit.checked(found.problem.labels)
    return found


def conclude(
    pooled: Pooled, settings: Selection, landscape: Landscape, journal: Journal
) -> SelectionResult:
    """Add the uncertainty that suits the method and the number of animals."""
    sample, design, problem, fit = pooled.sample, pooled.design, pooled.problem, pooled.fit
    tables, animals, how = dict(pooled.tables), problem.animals, settings.population
    if how == "auto":
        how = "robust" if len(animals) >= population.ENOUGH_ANIMALS else "pooled"
    own, extra = [], []
    if len(animals) > 1 and not settings.lasso:
        own = population.individual_fits(problem, design, fit, journal)
    log_likelihood, parameters = fit.log_likelihood, float(fit.freedom.sum())
    if settings.lasso:
        inference, tables["lasso"] = lasso_inference(pooled, journal)
        fit = replace(fit, covariance=np.full_like(fit.covariance, np.nan))
        log_likelihood = problem(inference.coefficients)[0]
        parameters = float(np.count_nonzero(inference.coefficients))
    elif any(term.random for term in design.terms):
        mixed, inference, spreads = population.random_slopes(problem, design, fit, "_ml" in how)
        log_likelihood, parameters = mixed.log_likelihood, float(mixed.freedom.sum())
        extra = [Estimate(f"sd(re({name}))", sd) for name, sd in spreads.items()]
        if not sample.steps:
            shared = np.ones(len(problem.labels), bool)
            shared[np.flatnonzero(design.mask(b for b in design.blocks if b.term.random))] = False
            inference = inference.without(shared, "without re() it would take fixes as independent")
    elif how == "two_step":
        inference = population.two_step(problem, own)
        log_likelihood = problem(inference.coefficients)[0]
    elif how.startswith("robust"):
        inference = population.robust(problem, fit, corrected=how == "robust")
    else:
        judge = spatial_test.test_steps if sample.steps else spatial_test.test_points
        inference = judge(sample, design, fit, landscape, settings.seed, journal)
        whom = "this animal" if len(animals) == 1 else f"these {len(animals)} animals"
        inference = replace(inference, method=f"{inference.method} They describe {whom} only.")
    for reason in dict.fromkeys(inference.notes.values()):
        names = [problem.labels[at] for at, note in inference.notes.items() if note == reason]
        journal.note(f"No p-value for {listed(names, 4)}: {reason}.")

    size, used = len(design.labels), sample.case
    places = np.array([sample.rows["x"][used], sample.rows["y"][used]])
    content = (sample.rows["x"][:: 1 + sample.count // 100_000], places, sample.sizes)
    kernels = recorded_kernels(sample.used)
    model = SelectionModel(
        settings,
        Origin.of(sample.part(used), design.columns, landscape, places, *content),
        design,
        inference.coefficients[:size],
        inference.covariance[:size, :size],
        np.minimum(inference.freedom[:size], 1e9),
        inference.method,
        estimates(design, problem.labels, fit, inference) + extra,
        log_likelihood,
        parameters,
        _individuals(pooled, own, journal),
        kernels,
    )
    if settings.sweep:
        tables["sweep"] = sweep(pooled, journal)
    return SelectionResult(with_corrected(model), sample.part(used), tables)


def with_corrected(model: SelectionModel) -> SelectionModel:
    updated = {animal: movement.corrected(model, own) for animal, own in model.kernels.items()}
    return replace(model, corrected={animal: own for animal, own in updated.items() if own})


def fit_selection(
    sample: Sample, settings: Selection, landscape: Landscape, journal: Journal
) -> SelectionResult:
    settings = suited(sample, settings)
    pooled = estimate(sample, settings, landscape, journal.part(0, 0.6, "Fitting the model"))
    return conclude(pooled, settings, landscape, journal.part(0.6, 1, "Measuring the uncertainty"))


def _individuals(pooled: Pooled, fits: list[Fit], journal: Journal) -> dict[str, list[Estimate]]:
    found, labels = {}, pooled.problem.labels
    for animal, fit in zip(pooled.problem.animals, fits, strict=False):
        own = replace(
            Inference.naive(fit, ""), coefficients=np.where(fit.flat, np.nan, fit.coefficients)
        )
        own = own.without(fit.flat, "no finite estimate for this animal")
        found[animal] = estimates(pooled.design, labels, fit, own)
        if fit.flat.any():
            journal.note(
                f"Animal '{animal}' has no finite estimate of its own for "
                f"{listed(np.array(labels)[fit.flat], 6)}: it never met, or never used, such "
                "places."
            )
    return found


def lasso_inference(pooled: Pooled, journal: Journal) -> tuple[Inference, pd.DataFrame]:
    sample, design, problem = pooled.sample, pooled.design, pooled.problem
    if any(term.smooth or term.random for term in design.terms):
        raise MoveHabError(
            "The LASSO takes linear terms. Remove s(), te() and re(), or turn it off."
        )
    fold, what = folds(sample.owners, len(problem.animals) > 2, 5, journal)
    samples = (sample.of_owners(fold == number) for number in range(fold.max() + 1))
    parts = [Problem(part, design, journal, problem.form) for part in samples if part.count]
    penalised = np.zeros(len(problem.labels), bool)
    penalised[: len(design.labels)] = design.mask(b for b in design.blocks if not is_movement(b))
    coefficients, path = lasso.tuned(problem, parts, problem.start, penalised)
    method = (
        f"The LASSO shrank the habitat terms as far as best predicted each left-out {what}. "
        "Such estimates serve prediction and have no intervals."
    )
    result = replace(Inference.naive(pooled.fit, method), coefficients=coefficients)
    return result.without(np.ones(len(coefficients), bool), "shrunk by the LASSO"), path


def sweep(pooled: Pooled, journal: Journal) -> pd.DataFrame:
    """The estimates from ever more of the available points or controls."""
    sample, design, fit = pooled.sample, pooled.design, pooled.fit
    position = np.arange(sample.count) - np.repeat(sample.starts, sample.sizes)
    linear = np.flatnonzero(design.mask(block for block in design.blocks if not block.term.smooth))
    rows = []
    for stride in 2 ** np.arange(9, -1, -1):
        part = sample.take(sample.case | (position % stride == 0))
        if part.count < 2 * sample.case.sum():
            continue
        problem = Problem(part, design, journal, pooled.problem.form)
        found = maximise(problem, problem.start, design.penalties(), fit.strengths)
        rows += [
            (design.labels[at], np.count_nonzero(~part.case), found.coefficients[at])
            for at in linear
            if not found.flat[at]
        ]
    return pd.DataFrame(rows, columns=["term", "available", "estimate"])
