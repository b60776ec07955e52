"""A map that is computed window by window, and the place that it covers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely

from ..behaviour.model import Model
from ..landscape.grid import Grid, bounds_of
from ..landscape.landscape import Landscape, Surroundings
from ..landscape.rasters import Raster
from ..landscape.recipes import without_start
from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import run_all, stream
from ..runtime.types import Array, Bounds, Columns
from ..selection.model import DURATION, MOVEMENT
from ..selection.walls import Walls, median_step

_PREVIEW_CELLS = 600**2
_CELLS_WITHOUT_RASTER = 400**2
_USUAL_CELLS = 25_000_000
_MOST_EXACT_CELLS = 2_000_000


@dataclass(frozen=True)
class Contents:
    """What a map's file tells QGIS and later tools, beyond the names of its bands."""

    groups: tuple[str, ...] = ()  # of the first bands, as BY and SEASONS made them
    by: str = ""
    seasons: str = ""
    caption: str = ""  # where the map came from
    classes: tuple[tuple[int, str, str], ...] = ()  # each code with its name and colour


@dataclass(frozen=True)
class Surface:
    """`evaluate` gives (bands, rows, columns) on any grid in the same CRS; NaN is NoData.

    `kind` chooses the legend: "use", "range", "probability", "error", "classes" or "flag".
    """

    title: str
    kind: str
    grid: Grid
    bands: list[str]
    evaluate: Callable[[Grid], Array]
    contents: Contents = Contents()

    @classmethod
    def of(cls, title: str, kind: str, grid: Grid, bands: list[str], values: Array) -> Surface:
        rasters = [Raster.of("", grid, band) for band in values]
        return cls(
            title,
            kind,
            grid,
            bands,
            lambda part: np.array(
                [raster.sample(*part.centres(), np.zeros(())) for raster in rasters]
            ),
        )

    @cached_property
    def preview(self) -> tuple[Grid, Array]:
        """The whole map, or every so many cells of a large one."""
        grid = self.grid.at_most(_PREVIEW_CELLS)
        if grid == self.grid:
            return grid, self.evaluate(grid)
        strips = [
            grid.part(row, 0, min(32, grid.rows - row), grid.columns)
            for row in range(0, grid.rows, 32)
        ]
        return grid, np.concatenate(run_all(self.evaluate, strips), axis=1)

    def windows(self, journal: Journal) -> Iterator[tuple[int, int, Array]]:
        """The first row and column, and the values."""
        if self.grid.size <= _PREVIEW_CELLS:
            return iter([(0, 0, self.preview[1])])

        def evaluate_window(window: tuple[int, int, Grid]) -> tuple[int, int, Array]:
            journal.tick(window[0] / self.grid.rows)
            return window[0], window[1], self.evaluate(window[2])

        return stream(evaluate_window, self.grid.windows())

    def array(self) -> Array:
        values = np.empty((len(self.bands), self.grid.rows, self.grid.columns))
        for row, column, window in self.windows(Journal()):
            values[:, row : row + window.shape[1], column : column + window.shape[2]] = window
        return values


@dataclass(frozen=True)
class Scene:
    """Where and when a model is applied. `area` and `start` are in the plane of the track."""

    landscape: Landscape
    time: float
    fields: Columns  # typical values of the covariates that have no layer
    area: shapely.Geometry | None = None
    start: tuple[float, float] | None = None
    held: bool = True  # whether covariates keep to their fitted range
    whole_rasters: bool = False  # else a continental raster is cut to the tracked area
    walls: Walls = field(default_factory=Walls)

    def at(self, known: Columns, crs: str | None = None) -> Surroundings:
        return self.landscape.at({"time": np.array(self.time), **self.fields, **known}, crs)

    def on(self, grid: Grid, known: Columns | None = None) -> Surroundings:
        x, y = grid.centres()
        return self.at({"x": x, "y": y, **(known or {})}, grid.crs)

    def inside(self, here: Columns) -> Array:
        """Within the area, and not within a barrier."""
        if self.walls.closed is None:
            return self._in_area(here)
        return self._in_area(here) & ~shapely.contains_xy(self.walls.closed, here["x"], here["y"])

    def _in_area(self, here: Columns) -> Array:
        if self.area is None:
            return np.ones((), bool)
        x, y = here["x"], here["y"]
        if self.area.equals(self.area.envelope):
            west, south, east, north = self.area.bounds
            return (x >= west) & (x <= east) & ((y >= south) & (y <= north))
        return shapely.contains_xy(self.area, x, y)

    def template(self, tracked: Bounds) -> Grid:
        """The finest raster's cells where all rasters and the area overlap, merged if too many."""
        return self._overlap(tracked).at_most(limits.MAP_CELLS.most)

    def _overlap(self, tracked: Bounds) -> Grid:
        landscape, plane = self.landscape, self.landscape.frame.crs
        bounds = self.area.bounds if self.area is not None else with_margin(tracked)
        grids = [grid for layer in landscape.layers.values() for grid in layer.grids]
        if not grids:
            return Grid.of_size(bounds, _CELLS_WITHOUT_RASTER, plane)
        # Equal cells are told apart by their place, so that the layers' order does not matter.
        grid = min(grids, key=lambda g: (round(landscape.cell_size(g, bounds), 6), g.crs, g.bounds))
        limiting = sorted((other.bounds, other.crs) for other in grids if other is not grid)
        if self.area is not None:
            limiting.append((bounds, plane))
        for limit, crs in limiting:
            moved = landscape.moved_bounds(limit, crs, grid)
            cropped = grid.within(moved) if moved else grid
            # The outline of a global raster says little in a local CRS; its NoData still counts.
            grid = cropped if cropped.size or crs in (grid.crs, plane) else grid
        if grid.size == 0:
            raise MoveHabError("The covariates and the map's area do not overlap. Check their CRS.")
        return grid

    def cut_to_size(self, tracked: Bounds, journal: Journal) -> Scene:
        """With an area around the tracks, if the rasters are huge and reach far beyond them."""
        scene, grid = self, self._overlap(tracked)
        most = limits.MAP_CELLS.most if self.whole_rasters else _USUAL_CELLS
        if self.area is None and grid.size > most:
            cut = replace(self, area=shapely.box(*with_margin(tracked, share=0.5)))
            with suppress(MoveHabError):  # the rasters are of another region
                if (part := cut._overlap(tracked)).size <= grid.size / 2:
                    scene, grid = cut, part
                    journal.note(
                        "The rasters reach far beyond the tracks, so the map shows the tracked "
                        "area and a margin. Set AREA or EXTENT for more."
                    )
        if (factor := round(scene.template(tracked).dx / grid.dx)) > 1:
            journal.warn(
                f"The map would have {grid.size:,} cells, so its cells were made {factor} times as "
                "wide. Set a smaller AREA or EXTENT for full detail."
            )
        return scene

    def for_cells_of(self, grid: Grid) -> Scene:
        """On a large grid, vector layers are measured from cell to cell."""
        if grid.size <= _MOST_EXACT_CELLS:
            return self
        return replace(self, landscape=self.landscape.on_cells(grid, self.landscape.layers))

    def around(self, tracked: Bounds, least: float) -> Scene:
        """With the tracked area and a margin as its area, unless the user gave one."""
        if self.area is not None:
            return self
        return replace(self, area=shapely.box(*with_margin(tracked, least)))


def with_margin(bounds: Bounds, least: float = 1.0, share: float = 0.1) -> Bounds:
    west, south, east, north = bounds
    margin = max(share * max(east - west, north - south), least)
    return west - margin, south - margin, east + margin, north + margin


def scene_for(
    model: Model,
    landscape: Landscape,
    time: float | None = None,
    area: shapely.Geometry | None = None,
    start: tuple[float, float] | None = None,
    columns: Sequence[str] | None = None,
) -> Scene:
    """Check that the landscape holds what the model needs."""
    columns = model.columns if columns is None else columns
    fields = model.origin.fields
    lacking = [
        name
        for name in columns
        if not landscape.covariate(name, {*fields, *map(without_start, fields)})
        if name not in {"x", "y"} | MOVEMENT | DURATION
    ]
    from_tracks = [name for name in columns if without_start(name) in model.origin.from_tracks]
    lacking = list(dict.fromkeys(lacking + from_tracks))
    if absent := [name for name in lacking if name not in fields + from_tracks]:
        raise MoveHabError(
            f"The model was fitted with {listed(absent)}, but the covariates given are "
            f"{listed(landscape.names)}. Give layers with the model's names."
        )
    if area is not None:
        shapely.prepare(area)
    typical = model.typical()
    time = model.origin.time if time is None else time
    landscape = landscape.only(name for name in columns if name not in lacking)
    walls = walls_for(model, landscape, time, area, start)
    return Scene(landscape, time, {n: typical[n] for n in lacking}, area, start, walls=walls)


def walls_for(
    model: Model,
    landscape: Landscape,
    time: float,
    area: shapely.Geometry | None,
    start: tuple[float, float] | None = None,
) -> Walls:
    """Around wherever the model's animals may walk. They are worked out when first needed."""
    corners = np.reshape(
        [*(model.origin.tracked if area is None else area.bounds), *(start or ())], (-1, 2)
    )
    places = np.array([complex(*np.reshape(model.origin.tracked, (2, 2)).mean(axis=0))])
    if model.haunts is not None:
        places = model.haunts.x + 1j * model.haunts.y
    step = median_step(model.kernels.values())
    bounds = with_margin(bounds_of(*corners.T), 10 * step, 0.25 if area is None else 0)
    return Walls(landscape, bounds, [time], step, places)


def check_barriers(model: Model, scene: Scene, journal: Journal) -> None:
    if model.origin.barriers and not len(scene.landscape.barriers):
        journal.warn(
            "The model was fitted with BARRIERS, but none are given here, so its animals walk "
            "where those stood. Give them again, unless that is what you mean to show."
        )
