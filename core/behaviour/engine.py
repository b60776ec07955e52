"""The one forward-backward engine. It sees probabilities only, never what they describe.

Shapes: `initial` (sequences, states); `transitions` (states, states, rows or 1), where row t
leads into row t; `emissions` (states, rows); `edges`, each sequence's first row and then the end.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.types import Array
from .recursions import forward_backward

_GROUP_ROWS = 30_000  # sequences are taken in groups of about this size, to bound the memory


class Smoothed(NamedTuple):
    log_likelihood: float
    states: Array  # (states, rows), given all observations
    switches: Array  # expected transitions, shaped like `transitions`
    forecast: Array  # (states, rows), given the earlier rows


def _in_groups(
    initial: Array, transitions: Array, log_emissions: Array, edges: Array
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """The same arguments, for one group of whole sequences after another."""
    openers = np.flatnonzero(np.diff(edges[:-1] // _GROUP_ROWS, prepend=-1))
    for first, end in pairwise([*openers, len(initial)]):
        rows = slice(edges[first], edges[end])
        yield (
            initial[first:end],
            transitions[:, :, rows] if transitions.shape[2] > 1 else transitions,
            log_emissions[:, rows],
            edges[first : end + 1] - edges[first],
        )


def smooth(initial: Array, transitions: Array, log_emissions: Array, edges: Array) -> Smoothed:
    states, filtered = np.empty(log_emissions.shape), np.empty(log_emissions.shape)
    switches = np.zeros(transitions.shape)
    log_likelihood = 0.0
    rows = slice(0, 0)
    varying = transitions.shape[2] > 1
    for group in _in_groups(initial, transitions, log_emissions, edges):
        passed = forward_backward(*group)
        rows = slice(rows.stop, rows.stop + passed.states.shape[1])
        log_likelihood += passed.log_likelihood
        states[:, rows] = passed.states
        filtered[:, rows] = passed.forward / passed.forward.sum(axis=0)
        switches[:, :, rows if varying else slice(1)] += passed.switches
    forecast = np.einsum("it,ijt->jt", np.roll(filtered, 1, axis=1), transitions)
    forecast[:, edges[:-1]] = initial.T
    return Smoothed(log_likelihood, states, switches, forecast)


def viterbi(initial: Array, transitions: Array, log_emissions: Array, edges: Array) -> Array:
    """The most probable state of each row, from 0."""
    groups = _in_groups(initial, transitions, log_emissions, edges)
    with np.errstate(divide="ignore"):
        return np.concatenate([_best_path(_log_links(*group))[1:] for group in groups])


def _log_links(initial: Array, transitions: Array, log_emissions: Array, edges: Array) -> Array:
    """(states, states, rows) log weights of the moves into each row."""
    links = np.log(transitions) + log_emissions
    links[:, :, edges[:-1]] = np.log(initial.T) + log_emissions[:, edges[:-1]]
    return links


def _best_path(links: Array) -> Array:
    """The states before, between and after the links. Neighbouring links are merged in pairs,
    which halves the problem; the state between a pair follows from those on either side."""
    count, _, length = links.shape
    if length == 1:
        return np.array(np.unravel_index(links.argmax(), (count, count)))
    pairs = length // 2
    left, right = links[:, :, : 2 * pairs : 2], links[:, :, 1::2]
    merged = left[:, 0, None] + right[0]
    for between in range(1, count):
        np.maximum(merged, left[:, between, None] + right[between], out=merged)
    outer = _best_path(np.concatenate([merged, links[:, :, 2 * pairs :]], axis=2))
    path = np.full(length + 1, outer[-1])
    pair = np.arange(pairs)
    before, after = outer[:pairs], outer[1 : pairs + 1]
    path[::2] = outer[: pairs + 1]
    path[1 : 2 * pairs : 2] = np.argmax(left[before, :, pair] + right[:, after, pair].T, axis=1)
    return path


def transition_matrices(logits: Array, count: int) -> Array:
    """From (switches, ...) logits against staying, in the order 1->2, 1->3, 2->1, ..."""
    matrices = np.empty((count, count, *logits.shape[1:]), logits.dtype)
    matrices.reshape(count * count, -1)[:: count + 1] = 1
    if logits.size and not -100 < logits.min() <= logits.max() < 100:  # quicker than the clip
        logits = logits.clip(-100, 100)
    odds = off_diagonal(matrices)
    np.exp(logits.reshape(odds.shape), out=odds)
    matrices *= np.reciprocal(np.add.reduce(matrices, axis=1, keepdims=True))
    return matrices


def off_diagonal(matrices: Array) -> Array:
    """A (states - 1, states, ...) view of the switches in contiguous matrices, in their order."""
    count, rest = len(matrices), matrices.shape[2:]
    cells = matrices.reshape(count * count, *rest)
    return cells[1:].reshape(count - 1, count + 1, *rest)[:, :count]


def long_run_shares(logits: Array, count: int) -> Array:
    """(states, ...), from the logits of `transition_matrices`, which are overwritten.

    The odds are the rates of a chain in continuous time. Its shares, each times the state's sum of
    odds, are those of the chain in steps; so no matrix need be normalised.
    """
    rates = np.empty((count, count, *logits.shape[1:]), logits.dtype)
    odds = off_diagonal(rates)
    np.exp(logits.clip(-100, 100, out=logits).reshape(odds.shape), out=odds)
    rates.reshape(count * count, -1)[:: count + 1] = 1
    shares = rates.sum(axis=1)
    shares *= _unscaled_shares(rates)
    shares /= shares.sum(axis=0)
    return shares


def stationary(transitions: Array) -> Array:
    """(states, ...) long-run shares."""
    shares = _unscaled_shares(transitions.copy())
    return shares / shares.sum(axis=0)


def _unscaled_shares(rates: Array) -> Array:
    """By an elimination that never subtracts (Grassmann et al.), and uses up the rates."""
    count = len(rates)
    for last in range(count - 1, 0, -1):
        rates[:last, last] /= rates[last, :last].sum(axis=0)
        if last > 1:  # the diagonal is never read
            rates[:last, :last] += rates[:last, last, None] * rates[None, last, :last]
    shares = np.ones(rates.shape[1:], rates.dtype)
    for state in range(1, count):
        shares[state] = np.einsum("i...,i...->...", shares[:state], rates[:state, state])
    return shares
