"""Maps of millions of cells, from compressed and from tiled rasters, against plain arithmetic."""

import numpy as np
import pytest
from osgeo import gdal
from package import INPUTS
from scipy import ndimage
from toolbox import coefficients, run_with_some, write_raster

from movehab.core.landscape import rasters

SIDE = 2100  # cells of 10 m, around the track


@pytest.mark.parametrize(
    ("options", "share_known", "packed"),
    [(["COMPRESS=DEFLATE"], 1.0, False), (["TILED=YES"], 0.2, True)],
)
def test_a_large_map_equals_its_formula(tmp_path, monkeypatch, options, share_known, packed):
    monkeypatch.setattr(rasters, "_HELD_WHOLE", 1000)
    rng = np.random.default_rng(1)
    values = ndimage.zoom(rng.normal(size=(100, 100)), SIDE // 100, order=1) + 3000
    values = values.astype(np.float32)
    margin = int(SIDE * (1 - share_known) / 2)
    values[:margin], values[SIDE - margin :] = np.nan, np.nan
    plain = write_raster(tmp_path / "plain.tif", values, cell=10)
    gdal.Translate(str(tmp_path / "a.tif"), plain, creationOptions=options).Close()
    results = run_with_some(
        "map_selection",
        INPUT=INPUTS / "track_clean.csv",
        COVARIATES=[str(tmp_path / "a.tif")],
        MAP=tmp_path / "map.tif",
        MAP_EFFECTS="as_fitted",
        N_AVAILABLE=2000,
        REPORT=None,
    )
    expected = np.exp(coefficients(results).estimate["a"] * (values.astype(float) - 3000))
    with gdal.Open(results["MAP"]) as written:
        compression = written.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE")
        mapped = written.ReadAsArray()
    np.testing.assert_allclose(
        mapped, np.nan_to_num(expected / np.nansum(expected), nan=-9999), 1e-5
    )
    assert bool(compression) == packed
