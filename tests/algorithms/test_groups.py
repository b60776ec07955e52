"""BY and SEASONS, through processing.run."""

import json

import numpy as np
import pandas as pd
import pytest

from movehab.core import api
from movehab.core.example_herd import SEASONS

QUIET = {"REPORT": None, "MAP": None}


@pytest.fixture(scope="module")
def fixes(qgis, example):
    """The example track with a sex, and a group too small to fit."""
    table = qgis.table(example["INPUT"]).rename(columns={"X": "x", "Y": "y"})
    table = table[["animal", "time", "x", "y", "true_state"]].groupby("animal").head(250)
    sex = table.animal.map({"A01": "f", "A02": "f", "A03": "m", "A04": "m"})
    return table.assign(sex=sex.mask(table.index < 10, "?")).reset_index(drop=True)


@pytest.fixture(scope="module")
def given(example, fixes, tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "deer.csv"
    fixes.to_csv(path, index=False)
    return example | {"INPUT": path, "CRS": "EPSG:32633"}


@pytest.fixture(scope="module")
def by_sex(qgis, given, tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "model.json"
    return qgis.run("map_selection", **given, BY="sex", N_AVAILABLE=2000, MODEL=model)


def test_a_group_gets_what_a_run_on_its_fixes_alone_gets(qgis, given, fixes, by_sex, tmp_path):
    fixes[fixes.sex == "m"].to_csv(tmp_path / "males.csv", index=False)
    alone = qgis.run(
        "map_selection", **given | {"INPUT": tmp_path / "males.csv"}, N_AVAILABLE=2000, REPORT=None
    )
    table = qgis.table(by_sex["COEFFICIENTS"])
    assert table.group.unique().tolist() == ["f", "m"]
    males, expected = table[table.group == "m"], qgis.table(alone["COEFFICIENTS"])
    np.testing.assert_allclose(males[["estimate", "se"]], expected[["estimate", "se"]])
    np.testing.assert_allclose(qgis.bands(by_sex["MAP"])[1], qgis.bands(alone["MAP"])[0])
    assert (by_sex["N_FIXES"], by_sex["N_ANIMALS"]) == (990, 4)


def test_the_report_compares_and_names_what_was_left_out(qgis, by_sex):
    table = qgis.table(by_sex["COEFFICIENTS"]).set_index(["group", "term"])
    differences = qgis.table(by_sex["DIFFERENCES"]).set_index("term")
    assert differences.index.tolist() == ["forage", "landcover=2", "landcover=3"]
    forage = table.xs("forage", level="term")
    assert differences.difference["forage"] == pytest.approx(-forage.estimate.diff()["m"])
    assert differences.se["forage"] == pytest.approx(np.hypot(*forage.se))
    assert any("'?' was left out: it has only 10 fixes" in text for text in by_sex.warnings)
    with open(by_sex["REPORT"], encoding="utf-8") as report:
        text = report.read()
    assert "forage does not clearly differ" in text
    assert "It may be individual" in text


def test_a_file_of_groups_serves_the_tools_that_take_a_model(qgis, given, by_sex):
    rasters = {name: given[name] for name in ("COVARIATES", "CATEGORICAL")}
    again = qgis.run("predict_raster", MODEL=by_sex["MODEL"], **rasters)
    np.testing.assert_allclose(qgis.bands(again["MAP"]), qgis.bands(by_sex["MAP"]))
    curves = qgis.table(qgis.run("effect_curves", MODEL=by_sex["MODEL"], REPORT=None)["OUTPUT"])
    assert set(curves.group) == {"f", "m"}
    assert api.load_model(by_sex["MODEL"], "m").origin.animals == ["A03", "A04"]
    with pytest.raises(qgis.Refusal, match="a model for each of 'f', 'm'"):
        qgis.run("compare_models", MODELS=[by_sex["MODEL"]] * 2)


def test_a_changed_file_of_groups_is_refused(by_sex, tmp_path):
    with open(by_sex["MODEL"], encoding="utf-8") as file:
        stored = json.load(file)
    stored["model"]["models"]["f"]["coefficients"][0] += 1
    (tmp_path / "changed.json").write_text(json.dumps(stored))
    with pytest.raises(api.MoveHabError, match="damaged"):
        api.load_model(tmp_path / "changed.json", "f")


def test_the_api_gives_the_same_groups(qgis, given, by_sex):
    keywords = {name.lower(): value for name, value in given.items()}
    analysis = api.tools.map_selection(**keywords, by="sex", n_available=2000)
    theirs = qgis.table(by_sex["DIFFERENCES"])
    np.testing.assert_allclose(analysis["differences"].p, theirs.p)
    assert list(analysis.models) == analysis["map"].bands == ["f", "m"]


def test_steps_belong_to_the_state_at_their_start(qgis, given, fixes):
    """Steps that end in another state must stay, or selection would follow the switching."""
    results = qgis.run("map_space_use", **given, BY="true_state", N_CONTROLS=15, **QUIET)
    steps = fixes.groupby("animal").apply(lambda rows: rows.true_state[1:-1]).value_counts()
    for state, count in steps.items():
        model = api.load_model(results["MODEL"], f"true_state {state}")
        assert model.origin.observations == count


def test_step_maps_of_groups_share_a_grid_and_each_sums_to_one(qgis, given):
    results = qgis.run("map_space_use", **given, BY="sex", N_CONTROLS=15, REPORT=None)
    use = qgis.bands(results["MAP"])
    np.testing.assert_allclose(np.nansum(use, axis=(1, 2)), [1, 1], rtol=1e-4)
    np.testing.assert_array_equal(*np.isnan(use))


def test_groups_share_their_reference_class_and_their_interval(qgis, given, fixes, tmp_path):
    cover = qgis.run("add_covariates", **given)["OUTPUT"]
    rare = (qgis.table(cover).landcover == 1) & (fixes.sex == "m") & (fixes.index % 20 > 0)
    fixes[~rare].to_csv(tmp_path / "rare.csv", index=False)
    options = {"BY": "sex", **QUIET}
    rsf = qgis.run(
        "map_selection", **given | {"INPUT": tmp_path / "rare.csv"}, N_AVAILABLE=500, **options
    )
    assert qgis.table(rsf["DIFFERENCES"]).p.notna().all()
    fixes[(fixes.sex == "f") | (fixes.index % 2 == 0)].to_csv(tmp_path / "two.csv", index=False)
    issf = qgis.run(
        "map_space_use", **given | {"INPUT": tmp_path / "two.csv"}, N_CONTROLS=7, **options
    )
    assert [api.load_model(issf["MODEL"], sex).origin.schedule.interval for sex in "fm"] == [
        120
    ] * 2


def test_a_sample_is_fitted_by_group_and_season_serves_formulas(qgis, given):
    seasons = "early: 05-01..06-05; late: 06-06..06-10"
    sample = qgis.run("available_steps", INPUT=given["INPUT"], CRS=given["CRS"], N_CONTROLS=15)
    common = {"INPUT": sample["OUTPUT"], "COVARIATES": given["COVARIATES"], "SEASONS": seasons}
    common |= {"METHOD": "ssf", "RANGE_PULL": "none", "WEIGHTING": "fixes"}  # nothing is shared
    apart = qgis.run("fit_selection", **common, BY="season", REPORT=None)
    assert "in no group of season" in apart.log
    together = qgis.run("fit_selection", **common, FORMULA="forage + forage:season", REPORT=None)
    change = qgis.coefficients(together).estimate["forage:season=late"]
    assert qgis.table(apart["DIFFERENCES"]).difference[0] == pytest.approx(-change, abs=1e-5)


def test_states_are_fitted_mapped_and_compared_by_group(qgis, given):
    results = qgis.run(
        "map_behaviour", **given, BY="sex", N_STARTS=1, STATE_NAMES="feed, go", REPORT=None
    )
    shares, likeliest = qgis.bands(results["MAP"]), qgis.bands(results["STATE_MAP"])
    np.testing.assert_array_equal(likeliest, shares.reshape(2, 2, 240, 240).argmax(axis=1) + 1)
    differences = qgis.table(results["DIFFERENCES"]).set_index("term")
    assert "takes 3 animals" in differences.note["share of time in feed"]
    assert differences.p["1->2:forage"] > 0.05
    decoded = qgis.run("decode_states", **given, MODEL=results["MODEL"])
    ours, theirs = (qgis.table(one["STATES"])[["group", "state"]] for one in (results, decoded))
    pd.testing.assert_frame_equal(ours, theirs)


def test_range_areas_are_compared_within_animals(qgis):
    from scipy.stats import ttest_rel

    herd = qgis.run("example_data")["HERD"]
    results = qgis.run("home_range", INPUT=herd, BY="season", SEASONS=SEASONS)
    logs = np.log(
        qgis.table(results["OUTPUT"]).pivot(index="animal", columns="group", values="area_m2")
    )
    (p,) = qgis.table(results["DIFFERENCES"]).p
    assert p == pytest.approx(ttest_rel(logs.summer, logs.winter).pvalue)


def test_a_fault_of_all_groups_is_an_error(qgis, given):
    with pytest.raises(qgis.Refusal, match="No group gave a result.*Did you mean 'forage'"):
        qgis.run("map_selection", **given, BY="sex", FORMULA="forag", N_AVAILABLE=50)
    with pytest.raises(qgis.Refusal, match="overlap.*Write 'b: 07-02..09-01'"):
        qgis.run("map_selection", **given, SEASONS="a: 01-01..07-01; b: 07-01..09-01")
