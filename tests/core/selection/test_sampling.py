"""What a sample says of how it was drawn, and methods as rows of a table."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from movehab.core import api
from movehab.core.example import example
from movehab.core.settings.methods import METHODS

DATA = example(seed=1, animals=2, fixes=150)
FIXES, RASTERS = DATA.fixes, [DATA.forage]
POINTS = {"layout": "regular", "home_range": "kde", "percent": 50, "seed": 7, "n_available": 900}


def test_a_chain_keeps_how_its_points_were_drawn():
    sample = api.tools.available_points(FIXES, **POINTS)["output"]
    chained = api.tools.fit_selection(sample, covariates=RASTERS)
    whole = api.fit_rsf(FIXES, RASTERS, **POINTS)
    assert chained.model.settings == whole.settings
    report = chained.report()
    for words in ("regularly spaced", "50 % kernel density isopleth", "seed was 7"):
        assert words in report
    checks = [api.validate(model, FIXES, RASTERS).value for model in (chained.model, whole)]
    np.testing.assert_allclose(*checks)


def test_a_chain_keeps_how_its_controls_were_drawn():
    controls = {"turn_distribution": "uniform", "step_distribution": "lognormal", "n_controls": 7}
    sample = api.tools.available_steps(FIXES, **controls)["output"]
    model = api.tools.fit_selection(sample, covariates=RASTERS).model
    assert model.settings == api.fit_issf(FIXES, RASTERS, **controls).settings


def test_a_given_area_and_two_seeds_are_reported():
    area = shapely.box(*DATA.forage.grid.bounds)
    sample = api.tools.available_points(FIXES, ranges=area, n_available=300, seed=7)["output"]
    report = api.tools.fit_selection(sample, covariates=RASTERS, seed=3).report()
    for words in ("given layer of polygons", "drawn with the seed 7", "seed was 3"):
        assert words in report
    assert "convex polygon" not in report


@pytest.mark.parametrize("text", ["layout=spiral", "seed", "colour=red", "area=sea", "seed=-1"])
def test_an_edited_record_is_refused(text):
    sample = api.tools.available_points(FIXES, n_available=50)["output"]
    edited = replace(sample, table=sample.table.assign(sampled_by=text))
    with pytest.raises(api.MoveHabError, match=f"'sampled_by'.*'{text}'"):
        api.tools.fit_selection(edited, covariates=RASTERS)


def test_an_hmm_ssf_refuses_the_square_grid():
    sample = api.tools.available_steps(FIXES, grid=True, n_controls=8)["output"]
    with pytest.raises(api.MoveHabError, match="square grid.*without `grid`"):
        api.tools.fit_hmm_ssf(sample, covariates=RASTERS)


def test_a_new_method_is_one_row(monkeypatch):
    smooth = replace(METHODS["issf"], name="SSF with smooth movement", movement="smooth")
    monkeypatch.setitem(METHODS, "smooth_ssf", smooth)
    model = api.fit_rsf(FIXES, RASTERS, method="smooth_ssf", n_controls=15)
    assert model.name == "SSF with smooth movement"
    assert [block.term.smooth for block in model.design.blocks] == [False, True, True]
    assert api.tools.simulate_paths(model, covariates=RASTERS, n_paths=2)["output"].table.size
