"""Tracks simulated from any fitted model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .. import limits
from ..behaviour import engine
from ..behaviour.chain import pull_angles
from ..behaviour.model import BehaviourModel, Model
from ..errors import MoveHabError
from ..journal import Journal
from ..parallel import generator
from ..selection.model import SelectionModel
from ..tracks.times import stamps
from ..types import Array, Columns
from .surface import Scene
from .use import Terrain, scattered, starting_places
from .walker import Herd, Walker, released
from .weights import weight_map

CANDIDATES = 100


def simulate(
    model: Model,
    scene: Scene,
    paths: int,
    steps: int,
    seed: int,
    journal: Journal,
    starts: Array | None = None,
    times: Array | None = None,
) -> dict[str, Array]:
    """(steps + 1, paths) arrays: `place` (x + iy), `time`, and any states and streams."""
    if min(paths, steps) < 1:
        raise MoveHabError("N_PATHS and PATH_STEPS must be at least 1.")
    limits.SIMULATED_FIXES.check(paths * (steps + 1))
    rng, schedule = generator(seed, "paths"), model.origin.schedule
    clock = np.arange(steps + 1)[:, None] * 60.0 * (schedule.interval if schedule else 60)
    clock = clock + (np.full(paths, scene.time) if times is None else times)
    if isinstance(model, SelectionModel) and not model.moves:
        journal.note("An RSF knows no movement: each simulated fix is an independent draw.")
        grid, chances = weight_map(model, scene, journal.aside()).preview
        drawn = scattered(grid, chances, clock.size, rng)
        x, y = scene.landscape.reproject(
            grid.crs, scene.landscape.frame.crs, drawn.real, drawn.imag
        )
        return {"place": (x + 1j * y).reshape(clock.shape), "time": clock}
    steppers = [model] if isinstance(model, SelectionModel) else model.state_models()
    if starts is None and steppers:
        starts = starting_places(Terrain.of(steppers[0], scene), paths, rng)
    elif starts is None:
        west, south, east, north = model.origin.tracked
        starts = np.full(paths, complex(*(scene.start or ((west + east) / 2, (south + north) / 2))))
    herd, walkers = released(starts, rng), [Walker(own, scene, CANDIDATES, rng) for own in steppers]
    mind = _Mind(model, scene, rng) if isinstance(model, BehaviourModel) else None
    rows = []
    for number, time in enumerate(clock):
        journal.tick(number / len(clock))
        rows.append({"place": herd.places})
        if mind is None:
            herd = walkers[0].step(herd, time, rng)
        else:
            herd, emitted = mind.step(herd, time, walkers)
            rows[-1] |= emitted
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | {"time": clock}


class _Mind:
    """The hidden states of a herd, and the steps that they give."""

    def __init__(self, model: BehaviourModel, scene: Scene, rng: np.random.Generator) -> None:
        self._model, self._scene, self._rng = model, scene, rng
        self._states: Array | None = None

    def _columns(self, herd: Herd, time: Array) -> Columns:
        model, scene = self._model, self._scene
        here = scene.at({"x": herd.places.real, "y": herd.places.imag, "time": time})
        pulls = model.structure.pulls, np.angle(herd.headings), here, model.settings.direction
        columns = {name: here[name] for name in model.structure.columns}
        return columns | pull_angles(*pulls, scene.landscape)

    def step(self, herd: Herd, time: Array, walkers: list[Walker]) -> tuple[Herd, dict[str, Array]]:
        structure, coefficients, rng = self._model.structure, self._model.coefficients, self._rng
        count, everyone = len(time), np.arange(len(time))
        matrices = structure.matrices(self._columns(herd, time), count)
        switching = structure.switching(coefficients, matrices["transitions"])
        switching = np.broadcast_to(switching, (*switching.shape[:2], count))
        chances = (
            engine.stationary(switching)
            if self._states is None
            else switching[self._states, :, everyone].T
        )
        self._states = states = (chances.cumsum(axis=0)[:-1] < rng.random(count)).sum(axis=0)
        emitted = {"state": states + 1}
        for stream in structure.streams:
            natural = structure.natural(stream, coefficients, matrices)
            own = [np.broadcast_to(p, (structure.states, count))[states, everyone] for p in natural]
            emitted[stream.name] = stream.family.draw(rng, *own)
        if walkers:
            places, headings = herd.places.copy(), herd.headings.copy()
            for state, walker in enumerate(walkers):
                if (now := states == state).any():
                    moved = walker.step(Herd(places[now], headings[now]), time[now], rng)
                    places[now], headings[now] = moved.places, moved.headings
            return Herd(places, headings), emitted
        turns = emitted.get("turn_angle", rng.uniform(-np.pi, np.pi, count))
        headings = herd.headings * np.exp(1j * turns)
        return Herd(herd.places + emitted["step_length"] * headings, headings), emitted


def as_fixes(simulated: Columns) -> pd.DataFrame:
    """One row for each fix, path after path."""
    steps, paths = simulated["place"].shape
    columns = {name: values.T.ravel() for name, values in simulated.items()}
    place, time, path = (
        columns.pop("place"),
        columns.pop("time"),
        np.repeat(np.arange(paths), steps),
    )
    names = np.array([f"path {number + 1:0{len(str(paths))}}" for number in range(paths)], object)
    first = {"animal": names[path], "time": stamps(time), "burst": path + 1}
    return pd.DataFrame({**first, "x": place.real, "y": place.imag, **columns})
