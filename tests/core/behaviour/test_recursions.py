"""The engine with and without numba, against textbook recursions in logarithms."""

from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from simulated import switching_walk

from movehab.core import api
from movehab.core.behaviour import engine
from movehab.core.behaviour.chain import lay_out
from movehab.core.behaviour.likelihood import Likelihood
from movehab.core.behaviour.regular import regular_fixes
from movehab.core.behaviour.structure import specify
from movehab.core.landscape.landscape import Landscape
from movehab.core.runtime import compiled
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Behaviour

BOTH_WAYS = pytest.mark.parametrize("loop", [True, False], ids=["loop", "bands"])


def random_chain(seed, count, lengths, varying, wildness):
    """With a wildness of 300, switches sit at their limits and most emissions underflow."""
    rng, rows = np.random.default_rng(seed), sum(lengths)
    logits = rng.normal(0, wildness, (count * (count - 1), rows if varying else 1))
    emissions = rng.normal(-500, wildness, (count, rows))
    if count > 1:
        emissions[0, rng.random(rows) < 0.1] = -np.inf  # as where another state is known
    initial = rng.dirichlet(np.ones(count), len(lengths))
    return initial, engine.transition_matrices(logits, count), emissions, np.cumsum([0, *lengths])


def in_logarithms(initial, transitions, emissions, edges):
    count, rows = emissions.shape
    moves = np.broadcast_to(np.log(transitions), (count, count, rows))
    ahead, behind, best = np.zeros((3, count, rows))
    states, switches = np.zeros((count, rows)), np.zeros(moves.shape)
    total = best_total = 0
    add = np.logaddexp.reduce
    for start, (first, end) in zip(np.log(initial), pairwise(edges), strict=True):
        ahead[:, first], best[:, first] = start, start + emissions[:, first]
        for t in range(first + 1, end):
            ahead[:, t] = add((ahead[:, t - 1] + emissions[:, t - 1])[:, None] + moves[:, :, t])
            best[:, t] = np.max(best[:, t - 1, None] + moves[:, :, t], axis=0) + emissions[:, t]
        forward = ahead + emissions
        value = add(forward[:, end - 1])
        for t in range(end - 1, first, -1):
            onward = moves[:, :, t] + emissions[:, t] + behind[:, t]
            behind[:, t - 1] = add(onward, axis=1)
            switches[:, :, t] = np.exp(forward[:, t - 1, None] + onward - value)
        states[:, first:end] = np.exp((forward + behind)[:, first:end] - value)
        total, best_total = total + value, best_total + best[:, end - 1].max()
    if transitions.shape[2] == 1:
        switches = switches.sum(axis=2, keepdims=True)
    forecast = np.exp(ahead - logsumexp(ahead, axis=0))
    return engine.Smoothed(total, states, switches, forecast), best_total


def assert_equals_textbook(chain, loop):
    expected, best_total = in_logarithms(*chain)
    with patch.object(compiled, "AVAILABLE", loop):
        smoothed = engine.smooth(*chain)
    assert smoothed.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-12)
    for ours, theirs in zip(smoothed[1:], expected[1:], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)
    initial, transitions, emissions, edges = chain
    path, rows = engine.viterbi(*chain), np.arange(edges[-1])
    chances = transitions[np.roll(path, 1), path, rows % transitions.shape[2]]
    chances[edges[:-1]] = initial[np.arange(len(initial)), path[edges[:-1]]]
    assert np.sum(np.log(chances) + emissions[path, rows]) == pytest.approx(best_total, rel=1e-12)


@BOTH_WAYS
@given(
    seed=st.integers(0, 10**6),
    count=st.integers(1, 3),
    lengths=st.lists(st.integers(1, 40), min_size=1, max_size=4),
    varying=st.booleans(),
    wildness=st.sampled_from([1, 30, 300]),
)
def test_short_sequences_equal_the_textbook(loop, seed, count, lengths, varying, wildness):
    assert_equals_textbook(random_chain(seed, count, lengths, varying, wildness), loop)


@BOTH_WAYS
@pytest.mark.parametrize("varying", [True, False])
def test_long_sequences_in_groups_equal_the_textbook(loop, varying, monkeypatch):
    monkeypatch.setattr(engine, "_GROUP_ROWS", 2000)
    assert_equals_textbook(random_chain(1, 3, [1000, 1, 3001, 1, 700], varying, 3), loop)


@BOTH_WAYS
def test_an_impossible_row_has_no_likelihood(loop, monkeypatch):
    monkeypatch.setattr(compiled, "AVAILABLE", loop)
    chain = random_chain(1, 2, [3000], False, 1)
    chain[2][:, 1500] = -np.inf
    with np.errstate(all="ignore"):
        assert not np.isfinite(engine.smooth(*chain).log_likelihood)


def test_a_fit_is_the_same_without_numba(monkeypatch):
    fixes = switching_walk(np.random.default_rng(1), 400, animals=2)
    usual = api.fit_hmm(fixes)
    monkeypatch.setattr(compiled, "AVAILABLE", False)
    np.testing.assert_allclose(
        api.fit_hmm(fixes).coefficients[:-1], usual.coefficients[:-1], atol=1e-3
    )


@pytest.mark.parametrize("steps", ["gamma", "lognormal", "exponential"])
@pytest.mark.parametrize("lengths", ["usual", "with zeros", "two values", "huge outlier"])
def test_scores_mixed_from_anchors_equal_those_of_each_row(steps, lengths):
    rng = np.random.default_rng(1)
    fixes = switching_walk(rng, 200).drop([30, 31])
    fixes = regular_fixes(fixes, Landscape(), None, None, Journal())
    fixes["step_length"] = {
        "usual": fixes.step_length,
        "with zeros": fixes.step_length * (fixes.index % 9 > 0),
        "two values": 10.0 + 90 * (fixes.index % 2),
        "huge outlier": fixes.step_length.mask(fixes.index == 5, 1e7),
    }[lengths]
    structure, fixes = specify(fixes, Behaviour(step_distribution=steps), Landscape(), Journal())
    mixed, by_row = (Likelihood(structure, lay_out(fixes), Journal()) for _ in range(2))
    by_row._anchors = {}
    at = mixed.guess(rng.random((2, 200)), np.array(-1.0)) + rng.normal(0, 0.3, structure.size)
    assert len(mixed._anchors) == 2
    np.testing.assert_allclose(np.hstack(mixed(at)), np.hstack(by_row(at)), rtol=1e-9, atol=1e-7)


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_long_run_shares_are_those_that_a_step_leaves_unchanged(seed, count):
    logits = np.random.default_rng(seed).normal(0, 4, (count * (count - 1), 7))
    transitions = engine.transition_matrices(logits, count)
    shares = engine.long_run_shares(logits.copy(), count)
    np.testing.assert_allclose(np.einsum("it,ijt->jt", shares, transitions), shares, rtol=1e-9)
    np.testing.assert_allclose(shares.sum(axis=0), 1)
