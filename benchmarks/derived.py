"""Ten derived covariates on 10,000 x 10,000 cells, through processing.run. Needs 6 GB of disk."""

import tempfile
import time
from pathlib import Path

import numpy as np
import package  # noqa: F401
import shapely
from measure import apart
from osgeo import gdal
from radius_studies import random_roads
from scale import CELL, NORTH, WEST, write_raster, write_track

SIZE = 10_000
TEN = (
    "slope(dem) + ruggedness(dem) + northness(dem) + eastness(dem) + tpi(dem, 500) + "
    "mean(ndvi, 5000) + share(cover=1, 300) + distance(cover=2) + decay(roads, 1000) + "
    "density(roads, 2000)"
)


def write_cover(path, size):
    """Three classes, of which the last is rare."""
    field = gdal.Open(write_raster(path.with_name("field.tif"), size, 3))
    cover = gdal.Translate(
        str(path), field, outputType=gdal.GDT_Byte, creationOptions=["TILED=YES"]
    )
    for row in range(0, size, 1000):
        cover.GetRasterBand(1).WriteArray(
            np.digitize(field.ReadAsArray(0, row, size, 1000), [0, 2.5]), 0, row
        )
    cover.Close()
    return str(path)


def fit_and_map(parameters, side):
    """Processor seconds of all threads."""
    import toolbox

    bounds = WEST, NORTH - side, WEST + side, NORTH
    lines = shapely.segmentize(random_roads(np.random.default_rng(1), bounds, 40), 100)
    roads = toolbox.shapes("LineString", *shapely.to_wkt(lines.geoms), name="roads")
    began = time.process_time()
    result = toolbox.run("map_selection", LAYERS=[roads], **parameters)
    seconds, written = time.process_time() - began, gdal.Open(result["MAP"])
    return seconds, written.RasterXSize * written.RasterYSize


def ten_covariates():
    for size, formulas in ((4000, ("mean(ndvi, 100)", "mean(ndvi, 5000)")), (SIZE, (TEN,))):
        with tempfile.TemporaryDirectory() as name:
            folder, side = Path(name), size * CELL
            parameters = write_track(folder / "track.csv", 20_000, 40, side) | {
                "COVARIATES": [
                    write_raster(folder / f"{layer}.tif", size, seed)
                    for seed, layer in enumerate(("dem", "ndvi"))
                ],
                "CATEGORICAL": [write_cover(folder / "cover.tif", size)],
                "MAP": str(folder / "map.tif"),
                "REPORT": str(folder / "report.html"),
            }
            for formula in formulas:
                (seconds, cells), peak = apart(fit_and_map, parameters | {"FORMULA": formula}, side)
                print(f"{formula}: {cells:,} cells, {seconds:.1f} s, {peak:,.0f} MB", flush=True)
