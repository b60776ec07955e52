"""From a step model and a landscape to the network of cells that its animals walk.

With uniform turns and habitat weights w, a step from i to j has the chance K w_j / Z_i, and in the
long run it is taken K w_i w_j times, each way alike. That chain is used as it is. A straighter walk
gets the faster spread and weaker hold of habitat that it has over many steps. Terms of the step
itself, such as a speed that depends on habitat, are evaluated for every move from every cell.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely

from ..design.design import Block
from ..landscape.grid import Grid
from ..landscape.rasters import Raster
from ..landscape.recipes import without_start
from ..maps.conditions import Mix
from ..maps.lattice import Lattice
from ..maps.passage import Passage, is_crossing
from ..maps.surface import Scene
from ..maps.use import Terrain, merged_weights
from ..maps.walker import Walker, is_static
from ..maps.weights import cell_columns, no_cell
from ..runtime.journal import Journal
from ..runtime.types import Array, Columns
from ..selection.habitat import log_habitat
from ..selection.model import MOVEMENT, POSITION, SelectionModel, is_movement
from ..selection.movement import step_columns
from .network import Network, circuit_of

_FAINTEST = 1e-5  # of the best cell's weight; double precision cannot follow fainter traffic
_LEAK = 1e-8  # of a cell's traffic; it only fixes the level of a solution
_NEARLY_UNIFORM = 0.15  # mean cosine of the turns
_CANDIDATES = 48
_MOST_SAMPLED = 4_500_000  # places at which habitat is read


def settled_scene(model: SelectionModel, scene: Scene, mix: Mix, held: bool) -> Scene:
    """With all that follows from the time alone among its fields."""
    west, south, east, north = model.origin.tracked
    here = scene.at({"x": np.array((west + east) / 2), "y": np.array((south + north) / 2)})
    first = mix.conditions[0].columns
    clock = {name: here[name] for name in model.origin.clock if name not in first}
    return replace(scene, fields={**scene.fields, **clock, **first}, held=held)


def mapped_blocks(model: SelectionModel) -> list[Block]:
    """Terms of position and of a central place are the pull of the range, and are left out."""
    return [
        block
        for block in model.design.blocks
        if not (is_movement(block) or POSITION & set(map(without_start, block.term.columns)))
    ]


def step_blocks(model: SelectionModel, scene: Scene) -> list[Block]:
    """The terms that are neither a weight of the step's end nor odds of crossing."""
    return [b for b in mapped_blocks(model) if not (is_static(b, scene) or is_crossing(b, scene))]


class Walk:
    """A model on a grid, ready to be evaluated at any coefficients. `scene` is a settled one."""

    def __init__(self, terrain: Terrain, grid: Grid, mix: Mix, journal: Journal) -> None:
        model, scene = terrain.model, terrain.scene
        if scene.area is not None and scene.area.equals(scene.area.envelope):
            # Whole cells, or those on the rim would hold less habitat.
            scene = replace(scene, area=shapely.box(*grid.bounds))
        self.model, self.scene = model, scene
        self.lattice, self._conditions = Lattice.of(terrain.kernel, grid), mix.conditions
        self._blocks = [block for block in mapped_blocks(model) if not is_crossing(block, scene)]
        self._of_steps, self._journal = step_blocks(model, scene), journal
        split = replace(terrain, cells=grid, factor=1).split
        self.split = max(min(split, int(np.sqrt(_MOST_SAMPLED / grid.size))), 1)
        self.columns = cell_columns(model.design, scene, grid.finer(self.split))
        logs = self._log_weights(model.coefficients)
        if not np.isfinite(logs).any():
            raise no_cell(model.columns)
        self.known = ~np.isnan(merged_weights(logs - np.nanmax(logs), self.split))
        self.passage = Passage(model, scene, self.lattice, self.known)

    def _mean_logs(self, coefficients: Array, columns: Columns, blocks: list[Block]) -> Array:
        """Over the hours, seasons and kinds of animal of the mix."""
        model, varied = replace(self.model, coefficients=coefficients), self._conditions[0].columns
        changing = [block for block in blocks if block.term.columns & set(varied)]
        constant = [block for block in blocks if not block.term.columns & set(varied)]
        logs = log_habitat(model, columns, self.scene.held, constant)
        for condition in self._conditions if changing else []:
            self._journal.tick()
            values = {**columns, **condition.columns}
            logs = logs + condition.share * log_habitat(model, values, self.scene.held, changing)
        return logs

    def _log_weights(self, coefficients: Array) -> Array:
        logs = self._mean_logs(coefficients, self.columns, self._blocks)
        return np.where(self.columns["inside"], logs, np.nan)

    def top(self, coefficients: Array) -> float:
        """The highest log weight."""
        return float(np.nanmax(self._log_weights(coefficients)))

    def weights(self, coefficients: Array, top: float | None = None) -> Array:
        """Habitat weights, in which a log weight of `top` is 1; 0 where no animal can be."""
        logs = self._log_weights(coefficients)
        weights = merged_weights(logs - (np.nanmax(logs) if top is None else top), self.split)
        return np.where(self.known, np.fmax(weights, _FAINTEST), 0.0)

    def crossing_odds(self, coefficients: Array) -> Array:
        return self.passage.odds(coefficients, self._conditions)

    def network(self, coefficients: Array, top: float | None = None) -> Network:
        lattice, weights = self.lattice, self.weights(coefficients, top)
        odds = self.crossing_odds(coefficients)
        reach = lattice.within_reach(weights, odds) + 1e-300 * self.known
        straightness = np.maximum(reach, _FAINTEST) ** (lattice.sharpness - 2)
        ends = (weights * np.sqrt(straightness)).astype(np.float32)
        traffic, excess = odds.copy(), np.float32(lattice.crossing_excess)
        for number, here, there in lattice.windows():
            links = traffic[number][here]
            # A line and the ground around it are resistances in series.
            links /= np.where(links < 1, links + excess * (1 - links), 1)
            links *= np.float32(lattice.speed * lattice.shares[number]) * ends[here] * ends[there]
        if self._of_steps:
            reach = self._add_step_terms(traffic, weights, odds, coefficients)
        return Network(lattice, weights * reach * straightness, traffic)

    @property
    def is_exact(self) -> bool:
        """Whether the network is the model's own chain, and not its behaviour over many steps."""
        return not self._of_steps and abs(self.lattice.persistence) < _NEARLY_UNIFORM

    def walkers(self, rng: np.random.Generator) -> list[tuple[float, Walker]]:
        """The model's own animals without their ranges, by the share of each condition."""
        design, scene, grid = self.model.design, self._step_scene, self.lattice.grid
        kept = design.mask([*mapped_blocks(self.model), *filter(is_movement, design.blocks)])
        model = replace(self.model, coefficients=self.model.coefficients * kept)
        static = [block for block in self._blocks if is_static(block, scene)]
        logs = self._mean_logs(model.coefficients, self.columns, static)
        logs = np.where(np.isnan(self._log_weights(model.coefficients)), np.nan, logs)
        habitat = Raster.of("", grid.finer(self.split), logs)
        scenes = Mix(self._conditions, [], "").scenes(scene)
        return [
            (condition.share, Walker(model, under, _CANDIDATES, rng, habitat))
            for condition, under in zip(self._conditions, scenes, strict=True)
        ]

    @cached_property
    def _step_scene(self) -> Scene:
        return replace(self.scene, landscape=self.scene.landscape.baked(self.lattice.grid, True))

    def _step_logs(self, coefficients: Array, move: complex, length: float) -> Array:
        """What the terms of the step add to such a move from each cell."""
        design, blocks, starts = self.model.design, self._of_steps, self.lattice.centres
        step = step_columns(np.array(length), np.array(np.arccos(self.lattice.persistence)))
        ends = starts + move
        known = {"x": ends.real, "y": ends.imag, "x_start": starts.real, "y_start": starts.imag}
        here = self._step_scene.at(known | step)
        columns = {name: here[name] for block in blocks for name in block.term.columns}
        # The kernel already holds these terms as they are in typical habitat.
        mixed = [block for block in blocks if block.term.columns & MOVEMENT]
        drawn = design.predict(design.typical() | step, coefficients, mixed)
        return np.broadcast_to(self._mean_logs(coefficients, columns, blocks) - drawn, starts.shape)

    def _add_step_terms(
        self, traffic: Array, weights: Array, odds: Array, coefficients: Array
    ) -> Array:
        """Changes the traffic, and gives the weight within reach that goes with it.

        Use is shifted until, to first order, as many steps enter each cell as leave it.
        """
        lattice, journal = self.lattice, self._journal
        columns = cell_columns(self.model.design, self._step_scene, lattice.grid)
        weighed = self._mean_logs(coefficients, columns, self._of_steps) + np.zeros(lattice.shape)
        staying = np.nan_to_num(self._step_logs(coefficients, 0, lattice.lengths[-1]) - weighed)
        reach, surplus = lattice.shares[-1] * weights * np.exp(staying), np.zeros(lattice.shape)
        for number, here, there in lattice.windows():
            journal.tick()
            move, length = lattice.vectors[number], lattice.lengths[number]
            out = np.nan_to_num(self._step_logs(coefficients, move, length)[here] - weighed[there])
            back = np.nan_to_num(
                self._step_logs(coefficients, -move, length)[there] - weighed[here]
            )
            chances, links = lattice.shares[number] * odds[number][here], traffic[number][here]
            reach[here] += chances * weights[there] * np.exp(out)
            reach[there] += chances * weights[here] * np.exp(back)
            links *= np.exp((out + back) / 2)
            surplus[here] += links * (back - out)
            surplus[there] -= links * (back - out)
        leaks = _LEAK * Network(lattice, weights, traffic).totals(self.known)
        shifts = circuit_of(lattice, traffic, leaks).solve(surplus.ravel(), journal)
        factors = np.exp(shifts / 2).reshape(lattice.shape)
        for number, here, there in lattice.windows():
            traffic[number][here] *= factors[here] * factors[there]
        return reach * factors**2
