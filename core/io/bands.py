"""A raster file's bands as covariates: their values, names, classes and dates."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from osgeo import gdal

from ..landscape import nodata
from ..landscape.bands import Band
from ..landscape.dates import axis_date, is_time_axis
from ..landscape.grid import TILE, Grid
from ..landscape.rasters import Raster, survey
from ..landscape.tile_store import Reader, TileStore
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from .datasets import RasterFile
from .legends import Legend, stored_legend
from .projections import WGS84, Projections
from .raster_sources import BandSettings, RasterSource

_DIMENSION = "NETCDF_DIM_"
_HUGE = 3e38  # some programs mark NoData with the lowest float, and do not declare it


def _extremes(values: Array) -> tuple[float, float]:
    return float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))


class _Values:
    """Reads a band in its own units, with NaN for every kind of NoData."""

    def __init__(
        self,
        stored: Reader,
        alpha: Reader | None,
        grid: Grid,
        band: gdal.Band,
        settings: BandSettings,
        on_mark: Callable[[float], None],
    ) -> None:
        self._stored, self._alpha, self._grid, self._on_mark = stored, alpha, grid, on_mark
        self._declared, self._settings = band.GetNoDataValue(), settings
        self._scale = band.GetScale() or 1
        self._offset = band.GetOffset() or 0
        self.categorical, self.named = False, set[float]()
        # Of large windows, which the fit, its tests and the map each read again.
        self._spans: dict[tuple[int, ...], tuple[float, float]] = {}

    def _unmasked_values(self, *window: int) -> Array:
        return self._without_declared(self._stored(*window), window)[0]

    def _without_declared(
        self, values: Array, window: tuple[int, ...]
    ) -> tuple[Array, float, float]:
        """Also the lowest and the highest value that is left."""
        if self._alpha is not None:
            values[self._alpha(*window) == 0] = np.nan
        low, high = self._spans.get(window) or _extremes(values)
        if values.size >= TILE**2:
            self._spans[window] = low, high
        marks = []
        if not -_HUGE < low <= high < _HUGE:
            marks.append(np.abs(values) >= _HUGE)
        if self._declared is not None and self._settings.uses_source_nodata:
            with np.errstate(over="ignore"):
                if low <= values.dtype.type(self._declared) <= high:
                    marks.append(nodata.holds(values, self._declared))
        for marked in marks:
            values[marked] = np.nan
        return (values, *_extremes(values)) if marks else (values, low, high)

    @cached_property
    def _marks(self) -> dict[float, float]:
        """Each as it is written, and as the band's precision rounds it."""
        values = survey(self._unmasked_values, self._grid)
        declared = self._declared is not None and not np.isnan(self._declared)
        marks = nodata.marks_of(values, declared or bool(self._settings.nodata), self.categorical)
        marks = [mark for mark in marks if mark != self._declared and mark not in self.named]
        return {mark: float(values.dtype.type(mark)) for mark in marks}

    def __call__(self, *window: int) -> Array:
        values, low, high = self._without_declared(self._stored(*window), window)
        # Most rasters declare their NoData and hold nothing odd, and so need no survey.
        if self._declared is None or np.isnan(self._declared) or low <= -9999 or high >= 9e19:
            for mark, rounded in self._marks.items():
                if low <= rounded <= high:
                    marked = nodata.holds(values, mark)
                    if marked.any():
                        values[marked] = np.nan
                        self._on_mark(mark)
        if (self._scale, self._offset) != (1, 0):
            values = values.astype(float) * self._scale + self._offset
        for lowest, highest in self._settings.nodata:
            values[~((values < lowest) | (values > highest))] = np.nan
        return values


def open_bands(
    source: RasterSource,
    projections: Projections,
    categorical: bool,
    journal: Journal,
    title: str = "",
) -> list[Band]:
    """One for each band: the layer's name, then the band's name or number.

    `title` stands for the raster in notes, where many files make one covariate.
    """
    file = RasterFile(source)
    grid = _grid(source, file, projections)
    with file.as_stored() as dataset:
        bands = {at: dataset.GetRasterBand(at) for at in range(1, dataset.RasterCount + 1)}
        alpha = None
        if _is_alpha(bands, file, grid):
            alpha = partial(file.read, bands.popitem()[0])
        labels = [band.GetDescription().strip() for band in bands.values()]
        numbered = len(bands) > 1 and ("" in labels or len(set(labels)) < len(bands))
        on_mark = partial(_note_mark, journal, title or f"'{source.name}'")
        axes, opened = _Axes(source, dataset), []
        unpacked = None if _is_plain(dataset) else TileStore()
        for (number, band), label in zip(bands.items(), labels, strict=True):
            # QGIS lists no settings for a band that it takes as transparency.
            settings = source.bands[number - 1] if number <= len(source.bands) else BandSettings()
            legend = settings.legend.over(stored_legend(band))
            values = _Values(partial(file.read, number), alpha, grid, band, settings, on_mark)
            values.categorical, values.named = categorical, _real_classes(legend)
            name = f"{source.name}_{number if numbered else label}"
            raster = Raster(name if len(bands) > 1 else source.name, grid, values, categorical)
            raster.class_names, raster.class_colours = legend.distinct_names(), legend.colours
            raster.unpacked = unpacked
            has_palette = band.GetColorTable() is not None
            opened.append(Band(raster, has_palette, *axes.of(band), number if numbered else 0))
    return opened


def _is_plain(dataset: gdal.Dataset) -> bool:
    """Whether reading it again is as quick as reading a copy."""
    packed = dataset.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE")
    return dataset.GetDriver().ShortName == "GTiff" and not packed


def _note_mark(journal: Journal, title: str, mark: float) -> None:
    journal.data(
        "In {raster}, {nodata:.10g} was taken as NoData, though it is not declared so.",
        raster=title,
        nodata=mark,
    )


def _real_classes(legend: Legend) -> set[float]:
    blanks = ("nodata", "fill", "fillvalue", "missing")
    return {
        code for code, name in legend.names.items() if name.lower().replace(" ", "") not in blanks
    }


def _grid(source: RasterSource, file: RasterFile, projections: Projections) -> Grid:
    with file.north_up() as windows:
        dataset = windows.dataset
        west, dx, _, edge, _, dy = dataset.GetGeoTransform()
        rows, columns = dataset.RasterYSize, dataset.RasterXSize
        units = {text for key, text in dataset.GetMetadata().items() if key.endswith("#units")}
        crs = projections.named(source.crs or dataset.GetProjection())
    north = max(edge, edge + dy * rows)
    # The CF conventions let a grid of longitudes and latitudes go without a CRS.
    in_degrees = any(text.lower().startswith(("degrees_e", "degree_e")) for text in units)
    if not crs and in_degrees and abs(north) < 95 and dx * columns < 365:
        crs = projections.named(WGS84)
    if not crs:
        raise MoveHabError(
            f"The raster '{source.name}' has no CRS. Assign one in its layer properties."
        )
    return Grid(west, north, dx, abs(dy), columns, rows, crs, projections.is_geographic(crs))


def _is_alpha(bands: dict[int, gdal.Band], file: RasterFile, grid: Grid) -> bool:
    """Of the last band. GDAL calls the fourth of any four bands of bytes alpha, data or not."""
    last = len(bands)
    if last < 2 or bands[last].GetColorInterpretation() != gdal.GCI_AlphaBand:
        return False
    values = np.nan_to_num(survey(partial(file.read, last), grid))
    return last != 4 or bool(np.isin(values, (0, 255, 65535)).mean() > 0.9)


class _Axes:
    """A NetCDF variable's dimensions beyond the map: time, and perhaps depth or height."""

    def __init__(self, source: RasterSource, dataset: gdal.Dataset) -> None:
        self._source, self._metadata = source, dataset.GetMetadata()

    def of(self, band: gdal.Band) -> tuple[str, float | None]:
        """The variable's name, with its level where there are several, and the band's date."""
        tags = band.GetMetadata()
        name, date = tags.get("NETCDF_VARNAME") or self._source.name, None
        if name.startswith(("Band", "__xarray")):  # no name of the user's
            name = self._source.name if self._source.path is None else Path(self._source.path).stem
        for key, value in tags.items():
            if not key.startswith(_DIMENSION):
                continue
            axis = key.removeprefix(_DIMENSION)
            units = self._metadata.get(f"{axis}#units", "")
            if is_time_axis(units):
                date = axis_date(float(value), units, self._metadata.get(f"{axis}#calendar", ""))
            elif "," in self._metadata.get(f"{key}_VALUES", ""):
                name += f"_{axis}_{float(value):g}"
        return name, date
