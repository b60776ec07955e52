"""Selection models against statsmodels, brute force and simulated truth."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated import as_fixes, fields, landscape_of, walk

from movehab.core import api
from movehab.core.design.formula import parse
from movehab.core.example import example
from movehab.core.fitting.quasirandom import lattices_through
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.vectors import Distance
from movehab.core.ranges.polygons import isopleth
from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.selection import analysis, lasso
from movehab.core.selection.analysis import analyse
from movehab.core.selection.fit import fit_design, fit_selection
from movehab.core.selection.kernel import LENGTHS, fit_kernel
from movehab.core.selection.likelihood import Problem
from movehab.core.selection.movement import Movement
from movehab.core.selection.points import points_within
from movehab.core.selection.sample import build_design, from_table
from movehab.core.settings import Selection

VALUES = fields(np.random.default_rng(1), 3)
LANDSCAPE = landscape_of(VALUES)


def tracks(slopes, seed=1, **options):
    return as_fixes(walk(np.random.default_rng(seed), VALUES[0], slopes, **options))


def analysed(fixes, landscape=LANDSCAPE, journal=None, **settings):
    return analyse(fixes, landscape, Selection(**settings), journal or Journal())


def choices(seed=1, strata=60, most=8):
    """Strata of unequal size, in which one row is chosen by a - b / 2."""
    rng = np.random.default_rng(seed)
    stratum = np.repeat(np.arange(strata), rng.integers(2, most, strata))
    table = pd.DataFrame(
        {"stratum": stratum, "a": rng.normal(size=len(stratum)), "b": rng.normal(size=len(stratum))}
    )
    utility = table.a - table.b / 2 + rng.gumbel(size=len(table))
    return table.assign(case=(utility == utility.groupby(stratum).transform("max")).astype(int))


def pooled(table, formula="a + b", form="softmax"):
    return fit_design(
        *build_design(from_table(table, Journal()), parse(formula), Journal()), form, Journal()
    )


def test_conditional_and_plain_logit_equal_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    table = choices()
    conditional = sm.ConditionalLogit(table.case, table[["a", "b"]], groups=table.stratum).fit(
        method="newton", disp=0
    )
    plain = sm.Logit(table.case, table[["a", "b"]].assign(one=1)).fit(disp=0)
    for theirs, form in ((conditional, "softmax"), (plain, "logistic")):
        ours = pooled(table, form=form).fit
        np.testing.assert_allclose(ours.coefficients, theirs.params, rtol=1e-6)
        np.testing.assert_allclose(np.sqrt(np.diag(ours.covariance)), theirs.bse, rtol=1e-4)


def test_the_lasso_equals_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    table = choices(strata=200).assign(c=lambda rows: np.sin(7 * rows.a * rows.b))
    problem, costs = pooled(table, "a + b + c", "logistic").problem, np.array([25.0, 25, 25, 0])
    theirs = sm.Logit(table.case, table[["a", "b", "c"]].assign(one=1)).fit_regularized(
        alpha=costs, disp=0, acc=1e-12
    )
    ours = lasso.fit_lasso(problem, problem.start, costs)
    np.testing.assert_allclose(ours, theirs.params, atol=1e-5)
    assert ours[2] == 0


@given(st.integers(0, 10**6), st.floats(-400, 400))
def test_the_likelihood_equals_brute_force_in_any_row_order(seed, slope):
    table = choices(seed, 12).sample(frac=1, random_state=seed)
    sample, design = build_design(from_table(table, Journal()), parse("a + b"), Journal())
    eta = slope * table.a + table.b
    expected = (
        eta[table.case == 1].sum()
        - eta.groupby(table.stratum)
        .agg(lambda stratum: np.logaddexp.reduce(stratum.to_numpy()))
        .sum()
    )
    assert Problem(sample, design, Journal())(np.array([slope, 1]))[0] == pytest.approx(
        expected, rel=1e-9, abs=1e-9
    )


@given(st.integers(2, 300), st.integers(0, 100))
def test_a_lattice_holds_its_point_and_fills_each_axis(count, seed):
    rng = np.random.default_rng(seed)
    point = rng.random((2, 1))
    lattice = lattices_through(point, count, 24, rng)[:, 0] / 2**24
    np.testing.assert_allclose(lattice[:, :1], point, atol=1e-6)
    np.testing.assert_allclose(np.diff(np.sort(lattice)), 1 / count, atol=1e-6)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("gamma", stats.gamma),
        ("exponential", stats.expon),
        ("lognormal", stats.lognorm),
        ("halfnormal", stats.halfnorm),
    ],
)
def test_step_families_equal_scipy_and_are_corrected_once(family, law):
    lengths, shares = np.random.default_rng(1).gamma(2, 100, 500), np.array([0.1, 0.5, 0.9])
    kernel, theirs = (
        fit_kernel(lengths, np.zeros(500), family, True),
        law(*law.fit(lengths, floc=0)),
    )
    np.testing.assert_allclose(kernel.length_quantile(shares), theirs.ppf(shares), rtol=1e-4)
    np.testing.assert_allclose(kernel.length_cdf(theirs.ppf(shares)), shares, rtol=1e-4)
    model = analysed(
        tracks([1.5]), method="issf", formula="a", step_distribution=family, n_controls=63
    ).model
    assert model.design.labels[1:-1] == list(LENGTHS[family].terms)
    (corrected,), table = model.corrected.values(), Movement(model)
    by_formula = corrected.length_quantile((np.arange(20_000) + 0.5) / 20_000).mean()
    assert by_formula == pytest.approx(np.sum(table.chances() * table.lengths), rel=0.005)


def test_the_issf_recovers_selection_and_movement_from_few_controls():
    model = analysed(tracks([1.0] * 4, fixes=1500), method="issf", n_controls=7).model
    table = api.coefficients(model)
    assert (np.abs(table.estimate[:3] - [1, 0, 0]) < 2.5 * table.se[:3]).all()
    kernels = pd.DataFrame(map(vars, model.corrected.values()))
    assert kernels[["shape", "scale", "kappa"]].mean().tolist() == pytest.approx(
        [2, 100, 0.8], rel=0.06
    )


def test_an_animal_that_turns_back_has_a_negative_concentration():
    path = walk(np.random.default_rng(1), VALUES[0], [0.0], 600, kappa=2)[:, 0]
    back = path[0] + np.cumsum(np.diff(path) * (-1.0) ** np.arange(599))
    (kernel,) = analysed(as_fixes(back), method="issf", formula="a").model.corrected.values()
    assert kernel.kappa == pytest.approx(-2, abs=0.3)


@pytest.mark.parametrize("method", ["rsf", "issf"])
def test_the_seed_hardly_matters_and_its_noise_is_reported(method):
    fixes, journal = tracks([0.5]), Journal()
    rows = [
        analysed(fixes, journal=journal, method=method, formula="a", seed=seed).model.estimates[0]
        for seed in range(6)
    ]
    spread = np.std([row.estimate for row in rows], ddof=1) / rows[0].se
    said = [fact.value for fact in journal.facts() if fact.name == "seed_noise"]
    assert 0 < spread < 0.05
    assert spread / 3 < np.mean(said) < spread * 3


def test_a_few_steps_of_each_animal_show_the_noise_of_all(monkeypatch):
    data, noises = example(1, 4, 500), []
    for rows in (60_000, 10**7):
        monkeypatch.setattr(analysis, "_NOISE_ROWS", rows)
        journal = Journal()
        for seed in range(3):
            settings = Selection("issf", formula="forage", n_controls=127, seed=seed)
            analysis.analyse(data.fixes, Landscape.of([data.forage]), settings, journal)
        noises.append(np.mean([f.value for f in journal.facts() if f.name == "seed_noise"]))
    assert noises[0] == pytest.approx(noises[1], rel=0.3)


@pytest.mark.parametrize("method", ["rsf", "issf"])
def test_resident_animals_without_selection_are_seldom_significant(method):
    paths = walk(np.random.default_rng(2), VALUES[0], [0.0] * 30, fixes=1000, home=500).T

    def rows(**settings):
        settings |= {"method": method, "formula": "a", "n_controls": 15}
        return [analysed(as_fixes(path), **settings).model.estimates[0] for path in paths]

    textbook = rows(range_pull="none", weighting="fixes")
    assert sum(row.naive_p < 0.05 for row in textbook) >= 7
    assert sum(row.p < 0.05 for row in textbook) <= 4
    assert sum(row.p < 0.05 for row in rows()) <= 4


def independent(weights, count=800, seed=1):
    rng = np.random.default_rng(seed)
    row, column = np.divmod(
        rng.choice(weights.size, count, p=weights.ravel() / weights.sum()), len(weights)
    )
    return as_fixes(
        100 * (column + rng.random(count) + 1j * (len(weights) - row - rng.random(count)))
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"form": "logistic"},
        {"form": "weighted"},
        {"formula": "a + s(x, y)"},
        {"formula": "a + icar(x, y, k=6)"},
        {"autocorrelation_weights": True},
    ],
)
def test_rsf_variants_recover_the_slope_of_independent_fixes(options):
    row = analysed(independent(np.exp(VALUES[0])), **{"formula": "a"} | options).model.estimates[0]
    assert abs(row.estimate - 1) < 2.5 * row.naive_se < 0.15
    assert row.p < 0.005


def test_a_smooth_finds_a_hump_and_the_sweep_settles():
    result = analysed(
        independent(np.exp(-(VALUES[0] ** 2) + VALUES[1] / 2), 2000), formula="s(a) + b", sweep=True
    )
    curve = api.effect_curves(result.model).query("covariate == 'a' and abs(value) < 1.5")
    truth = result.model.typical()["a"] ** 2 - curve.value**2
    assert (np.abs(curve.estimate - truth) < 0.3).all()
    assert result.model.estimates[0].edf > 3
    sweep = result.tables["sweep"].estimate
    assert len(sweep) > 3
    assert sweep.iloc[-1] == pytest.approx(result.model.coefficients[-1])


def test_autocorrelation_weights_count_a_slow_track_as_few_fixes():
    fixes = tracks([0.0], fixes=1000, home=700)
    plain, weighted = (
        analysed(fixes, formula="a", autocorrelation_weights=on) for on in (False, True)
    )
    assert weighted.model.estimates[0].naive_se > 3 * plain.model.estimates[0].naive_se
    assert plain.tables["autocorrelation"].suggested_lag.iloc[0] > 5


def test_a_covariate_of_the_animals_own_range_gets_no_p_value():
    fixes = tracks([0.0], home=600)
    den = Distance("dist_den", shapely.points([fixes[["x", "y"]].mean()]))
    row = analysed(fixes, Landscape.of([den])).model.estimates[0]
    assert row.estimate < 0
    assert np.isnan(row.p)
    assert "own range" in row.note


def test_attraction_to_a_centre():
    fixes = tracks([0.0], home=600, fixes=600)
    centre = Distance("centre_distance", shapely.points([fixes[["x", "y"]].mean()]))
    for formula, sign in (("centre_distance", -1), ("centre_cos", 1)):
        row = analysed(
            fixes, Landscape.of([], centre=centre), method="issf", formula=formula
        ).model.estimates[0]
        assert row.estimate * sign > 0
        assert row.p < 0.001


def test_speed_by_the_hour():
    rng = np.random.default_rng(1)
    means = 200 * np.exp(0.4 * np.cos(np.arange(1500) * np.pi / 12))
    moves = rng.gamma(means / 100, 100) * np.exp(2j * np.pi * rng.random(1500))
    formula = "(cos(hour) + sin(hour)) * log(step_length)"
    model = analysed(
        as_fixes(moves.cumsum() - moves), Landscape(), method="issf", formula=formula
    ).model
    curve = api.effect_curves(model).query("quantity == 'mean_step_m'")
    np.testing.assert_allclose(
        curve.estimate, 200 * np.exp(0.4 * np.cos(curve.value * np.pi / 12)), rtol=0.12
    )
    assert ((curve.upper - curve.lower) / curve.estimate).between(0.05, 0.3).all()


def test_aic_chooses_among_the_five_formulas():
    result = analysed(
        tracks([1.0]), method="issf", formula="a", choose_movement=True, n_controls=31
    )
    table = result.tables["formulas"]
    assert len(table) == 5
    assert table.formula[table.AIC.idxmin()] == result.model.design.formula


@pytest.mark.parametrize("how", ["auto", "two_step", "random_slopes"])
def test_population_intervals_reflect_how_animals_differ(how):
    slopes = np.linspace(-0.3, 1.3, 8)
    model = analysed(
        tracks(slopes, fixes=400), method="issf", formula="a", population=how, n_controls=31
    ).model
    row = model.estimates[0]
    assert row.lower < 0.5 < row.upper
    assert row.se > 2 * row.naive_se
    assert (
        np.corrcoef([estimates[0].estimate for estimates in model.individuals.values()], slopes)[
            0, 1
        ]
        > 0.85
    )


def test_the_lasso_shrinks_and_gives_no_intervals():
    fixes = tracks([1.0] * 3)
    plain, shrunk = (
        analysed(fixes, method="issf", lasso=on, n_controls=31).model for on in (False, True)
    )
    assert np.abs(shrunk.coefficients[:3]).sum() < np.abs(plain.coefficients[:3]).sum()
    assert shrunk.coefficients[0] > 0.6
    assert np.isnan(shrunk.estimates[0].p)


def test_the_point_process_uses_irregular_fixes():
    fixes = tracks([0.8] * 4, fixes=600)
    fixes = fixes[np.random.default_rng(1).random(len(fixes)) > 0.4]
    whole, bursts = (
        analysed(fixes, method=method, formula="a", n_controls=63).model.estimates[0]
        for method in ("point_process", "issf")
    )
    assert whole.lower < 0.8 < whole.upper
    assert whole.naive_se < 0.7 * bursts.naive_se


@pytest.mark.parametrize(
    ("change", "formula", "settings", "message"),
    [
        ({"c": 3.0}, "a + c", {}, "'c' is constant"),
        (
            {"c": lambda rows: 2 * rows.a - rows.b},
            "a + b + c",
            {},
            "'a', 'b', 'c' are constant or collinear",
        ),
        ({"c": lambda rows: rows.case * 1.0}, "a + c", {}, "does not converge: 'c' separates"),
        (
            {"c": lambda rows: np.round(rows.a).clip(-1, 1)},
            "s(c)",
            {},
            "at least 5 distinct values.*only 3",
        ),
        ({}, "re(a)", {}, "Too few animals for a random slope"),
        ({}, "a", {"population": "two_step"}, "Too few animals"),
        ({"a": lambda rows: rows.a.where(rows.stratum < 5)}, "a", {}, "Too few steps are left: 5"),
        ({"case": 2}, "a", {}, "must be 1 for used"),
    ],
)
def test_what_cannot_be_fitted_gets_a_message(change, formula, settings, message):
    with pytest.raises(MoveHabError, match=message):
        fit_selection(
            from_table(choices().assign(**change), Journal()),
            Selection("ssf", formula=formula, **settings),
            Landscape(),
            Journal(),
        )


def test_a_field_of_the_fixes_can_modify_an_rsf_but_is_no_covariate():
    day, night = (
        independent(np.exp(slope * VALUES[0]), 600, seed) for seed, slope in enumerate((0.5, -0.5))
    )
    fixes = as_fixes(np.concatenate([part.x + 1j * part.y for part in (day, night)])).assign(
        dark=np.repeat([0, 1], 600)
    )
    table = api.coefficients(analysed(fixes, formula="a + a:dark").model)
    assert table.estimate[["a", "a:dark"]].tolist() == pytest.approx([0.5, -1], abs=0.15)
    with pytest.raises(MoveHabError, match="'dark' is constant"):
        analysed(fixes, formula="a + dark")


@pytest.mark.parametrize("layout", ["even", "random", "regular"])
def test_available_points_cover_a_polygon_with_a_hole(layout):
    ring = shapely.Point(0, 0).buffer(1000).difference(shapely.Point(300, 0).buffer(400))
    x, y = points_within(ring, 20_000, layout, np.random.default_rng(1))
    assert shapely.contains_xy(ring, x, y).all()
    assert len(x) == pytest.approx(20_000, rel=0.01)
    assert x.mean() == pytest.approx(ring.centroid.x, abs=12)


def test_a_kernel_isopleth_of_normal_fixes():
    x, y = np.random.default_rng(1).normal(0, 500, (2, 20_000))
    variance = 500**2 * (1 + 20_000 ** (-1 / 3))
    assert isopleth(x, y, 95).area == pytest.approx(
        np.pi * stats.chi2.ppf(0.95, 2) * variance, rel=0.03
    )
