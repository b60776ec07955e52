"""The functions that give one track, model or array, and how they refuse bad input."""

import logging

import numpy as np
import pandas as pd
import pytest
from package import INPUTS

from movehab.core import api
from movehab.core.example import example

DATA = example(seed=1, animals=2, fixes=150)
FORAGE = [api.raster("forage", DATA.forage.values, 490_000, 6_665_000, 50)]
TRACK = DATA.fixes[["animal", "time", "x", "y"]]
QUICK = {"n_controls": 7, "population": "pooled"}


@pytest.fixture(scope="module")
def issf():
    return api.fit_issf(TRACK, FORAGE, **QUICK)


@pytest.mark.parametrize(
    "change",
    [
        lambda fixes: fixes[::-1],
        lambda fixes: fixes.sort_values("time"),
        lambda fixes: fixes.sample(frac=1, random_state=1).set_axis([7] * len(fixes)),
        lambda fixes: fixes.assign(
            time=fixes.time.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT-3")
        ),
    ],
    ids=["reversed", "by time", "shuffled", "in another zone"],
)
def test_the_order_of_the_rows_changes_nothing(issf, change):
    model = api.fit_issf(change(TRACK), FORAGE, **QUICK)
    assert model.origin.observations == issf.origin.observations == 296
    assert model.origin.time == issf.origin.time
    np.testing.assert_array_equal(model.coefficients, issf.coefficients)


def test_numbers_name_animals_as_text_does():
    ids = TRACK.animal.str[-1]
    as_text, as_numbers = (
        api.fit_rsf(TRACK.assign(animal=names), FORAGE, n_available=300, interval=180)
        for names in (ids, ids.astype(int))
    )
    assert as_numbers.origin.observations == 100
    np.testing.assert_array_equal(as_numbers.coefficients, as_text.coefficients)


def test_a_transient_map_begins_at_its_start(issf):
    start = 493_000, 6_662_000
    use, grid = api.predict_map(
        issf,
        FORAGE,
        map_type="transient",
        start=start,
        path_steps=2,
        extent=(491_000, 6_660_000, 495_000, 6_664_000),
    )
    mean = [np.nansum(use[0] * axis) / np.nansum(use) for axis in grid.centres()]
    assert mean == pytest.approx(start, abs=150)


def test_a_speed_filter_rejects_a_wild_fix():
    wild = TRACK.assign(x=TRACK.x + 20_000 * (TRACK.index == 40))
    assert len(api.read_track(wild, screen="off")) == 300
    assert len(api.read_track(wild, screen="off", max_speed=5)) == 299


def test_degrees_are_projected_and_meet_a_file(qgis):
    track = api.read_track(INPUTS / "track_movebank.csv", crs=4326)
    assert set(track.xy_crs) == {"EPSG:32633"}
    model = api.fit_issf(track, [INPUTS / "forage.tif"], n_controls=7)
    toolbox = qgis.run(
        "map_space_use",
        INPUT=INPUTS / "track_movebank.csv",
        COVARIATES=[INPUTS / "forage.tif"],
        N_CONTROLS=7,
        **dict.fromkeys(("MAP", "REPORT")),
    )
    assert model.log_likelihood == pytest.approx(toolbox["LOG_LIKELIHOOD"], abs=1e-6)


def test_weights_count_in_the_drawn_tracks_too():
    """With errors of a millimetre, every drawn track is the real one."""
    track = TRACK.assign(sd=0.001)
    options = {"thin": 3, "autocorrelation_weights": True, "n_available": 500}
    pooled = api.fit_with_error(track, FORAGE, "rsf", 60, 2, error_field="sd", **options)
    plain = api.fit_rsf(track, FORAGE, **options)
    np.testing.assert_allclose(pooled.coefficients, plain.coefficients, rtol=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: api.fit_rsf(TRACK, FORAGE, seed=-1), "`seed` is -1"),
        (lambda _: api.fit_rsf(TRACK, FORAGE, thin=-3), "`thin` is -3"),
        (lambda _: api.fit_rsf(TRACK, FORAGE, formulae="a"), "Did you mean `formula`"),
        (lambda _: api.fit_rsf(TRACK, [DATA.forage.values]), "type ndarray.*api.raster"),
        (lambda _: api.fit_rsf(TRACK, ["absent.tif"]), "'absent.tif', which does not exist"),
        (lambda _: api.fit_rsf(TRACK.drop(columns="x"), FORAGE), "no column 'x'.*read_track"),
        (lambda _: api.fit_rsf(TRACK.astype(str), FORAGE), "must hold dates.*read_track"),
        (lambda _: api.fit_rsf(pd.concat([TRACK, TRACK]), FORAGE), "share their time"),
        (lambda _: api.fit_rsf(TRACK.assign(y=np.nan), FORAGE), "lack a value"),
        (lambda _: api.fit_hmm(TRACK, interval=5, tolerance=9), "less than `interval`"),
        (lambda _: api.fit_with_error(TRACK, method="glm"), "`method` is 'glm'"),
        (lambda _: api.read_track(INPUTS / "track_movebank.csv"), "look like degrees"),
        (lambda _: api.read_track(TRACK, id_field="SEED"), "`id_field`.*'SEED'"),
        (lambda _: api.raster("a", [1, 2], 0, 0, 1), "rows and columns"),
        (lambda _: api.coefficients(TRACK), "`model` has a value of the type DataFrame"),
        (lambda model: api.decode_states(model, TRACK), "`model` is .*no states"),
        (lambda model: api.predict_map(model, FORAGE, start=5), "`start` is 5. Give 2 numbers"),
        (lambda _: api.tools.fit_selection(TRACK), "with `tools.available_points` or"),
        (lambda _: api.tools.build_steps(), "needs `input`"),
        (lambda _: api.tools.build_steps(TRACK, 60), "the rest by keyword"),
        (lambda _: api.tools.fit_hmm(TRACK, outputs=["map"]), "Choose from 'steps'"),
    ],
)
def test_bad_input_is_refused_in_the_apis_own_names(issf, call, message):
    with pytest.raises(api.MoveHabError, match=message):
        call(issf)


def test_what_was_done_is_logged_also_after_a_failure(caplog):
    with caplog.at_level(logging.INFO, "movehab"), pytest.raises(api.MoveHabError):
        api.tools.build_steps(TRACK, interval=1)
    assert "300 were usable fixes of 2 animals" in caplog.text
