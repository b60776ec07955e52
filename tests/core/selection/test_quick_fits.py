"""Fits that save passes, against those that take them all."""

import numpy as np
import pytest
from scipy import stats
from simulated import as_fixes, fields, landscape_of, walk
from studies import land_cover, wander

from movehab.core import api
from movehab.core.design.formula import parse
from movehab.core.fitting.newton import maximise
from movehab.core.runtime.journal import Journal
from movehab.core.selection import population
from movehab.core.selection.analysis import prepare_sampling
from movehab.core.selection.kernel import Kernel, Quantiles
from movehab.core.selection.likelihood import Problem
from movehab.core.selection.population import individual_fits
from movehab.core.selection.pull import starting_pulls
from movehab.core.selection.sample import Sample, build_design, drop_incomplete
from movehab.core.settings import Selection
from movehab.core.tracks.ground import Frame


def sample_of(method):
    rng = np.random.default_rng(4)
    values = fields(rng, 2)
    fixes = as_fixes(walk(rng, values[0], [0.2, 0.5, 0.9], 500))
    settings = Selection(method, n_controls=15, n_available=3000)
    used, draw = prepare_sampling(fixes, Frame(), settings, Journal())
    sample = draw(used, 1, 1, Journal()).with_columns("ab", landscape_of(values), Journal())
    return drop_incomplete(sample, "ab", Journal())


def fits(sample, formula, quick):
    sample, design = build_design(sample, parse(formula), Journal())
    problem = Problem(sample, design, Journal(), pulls=starting_pulls(sample), quick=quick)
    pooled = maximise(problem, problem.start)
    return [pooled, *individual_fits(problem, design, pooled, Journal())]


@pytest.mark.parametrize(
    ("method", "formula"), [("rsf", "a + b"), ("issf", "a + b + log(step_length)")]
)
def test_quick_fits_are_within_a_hundredth_of_a_standard_error(method, formula):
    sample = sample_of(method)
    for quick, exact in zip(fits(sample, formula, True), fits(sample, formula, False), strict=True):
        errors = np.sqrt(np.diag(exact.covariance))
        assert (np.abs(quick.coefficients - exact.coefficients) < 0.01 * errors).all()
        np.testing.assert_allclose(np.sqrt(np.diag(quick.covariance)), errors, rtol=0.01)
        assert quick.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)


def test_a_class_that_one_animal_never_uses_still_has_no_estimate():
    sample = sample_of("issf")
    rare = np.random.default_rng(1).random(sample.count) < 0.02
    rare &= ~(sample.case & (sample.animal_of_row == 0))
    marked = Sample(sample.rows | {"rare": 1.0 * rare}, sample.owners, steps=True)
    flat = [fit.flat.tolist() for fit in fits(marked, "a + rare", True)]
    assert flat == [[False, False], [False, True], [False, False], [False, False]]


def test_a_quick_fit_knows_the_cost_of_holding_an_unused_class_at_zero():
    sample = sample_of("issf")
    rare = (np.random.default_rng(1).random(sample.count) < 0.002) & ~sample.case
    marked = Sample(sample.rows | {"rare": 1.0 * rare}, sample.owners, steps=True)
    marked, design = build_design(marked, parse("a + rare"), Journal())
    values = []
    for quick in (True, False):
        problem = Problem(marked, design, Journal(), pulls=starting_pulls(marked), quick=quick)
        best = maximise(problem, problem.start).coefficients
        for other in (best * [0.8, 1], best):  # as the refit without another term would
            problem(other)
        values.append(problem(best * [1, 0])[0])
    assert values[0] == pytest.approx(values[1], abs=0.01)


@pytest.mark.parametrize("shape", [0.08, 0.5, 2, 40])
def test_the_table_of_lengths_holds_the_gammas_quantiles(shape):
    lengths = Quantiles(Kernel("gamma", shape, 100, 0), 4096).lengths
    expected = stats.gamma.ppf((np.arange(4096) + 0.5) / 4096, shape, scale=100)
    np.testing.assert_allclose(lengths, expected, rtol=1e-5)


@pytest.mark.parametrize("fit", [api.fit_rsf, api.fit_issf])
def test_a_head_start_for_unused_classes_changes_no_animals_own_fit(fit, monkeypatch):
    rng = np.random.default_rng(3)
    fixes = as_fixes(wander(rng, 200, 6, 700, 5))
    rasters, started = land_cover(rng, fixes), []
    head_start = population.head_start
    monkeypatch.setattr(population, "head_start", lambda *a: started.append(1) or head_start(*a))
    quick = fit(fixes, rasters).individuals
    monkeypatch.setattr(population, "head_start", lambda information, _: 0 * information)
    for animal, rows in fit(fixes, rasters).individuals.items():
        ours, plain = ([(row.estimate, row.se) for row in one] for one in (quick[animal], rows))
        np.testing.assert_allclose(ours, plain, rtol=0.01, atol=1e-3)
    assert started
