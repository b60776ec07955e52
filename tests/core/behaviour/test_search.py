"""The search for the best HMM: when it stops, and what the pieces of a long chain may hide."""

import numpy as np
import pandas as pd
import pytest
from simulated import switching_walk
from studies import real_track

from movehab.core import api
from movehab.core.behaviour import search as searching
from movehab.core.behaviour.ascent import PRECISE, ascend
from movehab.core.behaviour.chain import lay_out
from movehab.core.behaviour.likelihood import Likelihood
from movehab.core.behaviour.regular import regular_fixes
from movehab.core.behaviour.search import climb, embed, search
from movehab.core.behaviour.structure import specify
from movehab.core.landscape.landscape import Landscape
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Behaviour


def likelihood_of(fixes, **options):
    fixes = regular_fixes(fixes, Landscape(), None, None, Journal())
    structure, fixes = specify(fixes, Behaviour(**options), Landscape(), Journal())
    return Likelihood(structure, lay_out(fixes), Journal())


def on_pieces(count):
    return np.arange(count) % (count / 20) < searching._SEARCH_ROWS / 20


def test_a_plain_optimum_takes_few_starts_and_is_climbed_to_its_top():
    likelihood = likelihood_of(switching_walk(np.random.default_rng(1), 500))
    quick, thorough = search(likelihood, 1), search(likelihood, 1, 25)
    assert quick.starts < 10
    assert thorough.starts == 25
    assert quick.optima[0].value == pytest.approx(thorough.optima[0].value, abs=1e-5)
    assert np.abs(likelihood(quick.optima[0].coefficients)[1]).max() < 0.05


def test_the_rare_rest_of_the_mule_deer_is_found_from_any_seed(shared):
    """Random starts alone miss it by 44 and 53 units with the first and the last of these."""
    fixes = real_track("mule deer")
    tops = [api.fit_hmm(fixes, n_states=3, seed=seed).log_likelihood for seed in (1, 2, 20)]
    assert np.ptp(tops) < 0.1


def test_switches_that_the_pieces_of_the_boobies_lack_are_found(shared):
    table, metres = pd.read_csv(shared / "data/booby/track.csv"), 111_000  # in a degree
    fixes = pd.DataFrame(
        {
            "animal": table.track_id,
            "time": table.date_gmt + " " + table.time_gmt,
            "x": table.longitude * metres * np.cos(np.radians(16)),
            "y": table.latitude * metres,
        }
    )
    likelihood = likelihood_of(api.read_track(fixes), n_states=3)
    best = search(likelihood, 1).optima[0]
    all_open = likelihood.guess(likelihood.smoothed(best.coefficients).states, np.array(-2.0))
    assert best.value >= climb(likelihood, all_open).value - 0.01


def test_a_covariate_that_misleads_on_the_pieces_never_makes_the_fit_worse():
    rng = np.random.default_rng(3)
    fixes = switching_walk(rng, 8000)
    # It foretells every switch on the pieces, and is noise elsewhere.
    switched = (fixes.truth.diff() != 0).to_numpy()
    fixes["a"] = np.where(on_pieces(8000), switched, rng.normal(0, 30, 8000))
    plain, full = likelihood_of(fixes), likelihood_of(fixes, formula="a")
    null = search(plain, 1).optima[0]
    start = embed(null.coefficients, plain.structure, full.structure)
    assert search(full, 1, given=[start]).optima[0].value >= null.value


def test_the_ascent_follows_a_bent_valley_past_an_impossible_region():
    def objective(at):
        x, y = at
        if y < -0.01:
            return -np.inf, np.zeros(2)
        gradient = [2 * (3 - x) + 400 * x * (y - x**2), -200 * (y - x**2)]
        return -((3 - x) ** 2) - 100 * (y - x**2) ** 2, np.array(gradient)

    def curvature_at(at):
        return np.array([[2 + 800 * at[0] ** 2, -400 * at[0]], [-400 * at[0], 200]])

    top = ascend(objective, curvature_at, 2, 1.0, PRECISE)
    assert top.converged
    assert top.coefficients == pytest.approx([3, 9], abs=0.005)
