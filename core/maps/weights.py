"""Maps that a model gives cell by cell: habitat weight, and stationary state probabilities."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import logsumexp

from ..behaviour import engine
from ..behaviour.curves import long_run
from ..behaviour.model import TRANSITIONS, BehaviourModel
from ..behaviour.uncertainty import delta_method
from ..design.design import Design
from ..landscape.grid import Grid
from ..landscape.tile_store import TileStore
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array, Columns
from ..selection.habitat import log_habitat
from ..selection.model import DURATION, SelectionModel
from .conditions import Mix
from .surface import Scene, Surface

_STRIP = 131_072  # cells; in shorter strips, threads would mostly wait for each other
_MOST_DOUBLE_CELLS = 4_000_000
_LARGEST_SINGLE_LOGIT = 40  # summed along a path of switches; larger odds would overflow


def cell_columns(design: Design, scene: Scene, grid: Grid) -> dict[str, Array]:
    """The design's columns on a grid. Whatever describes a step is held at its typical value."""
    here = scene.on(grid)
    typical = design.typical() | dict.fromkeys(DURATION, np.ones(()))
    columns = {"inside": np.broadcast_to(scene.inside(here), (grid.rows, grid.columns))}
    for name in design.columns:
        covariate = scene.landscape.covariate(name)
        if name in scene.fields:
            columns[name] = scene.fields[name]
        elif name in ("x", "y") or (covariate and covariate.depends_on == "time"):
            columns[name] = here[name]
        elif covariate and covariate.on_map:
            columns[name] = covariate.on_map.evaluate(here)
        else:
            columns[name] = typical[name]
    return columns


def _flat(columns: Columns) -> tuple[dict[str, Array], tuple[int, ...]]:
    shape = columns["inside"].shape
    flat = {n: v if v.ndim == 0 else np.broadcast_to(v, shape).ravel() for n, v in columns.items()}
    return flat, shape


def _in_strips(values_at: Callable[[dict[str, Array]], Array], columns: Columns) -> Array:
    """(bands, rows, columns), from a function that gives (bands, cells) for flat columns."""
    flat, shape = _flat(columns)
    strips = (slice(first, first + _STRIP) for first in range(0, len(flat["inside"]), _STRIP))
    parts = [values_at({n: v[strip] if v.ndim else v for n, v in flat.items()}) for strip in strips]
    return np.hstack(parts).reshape(-1, *shape)


def _precision(grid: Grid) -> type[np.floating]:
    """Files hold single precision, in which a large map is computed twice as quickly."""
    return np.float32 if grid.size > _MOST_DOUBLE_CELLS else np.float64


def _average_maps(mix: Mix, maps: Sequence[Array] | Array) -> Array:
    return np.tensordot(mix.shares, maps, 1) if len(maps) > 1 else maps[0]


def no_cell(names: list[str]) -> MoveHabError:
    return MoveHabError(
        f"No cell of the map has usable values of {listed(names)}. Check that the layers overlap "
        "each other and the area, and hold the classes and units that the model was fitted to."
    )


def weight_map(model: SelectionModel, scene: Scene, mix: Mix, journal: Journal) -> Surface:
    """exp(selection), scaled so that the cells sum to 1 under each condition of the mix."""
    grid = scene.template(model.origin.tracked)
    precision = _precision(grid)

    # Taken off, so that single precision also serves for terms as large as a northing squared.
    typical = {name: value.reshape(1) for name, value in model.design.typical().items()}
    usual = np.nan_to_num(log_habitat(model, typical, False)).item()

    def logs_at(columns: dict[str, Array]) -> Array:
        values = np.empty((len(mix.conditions), len(columns["inside"])), precision)
        for band, condition in zip(values, mix.conditions, strict=True):
            here = columns | condition.columns
            band[:] = log_habitat(model, here, scene.held, precision=precision, plus=-usual)
        np.copyto(values, np.nan, where=~columns["inside"])
        return values

    def computed_logs(part: Grid) -> Array:
        values = _in_strips(logs_at, cell_columns(model.design, scene, part))
        if part.degrees:  # cells shrink towards the poles, and hold less use
            values += np.log(np.cos(np.radians(part.centres()[1])))
        return values

    # Each cell is wanted twice: for the sum, and for the map. Plain terms are quicker to redo.
    store = TileStore() if model.design.learned or model.design.smooths else None

    def logs(part: Grid) -> Array:
        compute = partial(computed_logs, part)
        return compute() if store is None else store.get(part, compute).copy()

    def log_sums(window: tuple[int, int, Grid]) -> Array:
        journal.tick(window[0] / grid.rows)
        values = logs(window[2])
        top = np.nan_to_num(np.fmax.reduce(values, axis=(1, 2), keepdims=True), neginf=0)
        shares = _exp_less(values, top)
        shares[np.isnan(shares)] = 0
        with np.errstate(divide="ignore"):
            return top + np.log(shares.sum(axis=2).sum(axis=1, dtype=float))[:, None, None]

    if not np.isfinite(totals := logsumexp(run_all(log_sums, grid.windows()), axis=0)).all():
        raise no_cell(model.columns)
    title = ("Habitat weight (not space use)" if model.moves else "Relative use") + mix.words
    return Surface(
        title,
        "use",
        grid,
        [title],
        lambda part: _average_maps(mix, _exp_less(logs(part), totals.astype(precision)))[None],
    )


def _exp_less(logs: Array, level: Array) -> Array:
    """In place."""
    logs -= level
    return np.exp(logs, out=logs)


def weight_errors(model: SelectionModel, scene: Scene, mix: Mix) -> Surface:
    design = model.design

    def under(columns: dict[str, Array]) -> Array:
        typical = columns | {n: v for n, v in design.typical().items() if columns[n].ndim}
        contrast = design.matrix(columns, len(columns["inside"])) - design.matrix(typical, 1)
        varying = np.nan_to_num(contrast).any(axis=1)
        contrast = contrast[varying]
        variance = np.sum(contrast * (model.covariance[np.ix_(varying, varying)] @ contrast), 0)
        known = columns["inside"] & np.isfinite(log_habitat(model, columns, False))
        return np.where(known, np.sqrt(np.abs(variance)), np.nan)

    def errors_at(columns: dict[str, Array]) -> Array:
        return _average_maps(mix, [under(columns | one.columns) for one in mix.conditions])[None]

    def errors(part: Grid) -> Array:
        return _in_strips(errors_at, cell_columns(design, scene, part))

    title = "Standard error of log-RSS against typical habitat" + mix.words
    return Surface(title, "error", scene.template(model.origin.tracked), [title], errors)


def state_map(model: BehaviourModel, scene: Scene, mix: Mix) -> Surface:
    """The share of its time that an animal staying in a cell would spend in each state."""
    design, grid = model.structure.transitions.design, scene.template(model.origin.tracked)
    switches = model.coefficients[model.structure.places[TRANSITIONS]]
    count, precision = len(model.names), _precision(grid)

    def under(columns: dict[str, Array]) -> Array:
        columns = design.held(columns) if scene.held else columns
        logits = np.empty((len(switches), len(columns["inside"])), precision)
        for row, slopes in zip(logits, switches, strict=True):
            row[:] = design.predict(columns, slopes[1:], precision=precision, plus=float(slopes[0]))
        known = columns["inside"] & np.isfinite(logits).all(axis=0)
        np.copyto(logits, 0, where=~known)
        if (count - 1) * max(logits.max(initial=0), -logits.min(initial=0)) > _LARGEST_SINGLE_LOGIT:
            logits = logits.astype(float, copy=False)
        shares = engine.long_run_shares(logits, count).astype(precision, copy=False)
        np.copyto(shares, np.nan, where=~known)
        return shares

    def shares_at(columns: dict[str, Array]) -> Array:
        return _average_maps(mix, [under(columns | one.columns) for one in mix.conditions])

    def shares(part: Grid) -> Array:
        return _in_strips(shares_at, cell_columns(design, scene, part))

    title = "Stationary state probability" + mix.words
    return Surface(title, "probability", grid, model.names, shares)


def state_errors(model: BehaviourModel, scene: Scene, mix: Mix) -> Surface:
    switching = model.structure.transitions
    varied = model.structure.places[TRANSITIONS][:, : len(switching.labels)]

    def errors_at(columns: dict[str, Array]) -> Array:
        count = len(columns["inside"])
        matrices = [switching.matrix(columns | one.columns, count, False) for one in mix.conditions]

        def shares(coefficients: Array) -> Array:
            return _average_maps(mix, [long_run(model, one, coefficients) for one in matrices])

        with np.errstate(invalid="ignore"):
            errors = delta_method(shares, model.coefficients, model.covariance, varied)[1]
        return np.where(columns["inside"] & np.isfinite(matrices[0]).all(axis=0), errors, np.nan)

    def errors(part: Grid) -> Array:
        return _in_strips(errors_at, cell_columns(switching.design, scene, part))

    title = "Standard error of state probability" + mix.words
    return Surface(title, "error", scene.template(model.origin.tracked), model.names, errors)


def outside_map(design: Design, scene: Scene, grid: Grid) -> Surface:
    def flags(part: Grid) -> Array:
        columns = cell_columns(design, scene, part)
        known = columns["inside"]
        for name in design.spans:
            known = known & np.isfinite(np.asarray(columns[name], float))
        return np.where(known, design.outside(columns), np.nan)[None]

    title = "Outside the fitted range"
    return Surface(title, "flag", grid, [title], flags)


def class_map(surface: Surface, count: int) -> Surface:
    """Classes of equal area, 1 the least used. Equal values share a class."""
    breaks = np.nanquantile(surface.preview[1], np.arange(1, count) / count, axis=(1, 2)).T

    def classes(part: Grid) -> Array:
        values = surface.evaluate(part)
        ranks = [
            np.searchsorted(edges, band) + 1 for edges, band in zip(breaks, values, strict=True)
        ]
        return np.where(np.isnan(values), np.nan, ranks)

    return Surface("Equal-area classes", "classes", surface.grid, surface.bands, classes)
