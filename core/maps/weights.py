"""Maps that a model gives cell by cell: habitat weight, and stationary state probabilities."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.special import logsumexp

from ..behaviour.curves import long_run
from ..behaviour.model import TRANSITIONS, BehaviourModel
from ..behaviour.uncertainty import delta_method
from ..design.design import Block, Design
from ..errors import MoveHabError, listed
from ..journal import Journal
from ..landscape.grid import Grid
from ..landscape.landscape import ALONG, CENTRE_COS
from ..selection.model import DURATION, MOVEMENT, SelectionModel
from ..tracks.steps import START
from ..types import Array, Columns
from .surface import Scene, Surface


def cell_columns(design: Design, scene: Scene, grid: Grid) -> dict[str, Array]:
    """The design's columns on a grid. Whatever describes a step is held at its typical value."""
    here, typical = scene.on(grid), design.typical() | dict.fromkeys(DURATION, np.ones(()))
    columns = {"inside": np.broadcast_to(scene.inside(here), (grid.rows, grid.columns))}
    for name in design.columns:
        of_step = name in MOVEMENT | DURATION | {CENTRE_COS} or name.endswith(START)
        layer = name if name in scene.landscape.layers else name.removesuffix(ALONG)
        columns[name] = typical[name] if of_step else here[layer]
    return columns


def log_weight(model: SelectionModel, columns: Columns, blocks: list[Block] | None = None) -> Array:
    """-inf in a class that was never used; NaN where the map has no value."""
    eta = model.design.predict(columns, model.coefficients, blocks)
    eta = np.where(np.isfinite(eta), eta, np.nan)
    eta = np.where(model.design.unused(columns), -np.inf, eta)
    return np.where(columns["inside"], eta, np.nan)


def _flat(columns: Columns) -> tuple[dict[str, Array], tuple[int, ...]]:
    shape = columns["inside"].shape
    flat = {n: v if v.ndim == 0 else np.broadcast_to(v, shape).ravel() for n, v in columns.items()}
    return flat, shape


def no_cell(names: list[str]) -> MoveHabError:
    return MoveHabError(
        f"No cell of the map has usable values of {listed(names)}. Check that the layers overlap "
        "each other and the area, and hold the classes and units that the model was fitted to."
    )


def weight_map(model: SelectionModel, scene: Scene, journal: Journal) -> Surface:
    """exp(selection), scaled so that the cells sum to 1."""
    grid = scene.template(model.origin.tracked)

    def logs(part: Grid) -> Array:
        eta = log_weight(model, cell_columns(model.design, scene, part))
        # Cells in degrees shrink towards the poles, and hold less use.
        return (eta + np.log(np.cos(np.radians(part.centres()[1]))) if part.degrees else eta)[None]

    sums = [-np.inf]
    for _, _, values in Surface("", "use", grid, [""], logs).windows(journal):
        if np.isfinite(top := np.fmax.reduce(values, axis=None)):
            sums.append(top + np.log(np.nansum(np.exp(values - top))))
    if len(sums) == 1:
        raise no_cell(model.columns)
    total = logsumexp(sums)
    title = "Habitat weight (not space use)" if model.moves else "Relative use"
    return Surface(title, "use", grid, [title], lambda part: np.exp(logs(part) - total))


def weight_errors(model: SelectionModel, scene: Scene) -> Surface:
    design = model.design

    def errors(part: Grid) -> Array:
        columns, shape = _flat(cell_columns(design, scene, part))
        typical = columns | {n: v for n, v in design.typical().items() if columns[n].ndim}
        contrast = design.matrix(columns, part.size) - design.matrix(typical, 1)
        varying = np.nan_to_num(contrast).any(axis=1)
        own = contrast[varying]
        variance = np.sum(own * (model.covariance[np.ix_(varying, varying)] @ own), axis=0)
        known = np.isfinite(log_weight(model, columns))
        return np.where(known, np.sqrt(np.abs(variance)), np.nan).reshape(1, *shape)

    title = "Standard error of log-RSS against typical habitat"
    return Surface(title, "error", scene.template(model.origin.tracked), [title], errors)


def state_map(model: BehaviourModel, scene: Scene, errors: bool = False) -> Surface:
    """The share of its time that an animal staying in a cell would spend in each state."""
    own, places = model.structure.transitions, model.structure.places[TRANSITIONS]

    def shares(part: Grid) -> Array:
        columns, shape = _flat(cell_columns(own.design, scene, part))
        matrix = own.matrix(columns, part.size, typical=False)
        function = partial(long_run, model, matrix)
        with np.errstate(invalid="ignore"):
            values = function(model.coefficients)
            if errors:
                varied = places[:, : len(own.labels)]
                values = delta_method(function, model.coefficients, model.covariance, varied)[1]
        known = columns["inside"] & np.isfinite(matrix).all(axis=0)
        return np.where(known, values, np.nan).reshape(-1, *shape)

    title = "Standard error of state probability" if errors else "Stationary state probability"
    kind = "error" if errors else "probability"
    return Surface(title, kind, scene.template(model.origin.tracked), model.names, shares)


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
        ranks = [np.searchsorted(own, band) + 1 for own, band in zip(breaks, values, strict=True)]
        return np.where(np.isnan(values), np.nan, ranks)

    return Surface("Equal-area classes", "classes", surface.grid, surface.bands, classes)
