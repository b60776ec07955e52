"""What the workflows do differently for each kind of model, one row each."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..behaviour import estimates as state_table
from ..behaviour.ascent import whitening
from ..behaviour.curves import behaviour_curves
from ..behaviour.decode import chain_for, decode
from ..behaviour.fit import BehaviourResult, fit_hmm, order_states
from ..behaviour.likelihood import Likelihood
from ..behaviour.model import TRANSITIONS, BehaviourModel, Model
from ..behaviour.scores import switch_scores
from ..behaviour.search import climb, drop_idle_effects, is_sound
from ..behaviour.uncertainty import information_at
from ..checks import validate
from ..checks.check import Check
from ..fitting.estimates import Estimate
from ..inference.attenuation import Refit, Scores
from ..inference.radii import radius_rows
from ..inference.result import Inference
from ..inference.support import labelled_terms
from ..landscape.landscape import Landscape
from ..report import behaviour as behaviour_report
from ..report import selection as selection_report
from ..report.findings import habitat_blocks
from ..report.page import number
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection import fit as selection
from ..selection.analysis import analyse, sample_for
from ..selection.curves import log_rss, selection_curves
from ..selection.fit import SelectionResult
from ..selection.model import SelectionModel
from ..settings import Behaviour, Selection, Validation
from ..tracks.ground import Frame
from .places import AvailableArea
from .result import Colouring, Result, VectorLayer, Wanted
from .states import state_layers, state_measures

Fitted = SelectionResult | BehaviourResult


@dataclass(frozen=True, kw_only=True)
class ModelKind:
    fit: Callable[[pd.DataFrame, Landscape, Any, Journal], Fitted]
    # A model's design on other fixes, given its penalty; None if it cannot be fitted to them.
    refit: Callable[[Any, Array, pd.DataFrame, Landscape, Journal], Refit | None]
    # The terms that depend on where the animal is, and the places of their coefficients.
    located_terms: Callable[[Any], dict[str, Array]]
    with_inference: Callable[[Any, Inference], Fitted]  # such as one pooled over several tracks
    places: Callable[[Any], Array]  # (2, fixes): x and y of what was fitted
    # Adds the page and the layers of its kind to a result that has the map, with its dots.
    add_outputs: Callable[[Result, Any, Array | None, Frame, Wanted, Journal], None]
    maps_without_layers: bool
    curves: Callable[[Any, dict[str, float]], pd.DataFrame]  # with these covariates held fixed
    methods: Callable[[Any], list[str]]  # sentences for a paper, from the model's stored fields
    check: Callable[..., list[Check]]  # with the arguments of `_check_selection`
    # Of a model, those by which its group is compared with the groups of the other models.
    habitat_effects: Callable[[Any, list[Any]], list[Estimate]]


def _refit_selection(
    model: SelectionModel,
    penalty: Array,
    fixes: pd.DataFrame,
    landscape: Landscape,
    journal: Journal,
) -> Refit:
    sample = sample_for(model, fixes, landscape, journal)
    pooled = selection.refit(sample, model.design, model.settings, journal)
    coefficients = pooled.fit.checked(pooled.problem.labels).coefficients

    def scores() -> Scores:
        weights = pooled.sample.used_weights
        values = pooled.problem.by_stratum(coefficients).scores
        return Scores(pooled.sample.used, weights, values / weights)

    return Refit(coefficients, scores, lambda: pooled.fit.information, pooled.problem)


def _located_selection(model: SelectionModel) -> dict[str, Array]:
    return dict(labelled_terms(habitat_blocks(model), np.arange(len(model.coefficients))))


def _selection_with(fitted: SelectionResult, inference: Inference) -> SelectionResult:
    design, size = fitted.model.design, len(fitted.model.coefficients)
    model = replace(
        fitted.model,
        coefficients=inference.coefficients[:size],
        covariance=inference.tested_covariance[:size, :size],
        dof=inference.dof[:size],
        estimates=selection.estimates(design, fitted.fit, inference)
        + radius_rows(fitted.model.radii),
        inference=inference.method,
        support=selection.support_of(design, fitted.fit, inference),
    )
    return replace(fitted, model=selection.with_corrected(model, fitted.used), inference=inference)


def _add_selection_outputs(
    result: Result,
    fitted: SelectionResult,
    dots: Array | None,
    frame: Frame,
    wanted: Wanted,
    journal: Journal,
) -> None:
    if "REPORT" in wanted:
        result.page = selection_report.selection_page(fitted, result.maps.get("MAP"), dots)
    if (places := fitted.tables.get("crossing_places")) is not None:
        colouring = Colouring.by("term", places.term.unique())
        result.layers["CROSSINGS"] = VectorLayer(places, frame.crs, colouring)


def _check_selection(
    model: SelectionModel,
    fixes: pd.DataFrame,
    test: pd.DataFrame | None,
    landscape: Landscape,
    settings: Validation,
    available: AvailableArea,
    journal: Journal,
) -> list[Check]:
    ranges = available.ranges(fixes if test is None else test, model.settings, journal.part(0, 0))
    return validate.selection_checks(model, fixes, test, landscape, settings, ranges, journal)


def _selection_effects(model: SelectionModel, models: list[SelectionModel]) -> list[Estimate]:
    """Movement terms correct each group's own kernel, so they are no measure."""
    terms = {term for block in habitat_blocks(model) for term in block.labels}
    return _finite_rows(model, terms) + _smooth_contrasts(model, models)


def _smooth_contrasts(model: SelectionModel, models: list[SelectionModel]) -> list[Estimate]:
    """A curve has no one coefficient. It is compared by its rises between quartiles of use."""
    rows = []
    for block in habitat_blocks(model):
        if not (block.term.smooth and len(block.term.columns) == 1):
            continue
        (name,) = block.term.columns
        spans = [other.design.spans[name] for other in models if name in other.design.spans]
        quartiles = np.mean([span.quantiles[1:4] for span in spans], axis=0)
        lowest, highest = max(span.low for span in spans), min(span.high for span in spans)
        for low, high in zip(quartiles[:-1], quartiles[1:], strict=True):
            if lowest <= low < high <= highest:
                rise = log_rss(model, name, np.array([high]), low).iloc[0]
                term = f"{block.term.text(False)} from {number(low)} to {number(high)}"
                rows.append(Estimate(term, rise.estimate, rise.se, rise.lower, rise.upper))
    return rows


def _refit_states(
    model: BehaviourModel,
    penalty: Array,
    fixes: pd.DataFrame,
    landscape: Landscape,
    journal: Journal,
) -> Refit | None:
    """From the model's own estimates, so that the states stay the same."""
    likelihood = Likelihood(model.structure, chain_for(model, fixes, landscape, journal), journal)
    optimum = climb(likelihood, model.coefficients, penalty)
    if not is_sound(likelihood, optimum):
        return None
    values = order_states(likelihood, drop_idle_effects(likelihood, optimum.coefficients))
    for predictor in model.structure.predictors:  # a mean turn of pi and one of -pi are the same
        if predictor.link == "angle" and predictor.kind == "linear":
            at = model.structure.places[predictor.name]
            values[at] -= 2 * np.pi * np.round((values[at] - model.coefficients[at]) / (2 * np.pi))

    def information() -> Array:
        return information_at(
            likelihood, values, whitening(likelihood.curvature(values))
        ).information

    return Refit(values, partial(switch_scores, likelihood, values), information)


def _located_switches(model: BehaviourModel) -> dict[str, Array]:
    design, places = model.structure.transitions.design, model.structure.places[TRANSITIONS]
    placeless = {*model.origin.fields, *model.origin.clock}
    located = design.mask(block for block in design.blocks if block.term.columns - placeless)
    slopes = places[:, 1 + np.flatnonzero(located)]
    terms = state_table.covariate_terms(model.structure, habitat_only=True)
    return {term: at for term, at in terms.items() if at[0] in slopes}


def _states_with(fitted: BehaviourResult, inference: Inference) -> BehaviourResult:
    structure = fitted.model.structure
    model = replace(
        fitted.model,
        coefficients=inference.coefficients,
        covariance=inference.covariance,
        estimates=state_table.estimates(structure, fitted.fit, inference)
        + radius_rows(fitted.model.radii),
        inference=inference.method,
        support=state_table.support_of(structure, fitted.fit, inference),
    )
    return replace(fitted, model=model, inference=inference)


def _add_state_outputs(
    result: Result,
    fitted: BehaviourResult,
    dots: Array | None,
    frame: Frame,
    wanted: Wanted,
    journal: Journal,
) -> None:
    if "REPORT" in wanted or "STATES" in wanted:
        decoded = decode(fitted.model, fitted.chain, journal.part(0, 1, "Decoding the states"))
        result.layers |= state_layers(fitted.model, decoded, frame, wanted)
        drawn = decode(fitted.model, fitted.drawn, journal.aside()) if fitted.drawn else None
        surface = result.maps.get("MAP")
        result.page = behaviour_report.behaviour_page(fitted, decoded, surface, dots, drawn)
        result.measures = state_measures(fitted.model.names, decoded)


def _check_states(
    model: BehaviourModel,
    fixes: pd.DataFrame,
    test: pd.DataFrame | None,
    landscape: Landscape,
    settings: Validation,
    available: AvailableArea,
    journal: Journal,
) -> list[Check]:
    return validate.state_checks(model, fixes, test, landscape, settings, journal)


def _state_effects(model: BehaviourModel, models: list[BehaviourModel]) -> list[Estimate]:
    return _finite_rows(model, state_table.covariate_terms(model.structure, habitat_only=True))


def _finite_rows(model: Model, terms: Container[str]) -> list[Estimate]:
    return [row for row in model.estimates if row.term in terms and np.isfinite(row.estimate)]


# By the record of settings under which a model is fitted.
MODEL_KINDS: dict[type, ModelKind] = {
    Selection: ModelKind(
        fit=analyse,
        refit=_refit_selection,
        located_terms=_located_selection,
        with_inference=_selection_with,
        places=lambda fitted: np.array([fitted.used["x"], fitted.used["y"]]),
        add_outputs=_add_selection_outputs,
        maps_without_layers=True,
        curves=selection_curves,
        methods=selection_report.methods,
        check=_check_selection,
        habitat_effects=_selection_effects,
    ),
    Behaviour: ModelKind(
        fit=fit_hmm,
        refit=_refit_states,
        located_terms=_located_switches,
        with_inference=_states_with,
        places=lambda fitted: fitted.chain.fixes[["x", "y"]].to_numpy().T,
        add_outputs=_add_state_outputs,
        maps_without_layers=False,
        curves=behaviour_curves,
        methods=behaviour_report.methods,
        check=_check_states,
        habitat_effects=_state_effects,
    ),
}


def kind_of(model: Model) -> ModelKind:
    return MODEL_KINDS[type(model.settings)]
