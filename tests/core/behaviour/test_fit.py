"""Hidden-state models against enumeration, scipy, numerical slopes and simulated truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated import as_fixes, switching_walk

from movehab.core import api
from movehab.core.behaviour import engine
from movehab.core.behaviour.chain import lay_out
from movehab.core.behaviour.decode import budget_by_hour, dwell_times
from movehab.core.behaviour.distributions import FAMILIES, LINKS, Observed, with_zero_mass
from movehab.core.behaviour.fit import fit_hmm
from movehab.core.behaviour.information import measure, measure_animals
from movehab.core.behaviour.likelihood import Likelihood
from movehab.core.behaviour.regular import regular_fixes
from movehab.core.behaviour.structure import specify
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.vectors import Distance
from movehab.core.maps.paths import simulate
from movehab.core.maps.surface import scene_for
from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Behaviour

QUICK = {"n_starts": 3}


def walker(seed=1, **options):
    return switching_walk(np.random.default_rng(seed), **options)


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 5), st.booleans())
def test_the_engine_equals_enumeration(seed, count, rows, varying):
    rng = np.random.default_rng(seed)
    initial = rng.dirichlet(np.ones(count), 1)
    switching = engine.transition_matrices(
        rng.normal(0, 2, (count * (count - 1), rows if varying else 1)), count
    )
    emissions, edges = rng.normal(-500, 3, (count, rows)), np.array([0, rows])
    paths, times = np.array(list(product(range(count), repeat=rows))), np.arange(rows)
    logs = np.log(initial[0, paths[:, 0]]) + emissions[paths, times].sum(axis=1)
    logs += np.log(switching[paths[:, :-1], paths[:, 1:], times[1:] * varying]).sum(axis=1)
    smoothed, total = engine.smooth(initial, switching, emissions, edges), np.logaddexp.reduce(logs)
    assert smoothed.log_likelihood == pytest.approx(total)
    np.testing.assert_allclose(
        smoothed.states, [np.exp(logs - total) @ (paths == k) for k in range(count)], atol=1e-10
    )
    assert (
        engine.viterbi(initial, switching, emissions, edges).tolist()
        == paths[logs.argmax()].tolist()
    )
    steady = engine.stationary(switching)[:, 0]
    np.testing.assert_allclose(steady @ switching[:, :, 0], steady)


LAWS = {
    "gamma": ([6, 3], stats.gamma(4, scale=1.5)),
    "weibull": ([1.5, 4], stats.weibull_min(1.5, scale=4)),
    "exponential": ([3], stats.expon(scale=3)),
    "lognormal": ([1, 0.5], stats.lognorm(0.5, scale=np.e)),
    "normal": ([-2, 3], stats.norm(-2, 3)),
    "poisson": ([4], stats.poisson(4)),
    "negative_binomial": ([6, 2], stats.nbinom(2, 0.25)),
    "bernoulli": ([0.3], stats.bernoulli(0.3)),
    "beta": ([2, 5], stats.beta(2, 5)),
    "vonmises": ([0, 2], stats.vonmises(2)),
    "wrapped_cauchy": ([np.pi, 0.6], stats.wrapcauchy(0.6, loc=-np.pi)),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_distributions_equal_scipy(name):
    family, (values, law) = FAMILIES[name], LAWS[name]
    natural = [np.full((1, 1), float(value)) for value in values]
    y = family.draw(
        np.random.default_rng(1), *(np.full(20_000, float(value)) for value in values)
    ).astype(float)
    density, slopes = family.score(Observed(y), *natural)
    np.testing.assert_allclose(
        density[0], law.logpmf(y) if family.support.discrete else law.logpdf(y), atol=1e-9
    )
    np.testing.assert_allclose(family.cdf(y[:500], *natural)[0], law.cdf(y[:500]), atol=1e-7)
    assert np.abs(stats.ecdf(y).cdf.evaluate(y[:500]) - law.cdf(y[:500])).max() < 0.015
    for at, link in enumerate(family.parameters.values()):
        forth, back = LINKS[link]
        moved = [
            family.score(
                Observed(y), *natural[:at], back(forth(natural[at]) + step), *natural[at + 1 :]
            )[0]
            for step in (1e-6, -1e-6)
        ]
        np.testing.assert_allclose(slopes[at], (moved[0] - moved[1]) / 2e-6, atol=1e-6)


def test_a_zero_mass():
    density = with_zero_mass(FAMILIES["exponential"]).score(
        Observed(np.array([0, 2.0])), np.array([[3.0]]), np.array([[0.2]])
    )[0]
    np.testing.assert_allclose(np.exp(density), [[0.2, 0.8 * stats.expon.pdf(2, scale=3)]])


@pytest.mark.parametrize("initial", ["estimate", "stationary"])
def test_slopes_equal_numerical_ones(initial, monkeypatch):
    rng, fixes = np.random.default_rng(1), walker(fixes=80, animals=3)
    fixes = fixes.assign(
        a=rng.normal(size=240),
        wind=rng.uniform(0, 360, 240),
        dives=np.where(rng.random(240) < 0.2, np.nan, rng.poisson(3, 240)),
    )
    fixes.loc[11, ["x", "y"]] = fixes.loc[10, ["x", "y"]]
    landscape = Landscape(centre=Distance("centre_distance", shapely.points([[0, 0]])))
    settings = Behaviour(
        n_states=3,
        formula="s(a, k=4) + re(animal)",
        streams="dives: negative binomial",
        observation_formulas="step_length.sd ~ a + re(a)",
        direction="wind",
        initial=initial,
    )
    fixes = regular_fixes(fixes.drop([30, 31]), landscape, None, None, Journal())
    structure, fixes = specify(fixes, settings, landscape, Journal())
    likelihood = Likelihood(structure, lay_out(fixes), Journal())
    assert likelihood.rows == 240
    assert structure.streams[0].zero_mass
    at = likelihood.guess(rng.random((3, 240)), np.array(-1.0)) + rng.normal(0, 0.2, structure.size)
    numerical = [
        (likelihood(at + step)[0] - likelihood(at - step)[0]) / 2e-6
        for step in 1e-6 * np.eye(len(at))
    ]
    np.testing.assert_allclose(likelihood(at)[1], numerical, atol=1e-4)
    bends = [
        (likelihood(at - step)[1] - likelihood(at + step)[1]) / 2e-6
        for step in 1e-6 * np.eye(len(at))
    ]
    np.testing.assert_allclose(measure(likelihood, at)[2], bends, rtol=1e-5, atol=1e-5)
    assert likelihood(structure.reordered(at, np.array([2, 0, 1])))[0] == pytest.approx(
        likelihood(at)[0]
    )
    # A long chain is evaluated in parts, here one for each animal.
    monkeypatch.setattr("movehab.core.behaviour.likelihood._PART_ROWS", 50)
    in_parts = Likelihood(structure, lay_out(fixes), Journal())
    np.testing.assert_allclose(np.hstack(in_parts(at)), np.hstack(likelihood(at)), atol=1e-9)
    monkeypatch.setattr("movehab.core.behaviour.likelihood._KEPT_ROWS", 100)
    np.testing.assert_allclose(measure(in_parts, at)[2], bends, rtol=1e-5, atol=1e-5)
    assert len(in_parts._spans) == 3
    of_animals = [one.information for one in measure_animals(likelihood, at)]
    np.testing.assert_allclose(np.sum(of_animals, axis=0), bends, rtol=1e-5, atol=1e-5)
    assert len(of_animals) == 3


def test_parameters_and_states_are_recovered_and_carry_to_new_animals():
    model = api.fit_hmm(walker(fixes=1500), angle_mean="zero", **QUICK)
    truth = {
        "state 1:step_length.mean": 50,
        "state 2:step_length.mean": 500,
        "state 2:turn_angle.concentration": 3,
        "1->2:(Intercept)": np.log(1 / 9),
    }
    table = api.coefficients(model).loc[list(truth)]
    assert (np.abs(table.estimate - list(truth.values())) < 2.5 * table.se).all()
    decoded = api.decode_states(model, walker(2, animals=2))
    assert (decoded.state == decoded.truth).mean() > 0.96
    bouts = dwell_times(model, decoded)
    assert np.average(bouts.hours, weights=bouts.bouts) == pytest.approx(10, rel=0.2)
    paths = simulate(model, scene_for(model, Landscape()), 50, 100, 1, Journal())
    lengths = np.abs(np.diff(paths["place"], axis=0))
    assert lengths[paths["state"][:-1] == 2].mean() == pytest.approx(
        table.estimate.iloc[1], rel=0.05
    )


def test_a_daily_cycle_and_differences_between_animals():
    animal_effects = np.linspace(-1, 1, 6)

    def leave(state, t, animal):
        return np.where(
            state == 0,
            1 / (1 + np.exp(1.5 - 1.5 * np.cos(t * np.pi / 12) - animal_effects[animal])),
            0.2,
        )

    fixes = walker(fixes=500, animals=6, leave=leave)
    model = api.fit_hmm(fixes, formula="s(hour, k=5) + re(animal)", n_starts=1, angle_mean="zero")
    table = api.coefficients(model)
    assert table.p["1->2:s(hour, k=5)"] < 1e-4
    assert table.edf["2->1:s(hour, k=5)"] < 2
    assert table.estimate["1->2:sd(re((Intercept)))"] == pytest.approx(
        animal_effects.std(ddof=1), rel=0.4
    )
    assert table.estimate["2->1:sd(re((Intercept)))"] < 0.25
    curve = api.effect_curves(model).query("series == 'state 1 → state 2'")
    np.testing.assert_allclose(
        curve.estimate, 1 / (1 + np.exp(1.5 - 1.5 * np.cos(curve.value * np.pi / 12))), atol=0.08
    )
    active = (
        budget_by_hour(model, api.decode_states(model, fixes))
        .query("state == 'state 2'")
        .set_index("hour")
        .share
    )
    assert active[2] > 1.5 * active[14]


def test_a_walk_across_the_wind():
    rng = np.random.default_rng(1)
    wind, heading, places = rng.uniform(0, 360, 800), 0.0, [0j]
    for degrees in wind[:-1]:
        pull = 1 + 2 * np.exp(1j * (np.pi / 2 - np.radians(degrees) + np.pi / 2 - heading))
        heading += rng.vonmises(np.angle(pull), 4)
        places.append(places[-1] + rng.gamma(2, 100) * np.exp(1j * heading))
    table = api.coefficients(
        api.fit_hmm(as_fixes(np.array(places)).assign(wind=wind), n_states=1, direction="wind")
    )
    assert table.estimate["state 1:turn_angle.mean:angle_to_direction"] == pytest.approx(
        np.pi / 2, abs=0.1
    )
    assert table.estimate["state 1:turn_angle.mean:direction_left"] == pytest.approx(2, abs=0.25)


def test_known_states_anchor_the_fit_and_name_it():
    fixes = walker(fixes=400)
    fixes["seen"] = np.where(
        np.arange(400) % 10 == 0, fixes.truth.map({1: "Rest", 2: "travel"}), None
    )
    result = fit_hmm(
        fixes,
        Landscape(),
        Behaviour(known_states="seen", state_names="travel, rest", **QUICK),
        Journal(),
    )
    assert api.coefficients(result.model).estimate["state 1:step_length.mean"] == pytest.approx(
        500, rel=0.15
    )
    assert api.fit_hmm(fixes, known_states="seen", **QUICK).names == ["rest", "travel"]


def test_starting_values_alone_and_the_comparison_of_states():
    fixes = walker(fixes=300)
    result = fit_hmm(fixes, Landscape(), Behaviour(compare_states=2, **QUICK), Journal())
    given = api.fit_hmm(fixes, starting_values="step_length.mean = 80, 300", n_starts=0)
    assert given.log_likelihood == pytest.approx(result.model.log_likelihood, abs=0.01)
    assert result.tables["states"].BIC.idxmin() == 1


def test_a_state_too_many_is_doubted():
    for count in (2, 3):
        journal = Journal()
        fit_hmm(walker(fixes=400), Landscape(), Behaviour(n_states=count, **QUICK), journal)
        assert any("may not hold" in entry.text for entry in journal.entries) == (count == 3)


def few_values(fixes):
    steps = np.where(np.arange(len(fixes)) % 7 < 3, 10.0, 100.0)
    return fixes.assign(x=steps.cumsum(), y=0.0)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda fixes: fixes[:25], {"n_states": 3}, "Too few steps for 3 states"),
        (
            few_values,
            {"n_states": 4, "turn_distribution": "none", **QUICK},
            "do not hold 4 states.*fewer states",
        ),
        (
            lambda fixes: fixes.assign(depth=-1.5),
            {"streams": "depth: gamma"},
            "'depth' is -1.5.*0 or more",
        ),
        (
            lambda fixes: fixes.assign(dives="many"),
            {"streams": "dives: poisson"},
            "'dives' is many",
        ),
        (lambda fixes: fixes, {"streams": "truth: cauchy"}, "'cauchy'. Choose one of"),
        (lambda fixes: fixes.assign(a=1.0), {"formula": "a"}, "'a' is constant"),
        (lambda fixes: fixes.assign(a=fixes.x * 2), {"formula": "a + x"}, "collinear"),
        (lambda fixes: fixes, {"formula": "re(animal)"}, "Too few animals"),
        (
            lambda fixes: fixes,
            {"observation_formulas": "speed.mean ~ x"},
            "'speed.mean'.*step_length.mean",
        ),
        (lambda fixes: fixes, {"n_states": 11}, "limit of 10"),
        (
            lambda fixes: fixes.assign(
                time=fixes.time[0]
                + pd.to_timedelta(np.random.default_rng(1).exponential(3, 200).cumsum(), "h")
            ),
            {},
            "too irregular.*smooth_track",
        ),
    ],
)
def test_what_cannot_be_fitted_gets_a_message(change, options, message):
    with pytest.raises(MoveHabError, match=message):
        api.fit_hmm(change(walker(fixes=200)), **options)


def test_collars_at_odd_and_at_even_hours_make_no_zigzag_through_the_day():
    fixes = walker()
    model = api.fit_hmm(fixes.iloc[::2], state_names="hour, share", **QUICK)
    times = pd.date_range("2024-01-01", periods=480, freq="h")
    resting = np.where(times.hour % 2, 0.9, 0.1) * (times.hour < 12)
    decoded = pd.DataFrame({"time": times, "p_state_1": resting, "p_state_2": 1 - resting})
    shares = budget_by_hour(model, decoded).query("state == 'hour'").share
    np.testing.assert_allclose(shares, [0.05, *[0.5] * 11, 0.45, *[0] * 11])


def test_an_exact_reversal_has_no_residual_of_its_turn():
    fixes = walker()
    model = api.fit_hmm(fixes, **QUICK)
    fixes.loc[12, ["x", "y"]] = fixes.loc[10, ["x", "y"]]
    decoded = api.decode_states(model, fixes)
    assert decoded.turn_angle_residual[10:13].isna().tolist() == [False, True, False]
    assert decoded.turn_angle_residual.abs().max() < 5
