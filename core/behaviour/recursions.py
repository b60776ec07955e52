"""The forward and backward recursions, as a compiled loop or, without numba, as banded systems.

Shapes are those of `engine`. Neither way rescales each row. The forward sums only fall, so they
start high and are lifted back before they underflow, by a factor put into that row's emissions.
Forward times backward is then the probability of the state.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..fitting.sums import cross_sums
from ..runtime import compiled
from ..runtime.banded import BandedSystem
from ..runtime.types import Array

# Below the lowest sum there is room for a state that is 1e150 times less likely than the others.
_HIGHEST, _LOWEST = 1e150, 1e-150
_FIRST_WINDOW, _LONGEST_WINDOW = 1000, 8000  # rows of the banded system solved between two lifts

# Linux's allocator gives memory back after each pass, and getting it again takes longer than the
# pass. Once it has seen a block this large freed, it keeps twice as much at hand.
np.empty(16_000_000, np.uint8)


class Recursions(NamedTuple):
    log_likelihood: float
    states: Array  # (states, rows), given all observations
    switches: Array  # expected transitions, shaped like `transitions`
    forward: Array  # (states, rows), proportional to the chances given the rows so far


def forward_backward(
    initial: Array, transitions: Array, log_emissions: Array, edges: Array
) -> Recursions:
    top = log_emissions.max(axis=0)
    emissions = log_emissions - top
    np.exp(emissions, out=emissions)
    if compiled.AVAILABLE:
        # A tuple's length is part of its type, so numba unrolls the loops over the states.
        numbers = tuple(range(len(emissions)))
        value, *rest = _by_loop(
            initial, np.ascontiguousarray(transitions), emissions, edges, numbers
        )
    else:
        value, *rest = _by_bands(initial, transitions, emissions, edges)
    return Recursions(float(value + top.sum()), *rest)


@compiled.kernel
def _by_loop(
    initial: Array, transitions: Array, emissions: Array, edges: Array, numbers: tuple[int, ...]
) -> tuple[float, Array, Array, Array]:
    count, rows = len(numbers), emissions.shape[1]
    varying = 1 if transitions.shape[2] > 1 else 0
    forward, states = np.empty((count, rows)), np.empty((count, rows))
    switches, log_likelihood = np.zeros(transitions.shape), 0.0
    backward, ahead = np.empty(count), np.empty(count)
    for sequence in range(len(edges) - 1):
        first, end, total = edges[sequence], edges[sequence + 1], 0.0
        for t in range(first, end):
            # Unsigned, or numba would check each index for counting from the end.
            row = np.uint64(t)
            before = np.uint64(max(t - 1, 0))
            link = np.uint64(t * varying)
            total = 0.0
            for j in range(count):
                chance = initial[sequence, j] * _HIGHEST
                if t > first:
                    chance = forward[0, before] * transitions[0, j, link]
                    for i in range(1, count):
                        chance += forward[i, before] * transitions[i, j, link]
                forward[j, row] = chance * emissions[j, row]
                total += forward[j, row]
            if total < 1:  # early, as the next row may be very unlikely
                lift, total = _HIGHEST / total, _HIGHEST
                log_likelihood -= np.log(lift)
                for j in range(count):
                    forward[j, row] *= lift
                    emissions[j, row] *= lift
        log_likelihood += np.log(total / _HIGHEST)
        for j in range(count):
            backward[j] = 1 / total
            states[j, end - 1] = forward[j, end - 1] / total
        for t in range(end - 1, first, -1):
            row = np.uint64(t)
            before = np.uint64(max(t - 1, 0))
            link = np.uint64(t * varying)
            for j in range(count):
                ahead[j] = emissions[j, row] * backward[j]
            for i in range(count):
                chance, total = forward[i, before], 0.0
                for j in range(count):
                    onward = transitions[i, j, link] * ahead[j]
                    switches[i, j, link] += chance * onward
                    total += onward
                backward[i], states[i, before] = total, chance * total
    return log_likelihood, states, switches, forward


def _by_bands(
    initial: Array, transitions: Array, emissions: Array, edges: Array
) -> tuple[float, Array, Array, Array]:
    """Sequences are joined by a link from every state to `initial`. The forward recursion is then
    one banded triangular system and the backward one its transpose, and BLAS solves both."""
    (count, rows), varying = emissions.shape, transitions.shape[2] > 1
    # BLAS's band storage. The unknown for state j at row t + 1 lies count + j - i places after
    # that for state i at row t; `links[i, j, t]` is minus the weight between the two.
    band = np.zeros((rows, 2 * count * count))
    links = band[:-1, count:].reshape(rows - 1, count, 2 * count - 1)[:, :, :count]
    links = links.transpose(1, 2, 0)
    np.multiply(transitions[:, :, 1:] if varying else transitions, -emissions[:, 1:], out=links)
    links[:, :, edges[1:-1] - 1] = -initial[1:].T * emissions[:, edges[1:-1]]

    forward, backward = np.zeros((2, rows, count))
    forward[0] = initial[0] * _HIGHEST * emissions[:, 0]
    log_lifts = math.log(_HIGHEST)
    band = band.reshape(-1, 2 * count)
    for row, lift in _solve_forward(band, forward):
        links[:, :, row - 1] *= lift
        emissions[:, row] *= lift
        log_lifts += math.log(lift)
    total = forward[-1].sum()
    backward[-1] = 1 / total
    BandedSystem(band, backward).solve(transposed=True)

    forward, backward = forward.T.copy(), backward.T.copy()
    ahead = emissions * backward
    ahead[:, edges[:-1]] = 0
    if varying:
        switches = transitions * ahead
        switches[:, :, 1:] *= forward[:, None, :-1]
    else:
        switches = transitions * cross_sums(forward[:, :-1], ahead[:, 1:])[:, :, None]
    return np.log(total) - log_lifts, forward * backward, switches, forward


def _solve_forward(band: Array, forward: Array) -> Iterator[tuple[int, float]]:
    """Fill `forward` from its first row. Yields each row that was lifted, and by what factor."""
    first = 0
    window = _FIRST_WINDOW
    rows, count = forward.shape
    system = BandedSystem(band, forward)
    while first < rows - 1:
        solved = forward[first : first + window + 1]
        system.solve(slice(first * count, (first + window + 1) * count))
        kept = len(solved) - 1
        if solved[kept].sum() < _LOWEST:
            kept = max(int(np.count_nonzero(solved.sum(axis=1) >= _LOWEST)) - 1, 1)
            solved[kept + 1 :] = 0
        total = float(solved[kept].sum())
        if not total > 0:  # these observations are impossible, or a parameter is not a number
            forward[first + kept :] = total
            return
        first, lift = first + kept, _HIGHEST / total
        solved[kept] *= lift
        yield first, lift
        room = 0.85 * math.log(_HIGHEST / _LOWEST) / max(math.log(lift), 1)
        window = int(min(kept * room, _LONGEST_WINDOW)) + 8
