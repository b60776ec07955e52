"""Decoded states, as layers and as measures by which groups are compared."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..behaviour.model import BehaviourModel
from ..runtime.types import Array
from ..tracks.ground import Frame
from ..tracks.steps import step_lines
from .result import Colouring, Measure, VectorLayer, Wanted


def state_layers(
    model: BehaviourModel, decoded: pd.DataFrame, frame: Frame, wanted: Wanted
) -> dict[str, VectorLayer]:
    colouring = Colouring("state", dict(enumerate(model.names, 1)))
    points = decoded.drop(columns=["x_start", "y_start", "x_end", "y_end"], errors="ignore")
    layers = {"STATES": VectorLayer(points, frame.crs, colouring)}
    if "STEPS" in wanted:
        layers["STEPS"] = VectorLayer(step_lines(decoded), frame.crs, colouring)
    return layers


def state_measures(names: list[str], decoded: pd.DataFrame) -> list[Measure]:
    """The model's errors take steps as the unit, so individuals would look like groups."""
    measures = []
    animal, animals = pd.factorize(decoded.animal, sort=True)

    def mean_by_animal(values: Array, counted: Array | slice = slice(None)) -> pd.Series:
        sums, counts = (
            np.bincount(animal[counted], weights, len(animals))
            for weights in (values[counted], None)
        )
        return pd.Series(sums, animals.rename("animal")) / counts

    for number, name in enumerate(names, 1):
        share = mean_by_animal(decoded[f"p_state_{number}"].to_numpy())
        measures.append(Measure(f"share of time in {name}", share))
        if "step_length" in decoded:
            lengths = decoded.step_length.to_numpy(float)
            steps = mean_by_animal(lengths, (decoded.state == number).to_numpy() & (lengths >= 0))
            logs = np.log(steps[steps > 0])
            measures.append(Measure(f"log mean step (m) in {name}", logs, logged=True))
    return measures
