"""Outputs that appear whole or not at all: they are staged, and moved into place at the end."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
)

from ...core.io.formats import GEOPACKAGE, format_of, require_geotiff
from ...core.io.geotiff import write_raster
from ...core.io.rows import LINE, POINT, POLYGONS, CrsText, Rows
from ...core.io.staging import Staged
from ...core.io.vector_files import write_file
from ...core.maps.surface import Surface
from ...core.report import page as pages
from ...core.runtime.errors import MoveHabError
from ...core.runtime.types import Array
from ...core.workflows.result import Colouring
from .. import recent
from ..run import Run
from . import handover, sinks, styles
from .arrivals import Arrivals, Map
from .destinations import Claims, Place
from .large_layers import LargeLayers

_DATABASE = re.compile(r"[A-Za-z]\w+:")  # memory:, ogr:, postgres: and the like, but not C:
_WINDOWS_AT_ONCE = 4
_KINDS = {
    Qgis.ProcessingSourceType.VectorLine: LINE,
    Qgis.ProcessingSourceType.VectorPolygon: POLYGONS,
}


def _crs_text(crs: QgsCoordinateReferenceSystem) -> CrsText:
    if not crs.isValid():
        return CrsText()
    short = crs.authid()
    if not short or short.startswith("USER"):
        short = f"PROJ:{crs.toProj()}" if "+datum=" in crs.toProj() else f"WKT:{crs.toWkt()}"
    return CrsText(crs.toWkt(Qgis.CrsWktVariant.PreferredGdal), short)


def _source_name(run: Run) -> str:
    """Of the run's main input."""
    given = run.rasters.get("MAP") or run.vectors.get("INPUT")
    model = run.algorithm.parameterDefinition("MODEL")
    if not given and model is not None and not model.isDestination():
        path = Path(run.value("MODEL") or "")
        fit = recent.fits().get(path) if path.stem == "MODEL" else None  # a temporary file's name
        return fit.source if fit else path.stem
    return given[0].name if given else ""


class Outputs(ExitStack):
    """Destinations are checked on entry, before any time is spent."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self.results = run, dict[str, Any]()
        self.styles: list[Callable[[QgsProcessingContext], None]] = []
        self.arrivals = Arrivals(_source_name(run))
        self._files: dict[str, Staged] = {}
        self._databases: dict[str, bool] = {}  # whether each is a new temporary layer
        self._announced: dict[str, str] = {}
        self._claims = Claims(run)
        self._deferred: list[Callable[[], None]] = []
        self._large = LargeLayers(run, self)

    def __enter__(self) -> Outputs:
        with ExitStack() as undo:
            undo.push(self)
            self.callback(self._update_loads)
            # A model names each output that it shows or passes on. Nobody would see the others.
            by_default = not self._run.is_step_of_model
            for output in self._run.algorithm.destinationParameterDefinitions():
                if by_default and output.createByDefault():
                    self._run.parameters.setdefault(output.name(), QgsProcessing.TEMPORARY_OUTPUT)
                if self._run.given(output.name()):
                    self._reserve(output.name(), output.type())
            undo.pop_all()
        return self

    def _reserve(self, name: str, kind: str) -> None:
        run, value = self._run, self._run.parameters[name]
        defined = isinstance(value, QgsProcessingOutputLayerDefinition)
        text = (
            value.sink.valueAsString(run.context.expressionContext())[0] if defined else str(value)
        )
        if not text:
            return
        temporary, appended = (
            text == QgsProcessing.TEMPORARY_OUTPUT,
            defined and value.useRemapping(),
        )
        if temporary or text.startswith("memory:"):
            self.arrivals.temporary.add(name)
        if kind == "sink" and (appended or temporary or _DATABASE.match(text)):
            self._databases[name] = not appended and (temporary or text.startswith("memory:"))
            if appended:
                file, _, table = text.partition("|layername=")
                self._claims.refuse_input(name, Place(Path(file), table))
            elif not self._databases[name]:
                self._claims.claim(name, Place.of_database(text))
            return
        layered = kind in ("sink", "rasterDestination")
        resolve = (
            run.algorithm.parameterAsOutputLayer if layered else run.algorithm.parameterAsFileOutput
        )
        text = resolve(run.parameters, name, run.context)
        self._announced[name] = text
        if kind == "rasterDestination":
            require_geotiff(name, text)
        elif kind == "sink":
            format_of(name, text)
        self._claims.claim(name, Place(Path(text)))
        self._files[name] = Staged.reserve(name, text, kind == "folderDestination", temporary)
        self.callback(shutil.rmtree, self._files[name].folder, ignore_errors=True)

    def _update_loads(self) -> None:
        """QGIS was told to load each destination; some never came, or came under another name."""
        loads = self._run.context.layersToLoadOnCompletion()
        for name, text in self._announced.items():
            if (details := loads.pop(text, None)) is not None and name in self.results:
                loads[self.results[name]] = details
        self._run.context.setLayersToLoadOnCompletion(loads)

    def wants(self, name: str) -> bool:
        return name in self._files or name in self._databases

    def _staged_path(self, name: str) -> Path:
        self.results[name] = self._files[name].text
        return self._files[name].path

    def lasting_folder(self, name: str) -> Path:
        """For results that are saved as they come, and must outlive a cancelled run."""
        if not self.wants(name):
            raise MoveHabError(f"{name} is required. Choose a folder, or a temporary one.")
        self.results[name] = self._files[name].text
        return self._files.pop(name).final

    def text(self, name: str, content: str) -> None:
        if self.wants(name):
            self._staged_path(name).write_text(content, "utf-8")

    def file(self, name: str) -> Path | None:
        """Where to write an output that another program makes; None if it is not wanted."""
        return self._staged_path(name) if self.wants(name) else None

    def raster(self, name: str, surface: Surface, progress: tuple[float, float] = (0, 0)) -> None:
        if not self.wants(name):
            return
        run = self._run
        preview = run.wait(lambda: surface.preview[1])
        remaining = surface.windows(run.journal.part(*progress, f"Writing {name}"))

        def windows() -> Iterator[tuple[int, int, Array]]:
            while batch := run.wait(list, islice(remaining, _WINDOWS_AT_ONCE)):
                yield from batch

        write_raster(self._staged_path(name), surface, windows())
        kind, contents, results = surface.kind, surface.contents, self.results
        self.arrivals.maps[name] = Map(surface.title, kind, preview, contents)
        self.styles.append(
            lambda context: styles.raster(results[name], kind, preview, contents, context)
        )

    def layer(
        self,
        name: str,
        table: pd.DataFrame,
        crs: QgsCoordinateReferenceSystem | None = None,
        style: Colouring | None = None,
        shapes: Array | None = None,
    ) -> None:
        """With a `crs`: points from x and y, lines for steps, or the given `shapes`.

        These are shapely geometries, or the coordinates of points (rows, 2) or steps (rows, 4).
        """
        if not self.wants(name):
            return
        run, results = self._run, self.results
        declared = run.algorithm.parameterDefinition(name).dataType()
        rows = Rows.of(table, None if crs is None else _crs_text(crs), shapes)
        rows = replace(rows, kind_if_empty=_KINDS.get(declared, POINT))
        large, system = len(table) > sinks.MOST_SCRATCH_ROWS, crs or QgsCoordinateReferenceSystem()
        if name in self._files:
            kind, path = format_of(name, self._files[name].text), self._staged_path(name)
            if large and kind is GEOPACKAGE:  # other formats may have a warning for the report
                self._large.write(rows, path, indexed=True)
            else:
                write_file(rows, path, kind, run.journal, run.poll)
        else:
            deliver = partial(sinks.to_sink, rows)
            if large and self._databases[name]:
                path = sinks.temporary_file(name, run)
                self.callback(lambda: None if name in results else path.unlink(missing_ok=True))
                self._large.write(rows, path, indexed=False)
                deliver = partial(sinks.as_scratch_layer, path)
            self._deferred.append(lambda: results.update({name: deliver(system, name, run)}))
        if style is not None:
            self.styles.append(lambda context: styles.vector(results[name], style, context))
        if large and self._databases.get(name) and run.is_step_of_model and rows.is_plain:
            # After its style, which changes the file.
            self.styles.append(lambda context: handover.offer(rows, results[name], context))

    def report(self, page: pages.Page) -> None:
        run, hide = self._run, bool(self._run.value("HIDE_LOCATIONS"))
        journal = run.journal.part(0.92, 1, "Writing the report")
        self._large.index()
        if self.wants("REPORT"):
            software = f"QGIS {Qgis.version().partition('-')[0]}, "
            self.text("REPORT", run.wait(pages.render, page, journal, run.call, software, hide))
        if self.wants("FIGURES"):
            self._staged_path("FIGURES").mkdir()
            for file, content in run.wait(pages.export_files, page, journal, hide).items():
                self._claims.refuse_input("FIGURES", Place(self._files["FIGURES"].final / file))
                (self._files["FIGURES"].path / file).write_bytes(content)
        for sentence in page.summary:
            run.feedback.pushInfo(sentence)

    def commit(self) -> dict[str, Any]:
        self._large.finish()
        self._run.poll()
        while self._deferred:
            self._deferred.pop(0)()
        for name, staged in self._files.items():
            if name in self.results:
                staged.deliver()
                if staged.text != self.results[name]:
                    self._run.feedback.pushWarning(
                        f"'{self.results[name]}' is open in a program, so {name} was written to "
                        f"'{staged.text}'."
                    )
                self.results[name] = staged.text
        if "MODEL" in self.results:
            model = self.arrivals.model or self._run.algorithm.displayName()
            recent.remember(self.results["MODEL"], model, self.arrivals.source)
        self.styles.append(partial(self.arrivals.arrange, self._run.algorithm, self.results))
        self._run.feedback.setProgress(100)
        declared = {output.name() for output in self._run.algorithm.outputDefinitions()}
        return {name: value for name, value in self.results.items() if name in declared}
