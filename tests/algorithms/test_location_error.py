"""The correction for location error, through processing.run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from movehab.core.io.model_files import load_model


@pytest.fixture(scope="module")
def noisy(qgis, example):
    fixes = qgis.run(
        "native:fieldcalculator",
        INPUT=example["INPUT"],
        FIELD_NAME="sd",
        FORMULA="80",
        OUTPUT="memory:",
    )["OUTPUT"]
    options = {"ERROR_FIELD": "sd", "N_DRAWS": 3, "METHOD": "issf", "FORMULA": "forage"}
    return example | options | {"INPUT": fixes, "MAP": None}


def test_the_report_shows_what_turning_the_correction_off_gives(qgis, noisy, tmp_path):
    corrected = qgis.run("fit_with_error", **noisy, FIGURES=tmp_path)
    plain = qgis.run("fit_with_error", **noisy, CORRECT_ATTENUATION=False, REPORT=None)
    (path,) = tmp_path.rglob("*location_error.csv")
    slopes = [qgis.coefficients(run).estimate["forage"] for run in (plain, corrected)]
    np.testing.assert_allclose(pd.read_csv(path).estimate, slopes, rtol=1e-5)
    assert slopes[1] > slopes[0] > 0
    assert "so they were corrected" in Path(corrected["REPORT"]).read_text(encoding="utf-8")


def test_no_drawn_step_or_control_crosses_barriers(qgis, noisy):
    fence = qgis.run(
        "native:convexhull",
        INPUT=qgis.run("native:collect", INPUT=noisy["INPUT"], OUTPUT="memory:")["OUTPUT"],
        OUTPUT="memory:",
    )["OUTPUT"]
    fence = qgis.run("native:boundary", INPUT=fence, OUTPUT="memory:")["OUTPUT"]
    run = qgis.run("fit_with_error", **noisy, BARRIERS=[fence], REPORT=None)
    assert "with a barrier across the way" in run.log
    assert load_model(run["MODEL"]).origin.barriers


@pytest.mark.parametrize("method", ["hmm", "issf"])
def test_the_report_sets_the_model_beside_steps_like_those_it_was_fitted_to(
    qgis, noisy, tmp_path, method
):
    qgis.run("fit_with_error", **noisy | {"METHOD": method}, FIGURES=tmp_path, REPORT=None)
    turns = pd.read_csv(tmp_path / "turn_angle.csv")
    straightness = (turns.share * np.cos(turns.value)).groupby(turns.series).sum()
    fitted = straightness["all states" if method == "hmm" else "fitted, before selection"]
    assert straightness["observed"] == pytest.approx(fitted, abs=0.05)
