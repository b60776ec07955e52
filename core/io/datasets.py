"""Datasets that GDAL opens: their errors, their files, and rasters read by windows."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array, ogr, osr

from ..landscape.grid import TILE
from ..runtime.errors import MoveHabError
from ..runtime.types import Array
from .raster_sources import RasterSource

_CACHED_CELLS = 2_000_000  # per raster; left alone, GDAL would fill a twentieth of the memory


@contextmanager
def gdal_errors(failure: Callable[[str], Exception]) -> Iterator[None]:
    """GDAL's errors as exceptions, without changing the setting that other plugins rely on."""
    try:
        with gdal.ExceptionMgr(), ogr.ExceptionMgr(), osr.ExceptionMgr():
            yield
    except RuntimeError as error:
        raise failure(str(error)) from error


def files_behind(name: str) -> set[Path]:
    """Every file that a dataset is read from: its sidecars, and a VRT's sources and theirs."""
    names, waiting = {name}, [name]
    while waiting:
        with suppress(OSError), gdal_errors(OSError), gdal.OpenEx(waiting.pop()) as dataset:
            parts = set(dataset.GetFileList() or []) - names
            names |= parts
            waiting += [part for part in parts if part.lower().endswith(".vrt") or '"' in part]
    return {Path(name) for name in names if os.path.isfile(name)}


class _Band(NamedTuple):
    band: gdal.Band
    dtype: np.dtype
    masked: bool  # by a mask of the file's own
    block: tuple[int, int]  # width and height


class _Windows:
    """Reads a north-up or upside-down dataset. Each call to GDAL makes threads change over, so
    what does not change is asked once."""

    def __init__(self, dataset: gdal.Dataset) -> None:
        self.dataset = dataset
        self._height, self._upside_down = dataset.RasterYSize, dataset.GetGeoTransform()[5] > 0
        self._bands: dict[int, _Band] = {}
        self._cached = set[tuple[int, int, int]]()  # GDAL's blocks: band, down, across

    def _band(self, number: int) -> _Band:
        if number not in self._bands:
            band = self.dataset.GetRasterBand(number)
            plain = gdal.GMF_ALL_VALID | gdal.GMF_NODATA | gdal.GMF_ALPHA
            dtype = np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType))
            masked = not band.GetMaskFlags() & plain
            self._bands[number] = _Band(band, dtype, masked, tuple(band.GetBlockSize()))
        return self._bands[number]

    def read(self, number: int, row: int, column: int, rows: int, columns: int) -> Array:
        band, dtype, masked, _ = self._band(number)
        window = column, self._height - row - rows if self._upside_down else row, columns, rows
        stored = band.ReadAsArray(*window, buf_obj=np.empty((rows, columns), dtype))
        values = stored.astype(np.result_type(dtype, np.float32), copy=False)
        if masked:
            values[band.GetMaskBand().ReadAsArray(*window) == 0] = np.nan
        self._limit_cache(number, *window)
        return values[::-1] if self._upside_down else values

    def _limit_cache(self, number: int, column: int, row: int, columns: int, rows: int) -> None:
        width, height = self._band(number).block
        self._cached.update(
            (number, down, across)
            for down in range(row // height, (row + rows - 1) // height + 1)
            for across in range(column // width, (column + columns - 1) // width + 1)
        )
        # A file in strips needs a whole row of windows kept, or it would be read once for each.
        if len(self._cached) * width * height > max(_CACHED_CELLS, 1.5 * max(TILE, height) * width):
            self.dataset.FlushCache()
            self._cached.clear()


class RasterFile:
    """GDAL lets one thread at a time read a dataset, so each borrows one of its own."""

    def __init__(self, source: RasterSource) -> None:
        self._source = source
        self._idle: SimpleQueue[_Windows] = SimpleQueue()

    @contextmanager
    def as_stored(self) -> Iterator[gdal.Dataset]:
        """For its metadata, which a warp would lose."""
        with gdal_errors(self._failure):
            yield self._open()

    @contextmanager
    def north_up(self) -> Iterator[_Windows]:
        with gdal_errors(self._failure):
            try:
                borrowed = self._idle.get_nowait()
            except Empty:
                borrowed = _Windows(self._straighten(self._open_for_windows()))
            yield borrowed
            self._idle.put(borrowed)

    def _open(self) -> gdal.Dataset:
        source = self._source
        return gdal.OpenEx(source.dataset, gdal.OF_RASTER, open_options=source.options)

    def _open_for_windows(self) -> gdal.Dataset:
        """Plain tiles of a GeoTIFF are read quicker past GDAL's cache, and strips slower."""
        dataset = self._open()
        if dataset.GetDriver().ShortName != "GTiff" or dataset.RasterXSize <= TILE:
            return dataset
        if dataset.GetRasterBand(1).GetBlockSize()[0] > TILE or dataset.RasterCount > 1:
            return dataset
        with gdal.config_option("GTIFF_DIRECT_IO", "YES"):
            return self._open()

    def _straighten(self, dataset: gdal.Dataset) -> gdal.Dataset:
        """Warped, as QGIS shows it, if it is rotated or is placed by control points."""
        transform = dataset.GetGeoTransform(can_return_null=True)
        if transform and transform[1] > 0 and transform[2] == transform[4] == 0:
            return dataset
        if not (transform or dataset.GetGCPCount() or dataset.GetMetadata("GEOLOCATION")):
            raise MoveHabError(
                f"The raster '{self._source.name}' is not georeferenced, or its cells are not "
                "evenly spaced. Georeference it, or export it as a GeoTIFF."
            )
        options = {"resampleAlg": "near", "outputType": gdal.GDT_Float64, "dstNodata": np.nan}
        warped = gdal.Warp("", dataset, format="VRT", srcAlpha=False, **options)
        warped.source = dataset  # which must stay open for as long
        return warped

    def _failure(self, reason: str) -> Exception:
        return MoveHabError(
            f"The raster '{self._source.name}' cannot be read ({reason}). Export it again."
        )

    def read(self, number: int, row: int, column: int, rows: int, columns: int) -> Array:
        """A band's stored numbers as floats; NaN under a mask of the file's own."""
        with self.north_up() as windows:
            return windows.read(number, row, column, rows, columns)
