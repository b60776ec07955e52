"""The exact curvature of an HMM's log-likelihood, for the price of a few passes.

It is the information that known states would give, less the variance of the score over the paths
that the states may have taken (Louis 1982). Given the data those paths are a Markov chain, so what
is left of the score after each row follows from one backward recursion.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..fitting.newton import Pass
from ..fitting.sums import cross_sums
from ..runtime.parallel import run_all
from ..runtime.types import Array
from .distributions import LINKS
from .likelihood import Evaluated, Likelihood, Passed
from .model import SELECTION, TRANSITIONS, Stream
from .recursions import forward_backward

_WINDOW_CELLS = 240_000  # coefficients times rows at once: within the cache, and worth a thread
_RULED_OUT = 1e-14  # a state this unlikely may have scores so large that they drown the others
_NUDGE = 1e-6  # on the scale of a link


class _Paths(NamedTuple):
    """The chain given the data. Each (from, to, rows) array is of the move out of the row."""

    states: Array  # (states, rows)
    moves: Array  # the chance of the move; 0 in a sequence's last row
    onward: Array  # the same, given the state that it leaves
    expected: Array  # the model's own transition probabilities; 0 in a last row too
    covariates: Array  # (columns, rows)


def measure(likelihood: Likelihood, coefficients: Array) -> Pass:
    """The log-likelihood, its slope and the observed information."""
    value, slope, information = likelihood.summed(lambda part: _measure_part(part, coefficients))
    return Pass(value, slope, (information + information.T) / 2)


def measure_animals(likelihood: Likelihood, coefficients: Array) -> list[Pass]:
    """The same for each animal. They add up to the whole."""
    structure, chain = likelihood.structure, likelihood.chain
    animal = pd.factorize(chain.fixes.animal.iloc[chain.table["owner"][chain.edges[:-1]]])[0]

    def alone(sequences: tuple[int, int]) -> Pass:
        of_animal = Likelihood(structure, chain.of_sequences(*sequences), likelihood.journal)
        return measure(of_animal, coefficients)

    openers = np.flatnonzero(np.diff(animal, prepend=-1))
    return run_all(alone, list(pairwise([*openers, len(animal)])))


def _pass_by_row(likelihood: Likelihood, coefficients: Array) -> Passed:
    """With each row's switches, which the usual pass adds up where transitions are constant."""
    if not likelihood.structure.transitions.constant:
        return likelihood.passed(coefficients)
    evaluated = likelihood.evaluate(coefficients)
    initial, transitions, emissions, edges = evaluated.for_engine
    by_row = np.broadcast_to(transitions, (*transitions.shape[:2], likelihood.rows))
    return Passed(evaluated, *forward_backward(initial, by_row, emissions, edges)[:3])


def _measure_part(likelihood: Likelihood, coefficients: Array) -> tuple[float, Array, Array]:
    structure = likelihood.structure
    evaluated, value, states, switches = _pass_by_row(likelihood, coefficients)
    transitions, edges = evaluated.transitions, evaluated.edges
    counted = switches if transitions.shape[2] > 1 else switches.sum(axis=2, keepdims=True)
    slope = likelihood.slope(coefficients, evaluated, states, counted)

    moves, matrix = np.roll(switches, -1, axis=2), likelihood.matrices[TRANSITIONS]
    expected = np.roll(np.broadcast_to(transitions, switches.shape), -1, axis=2)
    expected[:, :, edges[1:] - 1] = 0
    onward = moves / (moves.sum(axis=1, keepdims=True) + 1e-300)
    covariates = np.broadcast_to(np.roll(matrix, -1, axis=1), (len(matrix), likelihood.rows))
    paths = _Paths(states, moves, onward, expected, covariates)

    variance, at_first = _score_variance(likelihood, coefficients, evaluated, paths)
    information = -variance
    for stream in structure.streams:
        _add_stream(information, likelihood, coefficients, stream, evaluated, states)
    _add_switches(information, structure.places[TRANSITIONS], paths)
    _add_selection(information, likelihood, coefficients, states)
    _add_first_states(information, likelihood, coefficients, states[:, edges[:-1]], at_first)
    return value, slope, information


def _score_factors(
    likelihood: Likelihood, coefficients: Array, evaluated: Evaluated, paths: _Paths
) -> list[tuple[Array, Array, Array]]:
    """For each part of the model, its places and two arrays. Their product is each row's score
    given the state that the coefficient belongs to: (states or switches, columns, rows)."""
    structure, places = likelihood.structure, likelihood.structure.places
    possible, factors = paths.states > _RULED_OUT, []
    for stream in structure.streams:
        for predictor in (one for one in stream.predictors if one.size):
            at, matrix = places[predictor.name], likelihood.matrices[predictor.name]
            scores = likelihood.to_rows(stream, evaluated.slopes[predictor.name])
            columns = predictor.derivatives(coefficients[at], matrix)
            columns = columns.imag if predictor.kind == "biased" else columns
            factors.append((at, np.where(possible, scores, 0)[:, None], columns))
    if likelihood.choice is not None:
        scores = np.zeros((*places[SELECTION].shape, likelihood.rows))
        scores[:, :, likelihood.chain.real] = evaluated.slopes[SELECTION]
        factors.append((places[SELECTION], possible[:, None], scores))
    surplus = (paths.onward - paths.expected)[~np.eye(structure.states, dtype=bool)]
    return [*factors, (places[TRANSITIONS], surplus[:, None], paths.covariates[None])]


def _score_variance(
    likelihood: Likelihood, coefficients: Array, evaluated: Evaluated, paths: _Paths
) -> tuple[Array, Array]:
    """Without the first states' own scores, and the variance of a move's score given its start.

    Also, for the sequences' first rows, the `leads`: (states - 1, coefficients, rows), the score
    still to come in each state, less that in state 0. Only these differences matter.
    """
    structure, firsts = likelihood.structure, evaluated.edges[:-1]
    size, count, owners = structure.size, structure.states, structure.owners
    factors = _score_factors(likelihood, coefficients, evaluated, paths)
    switch, switch_places = ~np.eye(count, dtype=bool), structure.places[TRANSITIONS]
    origins, targets = np.nonzero(switch)
    signs = (owners == np.arange(1, count)[:, None]) * 1.0 - (owners == 0)
    links, arriving = paths.onward[1:, 1:] - paths.onward[:1, 1:], paths.moves.sum(axis=0)

    variance, squares, ahead = np.zeros((3, size, size))
    at_first = np.zeros((count - 1, size, len(firsts)))
    lead = np.zeros((count - 1, size))
    width = max(_WINDOW_CELLS // size, 500)
    for end in range(likelihood.rows, 0, -width):
        rows = slice(max(end - width, 0), end)
        scores = np.zeros((size, end - rows.start))
        for at, values, columns in factors:
            columns = columns[:, :, rows] if columns.shape[2] > 1 else columns
            np.multiply(values[:, :, rows], columns, out=_block(scores, at))
        means = paths.states[owners, rows] * scores
        squares += cross_sums(means, scores)
        variance -= cross_sums(means, means)

        leads = np.empty((count - 1, size, scores.shape[1] + 1))
        np.multiply(signs[:, :, None], scores, out=leads[:, :, :-1])
        leads[:, :, -1] = lead
        _carry_back(links[:, :, rows], leads)
        lead, inside = leads[:, :, 0], slice(*np.searchsorted(firsts, [rows.start, end]))
        at_first[:, :, inside] = leads[:, :, firsts[inside] - rows.start]
        for state in range(1, count):
            # The covariance of each row's score with being in this state in the next row.
            chances = paths.onward[:, state, rows]
            together = means * (chances - arriving[state, rows])[owners]
            surprise = paths.moves[origins, targets, rows] * (
                (targets == state)[:, None] - chances[origins]
            )
            _block(together, switch_places)[:] += surprise[:, None] * paths.covariates[:, rows]
            ahead += cross_sums(together, leads[state - 1, :, 1:])
    squares *= owners[:, None] == owners
    return variance + squares + ahead + ahead.T, at_first


def _block(values: Array, places: Array) -> Array:
    """A view of the rows at these consecutive places, in their shape."""
    first = places.flat[0] if places.size else 0
    return values[first : first + places.size].reshape(*places.shape, values.shape[1])


def _carry_back(links: Array, values: Array) -> None:
    """Add links[t] @ values[t + 1] to values[t], in place and from the last t back.

    Neighbouring rows are merged in pairs, which halves the problem.
    """
    if not (count := links.shape[2]):
        return
    even = links[:, :, ::2]
    odd = links[:, :, 1::2]
    kept = values[:, :, ::2].copy()
    between, pairs = values[:, :, 1::2].copy(), count // 2
    kept[:, :, : between.shape[2]] += _multiply_by_row(even, between)
    _carry_back(_multiply_by_row(even[:, :, :pairs], odd), kept)
    between[:, :, :pairs] += _multiply_by_row(odd, kept[:, :, 1:])
    values[:, :, ::2], values[:, :, 1::2] = kept, between


def _multiply_by_row(matrices: Array, values: Array) -> Array:
    return np.einsum("jkt,kpt->jpt", np.ascontiguousarray(matrices), values)


def _add_stream(
    information: Array,
    likelihood: Likelihood,
    coefficients: Array,
    stream: Stream,
    evaluated: Evaluated,
    states: Array,
) -> None:
    """A family knows its slopes, and a nudge of each linked parameter gives theirs."""
    places, matrices = likelihood.structure.places, likelihood.matrices
    natural = likelihood.structure.natural(stream, coefficients, matrices)
    values = likelihood.scored_values(stream)
    weights = likelihood.to_scored(stream, states)
    columns = {}
    for predictor in (one for one in stream.predictors if one.size):
        at, name = places[predictor.name], predictor.name
        columns[name] = predictor.derivatives(coefficients[at], matrices[name])
        if predictor.kind == "biased":  # which is not linear in its coefficients
            pulled = columns[name] * (weights * evaluated.slopes[name])[:, None]
            information[at[:, :, None], at[:, None]] += (pulled @ columns[name].swapaxes(1, 2)).imag
            columns[name] = columns[name].imag
    for number, nudged in enumerate(stream.predictors):
        if not nudged.size:
            continue
        at, moved = places[nudged.name], list(natural)
        linked = nudged.linked(coefficients[at], matrices[nudged.name])
        # Slopes are linear in a parameter without a link, and it may have any unit.
        nudge = 1e-3 * (1 + np.abs(linked)) if nudged.link == "identity" else _NUDGE
        sides = []
        for side in (nudge, -nudge):
            moved[number] = LINKS[nudged.link][1](linked + side)
            sides.append(stream.family.score(values, *moved)[1])
        for predictor, above, below in zip(stream.predictors, *sides, strict=True):
            if predictor.size:
                bend = np.where(weights != 0, weights * (below - above) / (2 * nudge), 0)
                left, right = np.broadcast_arrays(bend[:, None], columns[nudged.name])
                block = (
                    columns[predictor.name] * np.ones(bend.shape[1]) @ (left * right).swapaxes(1, 2)
                )
                information[places[predictor.name][:, :, None], at[:, None]] += block


def _add_switches(information: Array, places: Array, paths: _Paths) -> None:
    """With the variance of a move's score given the state that it leaves already taken off."""
    count, matrix = len(paths.states), paths.covariates
    for state, of_state in enumerate(places.reshape(count, count - 1, len(matrix))):
        targets = [other for other in range(count) if other != state]
        shares, onward, expected = paths.states[state], paths.onward[state], paths.expected[state]
        for (j, at), (k, other) in combinations_with_replacement(
            zip(targets, of_state, strict=True), 2
        ):
            weights = onward[j] * onward[k] - expected[j] * expected[k]
            if j == k:
                weights += expected[j] - onward[j]
            block = cross_sums(matrix * (shares * weights), matrix)
            information[at[:, None], other] += block
            if j != k:
                information[other[:, None], at] += block


def _add_selection(
    information: Array, likelihood: Likelihood, coefficients: Array, states: Array
) -> None:
    if likelihood.choice is None:
        return
    chunks = likelihood.choice.chunks
    ends = np.cumsum([len(chunk.starts) for chunk in chunks])
    for at, shares in zip(likelihood.structure.places[SELECTION], states, strict=True):
        weights = np.split(shares[likelihood.chain.real] + 1e-100, ends[:-1])
        information[at[:, None], at] += sum(
            replace(chunk, totals=chunk.totals * weight).softmax(coefficients[at]).information
            for chunk, weight in zip(chunks, weights, strict=True)
        )


def _add_first_states(
    information: Array, likelihood: Likelihood, coefficients: Array, first: Array, leads: Array
) -> None:
    """`first` is (states, sequences)."""
    structure, scores = likelihood.structure, likelihood.first_scores(coefficients)
    at = structure.first_places
    scores = scores - np.einsum("js,sjp->sp", first, scores)[:, None]
    weighted = first.T[:, :, None] * scores
    ahead = np.tensordot(weighted[:, 1:], leads, ([0, 1], [2, 0]))
    information[at] -= ahead
    information[:, at] -= ahead.T
    information[at[:, None], at] -= np.tensordot(weighted, scores, ([0, 1], [0, 1]))
    nudges = np.full(len(at), 100 * _NUDGE)
    if structure.stationary:
        nudges /= np.resize(np.sqrt(np.diag(likelihood.grams[TRANSITIONS])), len(at))
    for place, nudge in zip(at, nudges, strict=True):
        step = nudge * (np.arange(len(coefficients)) == place)
        fall = likelihood.first_scores(coefficients - step) - likelihood.first_scores(
            coefficients + step
        )
        information[at, place] += np.einsum("js,sjp->p", first, fall) / (2 * nudge)
