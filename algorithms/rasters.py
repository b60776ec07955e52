"""Raster files in and out, by windows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np
from osgeo import gdal

from ..core.errors import MoveHabError
from ..core.landscape.grid import TILE, Grid
from ..core.landscape.rasters import Raster
from ..core.maps.surface import Surface
from ..core.parallel import thread_count
from ..core.types import Array
from .sources import RasterSource

NODATA = -9999.0
_CACHED_CELLS = 2_000_000  # per raster; left alone, GDAL would fill a twentieth of the memory
_OPTIONS = [
    "TILED=YES",
    f"BLOCKXSIZE={TILE}",
    f"BLOCKYSIZE={TILE}",
    "COMPRESS=DEFLATE",
    "ZLEVEL=1",
    "BIGTIFF=IF_SAFER",
]


@contextmanager
def _gdal(failure: Callable[[str], Exception]) -> Iterator[None]:
    """GDAL's errors as exceptions, without changing the setting that other plugins rely on."""
    try:
        with gdal.ExceptionMgr(useExceptions=True):
            yield
    except RuntimeError as error:
        raise failure(str(error)) from error


class _File:
    """GDAL lets one thread at a time read a dataset, so each borrows one of its own."""

    def __init__(self, source: RasterSource) -> None:
        self._source = source
        self._idle: SimpleQueue[tuple[gdal.Dataset, set[tuple[int, int, int]]]] = SimpleQueue()

    @contextmanager
    def opened(self) -> Iterator[tuple[gdal.Dataset, set[tuple[int, int, int]]]]:
        """A dataset, and the blocks that GDAL has cached of it."""
        with _gdal(self._failure):
            try:
                borrowed = self._idle.get_nowait()
            except Empty:
                borrowed = gdal.Open(self._source.uri), set()
            yield borrowed
            self._idle.put(borrowed)

    def _failure(self, reason: str) -> Exception:
        return MoveHabError(
            f"The raster '{self._source.name}' cannot be read ({reason}). Export it again."
        )

    def read(self, number: int, row: int, column: int, rows: int, columns: int) -> Array:
        with self.opened() as (dataset, cached):
            upside_down, band = dataset.GetGeoTransform()[5] > 0, dataset.GetRasterBand(number)
            window = column, dataset.RasterYSize - row - rows if upside_down else row, columns, rows
            raw, nodata = band.ReadAsArray(*window), band.GetNoDataValue()
            scale, offset = band.GetScale() or 1, band.GetOffset() or 0
            masked = not band.GetMaskFlags() & (gdal.GMF_ALL_VALID | gdal.GMF_NODATA)
            missing = band.GetMaskBand().ReadAsArray(*window) == 0 if masked else False
            _limit_cache(dataset, number, cached, window)
        values = raw.astype(np.result_type(raw, np.float32), copy=False)
        if nodata is not None:
            with np.errstate(over="ignore"):
                missing = missing | (values == np.array(nodata).astype(values.dtype))
        if (scale, offset) != (1, 0):
            values = values.astype(float) * scale + offset
        for low, high in self._source.nodata[number - 1]:
            missing = missing | ~((values < low) | (values > high))
        # Some programs mark NoData with the lowest float and do not declare it.
        values[missing | ~(np.abs(values) < 3e38)] = np.nan
        return values[::-1] if upside_down else values


def _limit_cache(
    dataset: gdal.Dataset, number: int, cached: set[tuple[int, int, int]], window: tuple[int, ...]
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
    if len(cached) * width * height > max(_CACHED_CELLS, 1.5 * TILE * width):
        dataset.FlushCache()
        cached.clear()


def open_rasters(source: RasterSource, crs: str, categorical: bool) -> list[Raster]:
    """One covariate for each band: the layer's name, then the band's name or number."""
    file = _File(source)
    with file.opened() as (dataset, _):
        count = dataset.RasterCount
    west, dx, skew, edge, tilt, dy = dataset.GetGeoTransform()
    if not source.crs.isValid():
        raise MoveHabError(
            f"The raster '{source.name}' has no CRS. Assign one in its layer properties."
        )
    if skew or tilt or dx <= 0:
        raise MoveHabError(
            f"The raster '{source.name}' is rotated. Warp it to a north-up grid first."
        )
    rows, columns = dataset.RasterYSize, dataset.RasterXSize
    north = max(edge, edge + dy * rows)
    grid = Grid(
        west,
        north,
        dx,
        abs(dy),
        columns,
        rows,
        crs,
        source.crs.isGeographic(),
    )
    labels = [dataset.GetRasterBand(number + 1).GetDescription().strip() for number in range(count)]
    if "" in labels or len(set(labels)) < count:
        labels = [str(number + 1) for number in range(count)]
    names = [f"{source.name}_{label}" for label in labels] if count > 1 else [source.name]
    return [
        Raster(name, grid, partial(file.read, at + 1), categorical) for at, name in enumerate(names)
    ]


def write_raster(
    path: Path,
    surface: Surface,
    windows: Iterator[tuple[int, int, Array]],
    poll: Callable[[], None],
) -> None:
    grid, threads = surface.grid, f"NUM_THREADS={thread_count()}"
    with _gdal(OSError):
        driver = gdal.GetDriverByName("GTiff")
        dataset = driver.Create(
            str(path),
            grid.columns,
            grid.rows,
            len(surface.bands),
            gdal.GDT_Float32,
            [*_OPTIONS, threads],
        )
        try:
            dataset.SetGeoTransform((grid.west, grid.dx, 0, grid.north, 0, -grid.dy))
            dataset.SetProjection(grid.crs)
            bands = [dataset.GetRasterBand(number + 1) for number in range(len(surface.bands))]
            for band, name in zip(bands, surface.bands, strict=True):
                band.SetNoDataValue(NODATA)
                band.SetDescription(name.replace("[%", "[ %"))  # legends evaluate [% this %]
            for row, column, values in windows:
                for band, own in zip(bands, values, strict=True):
                    band.WriteArray(
                        np.where(np.isnan(own), NODATA, own).astype(np.float32), column, row
                    )
                if column == 0:
                    dataset.FlushCache()
            dataset.FlushCache()
        finally:
            dataset.Close()
        # GDAL may say nothing when its last buffer does not fit on the disk.
        with gdal.OpenEx(str(path), open_options=[threads]) as written:
            for row in range(0, grid.rows, TILE):
                written.ReadRaster(0, row, grid.columns, min(TILE, grid.rows - row))
                written.FlushCache()
                poll()
