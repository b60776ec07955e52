"""Memory and other animals in fitted models: the truth is found, and a shared range is not."""

import numpy as np
import pytest
from company_studies import SCALES, out_of_step, rememberers, rows_with, socialisers, two_state_herd
from simulated import as_fixes, switching_walk
from studies import colony, separate_ranges, wander

from movehab.core import api
from movehab.core.runtime.errors import MoveHabError


def steps(fixes, formula, **more):
    return api.fit_issf(fixes, [], formula=formula, n_controls=15, **more)


def assert_recovered(model, term, truth):
    row = api.coefficients(model).loc[term]
    assert row.lower < truth < row.upper and row.p < 0.05, row


def test_both_kinds_of_memory_are_recovered():
    fixes = rememberers(np.random.default_rng(0), 0.8, 0.2)
    model = steps(fixes, "familiarity + time_since_visit", **SCALES)
    assert_recovered(model, "familiarity", 0.8)
    assert_recovered(model, "time_since_visit", 0.2)


def test_attraction_and_avoidance_are_recovered():
    rng = np.random.default_rng(1)
    model = steps(socialisers(rng, -0.002), "neighbour_distance")
    assert_recovered(model, "neighbour_distance", -0.002)
    wolves = wander(rng, 400, 2, 600, 10)
    model = steps(socialisers(rng, 0.002, others=wolves), "", others=as_fixes(wolves))
    assert_recovered(model, "other_distance", 0.002)


def test_an_hmm_recovers_the_pull_of_the_group_and_a_switch_near_others():
    rng = np.random.default_rng(2)
    wolves = wander(rng, 600, 3, 1500, 5)
    fixes = two_state_herd(rng, 0.4, -0.001, fixes=600, others=wolves)
    model = api.fit_hmm(fixes, group_pull=True, others=as_fixes(wolves))
    assert_recovered(model, "state 2:turn_angle.mean:group_angle", 0.4)
    assert_recovered(model, "1->2:other_distance", -0.001)


@pytest.mark.parametrize(
    ("name", "study"),
    [
        ("familiarity", lambda rng: separate_ranges(rng, 30)),  # the fitted pull makes it negative
        ("familiarity", lambda rng: switching_walk(rng, 500, 30)),  # long rests, positive
        ("neighbour_distance", lambda rng: out_of_step(rng, colony(rng, fixes=480))),
    ],
)
def test_what_fools_the_naive_test_is_not_taken_for_an_effect(name, study):
    row = api.coefficients(steps(study(np.random.default_rng(3)), name)).loc[name]
    assert row.naive_p < 0.05 < row.p


def test_a_colony_is_no_group_in_an_hmm():
    rng = np.random.default_rng(4)
    model = api.fit_hmm(out_of_step(rng, colony(rng, fixes=480)), group_pull=True, formula="1")
    rows = rows_with(model, "group_angle")
    assert rows.naive_p.min() < 0.001
    assert rows.p.min() > 0.05


def test_animals_that_keep_one_rhythm_at_a_colony_do_not_switch_for_each_other():
    p_values = []
    for seed in range(100, 120):
        rng = np.random.default_rng([7, seed])
        fixes = out_of_step(rng, colony(rng, 4, 480))
        model = api.fit_hmm(fixes, formula="neighbour_distance", n_starts=3)
        p_values += rows_with(model, "neighbour_distance").p.tolist()
    assert len(p_values) == 40 and np.sum(np.array(p_values) < 0.05) <= 3


def test_a_chance_peak_where_the_pull_cancels_the_heading_is_no_group():
    fixes = socialisers(np.random.default_rng([7, 6]))
    model = api.fit_hmm(fixes, group_pull=True, formula="neighbour_distance", n_starts=3)
    rows = rows_with(model, "group_angle")
    assert rows.naive_p.min() < 0.001
    assert not (rows.p < 0.05).any()


def test_others_that_never_move_get_no_p_value():
    fixes = socialisers(np.random.default_rng(5))
    model = steps(fixes, "other_distance", others=as_fixes(np.full(400, 300j)))
    row = api.coefficients(model).loc["other_distance"]
    assert np.isnan(row.p)
    assert "shifted in time" in row.note


def test_curves_and_interactions_are_tested_too():
    fixes = socialisers(np.random.default_rng(6), -0.003)
    formula = "s(neighbour_distance, k=4) + start(neighbour_distance):log(step_length)"
    smooth, speed = rows_with(steps(fixes, formula), "neighbour").p
    assert smooth < 0.01
    assert speed > 0.05


def test_a_field_of_the_same_name_stays_the_users_own():
    fixes = socialisers(np.random.default_rng(7), fixes=100)
    fixes["familiarity"] = np.arange(len(fixes)) % 3
    model = steps(fixes, "familiarity:log(step_length)")
    assert model.origin.fields == ["familiarity"]
    assert not model.origin.from_tracks


def test_models_that_cannot_take_them_say_why():
    fixes = socialisers(np.random.default_rng(8), fixes=100)
    with pytest.raises(MoveHabError, match="an RSF has none"):
        api.fit_rsf(fixes, [], formula="familiarity")
    with pytest.raises(MoveHabError, match="depends on later fixes"):
        api.fit_with_error(fixes, [], "issf", formula="neighbour_distance")
