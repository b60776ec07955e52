"""A run's parameters and layers, as the inputs of a tool."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem

from ...core.io.containers import with_dates_as_shown
from ...core.io.raster_sources import RasterSource
from ...core.io.vector_data import VectorData
from ...core.runtime.errors import MoveHabError
from ...core.runtime.types import Bounds
from ...core.settings import Reading
from ...core.tools.inputs import Inputs
from ...core.tools.sources import More, Value
from ...core.tracks.ground import Frame
from ..run import Run
from .containers import layer_with_fixes
from .features import read_layer, read_table
from .outputs import Outputs
from .projections import Projections
from .sources import VectorSource


class LayerInputs(Inputs):
    projections: Projections

    def __init__(self, run: Run, outputs: Outputs) -> None:
        names = [output.name() for output in run.algorithm.destinationParameterDefinitions()]
        # The report's summary also goes to the log.
        wanted = {"REPORT", *filter(outputs.wants, names)}
        super().__init__(run.journal, Projections(run.context, run.at_home), wanted)
        self._run, self._outputs = run, outputs

    def given(self, name: str) -> bool:
        return self._run.given(name)

    def value(self, name: str) -> Any:
        return self._run.value(name)

    def wait(
        self, work: Callable[More, Value], *arguments: More.args, **named: More.kwargs
    ) -> Value:
        return self._run.wait(work, *arguments, **named)

    def _source(self, name: str) -> VectorSource:
        source = self._run.vector(name)
        if source is None:
            raise MoveHabError(f"{name} is required. Choose a layer or a file.")
        return source

    def read(self, name: str) -> VectorData:
        self.journal.part(0, 0, f"Reading '{self._source(name).name}'")
        source = layer_with_fixes(self._run, name, self._source(name), self.settings(Reading))
        self._run.vectors[name] = [source]
        data = read_table(self._run, source)
        has_crs = data.ends is not None or source.text
        return replace(
            data,
            table=with_dates_as_shown(data.table, source.path),
            name=source.name,
            crs=self.projections.key(source.crs) if has_crs else "",
            x_field=source.x_field,
            y_field=source.y_field,
        )

    def vector_layers(self, name: str) -> Iterator[VectorData]:
        for source in self._run.vectors.get(name, []):
            if not source.spatial or not source.crs.isValid():
                raise MoveHabError(f"'{source.name}' has no geometries or no CRS. Give it both.")
            data = read_layer(self._run, source, keep_shapes=True)
            yield replace(data, name=source.name, crs=self.projections.key(source.crs))

    def raster_sources(self, name: str) -> Sequence[RasterSource]:
        return self._run.rasters.get(name, [])

    def stated_crs(self) -> str:
        if not self.given("CRS"):
            return ""
        crs, written = self.value("CRS"), self._run.parameters["CRS"]
        if not crs.isValid() and isinstance(written, str):
            raise MoveHabError(
                f"CRS is '{written}', which QGIS does not know. Write it like EPSG:32633."
            )
        return self.projections.key(crs)

    def point(self, name: str, frame: Frame, crs: str = "") -> tuple[float, float]:
        """Without `crs`, QGIS takes bare text as in the project's CRS, or else in the plane."""
        algorithm, value = self._run.algorithm, self._run.parameters[name]
        arguments = self._run.parameters, name, self._run.context
        point = algorithm.parameterAsPoint(*arguments, QgsCoordinateReferenceSystem())
        names_crs = "[" in value if isinstance(value, str) else hasattr(value, "crs")
        if names_crs or (not crs and isinstance(value, str)):
            crs = self.projections.key(algorithm.parameterAsPointCrs(*arguments)) or crs
        x, y = self.projections.reproject(
            crs, frame.crs, np.array([point.x()]), np.array([point.y()])
        )
        if not np.isfinite(x + y).all():
            raise MoveHabError(
                f"{name} is {point.x():.10g}, {point.y():.10g}, which has no place on the map of "
                "the fixes. Pick it on the map, or write it like -5.73,-16.01 [EPSG:4326]."
            )
        return float(x[0]), float(y[0])

    def extent(self, name: str, frame: Frame) -> Bounds:
        run, plane = self._run, self.projections.crs(frame.crs)
        box = run.algorithm.parameterAsExtent(run.parameters, name, run.context, plane)
        return box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()

    def folder(self, name: str) -> Path:
        return self._outputs.lasting_folder(name)
