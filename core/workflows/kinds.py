"""What the workflows do differently for each kind of model, one row each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..behaviour import estimates as state_table
from ..behaviour.decode import chain_for, decode
from ..behaviour.fit import BehaviourResult, fit_hmm, order_states
from ..behaviour.likelihood import Likelihood
from ..behaviour.model import BehaviourModel
from ..behaviour.search import climb, drop_idle_effects, is_sound
from ..inference.radii import radius_rows
from ..inference.result import Inference
from ..landscape.landscape import Landscape
from ..report.behaviour import behaviour_page
from ..report.selection import selection_page
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection import fit as selection
from ..selection.analysis import analyse, sample_for
from ..selection.fit import SelectionResult
from ..selection.model import SelectionModel
from ..settings import Behaviour, Selection
from ..tracks.ground import Frame
from .apply import state_layers
from .result import Colouring, Measure, Result, VectorLayer, Wanted

Fitted = SelectionResult | BehaviourResult


@dataclass(frozen=True, kw_only=True)
class ModelKind:
    fit: Callable[[pd.DataFrame, Landscape, Any, Journal], Fitted]
    # The coefficients of a model's design on other fixes, given its penalty; None if they fail.
    refit: Callable[[Any, Array, pd.DataFrame, Landscape, Journal], Array | None]
    with_inference: Callable[[Any, Inference], Fitted]  # such as one pooled over several tracks
    places: Callable[[Any], Array]  # (2, fixes): x and y of what was fitted
    # Adds the page and the layers of its kind to a result that has the map, with its dots.
    add_outputs: Callable[[Result, Any, Array | None, Frame, Wanted, Journal], None]
    maps_without_layers: bool


def _refit_selection(
    model: SelectionModel,
    penalty: Array,
    fixes: pd.DataFrame,
    landscape: Landscape,
    journal: Journal,
) -> Array:
    sample = sample_for(model, fixes, landscape, journal)
    pooled = selection.refit(sample, model.design, model.settings, journal)
    return pooled.fit.checked(pooled.problem.labels).coefficients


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
    return replace(fitted, model=selection.with_corrected(model), inference=inference)


def _add_selection_outputs(
    result: Result,
    fitted: SelectionResult,
    dots: Array | None,
    frame: Frame,
    wanted: Wanted,
    journal: Journal,
) -> None:
    if "REPORT" in wanted:
        result.page = selection_page(fitted, result.maps.get("MAP"), dots)
    if (places := fitted.tables.get("crossing_places")) is not None:
        colouring = Colouring.by("term", places.term.unique())
        result.layers["CROSSINGS"] = VectorLayer(places, frame.crs, colouring)


def _refit_states(
    model: BehaviourModel,
    penalty: Array,
    fixes: pd.DataFrame,
    landscape: Landscape,
    journal: Journal,
) -> Array | None:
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
    return values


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
        result.page = behaviour_page(fitted, decoded, result.maps.get("MAP"), dots)
        result.measures = _state_measures(fitted.model.names, decoded)


def _state_measures(names: list[str], decoded: pd.DataFrame) -> list[Measure]:
    """The model's errors take steps as the unit, so individuals would look like groups."""
    measures = []
    for number, name in enumerate(names, 1):
        share = decoded[f"p_state_{number}"].groupby(decoded.animal).mean()
        measures.append(Measure(f"share of time in {name}", share))
        if "step_length" in decoded:
            steps = decoded[decoded.state == number].groupby("animal").step_length.mean()
            logs = np.log(steps[steps > 0])
            measures.append(Measure(f"log mean step (m) in {name}", logs, logged=True))
    return measures


# By the record of settings under which a model is fitted.
MODEL_KINDS: dict[type, ModelKind] = {
    Selection: ModelKind(
        fit=analyse,
        refit=_refit_selection,
        with_inference=_selection_with,
        places=lambda fitted: np.array([fitted.used["x"], fitted.used["y"]]),
        add_outputs=_add_selection_outputs,
        maps_without_layers=True,
    ),
    Behaviour: ModelKind(
        fit=fit_hmm,
        refit=_refit_states,
        with_inference=_states_with,
        places=lambda fitted: fitted.chain.fixes[["x", "y"]].to_numpy().T,
        add_outputs=_add_state_outputs,
        maps_without_layers=False,
    ),
}
