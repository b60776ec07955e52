"""Outputs that appear whole or not at all: they are staged, and moved into place at the end."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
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

from ..core.errors import MoveHabError
from ..core.maps.surface import Surface
from ..core.report import page as pages
from ..core.types import Array
from . import styles
from .geotiff import write_raster
from .run import Run
from .sinks import Rows

_DATABASE = re.compile(r"[A-Za-z]\w+:")  # memory:, ogr:, postgres: and the like, but not C:
# What an earlier file of the same name may have left, and would wrongly describe the new one.
_STALE = (".aux.xml", ".ovr", "-wal", "-shm")
_SHAPEFILE_PARTS = (".shp", ".dbf", ".shx", ".prj", ".cpg")


@dataclass(frozen=True)
class _Staged:
    final: Path
    folder: Path
    temporary: bool

    @property
    def path(self) -> Path:
        return self.folder / self.final.name


class Outputs(ExitStack):
    """Destinations are checked on entry, before any time is spent."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self.results = run, dict[str, Any]()
        self.styles: list[Callable[[QgsProcessingContext], None]] = []
        self._files: dict[str, _Staged] = {}
        self._databases: set[str] = set()
        self._deferred: list[Callable[[], None]] = []

    def __enter__(self) -> Outputs:
        with ExitStack() as undo:
            undo.push(self)
            self.callback(self._forget_unwritten)
            for own in self._run.algorithm.destinationParameterDefinitions():
                if own.name() not in self._run.parameters and own.createByDefault():
                    self._run.parameters[own.name()] = QgsProcessing.TEMPORARY_OUTPUT
                if self._run.given(own.name()):
                    self._reserve(own.name(), own.type())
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
        appended = defined and value.useRemapping()
        if kind == "sink" and (
            appended or text == QgsProcessing.TEMPORARY_OUTPUT or _DATABASE.match(text)
        ):
            if layer := re.match(r"""ogr:dbname='(.*)' table="(.*?)\"""", text):
                self._refuse_input(name, Path(layer[1]), layer[2])
            self._databases.add(name)
            return
        layered = kind in ("sink", "rasterDestination")
        resolve = (
            run.algorithm.parameterAsOutputLayer if layered else run.algorithm.parameterAsFileOutput
        )
        final = Path(resolve(run.parameters, name, run.context))
        if kind == "rasterDestination" and final.suffix.lower() not in (".tif", ".tiff"):
            raise MoveHabError(
                f"{name} is '{final}', but maps are written as GeoTIFF. End it in .tif."
            )
        self._refuse_input(name, final)
        if twin := [
            other for other, own in self._files.items() if own.final.resolve() == final.resolve()
        ]:
            raise MoveHabError(f"{name} and {twin[0]} are both '{final}'. Give each its own file.")
        try:
            if final.exists() and (
                final.is_dir() != (kind == "folderDestination") or not os.access(final, os.W_OK)
            ):
                raise PermissionError(0, "it is read-only, or a folder where a file should be")
            folder = tempfile.mkdtemp(
                prefix=".movehab-", dir=final if final.is_dir() else final.parent
            )
        except OSError as error:
            raise MoveHabError(
                f"{name} cannot be written to '{final}': {error.strerror}. Choose a folder that "
                "exists and that you may write to."
            ) from error
        self.callback(shutil.rmtree, folder, ignore_errors=True)
        self._files[name] = _Staged(final, Path(folder), text == QgsProcessing.TEMPORARY_OUTPUT)

    def _inputs(self) -> Iterator[tuple[Path, str]]:
        """Each input's file, and its layer within that file."""
        run = self._run
        yield from (
            (own.path, own.table) for group in run.vectors.values() for own in group if own.path
        )
        yield from ((own.path, "") for group in run.rasters.values() for own in group if own.path)
        model = run.algorithm.parameterDefinition("MODEL")
        files = [run.value("MODEL")] if model and not model.isDestination() else run.value("MODELS")
        yield from ((Path(own), "") for own in files or [] if own)

    def _refuse_input(self, name: str, final: Path, table: str = "") -> None:
        def whole(path: Path) -> Path:
            return path.with_suffix(".shp") if path.suffix.lower() in _SHAPEFILE_PARTS else path

        for path, own_table in self._inputs():
            one, other = whole(path), whole(final)
            same = one.exists() and other.exists() and one.samefile(other)
            if same and not (table and own_table and table.lower() != own_table.lower()):
                raise MoveHabError(
                    f"{name} is '{final}', which would overwrite an input. Choose another file."
                )

    def _forget_unwritten(self) -> None:
        """QGIS was told to load each destination; it must not look for those that never came."""
        loads = self._run.context.layersToLoadOnCompletion()
        gone = {own.final for name, own in self._files.items() if name not in self.results}
        self._run.context.setLayersToLoadOnCompletion(
            {key: own for key, own in loads.items() if Path(key) not in gone}
        )

    def wants(self, name: str) -> bool:
        return name in self._files or name in self._databases

    def _staged(self, name: str) -> Path:
        self.results[name] = str(self._files[name].final)
        return self._files[name].path

    def lasting_folder(self, name: str) -> Path:
        """For results that are saved as they come, and must outlive a cancelled run."""
        if not self.wants(name):
            raise MoveHabError(f"{name} is required. Choose a folder, or a temporary one.")
        self.results[name] = str(self._files[name].final)
        return self._files.pop(name).final

    def text(self, name: str, content: str) -> None:
        if self.wants(name):
            self._staged(name).write_text(content, "utf-8")

    def raster(
        self, name: str, surface: Surface, title: str = "", progress: tuple[float, float] = (0, 0)
    ) -> None:
        """`title` names the layer of a temporary output."""
        if not self.wants(name):
            return
        run, title = self._run, title if self._files[name].temporary else ""
        preview = run.wait(lambda: surface.preview[1])
        remaining = surface.windows(run.journal.part(*progress, f"Writing {name}"))

        def windows() -> Iterator[tuple[int, int, Array]]:
            while batch := run.wait(next, remaining, None):
                yield batch

        write_raster(self._staged(name), surface, windows(), run.poll)
        self.styles.append(partial(styles.raster, self.results[name], surface.kind, preview, title))

    def layer(
        self,
        name: str,
        table: pd.DataFrame,
        crs: QgsCoordinateReferenceSystem | None = None,
        style: styles.Vector | None = None,
        shapes: Array | None = None,
    ) -> None:
        """With a `crs`: points from x and y, lines for steps, or the given `shapes`."""
        if not self.wants(name):
            return
        run = self._run
        if name in self._files:
            rows = Rows(table, crs, shapes, self._files[name].final.suffix.lower())
            rows.to_file(self._staged(name), run)
        else:
            self._deferred.append(
                lambda: self.results.update({name: Rows(table, crs, shapes).to_sink(name, run)})
            )
        if style is not None:
            self.styles.append(lambda context: styles.vector(self.results[name], style, context))

    def report(self, page: pages.Page) -> None:
        run, hide = self._run, bool(self._run.value("HIDE_LOCATIONS"))
        journal = run.journal.part(0.92, 1, "Writing the report")
        if self.wants("REPORT"):
            software = f"QGIS {Qgis.version().partition('-')[0]}, "
            self.text("REPORT", run.wait(pages.render, page, journal, run.call, software, hide))
        if self.wants("FIGURES"):
            self._staged("FIGURES").mkdir()
            for file, content in run.wait(pages.exported, page, journal, hide).items():
                self._refuse_input("FIGURES", self._files["FIGURES"].final / file)
                (self._files["FIGURES"].path / file).write_bytes(content)
        for sentence in page.summary:
            run.feedback.pushInfo(sentence)

    def commit(self) -> dict[str, Any]:
        self._run.poll()
        for write in self._deferred:
            write()
        for name, staged in self._files.items():
            if name not in self.results:
                continue
            if staged.path.is_dir():
                staged.final.mkdir(exist_ok=True)
                source, target = staged.path, staged.final
            else:
                source, target = staged.folder, staged.final.parent
                stale = [Path(f"{staged.final}{ending}") for ending in _STALE]
                stale += [staged.final.with_suffix(".qix")] * (staged.final.suffix == ".shp")
                for file in stale:
                    file.unlink(missing_ok=True)
            for file in source.iterdir():
                file.replace(target / file.name)
        self._run.feedback.setProgress(100)
        declared = {own.name() for own in self._run.algorithm.outputDefinitions()}
        return {name: value for name, value in self.results.items() if name in declared}
