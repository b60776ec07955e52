"""Tracks simulated from any fitted model."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..behaviour import engine
from ..behaviour.chain import GROUP_ANGLE, pull_angles
from ..behaviour.model import BehaviourModel, Model, has_states
from ..design.mix import Condition
from ..landscape.rasters import Raster
from ..landscape.recipes import GROUP_BEARING
from ..runtime import limits
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.parallel import generator
from ..runtime.types import Array, Columns
from ..settings import Mapping
from ..tracks.ground import wrap
from ..tracks.times import stamps
from .conditions import Mix
from .predict import mix_of_map
from .release import starting_places
from .senses import Senses, sensing
from .surface import Scene, check_barriers
from .terrain import Terrain, scatter_places
from .walker import Herd, Homing, Walker, release_herd
from .weights import weight_map

CANDIDATES = 100
_USUAL_PATHS = 100
_MOST_TURNS = 20
_AS_IT_IS = Mix([Condition(1.0)], [[]], "")


def simulate(
    model: Model,
    scene: Scene,
    paths: int,
    steps: int,
    seed: int,
    journal: Journal,
    starts: Array | None = None,
    times: Array | None = None,
    animals: Array | None = None,
) -> dict[str, Array]:
    """(steps + 1, paths) arrays: `place` (x + iy), `time`, and any states and streams.

    `animals` names the animal whose range pulls each path that has one of the `starts`. With
    `times` too, the paths stand in for these animals: they have their past and their neighbours.
    """
    if min(paths, steps) < 1:
        raise MoveHabError("N_PATHS and PATH_STEPS must be at least 1.")
    limits.SIMULATED_FIXES.check(paths * (steps + 1))
    rng, schedule = generator(seed, "paths"), model.origin.schedule
    clock = np.arange(steps + 1)[:, None] * 60.0 * (schedule.interval if schedule else 60)
    clock = clock + (np.full(paths, scene.time) if times is None else times)
    steppers = model.state_models()
    if not model.moves:
        journal.note("An RSF knows no movement: each simulated fix is an independent draw.")
        grid, chances = weight_map(steppers[0], scene, _AS_IT_IS, journal.aside()).preview
        drawn = scatter_places(grid, chances, clock.size, rng)
        x, y = scene.landscape.reproject(
            grid.crs, scene.landscape.frame.crs, drawn.real, drawn.imag
        )
        return {"place": (x + 1j * y).reshape(clock.shape), "time": clock}
    if starts is None and steppers:
        starts = starting_places(Terrain.of(steppers[0], scene), paths, rng)
    elif starts is None:
        west, south, east, north = model.origin.tracked
        starts = np.full(paths, complex(*(scene.start or ((west + east) / 2, (south + north) / 2))))
    herd = release_herd(starts, rng)
    scene = sensing(scene)
    senses = Senses(model, scene, None if times is None else animals, times)
    walkers = [Walker(stepper, scene, CANDIDATES, rng) for stepper in steppers]
    mind = _Mind(model, scene, senses, rng) if has_states(model) else None
    homing, rows = None if animals is None else _homing_weights(model, animals), []
    for number, time in enumerate(clock):
        journal.tick(number / len(clock))
        rows.append({"place": herd.places})
        senses.arrive(herd.places, time)
        if mind is None:
            herd = walkers[0].step(herd, time, rng, homing, senses.at)
        else:
            herd, emitted = mind.step(herd, time, walkers)
            rows[-1] |= emitted
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | {"time": clock}


def _homing_weights(model: Model, animals: Array) -> Homing | None:
    if not model.pulls:
        return None
    pulls = {name: pull.homeward() for name, pull in model.pulls.items() if name in set(animals)}
    paths = {name: np.flatnonzero(animals == name) for name in pulls}

    def log_weights(x: Array, y: Array) -> Array:
        logs = np.zeros(x.shape)
        for name, pull in pulls.items():
            logs[paths[name]] = pull.log_weight(x[paths[name]], y[paths[name]])
        return logs

    return log_weights


def simulate_tracks(
    model: Model, scene: Scene, settings: Mapping, journal: Journal
) -> pd.DataFrame:
    """Paths for the fixes' own mix. Unless released at a start, each keeps to an animal's range."""
    paths = _USUAL_PATHS if settings.n_paths is None else settings.n_paths
    limits.SIMULATED_FIXES.check(paths * (settings.path_steps + 1))
    check_barriers(model, scene, journal)
    mix = mix_of_map(model, scene, settings, walked=True)
    scene = replace(scene, held=settings.map_effects == "supported")
    counts, parts = np.diff(np.round(np.cumsum([0, *mix.shares]) * paths)).astype(int), []
    for number, (condition, count) in enumerate(zip(mix.scenes(scene), counts, strict=True)):
        if count or not paths:
            seed = settings.seed + number
            starts, animals = _haunted_starts(model, condition, mix.members[number], count, seed)
            wanted = count, settings.path_steps, seed, journal
            parts.append(simulate(model, condition, *wanted, starts, animals=animals))
    return as_fixes({name: np.hstack([part[name] for part in parts]) for name in parts[0]})


def _haunted_starts(
    model: Model, scene: Scene, conditions: list[int], count: int, seed: int
) -> tuple[Array | None, Array | None]:
    """Places where the animals were, and whose they are; None unless their ranges are in play."""
    if not model.pulls or scene.start is not None:
        return None, None
    if (haunts := model.haunts) is None:
        return None, None
    terrain = Terrain.of(model.state_models()[0], scene)
    open_ground = (
        Raster.of("", terrain.grid, terrain.weights).sample(haunts.x, haunts.y, np.zeros(())) > 0
    )
    shares = haunts.share * open_ground * np.isin(haunts.condition, conditions)
    if not shares.any():
        return None, None
    picked = generator(seed, "starts").choice(len(shares), count, p=shares / shares.sum())
    animals = np.array(model.origin.animals, object)[haunts.animal[picked].astype(int)]
    return (haunts.x + 1j * haunts.y)[picked], animals


class _Mind:
    """The hidden states of a herd, and the steps that they give."""

    def __init__(
        self, model: BehaviourModel, scene: Scene, senses: Senses, rng: np.random.Generator
    ) -> None:
        self._model, self._scene, self._senses, self._rng = model, scene, senses, rng
        self._states: Array | None = None

    def _columns(self, herd: Herd, time: Array) -> Columns:
        model, scene = self._model, self._scene
        known = {
            name: values[:, 0] for name, values in self._senses.at(herd.places[:, None]).items()
        }
        if GROUP_ANGLE in model.structure.pulls:
            known[GROUP_BEARING] = self._senses.group_bearing()
        here = scene.at(known | {"x": herd.places.real, "y": herd.places.imag, "time": time})
        pulls = model.structure.pulls, np.angle(herd.headings), here, model.settings.direction
        columns = {name: here[name] for name in model.structure.columns}
        return columns | pull_angles(*pulls, scene.landscape)

    def step(self, herd: Herd, time: Array, walkers: list[Walker]) -> tuple[Herd, dict[str, Array]]:
        structure, coefficients, rng = self._model.structure, self._model.coefficients, self._rng
        count = len(time)
        everyone = np.arange(len(time))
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
            parameters = [
                np.broadcast_to(p, (structure.states, count))[states, everyone] for p in natural
            ]
            emitted[stream.name] = stream.family.draw(rng, *parameters)
        if walkers:
            places, headings = herd.places.copy(), herd.headings.copy()
            for state, walker in enumerate(walkers):
                if (now := states == state).any():
                    sense = partial(self._senses.at, paths=now)
                    moved = walker.step(
                        Herd(places[now], headings[now]), time[now], rng, sense=sense
                    )
                    places[now], headings[now] = moved.places, moved.headings
            return Herd(places, headings), emitted
        turns = emitted.get("turn_angle", rng.uniform(-np.pi, np.pi, count))
        headings = herd.headings * np.exp(1j * turns)
        return self._kept_within_walls(herd.places, headings, emitted), emitted

    def _kept_within_walls(self, places: Array, headings: Array, emitted: dict[str, Array]) -> Herd:
        """An animal whose step meets a wall turns at random; if that never helps, it stays."""
        lengths, lines = emitted["step_length"], self._scene.walls.lines
        barred = np.flatnonzero(lines.crossed(places, places + lengths * headings))
        for _ in range(_MOST_TURNS):
            if not len(barred):
                break
            turns = np.exp(2j * np.pi * self._rng.random(len(barred)))
            headings[barred] *= turns
            if "turn_angle" in emitted:
                emitted["turn_angle"][barred] = wrap(
                    emitted["turn_angle"][barred] + np.angle(turns)
                )
            starts = places[barred]
            barred = barred[lines.crossed(starts, starts + (lengths * headings)[barred])]
        lengths[barred] = 0
        return Herd(places + lengths * headings, headings)


def as_fixes(simulated: Columns) -> pd.DataFrame:
    """One row for each fix, path after path."""
    steps, paths = simulated["place"].shape
    columns = {name: values.T.ravel() for name, values in simulated.items()}
    place = columns.pop("place")
    time = columns.pop("time")
    path = np.repeat(np.arange(paths), steps)
    names = np.array([f"path {number + 1:0{len(str(paths))}}" for number in range(paths)], object)
    first = {"animal": names[path], "time": stamps(time), "burst": path + 1}
    return pd.DataFrame({**first, "x": place.real, "y": place.imag, **columns})
