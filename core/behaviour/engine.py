"""The one forward-backward engine. It sees probabilities only, never what they describe.

Shapes: `initial` (sequences, states); `transitions` (states, states, rows or 1), where row t
leads into row t; `emissions` (states, rows); `edges`, each sequence's first row and then the end.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..types import Array


class Smoothed(NamedTuple):
    log_likelihood: float
    states: Array  # (states, rows), given all observations
    switches: Array  # expected transitions, shaped like `transitions`
    forecast: Array  # (states, rows), given the earlier rows


def smooth(initial: Array, transitions: Array, log_emissions: Array, edges: Array) -> Smoothed:
    top = log_emissions.max(axis=0)
    scales, *rest = _forward_backward(initial, transitions, np.exp(log_emissions - top), edges)
    return Smoothed(float(np.log(scales).sum() + top.sum()), *rest)


@kernel
def _forward_backward(
    initial: Array, transitions: Array, emissions: Array, edges: Array
) -> tuple[Array, Array, Array, Array]:
    count, rows = emissions.shape
    varying = 1 if transitions.shape[2] > 1 else 0
    states, forecast = np.empty((count, rows)), np.empty((count, rows))
    scales, switches = np.empty(rows), np.zeros(transitions.shape)
    behind, ahead = np.empty(count), np.empty(count)
    for sequence in range(len(edges) - 1):
        first, end = edges[sequence], edges[sequence + 1]
        for t in range(first, end):
            scale = 0.0
            for j in range(count):
                chance = 0.0
                if t == first:
                    chance = initial[sequence, j]
                else:
                    for i in range(count):
                        chance += states[i, t - 1] * transitions[i, j, t * varying]
                forecast[j, t] = chance
                states[j, t] = chance * emissions[j, t]
                scale += states[j, t]
            scales[t] = scale
            for j in range(count):
                states[j, t] /= scale
        for j in range(count):
            behind[j] = 1.0
        for t in range(end - 1, first, -1):
            for j in range(count):
                ahead[j] = emissions[j, t] * behind[j] / scales[t]
            for i in range(count):
                total = 0.0
                for j in range(count):
                    onward = transitions[i, j, t * varying] * ahead[j]
                    switches[i, j, t * varying] += states[i, t - 1] * onward
                    total += onward
                behind[i] = total
                states[i, t - 1] *= total
    return scales, states, switches, forecast


def viterbi(initial: Array, transitions: Array, log_emissions: Array, edges: Array) -> Array:
    """The most probable state of each row, from 0."""
    with np.errstate(divide="ignore"):
        return _best_path(np.log(initial), np.log(transitions), log_emissions, edges)


@kernel
def _best_path(initial: Array, transitions: Array, emissions: Array, edges: Array) -> Array:
    count, rows = emissions.shape
    varying = 1 if transitions.shape[2] > 1 else 0
    best, came_from = np.empty((rows, count)), np.zeros((rows, count), np.int64)
    path = np.empty(rows, np.int64)
    for sequence in range(len(edges) - 1):
        first, end = edges[sequence], edges[sequence + 1]
        for t in range(first, end):
            for j in range(count):
                top = initial[sequence, j] if t == first else -np.inf
                for i in range(count if t > first else 0):
                    value = best[t - 1, i] + transitions[i, j, t * varying]
                    if value > top:
                        top, came_from[t, j] = value, i
                best[t, j] = top + emissions[j, t]
        state = 0
        for j in range(count):
            if best[end - 1, j] > best[end - 1, state]:
                state = j
        for t in range(end - 1, first - 1, -1):
            path[t] = state
            state = came_from[t, state]
    return path


def transition_matrices(logits: Array, count: int) -> Array:
    """From (switches, ...) logits against staying, in the order 1->2, 1->3, 2->1, ..."""
    matrices = np.ones((count, count, *logits.shape[1:]))
    matrices[~np.eye(count, dtype=bool)] = np.exp(np.clip(logits, -100, 100))
    matrices /= matrices.sum(axis=1, keepdims=True)
    return matrices


def stationary(transitions: Array) -> Array:
    """(states, ...) long-run shares, by an elimination that never subtracts (Grassmann et al.)."""
    reduced, count = transitions.copy(), len(transitions)
    for last in range(count - 1, 0, -1):
        reduced[:last, last] /= reduced[last, :last].sum(axis=0)
        reduced[:last, :last] += reduced[:last, last, None] * reduced[None, last, :last]
    shares = np.ones(transitions.shape[1:])
    for state in range(1, count):
        shares[state] = np.sum(shares[:state] * reduced[:state, state], axis=0)
    return shares / shares.sum(axis=0)
