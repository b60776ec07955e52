"""Fit a hidden Markov model to a track, or a state-switching SSF to a sample of steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..design.design import columns_of
from ..design.formula import Term
from ..design.names import class_naming, written_terms
from ..design.origin import Origin
from ..design.radii import Profile, Radii, best_radii, open_recipes, with_radii
from ..design.table import Table
from ..fitting.newton import Fit
from ..formats.schema import START, is_irregular
from ..inference.radii import allowing_for_search, radius_rows
from ..inference.result import Inference
from ..landscape.landscape import Landscape
from ..landscape.recipes import at_start, without_start
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.availability import covariate_tables, warn_of_collinear_fixes
from ..selection.controls import recorded_kernels
from ..selection.fit import with_values
from ..selection.likelihood import add_passes
from ..selection.model import DURATION, MOVEMENT
from ..selection.sample import Sample, build_design
from ..selection.sampling import is_grid
from ..selection.terms import candidates, selection_terms, settle_shared_terms
from ..settings import Behaviour, Selection
from ..settings.pairs import entries
from ..tracks.numbers import to_numbers
from ..tracks.times import seconds
from . import separation, uncertainty
from .chain import KNOWN, Chain, lay_out
from .distributions import LINKS
from .estimates import estimates, support_of
from .inference import compares_animals, infer
from .information import measure_animals
from .likelihood import Likelihood
from .model import TRANSITIONS, BehaviourModel, Structure
from .radii import Layout, state_profiles
from .regular import regular_fixes
from .search import SAME, Optimum, Search, climb, drop_idle_effects, embed, search
from .structure import formula_terms, specify, state_names


@dataclass(frozen=True)
class BehaviourResult:
    model: BehaviourModel
    chain: Chain
    tables: dict[str, pd.DataFrame]
    fit: Fit
    inference: Inference
    drawn: Chain | None = None  # one of the tracks over which the estimates were pooled


def fit_hmm(
    fixes: pd.DataFrame, landscape: Landscape, settings: Behaviour, journal: Journal
) -> BehaviourResult:
    landscape.require_overlap(fixes.x.to_numpy(), fixes.y.to_numpy(), seconds(fixes.time))
    fixes = regular_fixes(fixes, landscape, settings.interval, settings.tolerance, journal)

    def specify_model(
        radii: Radii, landscape: Landscape, journal: Journal
    ) -> tuple[Structure, Chain]:
        structure, filled = specify(fixes, settings, landscape, journal, radii=radii)
        return structure, lay_out(filled)

    terms = formula_terms(fixes, settings, landscape, selection=False).values()
    return _fit_with_radii(
        specify_model, [t for part in terms for t in part], fixes, settings, landscape, journal
    )


def _fit_with_radii(
    specified: Layout,
    terms: list[Term],
    fixes: pd.DataFrame,
    settings: Behaviour,
    landscape: Landscape,
    journal: Journal,
) -> BehaviourResult:
    recipes = open_recipes(terms)
    work = journal.part(0, 0.05)
    profiles = state_profiles(recipes, specified, fixes, landscape, settings.seed, work)
    structure, chain = specified(best_radii(profiles), landscape, work)
    return fit_chain(structure, chain, settings, landscape, journal.part(0.05, 1), profiles)


def steps_as_fixes(sample: Sample) -> pd.DataFrame:
    """One row for each stratum, at the step's start, where the covariates of a switch are."""
    if not sample.steps or is_irregular(sample):
        raise MoveHabError("An HMM-SSF needs regular steps with controls. Use 'Available steps'.")
    movement = {
        name: sample[name][sample.case] for name in ("step_length", "turn_angle") if name in sample
    }
    steps = sample.used.assign(
        **movement, x_end=sample["x"][sample.case], y_end=sample["y"][sample.case]
    )
    ends = {without_start(name).removesuffix(START) for name in steps.columns}
    sources = {name: sample.source(at_start(name)) for name in sorted(ends)}
    starts = {name: steps[source] for name, source in sources.items() if source and source != name}
    return steps.assign(**{"x": np.nan, "y": np.nan} | starts).reset_index(drop=True)


def fit_hmm_ssf(
    sample: Sample, landscape: Landscape, settings: Behaviour, journal: Journal
) -> BehaviourResult:
    steps_as_fixes(sample)  # refuses the wrong kind of sample before any work
    if is_grid(sample):
        raise MoveHabError(
            "An HMM-SSF needs controls that were drawn from a kernel, and this sample has the "
            "square grid. Run 'Available steps' again without GRID."
        )
    terms = selection_terms(sample, settings.selection_formula, landscape)
    (terms,) = candidates(sample, terms, Selection("issf"), journal)
    if any(term.random for term in terms):
        raise MoveHabError("An HMM-SSF takes re() only in FORMULA, for the transitions.")

    def specify_model(
        radii: Radii, landscape: Landscape, journal: Journal
    ) -> tuple[Structure, Chain]:
        chosen = with_radii(terms, radii)
        filled = with_values(sample, columns_of(chosen), landscape, journal)
        steps = Table.of(steps_as_fixes(filled))
        switching = with_radii(written_terms(settings.formula or "1", steps, landscape), radii)
        naming = class_naming(landscape, [*chosen, *switching], settings.reference_classes)
        filled, design = build_design(filled, settle_shared_terms(filled, chosen), journal, naming)
        fixes = steps_as_fixes(filled)
        structure, fixes = specify(fixes, settings, landscape, journal, design, radii)
        return structure, lay_out(fixes, filled)

    steps = steps_as_fixes(sample)
    every = terms + formula_terms(steps, settings, landscape, selection=True)[TRANSITIONS]
    result = _fit_with_radii(specify_model, every, steps, settings, landscape, journal)
    kernels = recorded_kernels(result.chain.fixes)
    return replace(result, model=replace(result.model, kernels=kernels))


def fit_chain(
    structure: Structure,
    chain: Chain,
    settings: Behaviour,
    landscape: Landscape,
    journal: Journal,
    profiles: Sequence[Profile] = (),
) -> BehaviourResult:
    plain = structure.without_covariates()
    tables: dict[str, pd.DataFrame] = {}
    simple = Likelihood(plain, chain, journal.part(0, 0.4, "Searching for the best fit"))
    if simple.choice is not None:
        simple.pooled.checked(simple.choice.labels)
    given = _starting_values(simple, settings.starting_values)
    searched, likelihood = search(simple, settings.seed, settings.n_starts, given), simple
    null, few = searched.optima[0], searched.pieces
    if given and climb(simple, given[0]).value < null.value - SAME:
        journal.note("The search found a better optimum than the starting values lead to.")
    _doubt_states(simple, few, null, journal)
    if plain.size < structure.size:
        simple.forget_parts()
        likelihood = Likelihood(structure, chain, journal.part(0.4, 0.8))
        starts = [embed(optimum.coefficients, plain, structure) for optimum in searched.optima]
        searched = search(likelihood, settings.seed, settings.n_starts, starts)
    likelihood.journal = journal.part(0.8, 0.9, "Measuring the uncertainty")
    best = order_states(likelihood, drop_idle_effects(likelihood, searched.optima[0].coefficients))
    of_animals = []
    if compares_animals(likelihood) and not structure.penalties():  # else the best still moves
        of_animals = measure_animals(likelihood, best)
    measured = add_passes(of_animals) if of_animals else None
    likeliest = uncertainty.finish(likelihood, best, measured=measured)
    start = embed(order_states(few, null.coefficients), plain, structure)
    fit = separation.with_finite_effects(likelihood, likeliest, start, journal)
    if fit is not likeliest:
        of_animals = []
    _record_search(searched, journal)
    tests = journal.part(0.82, 0.9)
    inference = infer(likelihood, fit, landscape, settings.seed, tests, of_animals)
    inference, radii = allowing_for_search(inference, fit, profiles, structure.covariate_places)
    rows = estimates(structure, fit, inference)
    for reason in dict.fromkeys(row.note for row in rows if row.note):
        terms = listed((row.term for row in rows if row.note == reason), 6)
        journal.note(f"No p-value for {terms}: {reason}.")
    fixes = chain.fixes
    content = [chain.observed(stream.name) for stream in structure.streams]
    content += [] if chain.sample is None else [chain.sample["x"][::7], chain.sample.sizes]
    content += [chain.observed(KNOWN)] if KNOWN in fixes else []
    places = fixes[["x", "y"]].to_numpy().T
    streams = [stream.name for stream in structure.streams]
    # The steps of an HMM-SSF are chosen, so their lengths are no field for its map to average over.
    chosen = (MOVEMENT | DURATION) - set(structure.columns) if structure.selection else set()
    table = Table.of(fixes.drop(columns=list(chosen), errors="ignore"))
    origin, _ = Origin.of(
        table, structure.whole_design, landscape, places, *content, streams=streams
    )
    model = BehaviourModel(
        settings=settings,
        origin=origin,
        structure=structure,
        names=state_names(fixes, settings),
        coefficients=inference.coefficients,
        covariance=inference.covariance,
        estimates=rows + radius_rows(radii),
        log_likelihood=likeliest.log_likelihood,
        parameters=float(likeliest.edf.sum()) + len(radii),
        inference=inference.method,
        support=support_of(structure, fit, inference),
        radii=radii,
    )
    warn_of_collinear_fixes(
        Table.of(fixes).part(chain.some_rows), structure.transitions.design, journal
    )
    if chain.sample is not None and structure.selection is not None:
        tables |= covariate_tables(chain.sample, structure.selection, journal)
    if plain.size < structure.size:
        compared = [("without covariates", float(plain.size), null.value)]
        compared += [("with covariates", model.parameters, model.log_likelihood)]
        tables["covariates"] = _criteria(compared, len(fixes))
    if settings.compare_states:
        tables["states"] = _by_states(simple, settings, journal.part(0.9, 1, "Comparing states"))
    return BehaviourResult(model, chain, tables, fit, inference)


def _doubt_states(simple: Likelihood, few: Likelihood, optimum: Optimum, journal: Journal) -> None:
    """Warn if merging two neighbouring states gives a better BIC. `few` are the searched pieces."""
    count, chain = simple.structure.states, simple.chain
    if count < 2 or KNOWN in chain.table:
        return
    fewer = replace(simple.structure, states=count - 1)
    needed = (simple.structure.size - fewer.size) * np.log(len(chain.real)) / 2
    states = few.states(order_states(few, optimum.coefficients))
    merged = (np.add.reduceat(states, np.delete(np.arange(count), k)) for k in range(1, count))
    rival = Likelihood(fewer, few.chain, journal.aside())
    starts = [rival.guess(weights, np.array(-2.0)) for weights in merged]
    start = max(starts, key=lambda start: rival(start)[0])
    # A long chain's pieces alone mostly gain far more than is needed.
    if few is not simple and few(optimum.coefficients)[0] - climb(rival, start).value > 2 * needed:
        return
    if optimum.value - climb(Likelihood(fewer, chain, journal.aside()), start).value < needed:
        journal.warn(
            f"The data may not hold {count} states: by BIC, {count - 1} would do as well. The "
            "extra state may be noise; try a lower N_STATES."
        )


def order_states(likelihood: Likelihood, coefficients: Array) -> Array:
    """From the shortest mean step to the longest, unless known states fix the numbering."""
    table = likelihood.chain.table
    if KNOWN in table or "step_length" not in table:
        return coefficients

    def sums(part: Likelihood) -> tuple[Array, Array]:
        lengths = part.chain.observed("step_length")
        states = part.passed(coefficients).states
        return states @ np.nan_to_num(lengths), states @ np.isfinite(lengths)

    metres, steps = likelihood.summed(sums)
    return likelihood.structure.reordered(coefficients, np.argsort(metres / steps))


def _starting_values(likelihood: Likelihood, text: str) -> list[Array]:
    given = entries(text, "=", "STARTING_VALUES", "step_length.mean = 100, 1000")
    if not given:
        return []
    structure = likelihood.structure
    ranks = pd.Series(likelihood.chain.observed("step_length")).rank(pct=True).to_numpy()
    bands = np.ceil(ranks * structure.states) == np.arange(1, structure.states + 1)[:, None]
    start = likelihood.guess(bands + 0.05, np.array(-2.0))
    links = {
        predictor.name: predictor.link
        for predictor in structure.predictors[:-1]
        if predictor.kind == "linear"
    }
    for name, written in given.items():
        (values,) = to_numbers(pd.Series(written.replace(",", " ").split()))
        valid = np.isfinite(values) & ((values > 0) | (links.get(name) in ("identity", "angle")))
        if name not in links or len(values) != structure.states or not valid.all():
            raise MoveHabError(
                f"STARTING_VALUES has '{name} = {written}'. Give {structure.states} possible "
                "values, "
                f"one for each state, for any of {listed(links, 30)}."
            )
        start[structure.places[name][:, 0]] = LINKS[links[name]][0](values)
    return [start]


def _criteria(rows: Sequence[tuple[str, float, float]], count: int) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["model", "df", "log_likelihood"])
    deviance = -2 * table.log_likelihood
    return table.assign(AIC=deviance + 2 * table.df, BIC=deviance + np.log(count) * table.df)


def _by_states(simple: Likelihood, settings: Behaviour, journal: Journal) -> pd.DataFrame:
    fixes, rows = simple.chain.fixes.drop(columns=KNOWN, errors="ignore"), []
    chain, most = lay_out(fixes, simple.chain.sample), settings.compare_states or 1
    for count in range(1, most + 1):
        structure = replace(simple.structure, states=count)
        likelihood = Likelihood(structure, chain, journal.part((count - 1) / most, count / most))
        try:
            rows.append(
                (f"{count}", structure.size, search(likelihood, settings.seed).optima[0].value)
            )
        except MoveHabError:
            journal.note(f"The data do not hold {count} states, so the comparison stops there.")
            break
    return _criteria(rows, len(fixes)).rename(columns={"model": "states"})


def _record_search(searched: Search, journal: Journal) -> None:
    wording = (
        "Of {n_starts} starts, {n_agreed} agreed on the best optimum; {n_unsound} ended with an "
        "empty state, a spike or no optimum."
    )
    facts: dict[str, Any] = {
        "n_starts": searched.starts,
        "n_agreed": searched.agreed,
        "n_unsound": searched.unsound,
    }
    if searched.agreed < 2 < searched.starts:
        journal.warn(wording, **facts)
    else:
        journal.method(wording, **facts)
