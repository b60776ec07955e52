"""Fit a selection model to a sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..design.classes import Naming
from ..design.design import Design, columns_of
from ..design.formula import Term, formula_text, merge_terms
from ..design.names import class_naming
from ..design.origin import Origin
from ..design.radii import Profile, best_radii, open_recipes, with_radii
from ..design.table import Table
from ..fitting.estimates import Estimate
from ..fitting.newton import Fit, maximise
from ..fitting.penalties import Penalty, fellner_schall
from ..formats.schema import is_irregular
from ..inference.radii import radius_rows
from ..inference.result import Inference
from ..inference.support import Support, labelled_terms
from ..landscape.grid import bounds_of
from ..landscape.landscape import Landscape
from ..landscape.recipes import without_start
from ..runtime import spill
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..settings import Selection
from . import autocorrelation, movement, population, weighting
from .availability import covariate_tables
from .controls import recorded_kernels
from .crossing_counts import crossing_tables, with_bounds
from .crossings import require_met, without_barred, without_jumps
from .decoys import with_tracks_known, with_unfitted_steps
from .haunts import Haunts
from .learning import learn, require_learnable
from .likelihood import INTERCEPT, Problem
from .model import POSITION, SelectionModel, crossing_columns, form_of, is_movement
from .pooled import Pooled, fit_design
from .pull import TERMS, Pulls, starting_pulls
from .radii import selection_profiles
from .sample import Sample, build_design, drop_incomplete
from .sampling import as_sampled
from .terms import candidates, selection_terms, settle_shared_terms
from .uncertainty import infer

_CALMED_FROM = 2.0  # overdispersion below which a smooth keeps the smoothness that REML gave it


@dataclass(frozen=True)
class SelectionResult:
    model: SelectionModel
    used: Table  # the available rows are many, and no longer needed
    tables: dict[str, pd.DataFrame]
    fit: Fit
    inference: Inference
    drawn: Table | None = None  # the steps of one of the tracks that the estimates were pooled over


# What is done with a result while its available places are still at hand, such as joining a survey.
Finish = Callable[[Pooled, SelectionResult, Journal], SelectionResult]


def as_fitted(pooled: Pooled, result: SelectionResult, journal: Journal) -> SelectionResult:
    return result


def with_values(
    sample: Sample,
    names: Sequence[str],
    landscape: Landscape,
    journal: Journal,
    textbook: bool = False,
) -> Sample:
    """Only the steps that an animal can take. The `textbook` model lets them jump NoData."""
    sample = without_barred(sample, landscape.barriers, journal)
    landscape.company.announce(names, journal)
    sample = sample.with_columns(names, landscape, journal)
    sample = with_tracks_known(sample, names, landscape.company, journal)
    if not textbook:
        sample = without_jumps(sample, names, landscape, journal)
    if "scaled_length" in names:
        lengths = sample["step_length"]
        if is_irregular(sample):
            growth = sample.shared("duration") ** sample.shared("sl_stretch")
            lengths = lengths / growth[sample.rows["owner"]]
        sample = Sample(sample.rows | {"scaled_length": lengths}, sample.owners, sample.steps)
    return sample


def weight_animals(sample: Sample, design: Design, settings: Selection) -> Sample:
    """Random slopes and the mean of the animals' own fits make them count alike by themselves."""
    if not _is_weighted(sample, settings):
        return sample
    apart = settings.population == "two_step" or any(term.random for term in design.terms)
    return weighting.by_animal(sample, alike=not apart)


def _is_weighted(sample: Sample, settings: Selection) -> bool:
    textbook = form_of(settings) != "softmax" or (
        settings.autocorrelation_weights and not sample.steps
    )
    return settings.weighting == "auto" and not textbook


def with_fix_weights(sample: Sample, settings: Selection, journal: Journal) -> Sample:
    """An RSF's thinning and its weights in time, which come before any fix is dropped."""
    sample = sample.without_weights()
    if sample.steps:
        return sample
    if settings.thin > 1:
        sample = autocorrelation.thin_fixes(sample, settings.thin, journal)
    return weighting.by_time(sample) if _is_weighted(sample, settings) else sample


def with_autocorrelation_weights(sample: Sample, settings: Selection, journal: Journal) -> Sample:
    if sample.steps or not settings.autocorrelation_weights:
        return sample
    if not (sample.located and sample.owners.time.notna().all()):
        raise MoveHabError("Autocorrelation weights need a sample with times and coordinates.")
    return autocorrelation.weight_fixes(sample, journal)


def pulls_for(sample: Sample, design: Design, settings: Selection) -> Pulls:
    """None for the textbook forms, nor where the formula itself describes the range."""
    positioned = {without_start(name) for name in design.columns} & POSITION
    wanted = settings.range_pull == "auto" and form_of(settings) == "softmax" and not positioned
    return starting_pulls(sample) if wanted and sample.located else {}


def refit(sample: Sample, design: Design, settings: Selection, journal: Journal) -> Pooled:
    """A design that is already settled, under the settings' weights and pulls."""
    sample = weight_animals(sample, design, settings)
    return fit_design(
        sample, design, form_of(settings), journal, pulls_for(sample, design, settings)
    )


def estimate(sample: Sample, settings: Selection, landscape: Landscape, journal: Journal) -> Pooled:
    terms = selection_terms(sample, settings.formula, landscape)
    if settings.learner != "linear":
        require_learnable(sample, terms, settings)
    options = candidates(sample, terms, settings, journal)
    if profiles := _radius_profiles(sample, options[0], settings, landscape, journal.part(0, 0.2)):
        terms, *options = (with_radii(part, best_radii(profiles)) for part in (terms, *options))
    names = columns_of(merge_terms(term for option in options for term in option))
    sample = with_values(sample, names, landscape, journal.part(0, 0.4), settings.textbook)
    tables = {}
    if not sample.steps and sample.owners.time.notna().all() and sample.located:
        tables["autocorrelation"] = autocorrelation.position_correlation(sample)
    sample = drop_incomplete(with_fix_weights(sample, settings, journal), names, journal)
    sample = with_autocorrelation_weights(sample, settings, journal)
    naming = class_naming(landscape, terms, settings.reference_classes)
    best, ranking = None, []
    for number, option in enumerate(options):
        journal.tick(0.4 + 0.6 * number / len(options))
        try:
            candidate = _fit_terms(
                sample, settle_shared_terms(sample, option), naming, settings, journal
            )
        except MoveHabError:
            if best is None:  # the first formula is part of all the others
                raise
            ranking.append((formula_text(option), np.nan, np.nan, np.nan))
            continue
        fit = candidate.fit
        ranking.append((formula_text(option), fit.edf.sum(), fit.log_likelihood, fit.aic))
        best = candidate if best is None or fit.aic < best.fit.aic else best
    if best is None or not best.design.labels:
        raise MoveHabError("There is nothing to select. Give COVARIATES or CATEGORICAL layers.")
    if len(options) > 1:
        tables["formulas"] = pd.DataFrame(
            ranking, columns=["formula", "df", "log_likelihood", "AIC"]
        )
        journal.method(
            "Of {n_formulas} formulas, AIC chose {chosen_formula}.",
            n_formulas=len(options),
            chosen_formula=best.design.formula,
        )
    _record_defaults(best, settings, journal)
    return replace(best, tables=tables, profiles=profiles)


def _radius_profiles(
    sample: Sample, terms: list[Term], settings: Selection, landscape: Landscape, journal: Journal
) -> list[Profile]:
    """Under the weights and pulls of the fit that follows, which also counts what is dropped."""
    if not open_recipes(terms):
        return []
    design = Design(formula_text(terms))
    quiet = journal.aside()
    plain = [value.column for term in terms for value in term.values if not value.recipe]
    sample = with_values(sample, plain, landscape, quiet, settings.textbook)
    sample = with_autocorrelation_weights(
        with_fix_weights(sample, settings, quiet), settings, quiet
    )
    sample = weight_animals(sample, design, settings)
    return selection_profiles(
        sample, terms, pulls_for(sample, design, settings), landscape, journal
    )


def _record_defaults(pooled: Pooled, settings: Selection, journal: Journal) -> None:
    animals, pulls = pooled.problem.animals, pooled.problem.pulls
    if pulls:
        journal.method(
            "The pull of each animal's range was fitted as a nuisance, a quadratic in position."
        )
    if pulls and (lacking := [animal for animal in animals if animal not in pulls]):
        journal.note(
            f"The ranges of {listed(lacking, 6)} are specks within their available area, so their "
            "selection includes where the range lies."
        )
    if _is_weighted(pooled.sample, settings):
        if not pooled.sample.steps:
            journal.method("Fixes were weighted by the time that they span.")
        if len(animals) > 1:
            journal.method("Animals counted alike, however long they were tracked.")


def _fit_terms(
    sample: Sample, terms: list[Term], naming: Naming, settings: Selection, journal: Journal
) -> Pooled:
    sample, design = build_design(sample, terms, journal, naming, form_of(settings) == "softmax")
    require_met(sample, crossing_columns(design))
    pooled = refit(sample, design, settings, journal)
    if not settings.only_predicts:
        pooled.fit.checked(pooled.problem.labels)
    return pooled


def _calmer_smooths(pooled: Pooled, inference: Inference) -> Pooled:
    """Choose the smoothness again, now that the test has shown how little each fix says."""
    design, fit = pooled.design, pooled.fit
    smooths = [block for block in design.blocks if block.term.smooth and not is_movement(block)]
    dispersions = [inference.overdispersion(fit, np.r_[block.columns]) for block in smooths]
    dispersion = min(dispersions, default=1.0)
    if "autocorrelation" in pooled.tables:  # a strong effect widens the moved scores by itself
        lags = pooled.tables["autocorrelation"].groupby("animal").suggested_lag.first()
        dispersion = min(dispersion, lags.median())
    if not dispersion > _CALMED_FROM:
        return pooled

    def tuner(
        penalties: Sequence[Penalty], strengths: Array, information: Array, target: Array
    ) -> Array:
        tempered = strengths / dispersion, information / dispersion, target / dispersion
        return dispersion * fellner_schall(penalties, *tempered)

    calmer = maximise(pooled.problem, fit.coefficients, design.penalties(), tuner=tuner)
    return replace(pooled, fit=calmer)


def add_uncertainty(
    pooled: Pooled, settings: Selection, landscape: Landscape, journal: Journal
) -> SelectionResult:
    """Add the uncertainty that suits the method and the number of animals."""
    if settings.learner != "linear":
        pooled = learn(pooled, settings, landscape, journal.part(0, 0.9, "Training the learner"))
    sample, design, problem = pooled.sample, pooled.design, pooled.problem
    individuals, pulls = [], problem.pulls
    if len(problem.animals) > 1 and not settings.only_predicts:
        individuals = population.individual_fits(problem, design, pooled.fit, journal)
    conclusion = infer(pooled, individuals, settings, landscape, journal)
    if settings.weighting == "auto" and not (settings.only_predicts or sample.steps):
        first, pooled = pooled, _calmer_smooths(pooled, conclusion.inference)
        if pooled is not first:
            conclusion = infer(pooled, individuals, settings, landscape, journal)
    inference, fit = conclusion.inference, pooled.fit
    for reason in dict.fromkeys(inference.notes.values()):
        names = [problem.labels[at] for at, note in inference.notes.items() if note == reason]
        journal.note(f"No p-value for {listed(names, 4)}: {reason}.")
    if settings.only_predicts:
        fit = replace(fit, covariance=np.full_like(fit.covariance, np.nan))
    size = len(design.labels)
    used = sample.part(sample.case)
    if pulls and landscape.company.among(design.columns):  # the decoys have moved the estimates
        problem(inference.coefficients[:size])
        pulls = problem.pulls
    places = spill.joined([used["x"], used["y"]]).reshape(2, -1)
    content = [sample.rows["x"][:: 1 + sample.count // 100_000], places, sample.sizes]
    if np.ptp(sample.used_weights) > 1e-9 and not settings.autocorrelation_weights:
        content.append(sample.used_weights)
    origin, condition = Origin.of(used, design, landscape, places, *content)
    haunts = None
    if sample.steps and sample.located:
        visited = places, sample.animal_of_stratum[0], condition
        if origin.from_tracks:
            visited = with_unfitted_steps(sample, design, condition)
            origin = replace(origin, tracked=bounds_of(*np.hstack([places, visited[0]])))
        haunts = Haunts.of(*visited, alike=settings.weighting == "auto")
    model = SelectionModel(
        settings=settings,
        origin=origin,
        design=design,
        coefficients=inference.coefficients[:size],
        covariance=inference.tested_covariance[:size, :size],
        dof=np.minimum(inference.dof[:size], 1e9),
        inference=inference.method,
        estimates=with_bounds(estimates(design, fit, inference), pooled)
        + conclusion.spreads
        + radius_rows(conclusion.radii),
        log_likelihood=conclusion.log_likelihood,
        parameters=conclusion.parameters + TERMS * len(pulls),
        individuals=_individuals(pooled, individuals, settings, journal),
        kernels=recorded_kernels(sample.used),
        support=Support() if settings.only_predicts else support_of(design, fit, inference),
        pulls=pulls,
        haunts=haunts,
        radii=conclusion.radii,
    )
    tables = pooled.tables | conclusion.tables | crossing_tables(pooled, model.estimates, landscape)
    tables |= covariate_tables((pooled.thinned or pooled).sample, design, journal)
    if settings.sweep:
        tables["sweep"] = sweep(pooled, journal)
    return SelectionResult(with_corrected(model, used), used, tables, fit, inference)


def estimates(design: Design, fit: Fit, inference: Inference) -> list[Estimate]:
    size = len(design.labels)
    terms = labelled_terms(design.blocks, np.arange(size))
    rows = [inference.term_row(label, fit, at) for label, at in terms]
    if design.learned:
        rows[-1] = Estimate(rows[-1].term, note="learned, so it has curves and no coefficient")
    return rows + [inference.row(INTERCEPT, fit, at) for at in range(size, len(fit.coefficients))]


def support_of(design: Design, fit: Fit, inference: Inference) -> Support:
    places = np.arange(len(design.labels))
    habitat = [b for b in design.blocks if not (is_movement(b) or b.term.columns & POSITION)]
    terms, mapped = (dict(labelled_terms(blocks, places)) for blocks in (design.blocks, habitat))
    support = Support.of(inference, fit, terms, mapped)
    return replace(support, coefficients=np.asarray(support.coefficients)[places])


def with_corrected(model: SelectionModel, used: Table) -> SelectionModel:
    updated = {
        animal: movement.corrected_kernel(model, kernel) for animal, kernel in model.kernels.items()
    }
    if any(kernel.straightening for kernel in model.kernels.values()):
        straightening = movement.straightening(model, used)
        others = [row for row in model.estimates if row.term != straightening.term]
        model = replace(model, estimates=[*others, straightening])
    return replace(
        model, corrected={animal: kernel for animal, kernel in updated.items() if kernel}
    )


def fit_selection(
    sample: Sample,
    settings: Selection,
    landscape: Landscape,
    journal: Journal,
    finish: Finish = as_fitted,
) -> SelectionResult:
    settings = as_sampled(sample, settings, journal)
    pooled = estimate(sample, settings, landscape, journal.part(0, 0.6, "Fitting the model"))
    result = add_uncertainty(
        pooled, settings, landscape, journal.part(0.6, 1, "Measuring the uncertainty")
    )
    return finish(pooled, result, journal.part(1, 1))


def _individuals(
    pooled: Pooled, fits: list[Fit], settings: Selection, journal: Journal
) -> dict[str, list[Estimate]]:
    rows, labels = {}, pooled.problem.labels
    factors = np.ones(len(fits))
    if _is_weighted(pooled.sample, settings):
        factors = weighting.variance_factors(pooled.sample)
    for animal, fit, factor in zip(pooled.problem.animals, fits, factors, strict=False):
        fit = replace(fit, covariance=fit.covariance * factor, penalty=fit.penalty / factor)
        alone = replace(
            Inference.naive(fit, ""), coefficients=np.where(fit.flat, np.nan, fit.coefficients)
        )
        alone = alone.without(fit.flat, "no finite estimate for this animal")
        rows[animal] = estimates(pooled.design, fit, alone)
        if fit.flat.any():
            journal.note(
                f"Animal '{animal}' has no finite estimate of its own for "
                f"{listed(np.array(labels)[fit.flat], 6)}: it never met, or never used, such "
                "places."
            )
    return rows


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
        problem = Problem(part, design, journal, pooled.problem.form, pooled.problem.pulls)
        partial_fit = maximise(problem, problem.start, design.penalties(), fit.strengths)
        rows += [
            (design.labels[at], np.count_nonzero(~part.case), partial_fit.coefficients[at])
            for at in linear
            if not partial_fit.flat[at]
        ]
    return pd.DataFrame(rows, columns=["term", "available", "estimate"])
