"""RSFs of animals that spend most of their time in a speck of rare habitat."""

import numpy as np
import pytest
from studies import colony, land_cover, real_track

from movehab.core import api
from movehab.core.selection.likelihood import Problem

ORDINARY_PASSES = 1000  # wild steps, or a thinned sample without the nest, take several thousand


def nesting(seed):
    """The fixes, a land cover in which class 6 holds the nest, and each cell's distance to it."""
    rng = np.random.default_rng(seed)
    fixes = colony(rng, 4, 600)
    at_home = rng.random(len(fixes)) < 0.8
    fixes.loc[at_home, ["x", "y"]] = rng.normal(0, 10, (at_home.sum(), 2))
    (cover,) = land_cover(rng, fixes)
    metres = np.hypot(*np.broadcast_arrays(*cover.grid.centres()))
    classes = np.where(metres < 2.5 * cover.grid.dx, 6, cover.values)
    place = cover.grid.west, cover.grid.north, cover.grid.dx
    return fixes, [api.raster("cover", classes, *place, True), api.raster("away", metres, *place)]


@pytest.mark.parametrize("seed", [1, 3])
@pytest.mark.parametrize(("formula", "term"), [("cover", "cover=6"), ("log(away + 1)", "log")])
def test_a_nest_is_fitted_in_an_ordinary_number_of_passes(seed, formula, term, monkeypatch):
    calls, passes = [], Problem._passes
    monkeypatch.setattr(Problem, "_passes", lambda *given: calls.append(1) or passes(*given))
    table = api.coefficients(api.fit_rsf(*nesting(seed), formula=formula))
    (estimate,) = table.estimate[table.index.str.startswith(term)]
    assert estimate > 4 if formula == "cover" else estimate < -2
    assert len(calls) < ORDINARY_PASSES


def test_real_boobies_whose_colony_lies_in_a_rare_class(shared):
    fixes = real_track("boobies")
    (cover,) = land_cover(np.random.default_rng(1), fixes)
    x, y = cover.grid.centres()
    island = np.hypot(x - fixes.x.median(), y - fixes.y.median()) < 3 * cover.grid.dx
    place = cover.grid.west, cover.grid.north, cover.grid.dx
    rasters = [api.raster("fine", cover.values, *place), api.raster("island", island, *place, True)]
    table = api.coefficients(api.fit_rsf(fixes, rasters, formula="island*fine"))
    assert np.isfinite(table.estimate).all() and table.naive_se.max() < 5
