"""Which grid a map gets: never too large to finish, and the same for any order of rasters."""

from itertools import permutations

import numpy as np
import pytest
from package import INPUTS

TRACK, FORAGE = INPUTS / "track_clean.csv", INPUTS / "forage.tif"
QUICK = {"INPUT": TRACK, "REPORT": None, "N_STARTS": 1}


def grid_of(path):
    from osgeo import gdal

    with gdal.Open(str(path)) as dataset:
        return dataset.GetGeoTransform(), dataset.RasterXSize, dataset.RasterYSize


@pytest.fixture(scope="module")
def continental(qgis, tmp_path_factory):
    """forage.tif amid 4,000 km of NoData: 1,600 million cells."""
    from osgeo import gdal

    path = tmp_path_factory.mktemp("continent") / "forage.vrt"
    bounds = (-1_500_000, 4_650_000, 2_500_000, 8_650_000)
    gdal.BuildVRT(str(path), [str(FORAGE)], outputBounds=bounds, VRTNodata=-9999).Close()
    return path


@pytest.mark.parametrize("tool", ["map_selection", "map_space_use", "map_behaviour"])
def test_a_continental_raster_is_cut_to_the_track(qgis, continental, tool):
    results = qgis.run_with_some(tool, **QUICK, COVARIATES=[continental])
    (west, cell, _, north, _, _), columns, rows = grid_of(results["MAP"])
    assert (cell, west % 100, north % 100) == (100, 0, 0)
    assert max(columns, rows) < 200
    fixes = qgis.table(qgis.run("build_track", INPUT=TRACK, REPORT=None)["OUTPUT"])
    cells = ((north - fixes.Y) // 100).astype(int), ((fixes.X - west) // 100).astype(int)
    assert np.isfinite(qgis.bands(results["MAP"])[0][cells]).all()


def test_a_saved_model_on_a_continental_raster(qgis, continental):
    model = qgis.run_with_some("map_selection", **QUICK, COVARIATES=[FORAGE], MAP=None)["MODEL"]
    results = qgis.run("predict_raster", MODEL=model, COVARIATES=[continental])
    assert grid_of(results["MAP"])[0][1] == 100
    assert "reach far beyond the tracks" in results.log


def test_a_map_past_the_limit_is_coarsened_and_the_fit_kept(qgis, monkeypatch):
    from movehab.core.runtime import limits

    usual = qgis.run_with_some("map_selection", **QUICK, COVARIATES=[FORAGE])
    monkeypatch.setattr(limits, "MAP_CELLS", limits.Limit(1000, "map cells", ""))
    results = qgis.run_with_some("map_selection", **QUICK, COVARIATES=[FORAGE])
    assert results["LOG_LIKELIHOOD"] == usual["LOG_LIKELIHOOD"]
    assert grid_of(results["MAP"]) == ((495_500, 300, 0, 6_659_500, 0, -300), 30, 30)
    assert any("3 times as wide" in warning for warning in results.warnings)


@pytest.mark.parametrize("tool", ["map_selection", "map_space_use"])
def test_the_order_of_rasters_does_not_move_the_grid(qgis, tmp_path, tool):
    forage = qgis.bands(FORAGE)[0]
    shifted = qgis.write_raster(tmp_path / "a.tif", forage.T, (495_530, 6_659_470), 100)
    coarse = qgis.write_raster(tmp_path / "b.tif", forage[::-2, ::2], (495_400, 6_659_600), 210)
    orders = list(permutations([FORAGE, shifted, coarse]))[::2]
    maps = [qgis.run_with_some(tool, **QUICK, COVARIATES=list(order))["MAP"] for order in orders]
    assert len(set(map(grid_of, maps))) == 1
    assert grid_of(maps[0])[0][1] == 100
