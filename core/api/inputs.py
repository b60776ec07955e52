"""Python's objects and paths, as the inputs of a tool."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import shapely

from ..behaviour.model import Model
from ..io.formats import TEXT_FILES
from ..io.model_files import GroupModels, load_stored
from ..io.proj import PyprojProjections
from ..io.raster_sources import RasterSource
from ..io.rows import CrsText, Rows
from ..io.vector_data import VectorData
from ..landscape.grid import bounds_of, outline
from ..landscape.landscape import Landscape
from ..landscape.rasters import Raster
from ..maps.surface import Surface
from ..runtime import blas
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.process import rare_collections
from ..runtime.types import Array, Bounds
from ..settings import Reading
from ..tools.inputs import Inputs
from ..tools.sources import More, Value
from ..tracks.ground import Frame
from ..tracks.text import TextTable
from ..tracks.track import can_be_degrees
from ..workflows.result import VectorLayer, Wanted
from .keywords import in_api_names, parameter_of

_log = logging.getLogger("movehab")
_EXTRAS = {"osgeo": "GDAL", "pyproj": "pyproj"}


@contextmanager
def explaining_errors(journal: Journal) -> Iterator[None]:
    """Errors in the API's names; and notes and warnings to the logger, also after an error."""
    told = len(journal.entries)
    try:
        with blas.one_thread, rare_collections:
            yield
    except MoveHabError as error:
        raise MoveHabError(in_api_names(str(error))) from error.__cause__
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        raise MoveHabError(
            f"Files and coordinate systems need {_EXTRAS[error.name]}. Install it with 'conda "
            "install -c conda-forge gdal pyproj', or install movehab[files] with pip."
        ) from error
    finally:
        for entry in journal.entries[told:]:
            level = logging.WARNING if entry.kind == "warning" else logging.INFO
            if _log.isEnabledFor(level):
                _log.log(level, "%s", in_api_names(str(entry)))


def _refuse(name: str, value: Any, expected: str) -> NoReturn:
    raise MoveHabError(f"{name} has a value of the type {type(value).__name__}. Give {expected}.")


def _by_name(value: Any) -> list[tuple[str, Any]]:
    """One layer, a list of layers, or a dict that names them."""
    if isinstance(value, dict):
        return [(str(name), layer) for name, layer in value.items()]
    return [("", layer) for layer in (value if isinstance(value, list | tuple) else [value])]


def is_geodataframe(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) and hasattr(type(value), "to_crs")


class PythonInputs(Inputs):
    def __init__(
        self, keywords: dict[str, Any], wanted: Wanted = (), executor: Executor | None = None
    ) -> None:
        super().__init__(Journal(executor=executor), PyprojProjections(), wanted)
        self._values = {parameter_of(name): value for name, value in keywords.items()}
        self._rasters: dict[str, list[RasterSource | Raster]] = {}
        self._in_metres = bool(self.value("IN_METRES"))
        self.files: list[Path] = []  # those that were read, which no output may replace

    def given(self, name: str) -> bool:
        value = self._values.get(name)
        return not (value is None or (isinstance(value, str | list | tuple | dict) and not value))

    def value(self, name: str) -> Any:
        return self._values.get(name)

    def wait(
        self, work: Callable[More, Value], *arguments: More.args, **named: More.kwargs
    ) -> Value:
        return work(*arguments, **named)

    def _path(self, name: str, value: str | os.PathLike) -> str:
        address = os.path.expanduser(value)
        path = Path(address.partition("|layername=")[0])
        if not path.exists():
            raise MoveHabError(f"{name} has '{path}', which does not exist. Check the path.")
        self.files.append(path)
        return address

    def key_of(self, value: Any) -> str:
        """From an EPSG number, any text that pyproj reads, or an object with to_wkt."""
        if value is None or (isinstance(value, str) and not value):
            return ""
        text = value.to_wkt() if hasattr(value, "to_wkt") else str(value)
        if not (key := self.projections.named(f"EPSG:{text}" if text.isdigit() else text)):
            raise MoveHabError(f"CRS is '{text[:80]}', which is unknown. Write it like EPSG:32633.")
        return key

    def stated_crs(self) -> str:
        return self.key_of(self.value("CRS"))

    def crs_of(self, fixes: pd.DataFrame, layer_crs: str, from_geometry: bool) -> str:
        """Unlike the toolbox, the API takes bare metres, which have no place on Earth."""
        if not (layer_crs or self.given("CRS")) and (self._in_metres or not can_be_degrees(fixes)):
            return ""
        return super().crs_of(fixes, layer_crs, from_geometry)

    def model(self, source: Any = None) -> Model:
        source = self.value("MODEL") if source is None else source
        if isinstance(source, str | os.PathLike):
            return super().model(self._path("MODEL", source))
        if not isinstance(source, Model):
            _refuse("MODEL", source, "a model, such as a result's .model, or a model file")
        return source

    def stored_model(self) -> Model | GroupModels:
        source = self.value("MODEL")
        if isinstance(source, str | os.PathLike):
            return load_stored(self._path("MODEL", source))
        return source if isinstance(source, GroupModels) else self.model()

    def frame_of(self, model: Model) -> Frame:
        # A model from the toolbox can be mapped on arrays without pyproj.
        return super().frame_of(model) if find_spec("pyproj") else Frame()

    def read(self, name: str) -> VectorData:
        value = self.value(name)
        if isinstance(value, VectorLayer) and not value.crs:
            self._in_metres = True
        return self._vector_data(name, value, self.settings(Reading))

    def vector_layers(self, name: str) -> Iterator[VectorData]:
        """Shapes without a CRS are in that of the fixes, or else in the model's plane."""
        for title, value in _by_name(self.value(name)) if self.given(name) else []:
            if isinstance(value, shapely.Geometry):
                parts = shapely.get_parts(value)
                data = VectorData.of_shapes(pd.DataFrame(index=range(len(parts))), parts, "", "")
            else:
                data = self._vector_data(name, value)
            if data.shapes is None or (not data.crs and data.name and self.source_crs):
                raise MoveHabError(f"{name} has a layer without geometries or a CRS. Give it both.")
            if name in ("DISTANCE_TO", "LAYERS") and not (title or data.name):
                raise MoveHabError(f"{name} has a layer without a name. Give {{'roads': layer}}.")
            if name != "INPUT":
                self._refuse_bare_track(data.crs, title or data.name or name.lower())
            title = title or data.name or name.lower()
            yield replace(data, name=title, crs=data.crs or self.source_crs)

    def _vector_data(self, name: str, value: Any, reading: Reading | None = None) -> VectorData:
        """With `reading`, as a table with the ends of its geometries; else with whole shapes."""
        title = name.lower() if reading else ""
        if isinstance(value, VectorLayer):
            return replace(
                _from_layer(value, reading is None), name=title, crs=self.key_of(value.crs)
            )
        if is_geodataframe(value):
            table = pd.DataFrame(value.drop(columns=value.geometry.name)).reset_index(drop=True)
            shapes = np.asarray(value.geometry.array, object)
            return VectorData.of_shapes(table, shapes, title, self.key_of(value.crs))
        if isinstance(value, pd.DataFrame):
            return VectorData(value.reset_index(drop=True).rename(columns=str), name=title)
        if not isinstance(value, str | os.PathLike):
            _refuse(name, value, "a DataFrame, a GeoDataFrame, a result's layer or a path")
        path = Path(address := self._path(name, value))
        if reading and path.suffix.lower() in TEXT_FILES:
            return VectorData(TextTable(path, reading.encoding, self.journal).table, name=path.stem)
        from ..io.files import read_vector_file  # GDAL is needed only for files

        data = read_vector_file(name, address, self.journal, reading)
        return replace(data, crs=self.key_of(data.crs))

    def raster_sources(self, name: str) -> Sequence[RasterSource | Raster]:
        if name not in self._rasters:
            layers = _by_name(self.value(name)) if self.given(name) else []
            self._rasters[name] = [one for pair in layers for one in self._raster(name, *pair)]
        return self._rasters[name]

    def _raster(self, name: str, title: str, value: Any) -> Sequence[RasterSource | Raster]:
        if isinstance(value, Raster):
            return [_with_name(value, title) if title else value]
        if isinstance(value, Surface):
            return _bands_of(value, title)
        if not isinstance(value, str | os.PathLike):
            _refuse(name, value, "a path, a result's map, or an array through api.raster")
        from ..io.datasets import files_behind  # GDAL is needed only for files
        from ..io.files import raster_sources

        path = self._path(name, value)
        self.files += files_behind(path)
        return raster_sources(name, path, title)

    def landscape(self, frame: Frame) -> Landscape:
        landscape = super().landscape(frame)
        for name, layer in landscape.layers.items():
            self._refuse_bare_track(layer.crs, name)
        return landscape

    def _refuse_bare_track(self, layer_crs: str, layer: str) -> None:
        if layer_crs and self.given("INPUT") and not self.source_crs:
            raise MoveHabError(
                f"'{layer}' has a CRS, but the fixes have none. Set CRS to that of their "
                "coordinates, such as EPSG:32633."
            )

    def _numbers_and_crs(self, name: str, count: int, frame: Frame) -> tuple[list[float], str]:
        """So many numbers, and their CRS: one that follows them, or that of the fixes."""
        value = self.value(name)
        parts = list(value) if isinstance(value, Sequence | np.ndarray) else []
        numbers, rest = parts[:count], parts[count:]
        if len(numbers) < count or len(rest) > 1 or not all(isinstance(n, Real) for n in numbers):
            raise MoveHabError(f"{name} is {value!r:.80}. Give {count} numbers, and perhaps a CRS.")
        return numbers, self.key_of(rest[0]) if rest else self.source_crs or frame.crs

    def _into_plane(
        self, name: str, crs: str, frame: Frame, x: Array, y: Array
    ) -> tuple[Array, Array]:
        x, y = self.projections.reproject(crs, frame.crs, x, y)
        if not np.isfinite(x + y).all():
            raise MoveHabError(f"{name} has no place on the map of the fixes. Check its CRS.")
        return x, y

    def point(self, name: str, frame: Frame, crs: str = "") -> tuple[float, float]:
        numbers, crs = self._numbers_and_crs(name, 2, frame)
        x, y = self._into_plane(name, crs, frame, *np.array(numbers, float)[:, None])
        return float(x[0]), float(y[0])

    def extent(self, name: str, frame: Frame) -> Bounds:
        (west, south, east, north), crs = self._numbers_and_crs(name, 4, frame)
        return bounds_of(*self._into_plane(name, crs, frame, *outline((west, south, east, north))))

    def folder(self, name: str) -> Path:
        return Path(self.value(name))


def _from_layer(layer: VectorLayer, keep_shapes: bool) -> VectorData:
    """As it would come back from a file."""
    rows = Rows.of(layer.table.reset_index(drop=True), CrsText(), layer.shapes)
    times = [str(name) for name, dtype in rows.table.dtypes.items() if dtype.kind == "M"]
    table = rows.table.assign(**{name: rows.table[name].dt.tz_localize("UTC") for name in times})
    if keep_shapes or rows.shapes is None or rows.shapes.ndim == 1:
        return VectorData.of_shapes(table, layer.geometries(), "", "")
    lines = rows.shapes.shape[1] == 4
    return VectorData(table, rows.shapes[:, [0, 1, -2, -1]].T, int(lines), 1 + lines)


def _with_name(raster: Raster, name: str) -> Raster:
    twin = copy(raster)
    twin.name = name
    return twin


def _bands_of(surface: Surface, name: str) -> list[Raster]:
    """Named as they would be from its file: after the map, and with several bands, the band."""
    name, several = name or surface.title, len(surface.bands) > 1
    bands = [
        Raster.of(
            f"{name}_{band}" if several else name, surface.grid, values, surface.kind == "classes"
        )
        for band, values in zip(surface.bands, surface.array(), strict=True)
    ]
    for raster in bands:
        raster.class_names = {float(code): label for code, label, _ in surface.contents.classes}
    return bands
