"""Maps as GeoTIFF files, written by windows."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

from ..landscape.grid import TILE
from ..maps.surface import Surface
from ..runtime.parallel import thread_count
from ..runtime.types import Array
from .datasets import RasterFile, gdal_errors
from .map_notes import TAG, MapNotes
from .raster_sources import RasterSource

NODATA = -9999.0
_NO_CLASS = 255
_OPTIONS = [
    "TILED=YES",
    f"BLOCKXSIZE={TILE}",
    f"BLOCKYSIZE={TILE}",
    "INTERLEAVE=BAND",
    "BIGTIFF=IF_SAFER",
]
_PACKED = ["COMPRESS=DEFLATE", "ZLEVEL=1"]
_ALWAYS_PACKED = 4_000_000  # cells
_WORTHWHILE = 0.5  # of the plain size


def _is_worth_packing(surface: Surface) -> bool:
    """Where all cells differ, packing takes longer than making the map, and saves little."""
    if surface.grid.size <= _ALWAYS_PACKED:
        return True
    sample = surface.preview[1][0].astype(np.float32).tobytes()
    return len(zlib.compress(sample, 1)) < _WORTHWHILE * len(sample)


def _storage(surface: Surface) -> tuple[np.dtype, float]:
    """The cells' type and their NoData. Bytes are packed four times as quickly."""
    codes = [code for code, _, _ in surface.contents.classes]
    if codes and max(codes) < _NO_CLASS:
        return np.dtype(np.uint8), _NO_CLASS
    return np.dtype(np.float32), NODATA


def write_raster(
    path: Path,
    surface: Surface,
    windows: Iterator[tuple[int, int, Array]],
) -> None:
    grid, threads = surface.grid, f"NUM_THREADS={thread_count()}"
    dtype, nodata = _storage(surface)
    with gdal_errors(OSError):
        driver = gdal.GetDriverByName("GTiff")
        dataset = driver.Create(
            str(path),
            grid.columns,
            grid.rows,
            len(surface.bands),
            gdal_array.NumericTypeCodeToGDALTypeCode(dtype),
            [*_OPTIONS, threads, *(_PACKED if _is_worth_packing(surface) else [])],
        )
        try:
            dataset.SetGeoTransform((grid.west, grid.dx, 0, grid.north, 0, -grid.dy))
            dataset.SetProjection(grid.crs)
            dataset.SetMetadataItem(TAG, MapNotes.of(surface).text())
            bands = [dataset.GetRasterBand(number + 1) for number in range(len(surface.bands))]
            for band, name in zip(bands, surface.bands, strict=True):
                band.SetNoDataValue(nodata)
                band.SetDescription(name.replace("[%", "[ %"))  # legends evaluate [% this %]
                if names := {code: name for code, name, _ in surface.contents.classes}:
                    band.SetCategoryNames([names.get(code, "") for code in range(max(names) + 1)])
            for row, column, values in windows:
                gaps = np.isnan(values)
                filled = np.where(gaps, nodata, values) if gaps.any() else values
                for band, window in zip(bands, filled.astype(dtype, copy=False), strict=True):
                    band.WriteArray(window, column, row)
                if column == 0:
                    dataset.FlushCache()
            dataset.FlushCache()
        finally:
            dataset.Close()
        # GDAL may say nothing when its last buffer does not fit on the disk.
        with gdal.OpenEx(str(path), open_options=[threads]) as written:
            last = (grid.rows - 1) // TILE * TILE
            written.ReadRaster(0, last, grid.columns, grid.rows - last)


def read_notes(source: RasterSource) -> MapNotes:
    with RasterFile(source).as_stored() as dataset:
        numbers = range(1, dataset.RasterCount + 1)
        names = [dataset.GetRasterBand(number).GetDescription() for number in numbers]
        return MapNotes.parse(dataset.GetMetadataItem(TAG), names)
