"""The moved-track test on studies whose animals share space, differ, or are real."""

import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import as_fixes, switching_walk
from studies import (
    FITS,
    gaussian_field,
    habitat_switchers,
    habitat_tests,
    herd,
    raster_of,
    real_track,
    shared_range,
    unrelated_rasters,
    wander,
)

from movehab.core import api
from movehab.core.design.design import build
from movehab.core.design.formula import parse
from movehab.core.design.table import Table
from movehab.core.inference import moved_test, sums
from movehab.core.inference.moved_test import Verdict
from movehab.core.inference.rows import ScoredRows
from movehab.core.landscape.landscape import Landscape
from movehab.core.tracks.sharing import sharing_groups

QUICK = {"RSF": {"n_available": 1000}, "iSSF": {"n_controls": 7}, "HMM": {"n_starts": 2}}


def false_positive_rates(model, studies):
    """The shares of default and of naive tests below 0.05."""
    tables = []
    for number, fixes in enumerate(studies):
        rasters = unrelated_rasters(np.random.default_rng(number), fixes, cells=150)
        tables.append(habitat_tests(FITS[model](fixes, rasters, **QUICK[model]), rasters))
    table = pd.concat(tables)
    assert table.p[~table.index.str.contains("gradient")].notna().all()
    return (table.p < 0.05).mean(), (table.naive_p < 0.05).mean()


@pytest.mark.parametrize("model", ["RSF", "iSSF"])
def test_a_herd_is_one_test_of_the_landscape(model):
    herds = [herd(np.random.default_rng(seed), fixes=120) for seed in range(10)]
    default, naive = false_positive_rates(model, herds)
    assert default <= 0.1 and naive >= 0.3


def test_an_hmm_finds_nothing_in_noise_on_real_deer(shared):
    default, naive = false_positive_rates("HMM", [real_track("mule deer")] * 5)
    assert default <= 0.1 and naive >= 0.25


def test_an_hmm_finds_what_makes_animals_settle():
    rng = np.random.default_rng(1)
    field = gaussian_field(rng, (700, 700), 6)
    model = api.fit_hmm(habitat_switchers(rng, field, 1.0, fixes=1000), [raster_of("a", field)])
    table = api.coefficients(model)
    assert table.lower["2->1:a"] < 1 < table.upper["2->1:a"]
    assert table.p["2->1:a"] < 0.01 < table.p["1->2:a"]
    assert model.support.joint_p < 0.05


def test_rows_that_move_in_pools_give_the_errors_of_single_rows(monkeypatch):
    rng = np.random.default_rng(1)
    fixes = shared_range(rng, 3, 1500)
    rasters = unrelated_rasters(rng, fixes)[:2]
    single = api.coefficients(api.fit_hmm(fixes, rasters, n_starts=1))
    monkeypatch.setattr(sums, "_MOST_ROWS", 1500)
    pooled = api.coefficients(api.fit_hmm(fixes, rasters, n_starts=1))
    assert (single.se / single.naive_se).max() > 1.3 and not pooled.se.equals(single.se)
    np.testing.assert_allclose(pooled.se, single.se, rtol=0.1)


def test_pools_keep_apart_the_values_of_a_field_that_the_habitat_interacts_with(monkeypatch):
    fixes = pd.DataFrame(np.random.default_rng(1).random((1000, 4)), columns=[*"xya", "time"])
    table, used = Table.of(fixes.assign(odd=np.arange(1000) % 2)), np.ones(1000, bool)
    rows = ScoredRows(table, build(parse("a:odd"), table), ["a"], 0 * used, used, used)
    monkeypatch.setattr(sums, "_MOST_ROWS", 100)
    pools = sums.pools_of(rows, slice(0, 1000), Landscape())
    counts, odd = pools.sums(np.array([used * 1.0, table["odd"]]))
    assert len(counts) < 200 and counts.sum() == 1000
    assert np.mean(odd == counts * pools.table["odd"]) > 0.9


def test_a_switch_that_happens_twice_gets_finite_effects_and_tests():
    rng = np.random.default_rng(3)
    fixes = switching_walk(rng, 80, leave=lambda *_: 0.04).drop(columns="truth")
    rasters = unrelated_rasters(rng, fixes)
    table = habitat_tests(api.fit_hmm(fixes, rasters), rasters)
    assert (table.estimate.abs() < 10).all() and table.p.notna().all()


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0.1, 1)), min_size=1, max_size=8))
def test_animals_at_one_site_are_one_group(animals):
    ring = np.exp(2j * np.pi * np.arange(6) / 6)
    places = np.concatenate([100 * site + radius * ring for site, radius in animals])
    groups = sharing_groups(places, np.arange(len(animals)).repeat(6))
    sites = np.array([site for site, _ in animals])
    np.testing.assert_array_equal(groups[:, None] == groups, sites[:, None] == sites)


@given(st.integers(0, 1000))
def test_of_all_tracks_five_percent_are_significant(seed):
    sizes = np.abs(np.random.default_rng(seed).standard_t(3, 201))
    p = [Verdict(np.array([0]), size, np.delete(sizes, at), 1.0).p for at, size in enumerate(sizes)]
    assert np.count_nonzero(np.array(p) < 0.05) == 10


def test_fixes_at_a_nest_that_few_available_points_miss_are_still_tested(shared):
    fixes = real_track("boobies")
    rasters = unrelated_rasters(np.random.default_rng([93, zlib.crc32(b"boobies")]), fixes)
    table = habitat_tests(api.fit_rsf(fixes, rasters, n_available=30_000), rasters)
    assert table.p.drop("gradient").notna().all()


def test_a_class_of_two_fixes_is_tested_on_a_part_of_a_large_sample(monkeypatch):
    rng = np.random.default_rng(1)
    fixes = as_fixes(6000 + 6000j + wander(rng, 20_000, 2, 900, 3))
    cover = 1.0 + np.searchsorted([-0.5, 0.5], gaussian_field(rng, (240, 240), 3))
    cover[:, :70] = 4  # of the western rim, which only two fixes reach
    fixes = fixes[(fixes.x >= 3500) | ((fixes.x < 3500).cumsum() <= 2)]
    raster = api.raster("cover", cover, 0, 12_000, 50, True)
    moved, moved_scores = [], moved_test.moved_scores

    def counting(rows, *others):
        moved.append(rows.table.count)
        return moved_scores(rows, *others)

    monkeypatch.setattr(moved_test, "moved_scores", counting)
    model = api.fit_rsf(fixes, [raster], n_available=40_000, home_range="extent", percent=100)
    assert habitat_tests(model, [raster]).p.notna().sum() == 3
    assert moved[0] < 50_000


@pytest.mark.parametrize("fit", [api.fit_rsf, api.fit_issf, api.fit_hmm])
@pytest.mark.parametrize("formula", ["cover", "food + cover + soil + food:soil"])
def test_counting_many_classes_gives_the_scores_of_their_columns(monkeypatch, fit, formula):
    rng = np.random.default_rng(2)
    fixes = switching_walk(rng, 700, 2, means=(20, 90), kappas=(0.3, 0.5))
    west, north = fixes.x.min() - 6000, fixes.y.max() + 6000
    food, cover, soil = (gaussian_field(rng, (400, 400), 2) for _ in range(3))
    cover = 1.0 + np.searchsorted([-1, -0.6, -0.2, 0.2, 0.6, 1], cover)
    cover[:110] = 9  # which only the moved tracks meet
    rasters = [
        api.raster("food", food, west, north, 50),
        api.raster("cover", cover, west, north, 50, True),
        api.raster("soil", 1.0 * (soil > 0), west, north, 50, True),
    ]
    moved_scores, compared = moved_test.moved_scores, []

    def both_ways(rows, *others):
        assert sums._block_to_count(rows, np.zeros(len(rows.design.labels)))
        with monkeypatch.context() as patch:
            patch.setattr(sums, "_FEWEST_COUNTED", 100)
            multiplied = moved_scores(rows, *others)
        counted = moved_scores(rows, *others)
        compared.extend(zip(counted, multiplied, strict=True))
        return counted

    monkeypatch.setattr(moved_test, "moved_scores", both_ways)
    fit(fixes.drop(columns="truth"), rasters, formula=formula)
    assert compared
    for counted, multiplied in compared:
        assert np.isfinite(counted).mean() > 0.9
        np.testing.assert_allclose(counted, multiplied, rtol=1e-6, atol=1e-7)
