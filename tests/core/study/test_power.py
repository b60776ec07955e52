"""The power check, on the small track."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from package import INPUTS
from scipy.stats import binom, binomtest

from movehab.core.study.power import (
    METHODS,
    QUICK_TEST,
    _detectable_effects,
    is_settled,
    until_settled,
)

STUDY = {
    "INPUT": INPUTS / "track_clean.csv",
    "COVARIATES": [INPUTS / "forage_wgs84.tif"],
    "LONGER_INTERVAL": 1,
}


def test_without_an_effect_only_the_naive_test_finds_one(qgis):
    studies = 80
    outputs = qgis.run(
        "power_check", **STUDY, EFFECTS="0", REPLICATES=studies, MORE_ANIMALS=1, REPORT=None
    )
    rates = qgis.table(outputs["RATES"]).set_index("method")
    chance = binom.ppf(0.99, studies, 0.05) / studies  # which a true 5 % seldom exceeds
    assert rates.failed.sum() == 0
    assert set(rates.studies) == {studies}
    assert (rates.rate[["RSF", "SSF", "iSSF"]] <= chance).all(), rates
    assert rates.rate["RSF, naive"] > chance


def test_a_strong_effect_is_found_and_the_report_says_what_ran(qgis):
    outputs = qgis.run("power_check", **STUDY, EFFECTS="1.2", REPLICATES=6, DESIGNS="memory:")
    rates = qgis.table(outputs["RATES"]).set_index(["method", "effect"])
    assert rates.rate["iSSF", 1.2] > 0.8
    assert ((rates.lower <= rates.rate) & (rates.rate <= rates.upper)).all()
    assert set(qgis.table(outputs["DESIGNS"]).design) == {"as tracked", "4 animals"}
    report = Path(outputs["REPORT"]).read_text("utf-8")
    assert f"{QUICK_TEST.n_controls} controls per step" in report
    assert "iSSF: " in outputs.log
    assert "in 80 % of studies" in outputs.log


@pytest.mark.parametrize(
    ("power", "searching", "most_studies"),
    [(0.3, True, 13), (0.5, False, 25), (0.8, True, 19), (0.99, False, 9)],
)
def test_stopping_early_keeps_rates_and_intervals_true(power, searching, most_studies):
    rng = np.random.default_rng(1)

    def tested(methods, replicates):
        return [{method: float(rng.random() > power) for method in methods} for _ in replicates]

    settled = partial(is_settled, replicates=25, searching=searching)
    runs = [until_settled(tested, 25, settled) for _ in range(300)]
    counts = [(run[one].count(0), len(run[one])) for run in runs for one in METHODS if run[one]]
    intervals = {count: binomtest(*count).proportion_ci() for count in set(counts)}
    assert (
        np.mean([intervals[count].low <= power <= intervals[count].high for count in counts]) > 0.94
    )
    assert np.mean([hits / studies for hits, studies in counts]) == pytest.approx(power, abs=0.04)
    assert np.mean([studies for _, studies in counts]) <= most_studies


@pytest.mark.parametrize(
    ("rates", "effect", "note"), [([0.04, 0.6, 1.0], 0.3, ""), ([0.04, 1.0, 1.0], 0.2, "or less")]
)
def test_an_effect_that_was_always_found_only_bounds_the_smallest(rates, effect, note):
    table = pd.DataFrame({"effect": [0, 0.2, 0.4], "rate": rates, "lower": 0.0})
    (row,) = _detectable_effects(table.assign(design="a", method="RSF")).itertuples()
    assert (row.detectable_effect, row.note) == (pytest.approx(effect), note)
