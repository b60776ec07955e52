"""Find the best optimum of a likelihood that has many, without starting values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment

from ..errors import MoveHabError
from ..fitting import penalties as tuning
from ..parallel import generator
from ..types import Array
from .chain import KNOWN
from .likelihood import Likelihood
from .model import INITIAL, TRANSITIONS, Stream, Structure

SAME = 0.01  # log-likelihoods this close count as one optimum
_SEARCH_ROWS = 2500  # a longer chain is searched on pieces, and only the winners refined on all
_STARTS_PER_STATE = 10
_FEWEST_ROWS = 3
_FEWEST_VALUES = 10  # distinct ones, which tell a narrow state from a spike
# On standardised slopes. It moves no estimate that the data hold, but keeps one that they do not
# hold from drifting off, which would make the maps wild beyond the track.
_WEAK_RIDGE = 2e-5


@dataclass(frozen=True)
class Optimum:
    value: float  # the log-likelihood less the penalty
    coefficients: Array
    converged: bool


def _bfgs(objective: Callable[[Array], tuple[float, Array]], size: int, reach: float) -> Optimum:
    """Climb from zero, in units in which the curvature is about 1. Survives infinite values."""
    at, spread = np.zeros(size), np.eye(size)
    (value, slope), stalls = objective(at), 0
    for _ in range(600 if np.isfinite(value) else 0):
        step = spread @ slope
        if step @ slope < 1e-7 and np.abs(slope).max() < 1e-3:
            return Optimum(value, at, True)
        step *= min(1.0, (reach + np.linalg.norm(at) / 2) / np.linalg.norm(step))
        for _ in range(25):
            new_value, new_slope = objective(at + step)
            if new_value >= value + 1e-4 * step @ slope - 1e-13 * abs(value):
                break
            step /= 3
        else:
            break
        change, stalls = slope - new_slope, (stalls + 1) * (new_value - value < 1e-9)
        if stalls > 2:
            break
        at, value, slope = at + step, new_value, new_slope
        if (bend := step @ change) > 1e-10 * np.linalg.norm(step) * np.linalg.norm(change):
            moved = spread @ change
            spread += ((1 + change @ moved / bend) * np.outer(step, step)) / bend
            spread -= (np.outer(moved, step) + np.outer(step, moved)) / bend
        else:  # a straight or convex stretch: stride on
            spread += np.outer(step, step) / max(step @ (slope + change), 1e-300)
    return Optimum(value, at, bool(np.isfinite(value) and np.abs(slope).max() < 0.02))


def whitening(curvature: Array) -> Array:
    """Columns that are each about one standard error long, and uncorrelated."""
    scale = 1 / np.sqrt(np.diag(curvature))
    sizes, vectors = np.linalg.eigh(scale[:, None] * curvature * scale)
    return scale[:, None] * vectors / np.sqrt(np.maximum(sizes, 1e-12)) @ vectors.T


def usual_penalty(likelihood: Likelihood, curvature: Array) -> Array:
    penalties = likelihood.structure.penalties()
    return tuning.total(penalties, tuning.balanced(penalties, curvature), len(curvature))


def climb(likelihood: Likelihood, start: Array, penalty: Array | None = None) -> Optimum:
    curvature = likelihood.curvature(start)
    cost = usual_penalty(likelihood, curvature) if penalty is None else penalty
    cost = cost + np.diag(_WEAK_RIDGE * likelihood.slope_scales)
    axes = whitening(curvature + cost)

    def objective(at: Array) -> tuple[float, Array]:
        coefficients = start + axes @ at
        value, slope = likelihood(coefficients)
        pull = cost @ coefficients
        return value - coefficients @ pull / 2, (slope - pull) @ axes

    found = _bfgs(objective, len(start), np.sqrt(likelihood.rows) / 3)
    return Optimum(found.value, start + axes @ found.coefficients, found.converged)


def _distinct_values(likelihood: Likelihood, stream: Stream, states: Array) -> Array:
    """For each state, how many different values it effectively rests on (Simpson's index)."""
    seen = likelihood.seen[stream.name]
    with np.errstate(divide="ignore"):
        values = stream.family.support.unitless(likelihood.data[stream.name].y[seen])
    usable = np.isfinite(values)  # steps of length 0 have a mass of their own
    groups = pd.factorize(np.round(values[usable], 3))[0]
    masses = np.array([np.bincount(groups, shares[usable]) for shares in states[:, seen]])
    return masses.sum(axis=1) ** 2 / np.maximum(np.sum(masses**2, axis=1), 1e-300)


def is_sound(likelihood: Likelihood, found: Optimum) -> bool:
    """Converged, and no state is empty or a spike on a few equal values."""
    if not found.converged:
        return False
    structure, states = likelihood.structure, likelihood.smoothed(found.coefficients).states
    rows = states.sum(axis=1)
    for stream in structure.streams:
        natural = structure.natural(stream, found.coefficients, likelihood.matrices)
        usual = [np.sum(states * own, axis=1) / np.maximum(rows, 1e-300) for own in natural]
        narrow = stream.family.narrow(*usual)
        if narrow.any() and (
            _distinct_values(likelihood, stream, states[narrow]).min() < _FEWEST_VALUES
        ):
            return False
    return bool(rows.min() >= _FEWEST_ROWS)


def _random_start(likelihood: Likelihood, rng: np.random.Generator) -> Array:
    """States as overlapping bands of one stream, perhaps averaged over neighbouring rows."""
    structure = likelihood.structure
    names = ["step_length"] * 2 + [
        own.name for own in structure.streams if own.name != "turn_angle"
    ]
    name = names[rng.integers(len(names))]
    values = (
        likelihood.chain.observed(name)
        if name in likelihood.chain.table
        else rng.random(likelihood.rows)
    )
    ranks = pd.Series(values).rank(pct=True).fillna(0.5).to_numpy()
    ranks = pd.Series(uniform_filter1d(ranks, rng.choice([1, 1, 3, 7]))).rank(pct=True).to_numpy()
    centres = np.sort(rng.uniform(-0.1, 1.1, structure.states))[:, None]
    weights = (
        np.exp(-(((ranks - centres) / rng.uniform(0.07, 0.4, centres.shape)) ** 2) / 2) + 1e-12
    )
    weights /= weights.sum(axis=0) if rng.random() < 0.5 else 1
    if KNOWN in likelihood.chain.table:  # the labels decide which state is which
        labelled = likelihood.chain.observed(KNOWN) == np.arange(structure.states)[:, None]
        overlap = labelled @ (weights / weights.sum(axis=0)).T
        weights = weights[linear_sum_assignment(overlap, maximize=True)[1]] + labelled
    start = likelihood.guess(weights, rng.uniform(-3, -0.5, len(structure.switches)))
    start[structure.places[INITIAL]] = rng.normal(0, 1, structure.places[INITIAL].shape)
    return start


def _neighbours(likelihood: Likelihood, found: Optimum) -> list[Array]:
    """Starts near an optimum that no climb from it would reach."""
    structure = likelihood.structure
    first = structure.places[INITIAL][:, 0]
    states = likelihood.smoothed(found.coefficients).states
    # A rare state is seldom hit at random, so each state in turn is shrunk to its surest rows.
    shares = [states, *(states * (1 - 0.99 * own[:, None]) for own in np.eye(structure.states))]
    # Slopes vanish where a switch, a mean turn or the first state has gone flat.
    switching = np.full(len(structure.switches), -2.0)
    starts = [likelihood.guess(own / own.sum(axis=0), switching) for own in shares]
    for state in range(structure.states if len(first) else 0):
        start = found.coefficients.copy()
        logits = 3.0 * (np.arange(structure.states) == state)
        start[first] = logits[1:] - logits[0]
        starts.append(start)
    return starts


def calmed(likelihood: Likelihood, coefficients: Array) -> Array:
    """A switch that never happens does not happen anywhere: it gets no covariate effects."""
    structure, coefficients = likelihood.structure, coefficients.copy()
    counts = likelihood.smoothed(coefficients).switches.sum(axis=2)
    for switch, places in zip(structure.switches, structure.places[TRANSITIONS], strict=True):
        if counts[switch] < 1e-3:
            coefficients[places], coefficients[places[0]] = 0, -25
    return coefficients


def embedded(coefficients: Array, small: Structure, large: Structure) -> Array:
    """A model without covariates as a start for the one with them."""
    start = np.zeros(large.size)
    for name, places in small.places.items():
        start[large.places[name][:, : places.shape[1]]] = coefficients[places]
    return start


def _distinct(optima: Sequence[Optimum], most: int) -> list[Optimum]:
    ranked = sorted(optima, key=lambda found: -found.value)
    gaps = np.diff([found.value for found in ranked], prepend=np.inf)
    return [found for found, gap in zip(ranked, gaps, strict=True) if gap < -SAME][:most]


def _pieces(likelihood: Likelihood) -> Likelihood:
    count = len(likelihood.chain.real)
    if count <= 2 * _SEARCH_ROWS:
        return likelihood
    period = count / 20
    chosen = np.arange(count) % period < _SEARCH_ROWS / 20
    return Likelihood(likelihood.structure, likelihood.chain.of_fixes(chosen), likelihood.journal)


@dataclass(frozen=True)
class Search:
    optima: list[Optimum]  # best first
    starts: int
    agreed: int
    unsound: int


def search(
    likelihood: Likelihood, seed: int, starts: int | None = None, given: Sequence[Array] = ()
) -> Search:
    """Unless their number is set, starts are added until three agree on the best."""
    structure, small = likelihood.structure, _pieces(likelihood)
    rng = generator(seed, "starts")
    # The optima of a long chain lie further apart, and so take fewer starts to tell.
    usual = _STARTS_PER_STATE * structure.states // (1 if small is likelihood else 2)
    batch = usual if starts is None else starts
    batch = max(batch if structure.states > 1 else 1, 0 if given else 1)
    # One penalty for all starts, or their values could not be compared.
    middle = likelihood.guess(np.ones((structure.states, likelihood.rows)), np.array(-2.0))
    penalty = usual_penalty(likelihood, small.curvature(middle))

    def climbed(own: Likelihood, origins: Sequence[Array]) -> list[Optimum]:
        found = own.spread(lambda origin: climb(own, origin, penalty), origins)
        return [optimum for optimum in found if is_sound(own, optimum)]

    sound, tried, agreed = climbed(small, given), len(given), 0
    for number in range(1 if starts is not None or structure.states == 1 else 4):
        likelihood.journal.tick(number / 4)
        sound += climbed(small, [_random_start(small, rng) for _ in range(batch)])
        tried += batch
        best = max((found.value for found in sound), default=np.inf)
        if (agreed := sum(found.value > best - SAME for found in sound)) >= 3:
            break
    unsound = tried - len(sound)
    if batch > 1:
        sound += climbed(
            small, [s for found in _distinct(sound, 3) for s in _neighbours(small, found)]
        )
    optima = _distinct(sound, 3)
    if small is not likelihood and optima:
        finalists = [
            found.coefficients.copy() for found in optima if found.value > optima[0].value - 10
        ]
        for start in finalists:
            start[structure.places[INITIAL]] = 0
        optima = _distinct(climbed(likelihood, finalists), 3)
    if not optima:
        covariates = structure.places[TRANSITIONS].shape[1] > 1
        raise MoveHabError(
            f"The data do not hold {structure.states} states: from each of {tried} starts the fit "
            "did not converge, left a state empty, or shrank one onto a few equal values. Ask for "
            f"fewer states{' or covariates' if covariates else ''}."
        )
    return Search(optima, tried, agreed, unsound)
