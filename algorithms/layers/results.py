"""One run of a tool: read, call its workflow, and write the result."""

from __future__ import annotations

import re
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from ...core.io.model_files import GroupModels, model_text
from ...core.workflows.result import Result
from ..run import Run
from .inputs import LayerInputs
from .outputs import Outputs
from .projections import Projections


def run_tool(module: str, name: str, run: Run, outputs: Outputs) -> None:
    """`module` lies in core/tools; or for a tool that needs QGIS itself, in algorithms/tools."""
    if find_spec(f"..tools.{module}", __package__):
        getattr(run.wait(import_module, f"..tools.{module}", __package__), name)(run, outputs)
        return
    tool = getattr(run.wait(import_module, f"...core.tools.{module}", __package__), name)
    inputs = LayerInputs(run, outputs)
    write_result(tool(inputs), outputs, inputs.projections)


def write_result(result: Result, outputs: Outputs, projections: Projections) -> None:
    outputs.results |= result.numbers
    if stored := result.model or result.models:
        outputs.text("MODEL", model_text(stored))
        model = stored.first if isinstance(stored, GroupModels) else stored
        outputs.arrivals.model = "".join(re.findall(r"\(([\w-]+)\)", model.name)[:1])
    for name, table in result.tables.items():
        outputs.layer(name, table)
    for name, layer in result.layers.items():
        outputs.layer(name, layer.table, projections.crs(layer.crs), layer.colouring, layer.shapes)
    progress = np.linspace(0.85, 0.92, len(result.maps) + 1).tolist()
    for number, (name, surface) in enumerate(result.maps.items()):
        outputs.raster(name, surface, (progress[number], progress[number + 1]))
    if result.page is not None:  # last, since it tells of all that went before
        outputs.report(result.page)
