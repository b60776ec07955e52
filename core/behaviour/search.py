"""Find the best optimum of a likelihood that has many, without starting values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from ..fitting import penalties as tuning
from ..runtime.errors import MoveHabError
from ..runtime.parallel import generator
from ..runtime.types import Array
from ..selection.thinning import fewer_controls
from .ascent import PRECISE, Optimum, ascend, whitening
from .chain import KNOWN
from .information import measure
from .likelihood import Likelihood
from .model import INITIAL, TRANSITIONS, Stream, Structure

NEVER = -25.0  # the logit of a switch that does not happen
SAME = 0.01  # log-likelihoods this close count as one optimum
CLASS_SD = 2.5  # of a weak prior on the effect of a class, on the logit or log scale
_SEARCH_ROWS = 2500  # a longer chain is searched on pieces, and only the winners refined on all
_SEARCH_CONTROLS = 4  # times those of the moved-track test: up to 63 for a step
_STARTS_PER_STATE = 10
_ROUGH = 1e-4  # the tolerance of climbs that only have to tell optima apart
_ON_PIECES = 3e-3  # the same, where the winners are climbed again on all rows
_CONTENDING = 10  # an optimum further below the best is not looked into
_RESTING = 0.05  # of the steps
_RARE_SWITCH = 5  # as a logit
_NO_STARTS = 1e-9  # the sequences expected to start in a state that is ruled out
_FEWEST_ROWS = 3
_FEWEST_VALUES = 10  # distinct ones, which tell a narrow state from a spike
# On standardised slopes. It moves no estimate that the data hold, but keeps one that they do not
# hold from drifting off, which would make the maps wild beyond the track.
_WEAK_RIDGE = 2e-5


def usual_penalty(likelihood: Likelihood, curvature: Array) -> Array:
    penalties = likelihood.structure.penalties()
    return tuning.total(penalties, tuning.balance_strengths(penalties, curvature), len(curvature))


def climb(
    likelihood: Likelihood,
    start: Array,
    penalty: Array | None = None,
    tolerance: float = PRECISE,
    near: bool = False,
) -> Optimum:
    """From a start that is `near` the top, the exact curvature is worth its price."""
    curvature = likelihood.curvature(start)
    cost = usual_penalty(likelihood, curvature) if penalty is None else penalty
    cost = cost + np.diag(_WEAK_RIDGE * likelihood.slope_scales)
    axes = whitening(curvature + cost)

    def apply_penalty(coefficients: Array, value: float, slope: Array) -> tuple[float, Array]:
        pull = cost @ coefficients
        return value - coefficients @ pull / 2, (slope - pull) @ axes

    def objective(at: Array) -> tuple[float, Array]:
        coefficients = start + axes @ at
        return apply_penalty(coefficients, *likelihood(coefficients))

    def curvature_at(at: Array) -> Array:
        return axes.T @ (likelihood.local_curvature(start + axes @ at) + cost) @ axes

    def shortcut(at: Array, gradient: Array) -> Array | None:
        first = likelihood.structure.places[INITIAL][:, 0]
        units = axes[first, first]  # these logits have axes of their own
        logits = start[first] + units * at[first]
        change = _closing(logits, gradient[first] / units, len(likelihood.chain.edges) - 1)
        leap = np.zeros(len(at))
        leap[first] = change / units
        return leap if change.any() else None

    with np.errstate(all="ignore"):
        exact, reach = None, np.sqrt(likelihood.rows) / 3
        if near:
            value, slope, information = measure(likelihood, start)
            exact = *apply_penalty(start, value, slope), axes.T @ (information + cost) @ axes
        top = ascend(objective, curvature_at, len(start), reach, tolerance, shortcut, exact)
    return Optimum(top.value, start + axes @ top.coefficients, top.converged)


def climb_without(likelihood: Likelihood, start: Array, penalty: Array, held: Array) -> Array:
    """The optimum at which the coefficients in the places `held` stay at zero."""
    start, penalty = start.copy(), penalty.copy()
    start[held] = 0
    penalty[held, held] += 1e6 * np.diag(likelihood.curvature(start))[held]
    return climb(likelihood, start, penalty).coefficients


def _closing(logits: Array, slopes: Array, sequences: int) -> Array:
    """The change of the first state's logits that rules out the states in which no sequence starts.

    Such a chance has its optimum at 0, and each step of a climb would only halve it.
    """
    expected = sequences * softmax(np.append(0, logits))
    surplus = np.append(-slopes.sum(), slopes)  # of the starts that the data expect
    closing = (expected < 0.05) & (expected > 10 * _NO_STARTS) & (surplus < -0.2 * expected)
    change = np.where(closing, np.log(_NO_STARTS / expected), 0)
    return change[1:] - change[0]


def _distinct_values(values: Array, stream: Stream, states: Array) -> Array:
    """For each state, how many different values it effectively rests on (Simpson's index)."""
    seen = np.isfinite(values)
    with np.errstate(divide="ignore"):
        values = stream.family.support.unitless(values[seen])
    usable = np.isfinite(values)  # steps of length 0 have a mass of their own
    groups = pd.factorize(np.round(values[usable], 3))[0]
    masses = np.array([np.bincount(groups, shares[usable]) for shares in states[:, seen]])
    return masses.sum(axis=1) ** 2 / np.maximum(np.sum(masses**2, axis=1), 1e-300)


def is_sound(likelihood: Likelihood, optimum: Optimum) -> bool:
    """Converged, and no state is empty or a spike on a few equal values."""
    if not optimum.converged:
        return False
    structure, coefficients = likelihood.structure, optimum.coefficients

    def sums(part: Likelihood) -> list[Array]:
        states = part.passed(coefficients).states
        natural = (structure.natural(one, coefficients, part.matrices) for one in structure.streams)
        by_stream = [np.array([np.sum(states * x, axis=1) for x in each]) for each in natural]
        return [states.sum(axis=1), *by_stream]

    rows, *totals = likelihood.summed(sums)
    for stream, total in zip(structure.streams, totals, strict=True):
        if (narrow := stream.family.narrow(*total / np.maximum(rows, 1e-300))).any():
            values = likelihood.chain.observed(stream.name)
            states = likelihood.states(coefficients)
            if _distinct_values(values, stream, states[narrow]).min() < _FEWEST_VALUES:
                return False
    return bool(rows.min() >= _FEWEST_ROWS)


def _random_start(likelihood: Likelihood, rng: np.random.Generator) -> Array:
    """States as overlapping bands of one stream, perhaps averaged over neighbouring rows."""
    structure = likelihood.structure
    names = ["step_length"] * 2 + [
        stream.name for stream in structure.streams if stream.name != "turn_angle"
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


def _resting_start(likelihood: Likelihood) -> list[Array]:
    """With a state of the very shortest steps, which few random starts find; none if unsuited."""
    structure, table = likelihood.structure, likelihood.chain.table
    if structure.states < 3 or structure.columns or KNOWN in table or "step_length" not in table:
        return []
    ranks = pd.Series(likelihood.chain.observed("step_length")).rank(pct=True).fillna(0.5)
    bands = np.digitize(ranks, np.linspace(_RESTING, 1, structure.states)[:-1])
    weights = (bands == np.arange(structure.states)[:, None]) * 1.0
    return [likelihood.guess(weights, np.array(-2.0))]


def _neighbours(likelihood: Likelihood, optimum: Optimum, whole: bool) -> list[Array]:
    """Starts near an optimum that no climb from it would reach.

    First states matter only on the `whole` chain: pieces of it begin elsewhere.
    """
    structure = likelihood.structure
    first = structure.places[INITIAL][:, 0]
    states = likelihood.states(optimum.coefficients)
    # A rare state is seldom hit at random, so each state in turn is shrunk to its surest rows.
    shares = [
        states,
        *(states * (1 - 0.99 * left_out[:, None]) for left_out in np.eye(structure.states)),
    ]
    # Slopes vanish where a switch, a mean turn or the first state has gone flat.
    switching = np.full(len(structure.switches), -2.0)
    starts = [likelihood.guess(share / share.sum(axis=0), switching) for share in shares]
    for state in range(structure.states if len(first) and whole else 0):
        start = optimum.coefficients.copy()
        logits = 3.0 * (np.arange(structure.states) == state)
        start[first] = logits[1:] - logits[0]
        starts.append(start)
    return starts


def drop_idle_effects(likelihood: Likelihood, coefficients: Array) -> Array:
    """A switch that never happens does not happen anywhere: it gets no covariate effects."""
    structure, coefficients = likelihood.structure, coefficients.copy()
    (counts,) = likelihood.summed(lambda part: [part.passed(coefficients).switches.sum(axis=2)])
    for switch, places in zip(structure.switches, structure.places[TRANSITIONS], strict=True):
        if counts[switch] < 1e-3:
            coefficients[places], coefficients[places[0]] = 0, NEVER
    return coefficients


def embed(coefficients: Array, small: Structure, large: Structure) -> Array:
    """A model without covariates as a start for the one with them."""
    start = np.zeros(large.size)
    for name, places in small.places.items():
        start[large.places[name][:, : places.shape[1]]] = coefficients[places]
    return start


def _distinct(optima: Sequence[Optimum], apart: float = SAME) -> list[Optimum]:
    ranked = sorted(optima, key=lambda optimum: -optimum.value)
    gaps = np.diff([optimum.value for optimum in ranked], prepend=np.inf)
    return [optimum for optimum, gap in zip(ranked, gaps, strict=True) if gap < -apart]


def _pieces_of(likelihood: Likelihood) -> Likelihood:
    """A few stretches from all along a long chain, and a few of many controls; or else itself."""
    chain = likelihood.chain
    if (count := len(chain.real)) > 2 * _SEARCH_ROWS:
        period = count / 20
        chain = chain.of_fixes(np.arange(count) % period < _SEARCH_ROWS / 20)
    if chain.sample is not None:
        fewer = fewer_controls(chain.sample, more=_SEARCH_CONTROLS)
        chain = replace(chain, sample=fewer) if 2 * fewer.count < chain.sample.count else chain
    if chain is likelihood.chain:
        return likelihood
    return Likelihood(likelihood.structure, chain, likelihood.journal)


@dataclass(frozen=True)
class Search:
    optima: list[Optimum]  # best first
    starts: int
    agreed: int
    unsound: int
    pieces: Likelihood  # on which the starts were climbed


def _contenders(optima: Sequence[Optimum]) -> list[Optimum]:
    ranked = _distinct(optima, 10 * SAME)[:3]  # near twins would crowd out a different optimum
    return [optimum for optimum in ranked if optimum.value > ranked[0].value - _CONTENDING]


def _sound_optima(
    likelihood: Likelihood,
    origins: Sequence[Array],
    penalty: Array,
    tolerance: float,
    near: bool = False,
) -> list[Optimum]:
    optima = likelihood.spread(
        lambda start: climb(likelihood, start, penalty, tolerance, near), origins
    )
    return [optimum for optimum in optima if is_sound(likelihood, optimum)]


def _count_agreeing(optima: Sequence[Optimum]) -> int:
    best = max((optimum.value for optimum in optima), default=np.inf)
    return sum(optimum.value > best - SAME for optimum in optima)


def _starts_wanted(
    states: int, batch: int, tried: int, optima: Sequence[Optimum], from_given: Sequence[Optimum]
) -> int:
    """How many more random starts could settle the search; 0 if it is settled.

    It is settled as soon as many agree on the best, or when three do at the end of a batch.
    """
    agreed = _count_agreeing(optima)
    # A given start, such as the fit without covariates, already has a search or a user behind it.
    confirmed = any(given.value > max(o.value for o in optima) - SAME for given in from_given)
    many, batches = (states + 2 if confirmed else 3 * states), (2 if from_given else 4)
    if tried and tried % batch == 0 and (agreed >= 3 or tried == batches * batch):
        return 0
    return max(min(many - agreed, batch - tried % batch), 0)


def _reopen(structure: Structure, coefficients: Array) -> Array:
    """What never happens on the pieces may happen elsewhere, but no climb leaves a flat logit."""
    start, switches = coefficients.copy(), structure.places[TRANSITIONS]
    start[structure.places[INITIAL]] = 0
    if structure.transitions.constant:
        start[switches] = start[switches].clip(-_RARE_SWITCH, _RARE_SWITCH)
    return start


def _climb_on_all_rows(
    likelihood: Likelihood,
    optima: list[Optimum],
    from_given: list[Optimum],
    given: Sequence[Array],
    penalty: Array,
) -> list[Optimum]:
    """From the best optima of a long chain's pieces. Slopes can be overfitted there, so the first
    given start competes as it is; if that holds, it need only be challenged by what beat it."""
    structure, finalists = likelihood.structure, _contenders(optima)
    on_all_rows = _sound_optima(likelihood, given[:1], penalty, PRECISE, near=True)
    if on_all_rows and from_given and structure.columns:
        finalists = [rival for rival in finalists if rival.value > from_given[0].value + SAME]
    origins = [_reopen(structure, finalist.coefficients) for finalist in finalists]
    on_all_rows += _sound_optima(likelihood, origins, penalty, PRECISE, near=True)
    return _distinct(on_all_rows)[:3]


def _refine_best(likelihood: Likelihood, optima: list[Optimum], penalty: Array) -> list[Optimum]:
    """The three best, of which the first is climbed to its very top and is still sound there."""
    ranked = _distinct(optima)
    for number, optimum in enumerate(ranked):
        if refined := _sound_optima(likelihood, [optimum.coefficients], penalty, PRECISE):
            return refined + ranked[number + 1 : number + 3]
    return []


def search(
    likelihood: Likelihood, seed: int, starts: int | None = None, given: Sequence[Array] = ()
) -> Search:
    """Unless their number is set, starts are added until enough agree on the best."""
    structure, small = likelihood.structure, _pieces_of(likelihood)
    rng = generator(seed, "starts")
    if structure.states == 1:
        starts = 1
    # The optima of a long chain lie further apart, and so take fewer starts to tell.
    whole = small.rows == likelihood.rows
    batch = _STARTS_PER_STATE * structure.states // (1 if whole else 2)
    tolerance = _ROUGH if small is likelihood else _ON_PIECES
    # One penalty for all starts, or their values could not be compared.
    middle = small.guess(np.ones((structure.states, small.rows)), np.array(-2.0))
    penalty = usual_penalty(likelihood, small.curvature(middle))
    # Without a prior, each rare class would add optima of its own, and long climbs to them.
    steady = penalty + np.diag(structure.of_classes / CLASS_SD**2)

    from_given = _sound_optima(small, given, steady, tolerance)
    optima, drawn = list(from_given), 0
    while True:
        if starts is None:
            wanted = _starts_wanted(structure.states, batch, drawn, optima, from_given)
        else:
            wanted = max(starts, 0 if given else 1) - drawn
        if not wanted:
            break
        likelihood.journal.tick(drawn / (4 * batch))
        origins = [_random_start(small, rng) for _ in range(wanted)]
        optima += _sound_optima(small, origins, steady, tolerance)
        drawn += wanted
    tried = drawn + len(given)
    agreed = _count_agreeing(optima)
    unsound = tried - len(optima)
    if drawn > 1:
        origins = [one for best in _contenders(optima) for one in _neighbours(small, best, whole)]
        optima += _sound_optima(small, origins + _resting_start(small), steady, tolerance)
    if small is not likelihood:
        optima = _climb_on_all_rows(likelihood, optima, from_given, given, penalty)
    else:
        optima = _refine_best(likelihood, optima, penalty)
    if not optima:
        covariates = structure.places[TRANSITIONS].shape[1] > 1
        raise MoveHabError(
            f"The data do not hold {structure.states} states: from each of {tried} starts the fit "
            "did not converge, left a state empty, or shrank one onto a few equal values. Ask for "
            f"fewer states{' or covariates' if covariates else ''}."
        )
    return Search(optima, tried, agreed, unsound, small)
