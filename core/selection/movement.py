"""The movement kernel after the model's movement terms have corrected it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..design.formula import parse
from ..runtime.errors import MoveHabError
from ..runtime.types import Array, Columns
from .kernel import LENGTHS, Kernel
from .model import DURATION, MOVEMENT, SelectionModel

_LENGTHS, _TURNS = 400, 72
_MOST_ANIMALS = 25  # so many kernels, spread from slowest to fastest, stand for all


def step_columns(lengths: Array, turns: Array) -> dict[str, Array]:
    """Steps of one interval, as the formulas name them."""
    steps = {"step_length": lengths, "scaled_length": lengths, "turn_angle": turns}
    return steps | dict.fromkeys(DURATION, np.ones(()))


def tilt(model: SelectionModel, lengths: Array, turns: Array, at: Columns | None = None) -> Array:
    """What the terms with a step length or a turn add, at typical or given covariates."""
    design = model.design
    blocks = [block for block in design.blocks if block.term.columns & MOVEMENT]
    columns = design.typical() | dict(at or {}) | step_columns(lengths, turns)
    shape = np.broadcast_shapes(lengths.shape, turns.shape)
    return np.broadcast_to(design.predict(columns, model.coefficients, blocks), shape)


def corrected(model: SelectionModel, kernel: Kernel, at: Columns | None = None) -> Kernel | None:
    """The kernel's new parameters; None if the result is not of its family, or no distribution."""
    family = LENGTHS[kernel.family]
    if family.correct is None:
        return None
    lengths = np.repeat(kernel.length_quantile(np.linspace(0.02, 0.98, 8)), 5)
    columns = step_columns(lengths, np.tile(np.linspace(-3, 2, 5), 8))
    terms = parse(" + ".join([*family.terms, "cos(turn_angle)"]))
    basis = np.array([*(term.values[0].of(columns) for term in terms), np.ones(40)])
    scale, added = np.abs(basis).max(axis=1), tilt(model, lengths, columns["turn_angle"], at)
    shifts = np.linalg.lstsq(basis.T / scale, added, rcond=None)[0] / scale
    with np.errstate(all="ignore"):
        shape, size = family.correct(kernel.shape, kernel.scale, *shifts[:-2])
    if np.abs(shifts @ basis - added).max() > 1e-8 or not (shape > 0 and size > 0):
        return None
    return replace(
        kernel, shape=float(shape), scale=float(size), kappa=float(kernel.kappa + shifts[-2])
    )


class Movement:
    """The corrected kernel of a typical animal, on a table of lengths (rows) by turns."""

    def __init__(self, model: SelectionModel) -> None:
        if not model.kernels:
            raise MoveHabError(
                "This model has no movement kernel, because its controls did not come from "
                "'Available steps'. Draw them there, or map the habitat weight only."
            )
        kernels = sorted(
            model.kernels.values(), key=lambda kernel: kernel.length_quantile(np.array(0.5))
        )
        picks = np.linspace(0, len(kernels) - 1, min(len(kernels), _MOST_ANIMALS)).astype(int)
        kernels = [kernels[pick] for pick in picks]
        ends = np.array([kernel.length_quantile(np.array([1e-7, 1 - 1e-7])) for kernel in kernels])
        edges = np.geomspace(max(ends.min() / 3, ends.max() * 1e-16), 3 * ends.max(), _LENGTHS + 1)
        self._model, self.half = (
            model,
            np.sqrt(edges[1] / edges[0]),
        )  # from a row's middle to its end
        self.lengths = np.sqrt(edges[1:] * edges[:-1])[:, None]
        self.turns = ((np.arange(_TURNS) + 0.5) / _TURNS * 2 - 1)[None, :] * np.pi
        self._tentative = np.array(
            [
                kernel.length_log_density(self.lengths) + kernel.kappa * np.cos(self.turns)
                for kernel in kernels
            ]
        ) + np.log(self.lengths)

    def by_animal(self, at: Columns | None = None) -> Array:
        """(animals, lengths, turns) chances; NaN if they keep rising towards 0 or infinity."""
        logs = self._tentative + tilt(self._model, self.lengths, self.turns, at)
        chances = np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
        by_length = chances.sum(axis=2)
        rising = (by_length[:, [0, -1]] > by_length[:, [1, -2]]) & (by_length[:, [0, -1]] > 1e-12)
        total = np.where(rising.any(axis=1), np.nan, by_length.sum(axis=1))
        return chances / total[:, None, None]

    def chances(self) -> Array:
        chances = self.by_animal().mean(axis=0)
        if np.isnan(chances).any():
            raise MoveHabError(
                "The corrected movement kernel is no distribution: the movement terms make ever "
                "longer or ever shorter steps ever more likely. Use more controls, another "
                "STEP_DISTRIBUTION, or fewer terms with step_length."
            )
        return chances

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Lengths and turns, stratified over the table and in random order."""
        cells = np.searchsorted(self.chances().cumsum(), (np.arange(count) + 0.5) / count)
        row, column = np.divmod(rng.permutation(np.minimum(cells, _LENGTHS * _TURNS - 1)), _TURNS)
        jitter = rng.random((2, count)) - 0.5
        turns = self.turns[0, column] + jitter[1] * 2 * np.pi / _TURNS
        return self.lengths[row, 0] * self.half ** (2 * jitter[0]), turns
