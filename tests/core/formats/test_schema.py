"""No name that a user gives a field changes a result."""

import numpy as np
import pytest

from movehab.core import api
from movehab.core.example import example
from movehab.core.formats import schema

DATA = example(seed=1, animals=2, fixes=100)
RASTERS = [DATA.forage]
WILD = DATA.fixes[schema.FIX].assign(x=DATA.fixes.x + 300_000 * (DATA.fixes.index == 50))
NAMES = {*schema.TAKEN, *schema.LONG_NAMES, "known_state", "state", "segment", "group", "period"}
VALUES = {
    "numbers": np.arange(len(WILD)) % 2,
    "words": np.resize(["see notes (p. 3)", "snow"], len(WILD)),
}


def results(fixes):
    tools = api.tools
    points = tools.available_points(fixes, n_available=200)["output"]
    steps = tools.available_steps(tools.build_steps(fixes)["output"], n_controls=7)["output"]
    hmm = tools.fit_hmm(fixes, covariates=RASTERS, n_starts=1)
    states = tools.decode_states(hmm.model, fixes, covariates=RASTERS)["states"].table.state
    fits = [tools.fit_selection(sample, covariates=RASTERS) for sample in (points, steps)]
    return [*(fit["aic"] for fit in (*fits, hmm)), states.tolist()]


@pytest.fixture(scope="module")
def plain():
    return results(WILD)


@pytest.mark.parametrize("animal", ["animal", "individual-local-identifier"])
@pytest.mark.parametrize("kind", VALUES)
def test_fields_with_all_our_names_change_nothing(plain, kind, animal):
    fields = dict.fromkeys(sorted(NAMES - set(schema.FIX)), VALUES[kind])
    assert results(WILD.rename(columns={"animal": animal}).assign(**fields)) == plain


def test_a_field_called_period_can_be_used():
    fixes = DATA.fixes.assign(period=np.resize(["calving", "rut"], len(WILD)))
    fit = api.tools.map_selection(
        fixes, covariates=RASTERS, formula="forage + forage:period", n_available=200
    )
    assert "forage:period=rut" in fit.model.design.labels


def test_a_true_record_of_covariates_is_still_the_default_formula():
    sample = api.tools.available_steps(DATA.fixes, n_controls=3)["output"]
    sample = api.tools.add_covariates(sample, covariates=RASTERS)["output"]
    assert api.tools.fit_selection(sample).model.design.labels[0] == "forage"


def test_a_name_that_is_taken_gets_a_suffix():
    names = schema.set_aside(["Weight", "weight_input", "sex"], schema.RESERVED)
    assert names == ["Weight_input", "weight_input_input", "sex"]
