"""Tests of differences, against scipy's."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from movehab.core.fitting.estimates import Estimate, wald
from movehab.core.inference import differences

RNG = np.random.default_rng(1)
ONE = pd.Series(RNG.normal(1, 1, 6), list("abcdef"))
OTHER = pd.Series(RNG.normal(0, 3, 6), list("uvwxyz"))


def test_estimates_are_compared_with_the_freedom_of_their_intervals():
    rows = [wald("a", sample.mean(), sample.sem(), 5) for sample in (ONE, OTHER)]
    welch = stats.ttest_ind(ONE, OTHER, equal_var=False)
    assert differences.of_estimates(*rows).p == pytest.approx(welch.pvalue, rel=1e-5)
    assert np.isnan(differences.of_estimates(rows[0], Estimate("a", 2.0)).p)


def test_animals_are_paired_where_they_are_the_same():
    welch = stats.ttest_ind(ONE, OTHER, equal_var=False)
    assert differences.of_animals("a", ONE, OTHER).p == pytest.approx(welch.pvalue)
    same = OTHER.set_axis(ONE.index)
    paired = differences.of_animals("a", ONE, same[::-1])
    assert paired.p == pytest.approx(stats.ttest_rel(ONE, same).pvalue)
    assert np.isnan(differences.of_animals("a", ONE, OTHER[:2]).p)


def test_holm_by_hand():
    adjusted = differences.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.9])


def test_only_groups_that_differ_in_one_thing_are_paired():
    values = {sex + season: (sex, season) for sex in "fm" for season in "sw"}
    assert differences.pairs_of(values) == [("fs", "fw"), ("fs", "ms"), ("fw", "mw"), ("ms", "mw")]
