"""A hidden Markov model: its structure, and its fitted coefficients."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, TypeGuard

import numpy as np

from ..design.design import Design, join_designs
from ..design.origin import Origin
from ..fitting.estimates import Estimate
from ..fitting.penalties import Penalty
from ..inference.radii import Radius
from ..inference.support import Support
from ..runtime import limits
from ..runtime.types import Array, Columns
from ..selection.kernel import Kernel
from ..selection.model import SelectionModel, crossing_columns
from ..selection.pull import Pulls
from ..settings import Behaviour, Selection
from . import engine
from .distributions import FAMILIES, LINKS, Family, with_zero_mass

TRANSITIONS, SELECTION, INITIAL = "transitions", "selection", "initial"
STRENGTH = " strength"  # suffix of a column that weakens a pull, from 1 to 0


@dataclass(frozen=True)
class Predictor:
    """What one parameter depends on, on the scale of its link.

    `kind` is "linear" (an intercept, the design, then each animal's random effects), "zero",
    or "biased": the direction of the previous heading plus a pull along each of `pulls`.
    With a `gap_term`, rows that lack a covariate have a level of their own and inform no slope.
    """

    name: str
    link: str = "identity"
    kind: str = "linear"
    design: Design = field(default_factory=Design)
    animals: list[str] = field(default_factory=list)
    pulls: list[str] = field(default_factory=list)
    gap_term: bool = False

    @cached_property
    def varying(self) -> list[int]:
        """The coefficients that differ by animal."""
        slopes = self.design.mask(block for block in self.design.blocks if block.term.random)
        intercept = any(term.random and not term.factors for term in self.design.terms)
        return np.flatnonzero([intercept, *slopes]).tolist()

    @cached_property
    def labels(self) -> list[str]:
        """Of the population's coefficients."""
        if self.kind != "linear":
            return self.pulls
        return ["(Intercept)", *self.design.labels, *(["(no value)"] if self.gap_term else [])]

    @cached_property
    def size(self) -> int:
        return len(self.labels) + len(self.varying) * len(self.animals)

    @property
    def constant(self) -> bool:
        return self.kind == "zero" or (self.kind == "linear" and self.size == 1)

    def matrix(self, columns: Columns, count: int, typical: bool = True) -> Array:
        """(size, count), or one column if constant. Missing covariates count as `typical`.

        Without a column `animal` it is the population's, and has no rows for random effects.
        """
        if self.constant:
            return np.ones((self.size, 1))
        if self.kind == "biased":
            angles = [np.broadcast_to(columns.get(name, np.nan), count) for name in self.pulls]
            strengths = [np.broadcast_to(columns.get(n + STRENGTH, 1.0), count) for n in self.pulls]
            return np.nan_to_num(np.exp(1j * np.array(angles)) * strengths)
        matrix = np.vstack([np.ones(count), self.design.matrix(columns, count)])
        known = np.isfinite(matrix)
        if self.gap_term:
            known = known.all(axis=0, keepdims=True)
        if typical and not known.all():
            usual = np.append(1, self.design.matrix(self.design.typical(), 1))
            matrix = np.where(known, matrix, usual[:, None])
        if self.gap_term:
            matrix = np.vstack([matrix, ~known])
        if not self.varying or "animal" not in columns:
            return matrix
        of_animal = columns["animal"] == np.array(self.animals, object)[:, None]
        return np.vstack([matrix, *(matrix[at] * of_animal for at in self.varying)])

    def linked(self, coefficients: Array, matrix: Array) -> Array:
        """(states or switches, rows or 1), from their rows of coefficients and a `matrix`."""
        values = coefficients[:, : len(matrix)] @ matrix
        return np.angle(1 + values) if self.kind == "biased" else values

    def slope(self, coefficients: Array, matrix: Array, by_row: Array) -> Array:
        """The chain rule: from slopes in the linked parameter to slopes in the coefficients."""
        if self.kind == "biased":
            return ((by_row / (1 + coefficients @ matrix)) @ matrix.T).imag
        if matrix.shape[1] == 1:
            by_row = by_row.sum(axis=1, keepdims=True)
        return by_row @ matrix.T

    def derivatives(self, coefficients: Array, matrix: Array) -> Array:
        """(states or 1, size, rows or 1): how the linked parameter changes with each coefficient.

        For a "biased" one they are the imaginary parts.
        """
        if self.kind == "biased":
            return matrix / (1 + coefficients @ matrix)[:, None]
        return matrix[None]

    def penalties(self, first: int, rows: int) -> list[Penalty]:
        penalties = []
        for start in range(first, first + self.size * rows, self.size):
            penalties += self.design.penalties(start + 1)
            for number in range(len(self.varying)):
                first_column = start + len(self.labels) + number * len(self.animals)
                penalties.append(
                    Penalty(
                        first_column + np.arange(len(self.animals)), [np.eye(len(self.animals))]
                    )
                )
        return penalties


@dataclass(frozen=True)
class Stream:
    """An observed column, with one predictor for each parameter of its distribution."""

    name: str
    distribution: str
    zero_mass: bool
    predictors: list[Predictor]

    @cached_property
    def family(self) -> Family:
        plain = FAMILIES[self.distribution]
        return with_zero_mass(plain) if self.zero_mass else plain


@dataclass(frozen=True)
class Structure:
    """With a `selection` design the states emit the choice of a step (HMM-SSF)."""

    states: int
    streams: list[Stream]
    transitions: Predictor
    stationary: bool = False
    selection: Design | None = None

    @cached_property
    def predictors(self) -> list[Predictor]:
        return [predictor for stream in self.streams for predictor in stream.predictors] + [
            self.transitions
        ]

    @cached_property
    def places(self) -> dict[str, Array]:
        """Where each part stands in the coefficient vector: (states or switches, columns)."""
        count = self.states
        shapes = {predictor.name: (count, predictor.size) for predictor in self.predictors}
        shapes[TRANSITIONS] = (count * (count - 1), self.transitions.size)
        if self.selection is not None:
            shapes[SELECTION] = (count, len(self.selection.labels))
        shapes[INITIAL] = (0 if self.stationary else count - 1, 1)
        places, first = {}, 0
        for name, (rows, columns) in shapes.items():
            places[name] = first + np.arange(rows * columns).reshape(rows, columns)
            first += rows * columns
        return places

    @cached_property
    def first_places(self) -> Array:
        """The coefficients that set the chances of a sequence's first state."""
        return self.places[TRANSITIONS if self.stationary else INITIAL].ravel()

    @cached_property
    def owners(self) -> Array:
        """The state that each coefficient describes, or that its switch leaves."""
        owners = np.zeros(self.size, int)
        for name, places in self.places.items():
            each = max(self.states - 1, 1) if name == TRANSITIONS else 1
            owners[places] = np.arange(len(places))[:, None] // each + (name == INITIAL)
        return owners

    @cached_property
    def size(self) -> int:
        return sum(positions.size for positions in self.places.values())

    @property
    def switches(self) -> list[tuple[int, int]]:
        return [(i, j) for i in range(self.states) for j in range(self.states) if i != j]

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys(
                name for predictor in self.predictors for name in predictor.design.columns
            )
        )

    @cached_property
    def whole_design(self) -> Design:
        designs = [predictor.design for predictor in self.predictors]
        return join_designs([self.selection or Design(), *designs])

    @property
    def covariate_places(self) -> list[tuple[Design, Array]]:
        """Each design that has terms, and its (states or switches, columns) coefficients."""
        parts = [
            (p.design, self.places[p.name][:, 1 : 1 + len(p.design.labels)])
            for p in self.predictors
        ]
        parts += [(self.selection, self.places[SELECTION])] if self.selection else []
        return [(design, places) for design, places in parts if places.size]

    @property
    def of_classes(self) -> Array:
        """Marks the effects of classes and crossings on the switches and on selection."""
        marks = np.zeros(self.size, bool)
        for design, places in self.covariate_places:
            if design is self.transitions.design or design is self.selection:
                crossings = crossing_columns(design)
                blocks = [b for b in design.blocks if b.class_column or b.plain_column in crossings]
                marks[places[:, design.mask(blocks)]] = True
        return marks

    @property
    def pulls(self) -> list[str]:
        return [name for predictor in self.predictors for name in predictor.pulls]

    def penalties(self) -> list[Penalty]:
        penalties = []
        for predictor in self.predictors:
            places = self.places[predictor.name]
            penalties += predictor.penalties(places[0, 0], len(places)) if places.size else []
        if self.selection is not None:
            penalties += [
                p for row in self.places[SELECTION] for p in self.selection.penalties(row[0])
            ]
        return penalties

    def without_covariates(self) -> Structure:
        def without_design(predictor: Predictor) -> Predictor:
            return replace(predictor, design=Design(), animals=[], gap_term=False)

        streams = [
            replace(stream, predictors=list(map(without_design, stream.predictors)))
            for stream in self.streams
        ]
        return replace(self, streams=streams, transitions=without_design(self.transitions))

    def matrices(self, columns: Columns, count: int) -> dict[str, Array]:
        return {predictor.name: predictor.matrix(columns, count) for predictor in self.predictors}

    def natural(self, stream: Stream, coefficients: Array, matrices: Columns) -> list[Array]:
        """The stream's parameters, each (states, rows or 1)."""
        return [
            LINKS[predictor.link][1](
                predictor.linked(
                    coefficients[self.places[predictor.name]], matrices[predictor.name]
                )
            )
            for predictor in stream.predictors
        ]

    def switching(self, coefficients: Array, matrix: Array) -> Array:
        """(states, states, rows or 1) transition probabilities."""
        logits = self.transitions.linked(coefficients[self.places[TRANSITIONS]], matrix)
        return engine.transition_matrices(logits, self.states)

    def initial(self, coefficients: Array, first: Array) -> Array:
        """(sequences, states), given the transition matrices of the sequences' first rows."""
        if self.stationary:
            return np.ascontiguousarray(engine.stationary(first).T)
        return self.first_chances(coefficients)[None].repeat(first.shape[2], axis=0)

    def first_chances(self, coefficients: Array) -> Array:
        """Of each state, where these are estimated."""
        odds = np.exp(np.concatenate([[0], coefficients[self.first_places]]).clip(-100, 100))
        return odds / odds.sum()

    def reordered(self, coefficients: Array, order: Array) -> Array:
        """The same model, with state `order[k]` as state k."""
        moved = coefficients.copy()
        rows = [self.switches.index((order[i], order[j])) for i, j in self.switches]
        for name, places in self.places.items():
            block = coefficients[places]
            if name != INITIAL:
                moved[places] = block[rows if name == TRANSITIONS else order]
            elif places.size:
                logits = np.append(0, block)[order]
                moved[places[:, 0]] = logits[1:] - logits[0]
        return moved


@dataclass(frozen=True)
class BehaviourModel:
    stored_as: ClassVar[str] = "behaviour"
    moves: ClassVar[bool] = True
    haunts: ClassVar[None] = None

    settings: Behaviour
    origin: Origin
    structure: Structure
    names: list[str]
    coefficients: Array
    covariance: Array
    estimates: list[Estimate]
    log_likelihood: float
    parameters: float
    inference: str
    kernels: dict[str, Kernel] = field(default_factory=dict)
    support: Support = field(default_factory=Support)
    radii: list[Radius] = field(default_factory=list)

    @property
    def aic(self) -> float:
        return 2 * (self.parameters - self.log_likelihood)

    @property
    def name(self) -> str:
        kind = "hidden Markov model (HMM)"
        if self.structure.selection is not None:
            kind = "step-selection function (HMM-SSF)"
        return f"{self.structure.states}-state {kind}"

    @property
    def columns(self) -> list[str]:
        selection = self.structure.selection
        return self.structure.columns + (selection.columns if selection else [])

    @property
    def whole_design(self) -> Design:
        return self.structure.whole_design

    @property
    def mapped_design(self) -> Design:
        return self.structure.selection or self.structure.transitions.design

    @property
    def dependencies(self) -> list[str]:
        """Like "transitions ~ forage", for each parameter that has covariates."""
        return [
            f"{predictor.name} ~ {predictor.design.formula}"
            for predictor in self.structure.predictors
            if predictor.design.formula
        ]

    @property
    def formula(self) -> str:
        distributions = [stream.distribution for stream in self.structure.streams]
        return "; ".join([self.name, *distributions, *self.dependencies])

    @property
    def likelihood_kind(self) -> tuple[object, ...]:
        return "states", self.structure.selection is None

    @property
    def state_names(self) -> list[str]:
        return self.names

    @property
    def pulls(self) -> Pulls:
        """Of the animals' ranges: none is fitted. The biases of turns are `structure.pulls`."""
        return {}

    def check_parts(self) -> None:
        """Raise ValueError, or fail in use, if the parts of a stored model do not fit together."""
        structure = self.structure
        limits.STATES.check(structure.states)
        state_models = self.state_models()
        matrices = structure.matrices(self.typical(), 1)
        structure.switching(self.coefficients, matrices[TRANSITIONS])
        for stream in structure.streams:
            stream.family.mean(*structure.natural(stream, self.coefficients, matrices))
        if len(self.names) != structure.states or structure.states < 1:
            raise ValueError("its states and their names do not match")
        for state_model in state_models:
            state_model.check_parts()
        size = structure.size
        if self.coefficients.shape != (size,) or self.covariance.shape != (size, size):
            raise ValueError("its coefficients do not match its formula")

    def typical(self) -> dict[str, Array]:
        return self.whole_design.typical()

    def state_models(self) -> list[SelectionModel]:
        """Each state's own step-selection function; none for a plain HMM."""
        design = self.structure.selection
        if design is None:
            return []
        return [
            SelectionModel(
                Selection("issf", range_pull="none", weighting="fixes"),
                self.origin,
                design,
                self.coefficients[places],
                self.covariance[np.ix_(places, places)],
                np.full(len(places), 1e9),
                self.inference,
                [],
                self.log_likelihood,
                self.parameters,
                kernels=self.kernels,
            )
            for places in self.structure.places[SELECTION]
        ]


# Code asks a model questions, and never what class it is. mypy checks that every kind answers:
#   moves            whether it is a model of steps
#   state_names      of its hidden states, if any
#   state_models()   how it selects in each state; none if it does not select
#   mapped_design    the terms that its map shows
#   pulls, haunts    its animals' ranges, if it knows them
#   likelihood_kind  equal for models whose likelihoods can be compared
Model = SelectionModel | BehaviourModel


def has_states(model: Model) -> TypeGuard[BehaviourModel]:
    return bool(model.state_names)
