"""A fitted model, applied to rasters or to other animals."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from ...core.behaviour.decode import chain_for, decode
from ...core.behaviour.model import BehaviourModel
from ...core.io.model_files import load_model
from ...core.maps.predict import mapped_design, standard_errors
from ...core.maps.weights import class_map
from ...core.report import effects
from ...core.report.checks import curves_page
from ...core.runtime.errors import MoveHabError
from ...core.selection.sample import Sample
from ...core.settings import Mapping
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..run import Run
from . import shared


def predict_raster(run: Run, out: Outputs) -> None:
    inputs, model = Inputs(run), run.wait(load_model, run.value("MODEL"))
    frame = inputs.frame_of(model)
    scene = inputs.scene(
        model, inputs.landscape(frame), inputs.area(frame), mapped_design(model).columns
    )
    scene = replace(scene, whole_rasters=True)
    surface = shared.write_map(inputs, out, model, scene)
    if out.wants("SE"):
        out.raster(
            "SE", run.wait(standard_errors, model, scene, run.settings(Mapping), run.journal)
        )
    if out.wants("CLASSES"):
        out.raster("CLASSES", run.wait(class_map, surface, run.value("N_CLASSES")))


def effect_curves(run: Run, out: Outputs) -> None:
    model = run.wait(load_model, run.value("MODEL"))
    curves = run.wait(effects.curves_of, model, run.value("REFERENCES") or "")
    if curves.empty:
        raise MoveHabError("The model has no covariates, and so no curves. Fit it with some.")
    out.layer("OUTPUT", curves)
    out.report(curves_page(model, curves))


def decode_states(run: Run, out: Outputs) -> None:
    inputs, model = Inputs(run), run.wait(load_model, run.value("MODEL"))
    if not isinstance(model, BehaviourModel):
        raise MoveHabError(
            f"MODEL is a {model.name}, which has no states. Choose an HMM's model file."
        )
    data: pd.DataFrame | Sample
    if "case" in inputs.features().table:
        data, frame = inputs.sample()
    else:
        track = inputs.track()
        data, frame = track.fixes, track.frame
    chain = run.wait(chain_for, model, data, inputs.landscape(frame), run.journal)
    shared.write_states(inputs, out, model, run.wait(decode, model, chain, run.journal), frame)


def simulate_paths(run: Run, out: Outputs) -> None:
    inputs, model = Inputs(run), run.wait(load_model, run.value("MODEL"))
    frame = inputs.frame_of(model)
    shared.write_paths(
        inputs,
        out,
        "OUTPUT",
        model,
        inputs.scene(model, inputs.landscape(frame), inputs.area(frame)),
    )
