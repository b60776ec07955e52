"""Maps of millions of cells, from compressed and from tiled rasters, against plain arithmetic."""

import numpy as np
import pytest
from osgeo import gdal
from package import INPUTS
from scipy import ndimage, special
from toolbox import bands, coefficients, run_with_some, write_raster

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


def test_a_large_map_of_states_equals_its_formula(tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "_HELD_WHOLE", 1000)
    values = ndimage.zoom(np.random.default_rng(1).normal(size=(100, 100)), SIDE // 100, order=1)
    values = (values + 3000).astype(np.float32)
    values[:50] = np.nan
    results = run_with_some(
        "map_behaviour",
        INPUT=INPUTS / "track_clean.csv",
        COVARIATES=[write_raster(tmp_path / "a.tif", values, cell=10)],
        MAP=tmp_path / "map.tif",
        STATE_MAP=tmp_path / "states.tif",
        MAP_EFFECTS="as_fitted",
        REPORT=None,
    )
    fitted = coefficients(results).estimate
    leaving, returning = (
        special.expit(
            fitted[f"{switch}:(Intercept)"] + fitted[f"{switch}:a"] * values.astype(float)
        )
        for switch in ("1->2", "2->1")
    )
    expected = np.array([returning, leaving]) / (leaving + returning)
    np.testing.assert_allclose(bands(results["MAP"]), expected, rtol=1e-5)
    clear = ~(np.abs(expected[0] - 0.5) < 1e-4)
    likeliest = np.where(np.isnan(values), np.nan, 1 + (expected[0] < 0.5))
    np.testing.assert_array_equal(bands(results["STATE_MAP"])[0][clear], likeliest[clear])
    with gdal.Open(results["STATE_MAP"]) as stored:
        assert stored.GetRasterBand(1).DataType == gdal.GDT_Byte
