"""Datasets that GDAL opens: their errors, their files, and rasters read by windows."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np
from osgeo import gdal, osr

from ..landscape.grid import TILE
from ..runtime.errors import MoveHabError
from ..runtime.types import Array
from .raster_sources import RasterSource

_CACHED_CELLS = 2_000_000  # per raster; left alone, GDAL would fill a twentieth of the memory
Blocks = set[tuple[int, int, int]]  # band, down, across


@contextmanager
def gdal_errors(failure: Callable[[str], Exception]) -> Iterator[None]:
    """GDAL's errors as exceptions, without changing the setting that other plugins rely on."""
    try:
        with gdal.ExceptionMgr(useExceptions=True), osr.ExceptionMgr(useExceptions=True):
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


class RasterFile:
    """GDAL lets one thread at a time read a dataset, so each borrows one of its own."""

    def __init__(self, source: RasterSource) -> None:
        self._source = source
        self._idle: SimpleQueue[tuple[gdal.Dataset, Blocks]] = SimpleQueue()

    @contextmanager
    def as_stored(self) -> Iterator[gdal.Dataset]:
        """For its metadata, which a warp would lose."""
        with gdal_errors(self._failure):
            yield self._open()

    @contextmanager
    def north_up(self) -> Iterator[tuple[gdal.Dataset, Blocks]]:
        """A dataset, and the blocks that GDAL has cached of it."""
        with gdal_errors(self._failure):
            try:
                borrowed = self._idle.get_nowait()
            except Empty:
                borrowed = self._straighten(self._open_for_windows()), set()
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
        with self.north_up() as (dataset, cached):
            upside_down = dataset.GetGeoTransform()[5] > 0
            band = dataset.GetRasterBand(number)
            window = column, dataset.RasterYSize - row - rows if upside_down else row, columns, rows
            stored = band.ReadAsArray(*window)
            values = stored.astype(np.result_type(stored, np.float32), copy=False)
            if not band.GetMaskFlags() & (gdal.GMF_ALL_VALID | gdal.GMF_NODATA | gdal.GMF_ALPHA):
                values[band.GetMaskBand().ReadAsArray(*window) == 0] = np.nan
            _limit_cache(dataset, number, cached, window)
        return values[::-1] if upside_down else values


def _limit_cache(
    dataset: gdal.Dataset, number: int, cached: Blocks, window: tuple[int, ...]
) -> None:
    (column, row, columns, rows), (width, height) = (
        window,
        dataset.GetRasterBand(number).GetBlockSize(),
    )
    cached.update(
        (number, down, across)
        for down in range(row // height, (row + rows - 1) // height + 1)
        for across in range(column // width, (column + columns - 1) // width + 1)
    )
    # A file in strips needs a whole row of windows kept, or it would be read once for each.
    if len(cached) * width * height > max(_CACHED_CELLS, 1.5 * max(TILE, height) * width):
        dataset.FlushCache()
        cached.clear()
