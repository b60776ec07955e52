"""A narrow state on many values is behaviour; one on a few equal values is an artefact."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from simulated import as_fixes, switching_walk

from movehab.core import api
from movehab.core.behaviour.chain import lay_out
from movehab.core.behaviour.distributions import FAMILIES
from movehab.core.behaviour.likelihood import Likelihood
from movehab.core.behaviour.regular import regular_fixes
from movehab.core.behaviour.search import Optimum, is_sound
from movehab.core.behaviour.structure import specify
from movehab.core.landscape.landscape import Landscape
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Behaviour

FLYING = np.arange(400) // 50 % 2 == 1


def track_of(lengths, turns):
    return as_fixes(np.append(0, np.cumsum(lengths * np.exp(1j * np.cumsum(turns)))))


@pytest.mark.parametrize("kappa", [250, 3000, 50_000])
def test_very_straight_flight_is_fitted(kappa):
    fixes = switching_walk(np.random.default_rng(1), 600, means=(16, 900), kappas=(0.3, kappa))
    model = api.fit_hmm(fixes)
    estimates = api.coefficients(model).estimate
    assert estimates["state 2:turn_angle.concentration"] == pytest.approx(kappa, rel=0.25)
    assert estimates["state 2:step_length.mean"] == pytest.approx(900, rel=0.1)
    decoded = api.decode_states(model, fixes)
    assert (decoded.state == decoded.truth).mean() > 0.98
    assert decoded.turn_angle_residual.std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("turns", ["vonmises", "wrapped_cauchy"])
def test_straight_flight_at_a_steady_speed_is_fitted(turns):
    rng = np.random.default_rng(2)
    lengths = np.where(FLYING, rng.normal(900, 20, 400), rng.gamma(2, 8, 400))
    fixes = track_of(lengths, rng.vonmises(0, np.where(FLYING, 20_000, 0.3)))
    estimates = api.coefficients(api.fit_hmm(fixes, turn_distribution=turns)).estimate
    assert estimates["state 2:step_length.sd"] == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize(
    ("flight_turns", "sound"),
    [
        (np.linspace(-0.1, 0.1, 400), True),
        (np.resize([-0.05, 0, 0.05], 400), False),  # as on a coarse grid of coordinates
        (np.linspace(-1e-5, 1e-5, 400), False),  # as on a line that was interpolated
    ],
)
def test_a_spike_on_a_few_equal_turns_is_rejected(flight_turns, sound):
    rng = np.random.default_rng(3)
    lengths = rng.gamma(4, np.where(FLYING, 200, 4))
    fixes = track_of(lengths, np.where(FLYING, flight_turns, rng.vonmises(0, 0.3, 400)))
    fixes = regular_fixes(fixes, Landscape(), None, None, Journal())
    structure, fixes = specify(fixes, Behaviour(), Landscape(), Journal())
    likelihood = Likelihood(structure, lay_out(fixes), Journal())
    flying = np.append(FLYING, False)
    coefficients = likelihood.guess(np.array([~flying, flying], float), np.array(-3.0))
    coefficients[structure.places["turn_angle.concentration"][1]] = -np.log(flight_turns.var())
    assert is_sound(likelihood, Optimum(0.0, coefficients, True)) == sound


@pytest.mark.parametrize("kappa", [150, 201, 1e5])
@pytest.mark.parametrize("mean", [0.0, 3.1, -7.0])
def test_the_distribution_of_sharp_turns_equals_its_integral(kappa, mean):
    grid = np.linspace(-np.pi, np.pi, 2_000_001)
    exact = integrate.cumulative_trapezoid(stats.vonmises.pdf(grid, kappa, mean), x=grid, initial=0)
    ours = FAMILIES["vonmises"].cdf(grid[::500], np.array([[mean]]), np.array([[kappa]]))
    np.testing.assert_allclose(ours[0], exact[::500], atol=1e-6)


def test_an_export_of_rest_and_flight(shared):
    table = pd.read_csv(shared / "inputs/exports/straight_travel.csv")
    metres = 111_300  # in a degree of latitude
    table = table.assign(x=table.lon * metres * np.cos(np.radians(55.6)), y=table.lat * metres)
    model = api.fit_hmm(api.read_track(table.drop(columns=["lon", "lat"])))
    means = api.coefficients(model).estimate.filter(like="step_length.mean")
    assert means.tolist() == pytest.approx([16, 900], rel=0.1)
