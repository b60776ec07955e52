"""The real track among simulated ones."""

import re
from pathlib import Path

import numpy as np
from simulated import switching_walk

from movehab.core import api
from movehab.core.checks.lineup import lineup
from movehab.core.landscape.landscape import Landscape
from movehab.core.runtime.journal import Journal


def test_the_real_track_stands_out_only_among_those_of_a_wrong_model():
    fixes = switching_walk(np.random.default_rng(1), 400).drop(columns="truth")
    observed, ranks = (fixes.x + 1j * fixes.y).to_numpy()[:200], {}
    for states in (1, 2):
        tracks = lineup(api.fit_hmm(fixes, n_states=states), fixes, Landscape(), 1, Journal())
        np.testing.assert_allclose(tracks.places[:, tracks.real], observed - observed[0])
        logs = np.log(np.abs(np.diff(tracks.places, axis=0))).T
        runs = np.array([np.corrcoef(steps[1:], steps[:-1])[0, 1] for steps in logs])
        ranks[states] = np.count_nonzero(runs >= runs[tracks.real])
    assert ranks[1] == 1 < ranks[2]


def test_the_report_has_the_lineup_and_its_answer(qgis, example, tmp_path):
    model = qgis.run("fit_hmm", INPUT=example["INPUT"], REPORT=None)["MODEL"]
    results = qgis.run("validate_model", INPUT=example["INPUT"], MODEL=model, FIGURES=tmp_path)
    answer = re.search(
        r"The real track is number (\d+)", Path(results["REPORT"]).read_text("utf-8")
    )
    assert 1 <= int(answer[1]) <= 20
    assert (tmp_path / "lineup.png").exists()
