"""Classes that a state or a switch hardly meets, among animals that ignore all classes."""

import numpy as np
import pytest
from simulated import switching_walk

from movehab.core import api
from movehab.core.behaviour import search

PRIOR_SD = 2.5


def study(shares, cell, seed=1):
    rng = np.random.default_rng(seed)
    fixes = switching_walk(rng, 500, 2, means=(8, 300), kappas=(0.3, 0.5))
    west, north = fixes.x.min() - 3000, fixes.y.max() + 3000
    side = int(max(np.ptp(fixes.x), np.ptp(fixes.y)) + 6000) // cell + 1
    classes = rng.choice(len(shares), (side, side), p=shares) + 1
    return fixes.drop(columns="truth"), [api.raster("cover", classes, west, north, cell)]


def class_rows(fit):
    return [row for row in fit.model.estimates if "cover=" in row.term]


def switching_ssf(shares, cell, controls=31):
    fixes, cover = study(shares, cell)
    sample = api.tools.available_steps(fixes, n_controls=controls)["output"]
    return api.tools.fit_hmm_ssf(sample, categorical=cover)


def test_a_resting_state_that_never_leaves_its_cell_gets_finite_odds_for_each_class():
    fit = switching_ssf([0.85, 0.06, 0.06, 0.03], 600)
    for row in class_rows(fit):
        assert abs(row.estimate) < 2 * PRIOR_SD and row.se < 2 * PRIOR_SD, row
        assert row.lower < 0 < row.upper, row
    assert "weak normal prior" in fit.report()


def test_classes_that_every_state_meets_get_no_prior():
    assert "weak normal prior" not in switching_ssf([0.5, 0.5], 10).report()


def test_a_class_without_a_switch_is_as_uncertain_as_its_prior_and_no_more():
    fixes, cover = study([0.98, 0.01, 0.005, 0.005], 150)
    rows = class_rows(api.tools.fit_hmm(fixes, categorical=cover))
    unknown = [row for row in rows if row.naive_se > 0.7 * PRIOR_SD]
    assert unknown and all(row.naive_se <= 1.2 * PRIOR_SD for row in rows)
    assert all(row.se >= 0.999 * row.naive_se for row in unknown)


def test_a_search_on_few_controls_ends_where_one_on_all_does(monkeypatch):
    quick = switching_ssf([0.5, 0.5], 10, 255).model
    monkeypatch.setattr(search, "fewer_controls", lambda sample, more: sample)
    slow = switching_ssf([0.5, 0.5], 10, 255).model
    assert quick.log_likelihood == pytest.approx(slow.log_likelihood, abs=1e-3)
    errors = np.sqrt(np.diag(slow.covariance))
    assert (np.abs(quick.coefficients - slow.coefficients) < 0.05 * errors).all()


def test_a_class_that_lies_between_the_searched_pieces_of_a_long_track():
    rng = np.random.default_rng(1)
    fixes = switching_walk(rng, 5200, means=(30, 300), kappas=(0.3, 0.5)).drop(columns="truth")
    table = api.tools.available_steps(fixes, n_controls=7)["output"].table
    step = table.stratum.rank(method="dense")
    rare = step.between(150, 230) & (rng.random(len(table)) < 0.3)
    fit = api.tools.fit_hmm_ssf(table.assign(cover=np.where(rare, "b", "a")), formula="cover")
    assert len(class_rows(fit)) == 2 and all(abs(row.estimate) < 1.5 for row in class_rows(fit))
