"""Windows of tiled GeoTIFFs, which are read past GDAL's cache, and GDAL's errors."""

import numpy as np
import pytest
from osgeo import gdal
from runs import in_fresh_qgis

from movehab.core.io.datasets import RasterFile, gdal_errors
from movehab.core.io.files import raster_sources
from movehab.core.runtime.errors import MoveHabError

VALUES = np.random.default_rng(1).integers(0, 12, (700, 900))
NODATA = 13
VALUES[512:] = NODATA  # tiles that a sparse file leaves out


def tiled(path, kind, *options):
    driver, options = gdal.GetDriverByName("GTiff"), ["TILED=YES", *options]
    with gdal_errors(OSError), driver.Create(str(path), 900, 700, 1, kind, options) as dataset:
        dataset.SetGeoTransform((0, 1, 0, 700, 0, -1))
        dataset.GetRasterBand(1).SetNoDataValue(NODATA)
        dataset.GetRasterBand(1).WriteArray(VALUES)
    return path


def window_of(path):
    return RasterFile(raster_sources("COVARIATES", str(path))[0]).read(1, 100, 201, 600, 699)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (gdal.GDT_Float32, []),
        (gdal.GDT_Float32, ["SPARSE_OK=YES"]),
        (gdal.GDT_Float64, ["ENDIANNESS=BIG", "SPARSE_OK=YES"]),
        (gdal.GDT_Int16, ["ENDIANNESS=BIG", "BLOCKXSIZE=48", "BLOCKYSIZE=32", "SPARSE_OK=YES"]),
        (gdal.GDT_Byte, ["NBITS=4"]),
        (gdal.GDT_Float32, ["NBITS=16"]),
        (gdal.GDT_UInt16, ["COMPRESS=LZW", "PREDICTOR=2"]),
    ],
)
def test_a_window_holds_what_was_written(tmp_path, kind, options):
    path = tiled(tmp_path / "a.tif", kind, *options)
    np.testing.assert_array_equal(window_of(path), VALUES[100:, 201:])


def test_a_file_that_was_cut_short_is_refused(tmp_path):
    path = tiled(tmp_path / "a.tif", gdal.GDT_Float32)
    path.write_bytes(path.read_bytes()[:1_500_000])
    with pytest.raises(MoveHabError, match="cannot be read"):
        window_of(path)


def test_a_script_that_reads_a_vector_file_gets_no_warning_from_gdal(tmp_path):
    (tmp_path / "den.geojson").write_text('{"type": "Point", "coordinates": [10, 60]}')
    script = f"""
import package, warnings
from osgeo import gdal
from movehab.core.io.datasets import gdal_errors
warnings.simplefilter("error", FutureWarning)
with gdal_errors(OSError), gdal.OpenEx({str(tmp_path / "den.geojson")!r}) as dataset:
    print(dataset.GetLayer(0).GetFeatureCount())
"""
    assert in_fresh_qgis(script).strip() == "1"
