"""The likelihood of a structure on a chain, with exact slopes from the smoothed probabilities."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..fitting.newton import maximise
from ..fitting.sums import cross_sums
from ..runtime import parallel, spill
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.likelihood import Problem
from . import engine
from .chain import KNOWN, Chain
from .distributions import LINKS, Observed
from .model import INITIAL, SELECTION, TRANSITIONS, Predictor, Stream, Structure
from .recursions import forward_backward

Result = TypeVar("Result")
_PART_ROWS = 30_000
_FEWEST_SWITCHES = 1e-3  # gives a switch that never happens some curvature
_KEPT_ROWS = 1_200_000  # later parts are set up anew for each pass, which bounds the memory
_KEPT_SWITCHES = 500_000  # rows times states squared, up to which a part keeps its last pass


class Evaluated(NamedTuple):
    """The engine's arguments, and the slopes of the emission at each scored value."""

    initial: Array
    transitions: Array
    log_emissions: Array
    edges: Array
    slopes: dict[str, Array]

    @property
    def for_engine(self) -> tuple[Array, Array, Array, Array]:
        return self.initial, self.transitions, self.log_emissions, self.edges


class Passed(NamedTuple):
    """One pass forward and back. It may be handed out again, so nothing in it may be changed."""

    evaluated: Evaluated
    log_likelihood: float
    states: Array  # (states, rows), given all observations
    switches: Array  # expected transitions, shaped like the evaluated ones


class _Anchors(NamedTuple):
    """A few of a stream's values, whose scores mix linearly into the score of every row."""

    values: Observed
    mix: Array  # (anchors, rows), and 0 in rows without a value


def _choose_anchors(stream: Stream, data: Observed, seen: Array) -> _Anchors | None:
    """Possible where no parameter varies by row, and the density is linear in a few statistics."""
    if stream.family.statistics is None or not all(part.constant for part in stream.predictors):
        return None
    statistics = np.array([np.ones(len(seen)), *stream.family.statistics(data)])
    statistics /= np.abs(statistics).max(axis=1, keepdims=True) + 1e-300
    # Each anchor is the value least like those before it, which keeps the mix well conditioned.
    chosen, unexplained = [], statistics.copy()
    for _ in statistics:
        sizes = np.einsum("st,st->t", unexplained, unexplained)
        chosen.append(sizes.argmax())
        anchor = unexplained[:, chosen[-1]]
        unexplained -= np.outer(anchor / (sizes.max() + 1e-300), anchor @ unexplained)
    mix = np.linalg.pinv(statistics[:, chosen], 1e-13) @ statistics
    return _Anchors(Observed(data.y[chosen]), mix * seen)


def _invertible(products: Array) -> Array:
    """Even if a column never varies, as a rare class may not on the pieces of a chain."""
    return products + np.diag(np.where(np.diag(products) > 0, 1e-9 * np.diag(products), 1.0))


class Likelihood:
    """A long chain is worked on in parts, groups of whole sequences that fit the cache and share
    the threads. Arrays over all its rows, such as `matrices`, exist only once they are asked for.
    """

    def __init__(self, structure: Structure, chain: Chain, journal: Journal) -> None:
        self.structure, self.chain, self.journal = structure, chain, journal
        self.rows = chain.table.count
        self.choice = None
        if structure.selection is not None and chain.sample is not None:
            self.choice = Problem(chain.sample, structure.selection, journal)
            self.pooled = maximise(self.choice, self.choice.start, structure.selection.penalties())
        openers = np.flatnonzero(np.diff(chain.edges[:-1] // _PART_ROWS, prepend=-1))
        self._spans = list(
            pairwise([*(openers if self.choice is None else [0]), len(chain.edges) - 1])
        )
        self._kept: dict[tuple[int, int], Likelihood] = {}
        self._last: dict[bytes, Passed] = {}

    def _part(self, span: tuple[int, int]) -> Likelihood:
        self.journal.tick()
        if span in self._kept:
            return self._kept[span]
        part = Likelihood(self.structure, self.chain.of_sequences(*span), self.journal)
        if self.chain.edges[span[1]] <= _KEPT_ROWS:
            self._kept[span] = part
        return part

    def forget_parts(self) -> None:
        """Frees their memory."""
        self._kept.clear()

    def by_part(self, work: Callable[[Likelihood], Result]) -> Iterator[Result]:
        def quietly(span: tuple[int, int]) -> Result:
            with np.errstate(all="ignore"):
                return work(self if len(self._spans) == 1 else self._part(span))

        if len(self._spans) == 1:
            return map(quietly, self._spans)
        return parallel.stream(quietly, self._spans)

    def summed(self, work: Callable[[Likelihood], Sequence[Any]]) -> list[Any]:
        """Each of the work's results, added up over the parts."""
        results = self.by_part(work)
        sums = list(next(results))
        for result in results:
            sums = [total + more for total, more in zip(sums, result, strict=True)]
        return sums

    def joined(self, work: Callable[[Likelihood], Sequence[Array]], count: int) -> list[Array]:
        """Each of the work's results, side by side in a last axis of `count` rows or fixes."""
        wholes: list[Array] = []
        first = 0
        for result in self.by_part(work):
            wholes = wholes or [spill.empty((*one.shape[:-1], count), one.dtype) for one in result]
            end = first + result[0].shape[-1]
            for whole, values in zip(wholes, result, strict=True):
                whole[..., first:end] = values
            first = end
        return wholes

    @cached_property
    def matrices(self) -> dict[str, Array]:
        return self.structure.matrices(self.chain.table, self.rows)

    @cached_property
    def seen(self) -> dict[str, Array]:
        streams = self.structure.streams
        return {stream.name: np.isfinite(self.chain.observed(stream.name)) for stream in streams}

    @cached_property
    def data(self) -> dict[str, Observed]:
        """Each stream's values, with a possible one standing in for those not `seen`."""
        data = {}
        for name, seen in self.seen.items():
            values = self.chain.observed(name)
            data[name] = Observed(
                np.where(seen, values, values[seen.argmax()] if seen.any() else 0.5)
            )
        return data

    @cached_property
    def _barred(self) -> Array | None:
        if KNOWN not in self.chain.table:
            return None
        known = self.chain.observed(KNOWN)
        other = np.isfinite(known) & (known != np.arange(self.structure.states)[:, None])
        return np.where(other, -np.inf, 0.0)

    @cached_property
    def _products(self) -> dict[str, Array]:
        """Each predictor's mean cross-products over the rows."""
        sums = self.summed(
            lambda part: [
                (matrix @ matrix.conj().T).real * (part.rows / self.rows / matrix.shape[1])
                for matrix in part.matrices.values()
            ]
        )
        return {one.name: gram for one, gram in zip(self.structure.predictors, sums, strict=True)}

    @cached_property
    def grams(self) -> dict[str, Array]:
        """The same, kept invertible."""
        return {name: _invertible(gram) for name, gram in self._products.items()}

    @cached_property
    def slope_scales(self) -> Array:
        """The variance of the covariate behind each transition coefficient; 0 for all others."""
        scales, products = np.zeros(self.structure.size), self._products[TRANSITIONS]
        scales[self.structure.places[TRANSITIONS][:, 1:]] = (np.diag(products) - products[0] ** 2)[
            1:
        ]
        return scales.clip(0)

    @cached_property
    def _anchors(self) -> dict[str, _Anchors]:
        by_stream = {
            stream.name: _choose_anchors(stream, self.data[stream.name], self.seen[stream.name])
            for stream in self.structure.streams
        }
        return {name: anchors for name, anchors in by_stream.items() if anchors is not None}

    def scored_values(self, stream: Stream) -> Observed:
        """Those at which a stream's density is worked out: its anchors, or else all."""
        anchors = self._anchors.get(stream.name)
        return anchors.values if anchors else self.data[stream.name]

    def to_rows(self, stream: Stream, scores: Array) -> Array:
        """From (states, scored values) to (states, rows), with 0 in rows without a value."""
        anchors = self._anchors.get(stream.name)
        return scores @ anchors.mix if anchors else scores * self.seen[stream.name]

    def to_scored(self, stream: Stream, weights: Array) -> Array:
        """The weights of the scored values that sum as these (states, rows) weights do."""
        anchors = self._anchors.get(stream.name)
        return cross_sums(weights, anchors.mix) if anchors else weights * self.seen[stream.name]

    def evaluate(self, coefficients: Array) -> Evaluated:
        self.journal.tick()
        structure, edges = self.structure, self.chain.edges
        slopes: dict[str, Array] = {}
        emissions = np.zeros((structure.states, self.rows))
        if self._barred is not None:
            emissions += self._barred
        for stream in structure.streams:
            natural = structure.natural(stream, coefficients, self.matrices)
            density, scores = stream.family.score(self.scored_values(stream), *natural)
            emissions += self.to_rows(stream, density)
            slopes |= {p.name: slope for p, slope in zip(stream.predictors, scores, strict=True)}
        if self.choice is not None:
            each = [
                self.choice.by_stratum(slopes)
                for slopes in coefficients[structure.places[SELECTION]]
            ]
            emissions[:, self.chain.real] += [values for values, _ in each]
            slopes[SELECTION] = np.array([scores for _, scores in each])
        transitions = structure.switching(coefficients, self.matrices[TRANSITIONS])
        first = transitions[:, :, edges[:-1] * (transitions.shape[2] > 1)]
        return Evaluated(
            structure.initial(coefficients, first), transitions, emissions, edges, slopes
        )

    def smoothed(self, coefficients: Array) -> engine.Smoothed:
        with np.errstate(all="ignore"):
            return engine.smooth(*self.evaluate(coefficients).for_engine)

    def passed(self, coefficients: Array) -> Passed:
        """An optimum is checked, ordered, measured and scored, all at the same coefficients."""
        if (passed := self._last.get(coefficients.tobytes())) is None:
            self._last = {}
            evaluated = self.evaluate(coefficients)
            passed = Passed(evaluated, *forward_backward(*evaluated.for_engine)[:3])
            if self.rows * self.structure.states**2 <= _KEPT_SWITCHES:
                self._last = {coefficients.tobytes(): passed}
        return passed

    def states(self, coefficients: Array) -> Array:
        """(states, rows), given all observations."""
        return self.joined(lambda part: [part.passed(coefficients).states], self.rows)[0]

    def __call__(self, coefficients: Array) -> tuple[float, Array]:
        def work(part: Likelihood) -> tuple[float, Array]:
            evaluated, value, states, switches = part.passed(coefficients)
            return value, part.slope(coefficients, evaluated, states, switches)

        value, slope = self.summed(work)
        return (value, slope) if np.isfinite(value + slope.sum()) else (-np.inf, slope)

    def slope(
        self, coefficients: Array, evaluated: Evaluated, states: Array, switches: Array
    ) -> Array:
        """Of the log-likelihood, from the smoothed states and switches."""
        structure, places = self.structure, self.structure.places
        slope = np.zeros(len(coefficients))
        for stream in structure.streams:
            weights = self.to_scored(stream, states)
            for predictor in stream.predictors:
                if predictor.size:
                    at, by_row = places[predictor.name], weights * evaluated.slopes[predictor.name]
                    slope[at] = predictor.slope(
                        coefficients[at], self.matrices[predictor.name], by_row
                    )
        if self.choice is not None:
            weights = states[:, self.chain.real, None]
            slope[places[SELECTION]] = (evaluated.slopes[SELECTION] @ weights)[:, :, 0]
        surplus = switches.sum(axis=1, keepdims=True) * evaluated.transitions
        np.subtract(switches, surplus, out=surplus)
        by_cell = cross_sums(surplus.reshape(-1, surplus.shape[2]), self.matrices[TRANSITIONS])
        leaving = engine.off_diagonal(by_cell.reshape(*surplus.shape[:2], -1))
        slope[places[TRANSITIONS].ravel()] = leaving.ravel()
        first, scores = (
            states[:, evaluated.edges[:-1]],
            self.first_scores(coefficients),
        )
        slope[structure.first_places] += np.einsum("js,sjp->p", first, scores)
        return slope

    def first_scores(self, coefficients: Array) -> Array:
        """(sequences, states, `first_places`): the slopes of each first state's log chance."""
        structure, matrix = self.structure, self.matrices[TRANSITIONS]
        count, sequences = structure.states, len(self.chain.edges) - 1
        if not structure.stationary:
            scores = np.eye(count)[:, 1:] - structure.first_chances(coefficients)[1:]
            return scores[None].repeat(sequences, axis=0)
        matrix = matrix[:, self.chain.edges[:-1] * (matrix.shape[1] > 1)]
        transitions = structure.switching(coefficients, matrix)
        initial = structure.initial(coefficients, transitions)
        # d(delta) = delta d(Gamma) (I - Gamma + 1)^-1
        moves = np.moveaxis(transitions, 2, 0)
        onward = np.linalg.pinv(np.nan_to_num(np.eye(count) - moves + 1)) / initial[:, None]
        gains = onward[:, None] - (moves @ onward)[:, :, None]  # (sequences, from, to, first)
        by_switch = ((initial[:, :, None] * moves)[..., None] * gains)[
            :, ~np.eye(count, dtype=bool)
        ]
        return np.einsum("swj,cs->sjwc", by_switch, matrix).reshape(len(initial), count, -1)

    def guess(self, weights: Array, switching: Array) -> Array:
        """Coefficients for states that hold these (states, rows) shares of the rows."""
        structure, places = self.structure, self.structure.places
        coefficients, weights = np.zeros(structure.size), weights + 1e-9
        for stream in structure.streams:
            seen = self.seen[stream.name]
            values = stream.family.guess(self.data[stream.name].y[seen], weights[:, seen])
            for predictor, value in zip(stream.predictors, values, strict=True):
                if predictor.kind == "linear":
                    coefficients[places[predictor.name][:, 0]] = LINKS[predictor.link][0](value)
        if self.choice is not None:
            pooled, shares = self.pooled, weights[:, self.chain.real]
            scores = shares @ self.choice.by_stratum(pooled.coefficients).scores.T
            steps = scores @ pooled.covariance / shares.mean(axis=1, keepdims=True)
            coefficients[places[SELECTION]] = pooled.coefficients + steps
        coefficients[places[TRANSITIONS][:, 0]] = switching
        return coefficients

    def curvature(self, coefficients: Array) -> Array:
        """Roughly the information, were the states known: it puts coefficients on one scale."""
        structure, places = self.structure, self.structure.places
        rough = np.zeros((structure.size,) * 2)

        def fill(predictor: Predictor, amounts: Array) -> None:
            for at, amount in zip(places[predictor.name], amounts, strict=False):
                rough[at[:, None], at] = amount * self.grams[predictor.name]

        rows, *squares = self.summed(lambda part: part._squared_scores(coefficients))
        for predictor, amounts in zip(structure.predictors[:-1], squares, strict=True):
            floor = amounts.max() * 1e-6 + 1e-300 if predictor.link == "identity" else 1.0
            fill(predictor, np.maximum(amounts, floor))
        rows += 1
        fill(structure.transitions, 1 + 0.08 * np.repeat(rows, structure.states - 1))
        self._fill_selection(rough, coefficients, rows)
        rough[places[INITIAL], places[INITIAL]] = 0.2 * (len(self.chain.edges) - 1)
        return rough

    def _squared_scores(self, coefficients: Array) -> list[Array]:
        """Each state's rows, and then its sum of squared scores for each parameter."""
        evaluated, _, states, _ = self.passed(coefficients)
        if not np.isfinite(states.sum()):
            states = np.nan_to_num(states, nan=1 / len(states))
        sums = [states.sum(axis=1)]
        for stream in self.structure.streams:
            for predictor in stream.predictors:
                scores = self.to_rows(stream, evaluated.slopes[predictor.name])
                sums.append(np.nan_to_num(np.einsum("jt,jt->j", states * scores, scores)))
        return sums

    def _fill_selection(self, curvature: Array, coefficients: Array, rows: Array) -> None:
        if self.choice is None:
            return
        for at, share in zip(self.structure.places[SELECTION], rows / rows.sum(), strict=True):
            information = self.choice(coefficients[at]).information + 0.01 * self.pooled.information
            curvature[np.ix_(at, at)] = share * _invertible(information)

    def local_curvature(self, coefficients: Array) -> Array:
        """Like `curvature`, but each state and switch counts only the rows in which it occurs."""
        return self.summed(lambda part: [part._local_curvature(coefficients)])[0]

    def _local_curvature(self, coefficients: Array) -> Array:
        structure, places = self.structure, self.structure.places
        curvature = np.zeros((structure.size,) * 2)
        evaluated, _, states, switches = self.passed(coefficients)
        for stream in structure.streams:
            self._fill_stream(curvature, coefficients, stream, evaluated.slopes, states)
        # Halfway between the switches that the model and the data expect, which keeps steps
        # short where either is near 0.
        expected = switches.sum(axis=1, keepdims=True) * evaluated.transitions
        weights = (switches + expected) / 2 * (1 - evaluated.transitions)
        matrix, floor = self.matrices[TRANSITIONS], _FEWEST_SWITCHES * self.grams[TRANSITIONS]
        for switch, at in zip(structure.switches, places[TRANSITIONS], strict=True):
            curvature[at[:, None], at] = cross_sums(matrix * weights[switch], matrix) + floor
        self._fill_selection(curvature, coefficients, states.sum(axis=1) + 1)
        if not structure.stationary:
            chances, at = evaluated.initial[:, 1:], places[INITIAL][:, 0]
            curvature[at, at] = np.sum(chances * (1 - chances), axis=0) + _FEWEST_SWITCHES
        return curvature

    def _fill_stream(
        self,
        curvature: Array,
        coefficients: Array,
        stream: Stream,
        slopes: dict[str, Array],
        states: Array,
    ) -> None:
        """The cross-products of each state's scores, and those of one more typical row."""
        places, predictors = self.structure.places, [p for p in stream.predictors if p.size]
        slopes = {p.name: self.to_rows(stream, slopes[p.name]) for p in predictors}
        for state, weights in enumerate(states):
            scores = []
            for predictor in predictors:
                at, matrix = places[predictor.name][state], self.matrices[predictor.name]
                if predictor.kind == "biased":
                    matrix = (matrix / (1 + coefficients[at] @ matrix)).imag
                scores.append(slopes[predictor.name][state] * matrix)
                # A parameter without a link has the data's units, so 1 would mean nothing.
                typical = (
                    np.mean(slopes[predictor.name][state] ** 2) * 1e-6
                    if predictor.link == "identity"
                    else 1.0
                )
                curvature[at[:, None], at] = typical * self.grams[predictor.name]
            at = np.concatenate([places[p.name][state] for p in predictors])
            stacked = np.vstack(scores)
            curvature[at[:, None], at] += cross_sums(stacked * weights, stacked)

    def spread(self, work: Callable[[Any], Any], tasks: Any) -> list[Any]:
        """Threads only pay once the arrays are long enough to run without Python's lock."""
        rows = self.rows if self.chain.sample is None else self.chain.sample.count
        if rows > 20_000 and len(self._spans) == 1:  # else the parts have the threads
            return parallel.run_all(work, tasks)
        return [work(task) for task in tasks]
