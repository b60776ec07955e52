"""Files, GeoDataFrames and earlier results in; maps and reports out."""

import shutil
import sys
from html import unescape

import numpy as np
import pandas as pd
import pytest
import shapely
from package import INPUTS

from movehab.core.api import MoveHabError, tools

pytest.importorskip("osgeo", reason="GDAL is not installed")
pytest.importorskip("pyproj", reason="pyproj is not installed")
FIXES, FORAGE = INPUTS / "track_movebank.csv", INPUTS / "forage.tif"


@pytest.fixture(scope="module")
def issf():
    return tools.map_space_use(FIXES, covariates=[FORAGE], n_controls=7, map_type="habitat_weight")


def test_results_chain_without_files(issf):
    sample = tools.available_steps(tools.build_steps(FIXES)["output"], n_controls=7)["output"]
    fit = tools.fit_selection(sample, covariates={"food": FORAGE})
    assert fit.model.design.labels[0] == "food"
    np.testing.assert_allclose(fit.model.coefficients, issf.model.coefficients, rtol=1e-8)


def test_geodataframes_in_and_out(issf):
    geopandas = pytest.importorskip("geopandas")
    fixes = tools.build_track(FIXES)["output"].to_geodataframe()
    assert fixes.crs.to_epsg() == 32633
    points = fixes[["animal", "time", "geometry"]].to_crs(3035).rename_geometry("place")
    road = shapely.LineString([(490_000, 6_660_000), (502_000, 6_660_000)])
    roads = geopandas.GeoDataFrame(geometry=[road], crs=32633)
    added = tools.add_covariates(points.to_crs(32633), distance_to={"roads": roads.to_crs(4326)})
    np.testing.assert_allclose(added["output"].table.dist_roads, abs(fixes.y - 6_660_000), atol=6)
    assert tools.build_steps(points)["length_m"] == pytest.approx(issf["length_m"], rel=0.005)


def test_a_notebook_shows_the_report(issf):
    frame = issf._repr_html_()
    page = unescape(frame.partition('srcdoc="')[2].rpartition('"')[0])
    assert "<" not in frame[1:].removesuffix("</iframe>")
    assert issf.summary[0] in unescape(page)
    assert page.count("<img") > issf.report(hide_locations=True).count("<img") > 0


def test_nothing_is_saved_unless_all_is(issf, tmp_path, monkeypatch):
    with pytest.raises(MoveHabError, match="`map` is .*GeoTIFF"):
        issf.save(model=tmp_path / "model.json", map=tmp_path / "map.png")
    with pytest.raises(MoveHabError, match="no output 'paths'.*`outputs`"):
        issf.save(model=tmp_path / "model.json", paths=tmp_path / "paths.gpkg")

    def full_disk(*_):
        raise OSError("no space left")

    monkeypatch.setattr("movehab.core.io.geotiff.write_raster", full_disk)
    with pytest.raises(OSError, match="no space"):
        issf.save(model=tmp_path / "model.json", map=tmp_path / "map.tif")
    assert list(tmp_path.iterdir()) == []


def test_an_input_is_never_overwritten(tmp_path):
    copy = shutil.copy(FIXES, tmp_path / "fixes.csv")
    with pytest.raises(MoveHabError, match="would overwrite an input"):
        tools.build_track(copy).save(output=copy)
    assert copy.read_bytes() == FIXES.read_bytes()


def test_bare_metres_do_not_meet_a_layer_with_a_crs():
    fixes = tools.build_track(FIXES)["output"].table[["animal", "time", "x", "y"]]
    with pytest.raises(
        MoveHabError, match="'forage' has a CRS, but the fixes have none. Set `crs`"
    ):
        tools.add_covariates(fixes, covariates=[FORAGE])
    before = fixes.copy()
    added = tools.add_covariates(fixes, covariates=[FORAGE], crs=32633)["output"]
    assert added.table.forage.count() == len(fixes)
    pd.testing.assert_frame_equal(fixes, before)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    with pytest.raises(MoveHabError, match=r"need pyproj.*movehab\[files\]"):
        tools.build_track(FIXES, crs=4258)
