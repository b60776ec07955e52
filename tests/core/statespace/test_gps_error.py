"""GPS errors that no column states: their size, and which fixes count as outliers."""

import numpy as np
import pytest
from error_studies import Scenario
from scipy.optimize import minimize
from simulated import as_fixes, switching_walk
from studies import real_track

from movehab.core.runtime.journal import Journal
from movehab.core.settings import Smoothing
from movehab.core.statespace import gps_error
from movehab.core.statespace.search import likeliest_walk
from movehab.core.statespace.smooth import smooth_track
from movehab.core.tracks.ground import Frame


def smoothed(fixes):
    return smooth_track(fixes, Frame(), Smoothing(), Journal())


@pytest.mark.parametrize(("error", "low", "high"), [(10, 5, 30), (100, 88, 110)])
def test_sharp_turns_do_not_pass_for_error(error, low, high):
    """A smooth walk finds 54 and 115 m in these tracks."""
    scenario = Scenario("issf", error, 200, fixes=800)
    tracks = (scenario.simulate(np.random.default_rng(seed))[1] for seed in range(6))
    sizes = [smoothed(track.drop(columns="sd")).parameters.error_scale_m[0] for track in tracks]
    assert low < np.mean(sizes) < high


def test_errors_are_no_larger_than_a_resting_animal_shows():
    """The walk alone finds up to 41 m in these exact tracks."""
    table = switching_walk(np.random.default_rng(1), 1000, 12, means=(8, 400), kappas=(0.1, 0.3))
    fixes = table[["animal", "time", "x", "y"]]
    assert smoothed(fixes).parameters.error_scale_m.max() < 20.001


def test_repeated_positions_do_not_hide_large_errors():
    fixes = Scenario("issf", 100, 200, fixes=800).simulate(np.random.default_rng(1))[1]
    fixes.loc[fixes.index[100:160], ["x", "y"]] = fixes[["x", "y"]].iloc[99].to_numpy()
    assert 75 < smoothed(fixes.drop(columns="sd")).parameters.error_scale_m[0] < 125


def test_a_spike_goes_and_a_sudden_flight_stays():
    steps = np.random.default_rng(1).normal(0, 30, (400, 2)) @ [1, 1j]
    steps[[100, 250]] += 3000
    places = steps.cumsum()
    places[320] += 3000j
    assert smoothed(as_fixes(places[:, None])).outliers.index.tolist() == [320]


@pytest.mark.parametrize("name", ["reindeer", "boobies"])
def test_real_collars_get_a_gps_error_and_keep_their_fixes(shared, name):
    fixes = real_track(name)
    fixes = fixes[fixes.animal.isin(fixes.animal.unique()[:3])].groupby("animal").head(1500)
    result = smoothed(fixes.reset_index(drop=True))
    assert 2 < result.parameters.error_scale_m.median() < 50
    assert len(result.outliers) < 0.003 * len(fixes)


@pytest.mark.parametrize("name", ["fishers", "boobies", "reindeer"])
def test_no_simplex_finds_a_likelier_walk_for_real_collars(shared, monkeypatch, name):
    gains = []

    def challenged(scores_of, starts, bounds, *rest):
        top = likeliest_walk(scores_of, starts, bounds, *rest)
        simplex = minimize(
            lambda at: -scores_of(at[None]).log_likelihoods[0],
            top.parameters,
            method="Nelder-Mead",
            bounds=bounds,
        )
        gains.append(-simplex.fun - top.log_likelihood)
        return top

    monkeypatch.setattr(gps_error, "likeliest_walk", challenged)
    fixes = real_track(name)
    fixes = fixes[fixes.animal.isin(fixes.animal.unique()[:4])].groupby("animal").head(1000)
    smoothed(fixes.reset_index(drop=True))
    assert len(gains) >= 4
    assert max(gains) < 0.05
