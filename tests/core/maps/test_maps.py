"""Rasters and maps against plain indexing and an exact simulation."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from simulated import (
    CELL,
    as_fixes,
    exact_use,
    fields,
    known_model,
    landscape_of,
    tiled_walk,
    total_variation,
    walk,
)

from movehab.core import api
from movehab.core.design.classes import Classes
from movehab.core.design.design import Design, Span
from movehab.core.landscape import rasters
from movehab.core.landscape.grid import Grid
from movehab.core.landscape.vectors import Distance
from movehab.core.maps.predict import predict
from movehab.core.maps.ranges import range_use
from movehab.core.maps.surface import scene_for
from movehab.core.maps.terrain import Terrain
from movehab.core.maps.use import local_use
from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Mapping

VALUES = fields(np.random.default_rng(1), size=48, scale=3)
LARGE = np.random.default_rng(1).random((1100, 1300))


def mapped(model, values=VALUES, journal=None, start=None, **settings):
    scene = scene_for(model, landscape_of(values), start=start)
    return predict(model, scene, Mapping(**settings), journal or Journal()).array()[0]


@given(st.integers(0, 1000), st.sampled_from([3.0, 200.0, 2000.0]))
def test_windows_give_the_cell_that_holds_the_point(seed, spread):
    x, y = np.random.default_rng(seed).normal(510, spread, (2, 500))
    row, column = np.floor(1100 - y).astype(int), np.floor(x).astype(int)
    inside = (row >= 0) & (row < 1100) & (column >= 0) & (column < 1300)
    expected = np.where(inside, LARGE[row * inside, column * inside], np.nan)
    for whole in (10, 10**7):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(rasters, "_HELD_WHOLE", whole)
            raster = rasters.Raster.of("a", Grid(0, 1100, 1, 1, 1300, 1100), LARGE)
            np.testing.assert_array_equal(raster.sample(x, y, 0), expected)
            np.testing.assert_array_equal(
                raster.sample(-x, 2200 - y, 0, mirror=True)[inside], expected[inside]
            )


@given(st.integers(0, 1000))
def test_distances_equal_shapely(seed):
    rng = np.random.default_rng(seed)
    shapes = [
        shapely.LineString(rng.normal(size=(5, 2))),
        shapely.Point(2, 2).buffer(1).difference(shapely.Point(2, 2).buffer(0.4)),
        shapely.MultiPoint(rng.normal(size=(3, 2))),
    ]
    x, y = rng.normal(1, 2, (2, 50))
    for targets in (shapes, shapes[2:]):
        expected = shapely.distance(shapely.points(x, y), shapely.GeometryCollection(targets))
        np.testing.assert_allclose(
            Distance("d", np.array(targets)).sample(x, y, 0), expected, atol=1e-12
        )


def test_an_rsf_map_is_the_normalised_exponential_window_by_window():
    values = fields(np.random.default_rng(2), size=700)
    values[0, :5] = np.nan
    model = known_model(0.7, 0, 700, "rsf")
    np.testing.assert_allclose(
        mapped(model, values), np.exp(0.7 * values[0]) / np.nansum(np.exp(0.7 * values[0]))
    )


@pytest.mark.parametrize("kappa", [0, 1.5, -1])
def test_long_run_use_equals_an_exact_simulation(kappa):
    pytest.importorskip("numba", reason="five million exact steps need numba")
    values, journal = VALUES.copy(), Journal()
    values[0, 20:24, 10:40] = np.nan
    exact = exact_use(np.random.default_rng(1), 0.6 * values[0], kappa, 10, 500_000, 5000)
    solved = mapped(known_model(0.6, kappa, 48), values, journal)
    assert any("solved" in entry.text for entry in journal.entries)
    assert total_variation(solved, exact) < 0.02 < total_variation(np.exp(0.6 * values[0]), exact)
    np.testing.assert_array_equal(np.isnan(solved), np.isnan(values[0]))


def test_simulated_use_agrees_with_solved_use_and_serves_where_solving_cannot():
    model, journal = known_model(0.6, 1, 48), Journal()
    solved = mapped(model)
    assert total_variation(mapped(model, map_type="simulated_use"), solved) < 0.04
    # Shorter steps where the value is high hold the animal there.
    spans = dict.fromkeys(("a", "start(a)"), Span(-9, 9, [0] * 5)) | {
        "step_length": Span(0, 1e4, [200] * 5)
    }
    slowed = replace(
        model,
        design=Design("a + start(a):log(step_length)", spans),
        coefficients=np.array([0.6, -0.4]),
    )
    use = mapped(slowed, journal=journal)
    assert any("simulated" in entry.text for entry in journal.entries)
    assert np.sum(use * VALUES[0]) > np.sum(solved * VALUES[0]) + 0.1


def test_a_wide_simulated_map_is_free_of_noise_and_shows_where_steps_are_short():
    model, values = tiled_walk("speed", side=32, tiles=10)
    slope = model.coefficients[0]
    journal, grid = Journal(), Grid(0, 320 * CELL, CELL, CELL, 320, 320)
    use = mapped(model, values, journal)
    (steps,) = (fact.value for fact in journal.facts() if fact.name == "chain_steps")
    assert steps < 600_000
    # The middle of a few tiles, on which the same walkers settle without any pooling.
    few = tiled_walk("speed", side=32, tiles=2)
    tile = np.roll(mapped(*few, map_type="potential_use")[16:48, 16:48], 16, (0, 1))
    expected, static = (
        range_use(model.haunts, model.haunts.share, potential, grid)
        for potential in (np.tile(tile, (10, 10)), np.exp(slope * values[0]))
    )
    assert total_variation(use, expected, 1) < 0.05 < 0.1 < total_variation(static, expected, 1)


def test_transient_and_corridor_maps():
    model, rng, start = known_model(0.6, 1, 48), np.random.default_rng(1), 2450 + 2450j
    exact = exact_use(rng, 0.6 * VALUES[0], 1, 40_000, 3, 2, start)
    options = {"start": (start.real, start.imag), "path_steps": 3, "n_paths": 10_000}
    transient, corridor = (
        mapped(model, map_type=kind, **options) for kind in ("transient", "corridor")
    )
    assert total_variation(transient, exact) < 0.04
    assert corridor[23, 24] == 1
    assert (corridor >= transient - 0.003).all()
    assert corridor[0, 0] < 0.001


def test_islands_are_reported():
    values, journal = fields(np.random.default_rng(1), size=96), Journal()
    values[0, :, 30:60] = np.nan
    use = mapped(known_model(0.5, 1, 96), values, journal)
    assert any("2 islands" in entry.text for entry in journal.entries)
    assert np.nansum(use) == pytest.approx(1)
    assert 0.1 < use[:, :30].sum() < 0.9


def test_a_kernel_that_is_no_distribution_is_refused():
    design = Design("step_length", {"step_length": Span(0, 1e4, [200] * 5)})
    with pytest.raises(MoveHabError, match="no distribution"):
        mapped(replace(known_model(0, 0, 48), design=design, coefficients=np.array([0.02])))


def test_the_wrong_covariates_are_named():
    fixes = as_fixes(walk(np.random.default_rng(1), VALUES[0], [0.5]))
    model = api.fit_rsf(fixes, [api.raster("forage", VALUES[0], 0, 4800, CELL)])
    with pytest.raises(MoveHabError, match="fitted with 'forage'.*given are 'snow'"):
        api.predict_map(model, [api.raster("snow", VALUES[0], 0, 4800, CELL)])


def test_steps_far_shorter_than_the_cells_give_the_use_of_a_diffusion(monkeypatch):
    values, model = fields(np.random.default_rng(1), size=96, scale=12), known_model(0.4, 1, 96)
    solved, journal = mapped(model, values), Journal()
    monkeypatch.setattr("movehab.core.maps.use._SHORT_STEP", np.inf)
    diffused = mapped(model, values, journal)
    assert any("diffusion" in entry.text for entry in journal.entries)
    assert (
        total_variation(diffused, solved) < 0.03 < total_variation(np.exp(0.4 * values[0]), solved)
    )


@pytest.mark.parametrize("kappa", [0, 1.5])
def test_local_use_is_near_the_solved_use(kappa):
    model = known_model(0.6, kappa, 48)
    terrain = Terrain.of(model, scene_for(model, landscape_of(VALUES)))
    local, solved = local_use(terrain, Mapping(), Journal()), mapped(model)
    assert total_variation(local, solved) < 0.04
    assert total_variation(np.ones(solved.shape), solved) > 0.15


def test_a_simulated_map_keeps_to_the_open_ground_and_follows_classes_by_the_hour():
    model, values = tiled_walk("hour", side=32, tiles=4)
    values[0, :, :50], values[1] = np.nan, 1 + (values[1] > 0)
    spans, classes = model.design.spans, {"b": Classes(["1", "2"])}
    design = Design("a + factor(b) + factor(b):cos(hour)", spans, classes, absorbed=["hour"])
    use = mapped(replace(model, design=design, coefficients=np.array([0, 0.5, 0.5])), values)
    np.testing.assert_array_equal(np.isnan(use), np.isnan(values[0]))
    assert np.nansum(use) == pytest.approx(1)
    assert np.nanmean(use[values[1] == 2]) > 1.5 * np.nanmean(use[values[1] == 1])
