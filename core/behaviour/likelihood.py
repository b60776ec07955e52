"""The likelihood of a structure on a chain, with exact slopes from the smoothed probabilities."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..fitting.newton import maximise
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from ..selection.likelihood import Problem
from . import engine
from .chain import KNOWN, Chain
from .distributions import LINKS, Observed
from .model import INITIAL, SELECTION, TRANSITIONS, Predictor, Stream, Structure
from .recursions import forward_backward

_PART_ROWS = 30_000
_FEWEST_SWITCHES = 1e-3  # gives a switch that never happens some curvature


class Evaluated(NamedTuple):
    """The engine's arguments, and the slopes of each row's emission (or each anchor's)."""

    initial: Array
    transitions: Array
    log_emissions: Array
    edges: Array
    slopes: dict[str, Array]

    @property
    def for_engine(self) -> tuple[Array, Array, Array, Array]:
        return self.initial, self.transitions, self.log_emissions, self.edges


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


class Likelihood:
    def __init__(self, structure: Structure, chain: Chain, journal: Journal) -> None:
        self.structure, self.chain, self.journal = structure, chain, journal
        self.rows = chain.table.count
        self.matrices = structure.matrices(chain.table, self.rows)
        self.data, self.seen = {}, {}
        for stream in structure.streams:
            values = chain.observed(stream.name)
            seen = self.seen[stream.name] = np.isfinite(values)
            self.data[stream.name] = Observed(
                np.where(seen, values, np.append(values[seen], 0.5)[0])
            )
        self._barred = np.zeros((structure.states, 1))
        if KNOWN in chain.table:
            known = chain.observed(KNOWN)
            other = np.isfinite(known) & (known != np.arange(structure.states)[:, None])
            self._barred = np.where(other, -np.inf, 0.0)
        self.choice = None
        if structure.selection is not None and chain.sample is not None:
            self.choice = Problem(chain.sample, structure.selection, journal)
            self.pooled = maximise(self.choice, self.choice.start, structure.selection.penalties())

    @cached_property
    def slope_scales(self) -> Array:
        """The variance of the covariate behind each transition coefficient; 0 for all others."""
        scales = np.zeros(self.structure.size)
        scales[self.structure.places[TRANSITIONS]] = self.matrices[TRANSITIONS].var(axis=1)
        return scales

    @cached_property
    def _anchors(self) -> dict[str, _Anchors]:
        by_stream = {
            stream.name: _choose_anchors(stream, self.data[stream.name], self.seen[stream.name])
            for stream in self.structure.streams
        }
        return {name: anchors for name, anchors in by_stream.items() if anchors is not None}

    def evaluate(self, coefficients: Array) -> Evaluated:
        return self._evaluate(coefficients, {})

    def _evaluate(self, coefficients: Array, anchors: dict[str, _Anchors]) -> Evaluated:
        self.journal.tick()
        structure, edges = self.structure, self.chain.edges
        slopes: dict[str, Array] = {}
        emissions = np.zeros((structure.states, self.rows)) + self._barred
        for stream in structure.streams:
            natural = structure.natural(stream, coefficients, self.matrices)
            if stream.name in anchors:
                density, scores = stream.family.score(anchors[stream.name].values, *natural)
                emissions += density @ anchors[stream.name].mix
            else:
                density, scores = stream.family.score(self.data[stream.name], *natural)
                emissions += density * self.seen[stream.name]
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
            return engine.smooth(*self._evaluate(coefficients, self._anchors).for_engine)

    @cached_property
    def _parts(self) -> list[Likelihood]:
        """A long chain as groups of whole sequences, which fit the cache and can share threads."""
        chain = self.chain
        sequence = np.searchsorted(chain.edges, chain.real, "right") - 1
        group = chain.edges[sequence] // _PART_ROWS
        if self.choice is not None or not group[-1]:
            return []
        chains = (chain.of_fixes(group == number) for number in np.unique(group))
        return [Likelihood(self.structure, part, self.journal) for part in chains]

    def __call__(self, coefficients: Array) -> tuple[float, Array]:
        if not self._parts:
            return self._whole(coefficients)
        self.journal.tick()
        values, slopes = zip(
            *run_all(lambda part: part._whole(coefficients), self._parts), strict=True
        )
        return sum(values), np.sum(slopes, axis=0)

    def _whole(self, coefficients: Array) -> tuple[float, Array]:
        structure, places = self.structure, self.structure.places
        slope = np.zeros(len(coefficients))
        with np.errstate(all="ignore"):
            evaluation = self._evaluate(coefficients, self._anchors)
            value, states, switches, _ = forward_backward(*evaluation.for_engine)
            for stream in structure.streams:
                if stream.name in self._anchors:
                    weights = states @ self._anchors[stream.name].mix.T
                else:
                    weights = states * self.seen[stream.name]
                for predictor in stream.predictors:
                    if predictor.size:
                        at, by_row = (
                            places[predictor.name],
                            weights * evaluation.slopes[predictor.name],
                        )
                        slope[at] = predictor.slope(
                            coefficients[at], self.matrices[predictor.name], by_row
                        )
            if self.choice is not None:
                weights = states[:, self.chain.real, None]
                slope[places[SELECTION]] = (evaluation.slopes[SELECTION] @ weights)[:, :, 0]
            first = states[:, evaluation.edges[:-1]].T
            if structure.stationary:
                _add_stationary_slope(switches, evaluation, first)
            else:
                slope[places[INITIAL][:, 0]] = (first - evaluation.initial).sum(axis=0)[1:]
            switches -= switches.sum(axis=1, keepdims=True) * evaluation.transitions
            by_cell = switches.reshape(-1, switches.shape[2]) @ self.matrices[TRANSITIONS].T
            leaving = engine.off_diagonal(by_cell.reshape(*switches.shape[:2], -1))
            slope[places[TRANSITIONS].ravel()] = leaving.ravel()
        return (value, slope) if np.isfinite(value + slope.sum()) else (-np.inf, slope)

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
            scores = shares @ self.choice.by_stratum(pooled.coefficients)[1].T
            steps = scores @ pooled.covariance / shares.mean(axis=1, keepdims=True)
            coefficients[places[SELECTION]] = pooled.coefficients + steps
        coefficients[places[TRANSITIONS][:, 0]] = switching
        return coefficients

    @cached_property
    def _grams(self) -> dict[str, Array]:
        """Each predictor's mean cross-products over the rows, kept invertible."""
        grams = {}
        for name, matrix in self.matrices.items():
            gram = (matrix @ matrix.conj().T).real / matrix.shape[1]
            grams[name] = gram + np.diag(np.where(np.diag(gram) > 0, 1e-9 * np.diag(gram), 1.0))
        return grams

    def curvature(self, coefficients: Array) -> Array:
        """Roughly the information, were the states known: it puts coefficients on one scale."""
        structure, places = self.structure, self.structure.places
        rough = np.zeros((structure.size,) * 2)

        def fill(predictor: Predictor, amounts: Array) -> None:
            for at, amount in zip(places[predictor.name], amounts, strict=False):
                rough[at[:, None], at] = amount * self._grams[predictor.name]

        with np.errstate(all="ignore"):
            evaluation = self.evaluate(coefficients)
            states = np.nan_to_num(
                engine.smooth(*evaluation.for_engine).states, nan=1 / structure.states
            )
            rows = states.sum(axis=1) + 1
            for stream in structure.streams:
                for predictor in stream.predictors:
                    weights = states * self.seen[stream.name]
                    amounts = np.nan_to_num(
                        np.sum(weights * evaluation.slopes[predictor.name] ** 2, axis=1)
                    )
                    floor = amounts.max() * 1e-6 + 1e-300 if predictor.link == "identity" else 1.0
                    fill(predictor, np.maximum(amounts, floor))
        fill(structure.transitions, 1 + 0.08 * np.repeat(rows, structure.states - 1))
        self._fill_selection(rough, coefficients, rows)
        rough[places[INITIAL], places[INITIAL]] = 0.2 * (len(self.chain.edges) - 1)
        return rough

    def _fill_selection(self, curvature: Array, coefficients: Array, rows: Array) -> None:
        if self.choice is None:
            return
        for at, share in zip(self.structure.places[SELECTION], rows / rows.sum(), strict=True):
            information = self.choice(coefficients[at]).information + 0.01 * self.pooled.information
            curvature[np.ix_(at, at)] = share * (information + 1e-9 * np.diag(np.diag(information)))

    def local_curvature(self, coefficients: Array) -> Array:
        """Like `curvature`, but each state and switch counts only the rows in which it occurs."""
        if self._parts:
            by_part = run_all(lambda part: part.local_curvature(coefficients), self._parts)
            return np.sum(by_part, axis=0)
        structure, places = self.structure, self.structure.places
        curvature = np.zeros((structure.size,) * 2)
        with np.errstate(all="ignore"):
            evaluated = self.evaluate(coefficients)
            _, states, switches, _ = forward_backward(*evaluated.for_engine)
            for stream in structure.streams:
                self._fill_stream(curvature, coefficients, stream, evaluated.slopes, states)
            # Halfway between the switches that the model and the data expect, which keeps steps
            # short where either is near 0.
            expected = switches.sum(axis=1, keepdims=True) * evaluated.transitions
            weights = (switches + expected) / 2 * (1 - evaluated.transitions)
            matrix, floor = self.matrices[TRANSITIONS], _FEWEST_SWITCHES * self._grams[TRANSITIONS]
            for switch, at in zip(structure.switches, places[TRANSITIONS], strict=True):
                curvature[at[:, None], at] = (matrix * weights[switch]) @ matrix.T + floor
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
        for state, weights in enumerate(states * self.seen[stream.name]):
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
                curvature[at[:, None], at] = typical * self._grams[predictor.name]
            at, stacked = (
                np.concatenate([places[p.name][state] for p in predictors]),
                np.vstack(scores),
            )
            curvature[at[:, None], at] += (stacked * weights) @ stacked.T

    def spread(self, work: Callable[[Any], Any], tasks: Any) -> list[Any]:
        """Threads only pay once the arrays are long enough to run without Python's lock."""
        rows = self.rows if self.chain.sample is None else self.chain.sample.count
        return run_all(work, tasks) if rows > 20_000 else [work(task) for task in tasks]


def _add_stationary_slope(switches: Array, evaluation: Evaluated, first: Array) -> None:
    """The first state's share: d(delta) = delta d(Gamma) (I - Gamma + 1)^-1."""
    rows = evaluation.edges[:-1] * (evaluation.transitions.shape[2] > 1)
    matrices = np.moveaxis(evaluation.transitions[:, :, rows], 2, 0)
    system = np.eye(first.shape[1]) - matrices + 1
    onward = np.linalg.pinv(np.nan_to_num(system)) @ (first / evaluation.initial)[:, :, None]
    extra = evaluation.initial[:, :, None] * matrices * onward.transpose(0, 2, 1)
    np.add.at(np.moveaxis(switches, 2, 0), rows, extra)
