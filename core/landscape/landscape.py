"""One landscape, sampled alike by fitting, mapping and simulation."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn, Protocol

import numpy as np
import pandas as pd

from ..formats.schema import START, TAKEN
from ..runtime import spill
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import stream, thread_count
from ..runtime.types import Array, Bounds, Columns
from ..tracks.ground import Frame
from .cells import Cells
from .company import Company
from .covariates import CLOCKS, Along, AtStart, Covariate, Layer, Towards
from .derived import Source, check_source, derive, kind_of, least_radius
from .grid import Grid, bounds_of, in_strips, outline
from .plane import Ground, Plane, Reproject, same_plane
from .rasters import Raster
from .recipe_reader import recipe_named
from .recipes import FUNCTIONS, Recipe, is_start, without_start
from .series import Series
from .tiles import rasters_of
from .vectors import Distance, Features
from .warp import warp

CENTRE_DISTANCE, CENTRE_COS = "centre_distance", "centre_cos"
ALONG = "_along"  # suffix of a column that holds the mean over a step's straight line
_PORTABLE_CELLS = 9_000_000
_PIECE, _LARGEST_PIECE = 250_000, 1_000_000  # points sampled at once, which bounds the memory
_RUN = 2000  # consecutive points that stay together


class Rows(Protocol):
    """A long table that gives its columns piece by piece."""

    @property
    def count(self) -> int: ...

    def part(self, chosen: slice | Array) -> Columns: ...


@dataclass(frozen=True)
class Landscape:
    """The layers that a user gave, and every covariate that a formula can make of them."""

    layers: dict[str, Layer] = field(default_factory=dict)
    frame: Frame = field(default_factory=Frame)
    reproject: Reproject = same_plane
    centre: Distance | None = None
    features: dict[str, Features] = field(default_factory=dict)
    barriers: Array = field(default_factory=lambda: np.empty(0, object))  # which no step crosses
    company: Company = field(default_factory=Company, compare=False)
    # By recipe and source, so that copies with other layers can share it.
    _derived: dict[tuple[Recipe, object], Covariate] = field(default_factory=dict, compare=False)

    @classmethod
    def of(
        cls,
        layers: Iterable[Source],
        frame: Frame | None = None,
        reproject: Reproject = same_plane,
        centre: Distance | None = None,
    ) -> Landscape:
        named: dict[str, Layer] = {}
        features: dict[str, Features] = {}
        for layer in layers:
            if isinstance(layer, Features):
                repeated = features.setdefault(layer.name, layer) is not layer
            else:
                repeated = layer.name in (*named, *TAKEN, CENTRE_DISTANCE, CENTRE_COS) or is_start(
                    layer.name
                )
                named[layer.name] = layer
            if repeated:
                raise MoveHabError(
                    f"The name '{layer.name}' is given to two covariates, or is one of MoveHab's "
                    "own. Rename the layer, or choose it only once."
                )
        if centre:
            named[centre.name] = centre
        return cls(named, frame or Frame(), reproject, centre, features)

    def with_layer(self, layer: Source) -> Landscape:
        """A scenario: with this in place of the layer of its name, and all that derives from it."""
        layers = {
            name: kept
            for name, kept in self.layers.items()
            if not ((recipe := self.recipe_of(name)) and recipe.layer == layer.name)
        }
        if not isinstance(layer, Features):
            return replace(self, layers=layers | {layer.name: layer})
        if (name := distance_name(layer.name)) in layers:
            layers[name] = Distance(name, layer.geometries)
        return replace(self, layers=layers, features=self.features | {layer.name: layer})

    @property
    def categorical(self) -> set[str]:
        return {name for name, layer in self.layers.items() if layer.categorical}

    def recipe_of(self, column: str) -> Recipe | None:
        """None unless the column derives from a layer that is here."""
        recipe = recipe_named(column)
        return recipe if recipe and recipe.layer in self.layers | self.features else None

    def covariate(self, column: str, fields: Container[str] = ()) -> Covariate | None:
        """What a column of a model stands for; None if it must come from one of the `fields`."""
        if column in self.layers:
            return self.layers[column]
        if recipe := self.recipe_of(column):
            return self._derive(recipe)
        if from_tracks := self.company.covariate(column):
            return from_tracks
        if is_start(column):
            inner = self.covariate(without_start(column), fields)
            if isinstance(inner, Layer):
                return AtStart(column, inner)
            if inner is not None and inner.depends_on == "step":
                raise MoveHabError(f"'{inner.name}' describes a whole step. Remove its start().")
            return inner
        if column == CENTRE_COS and self.centre:
            return Towards(column, self.centre.direction)
        if column in fields:
            return None
        # The names under which 'Add covariates' writes these.
        if (name := column.removesuffix(ALONG)) in self.layers:
            return Along(column, self.layers[name])
        if (name := column.removesuffix(START)) in self.layers:
            return AtStart(column, self.layers[name], implied=True)
        return CLOCKS.get(column)

    def _source(self, recipe: Recipe) -> Covariate | Features:
        """What the recipe's function is given. A raster and a vector layer may share a name."""
        source: Covariate | Features
        if isinstance(recipe.source, Recipe):
            source = self._derive(recipe.source)
        elif recipe.source in self.features and not recipe.level and recipe.takes("features"):
            source = self.features[recipe.source]
        else:
            source = self.layers.get(recipe.source) or self.features[recipe.source]
        check_source(recipe, kind_of(source))
        if first := FUNCTIONS[recipe.function].of:
            return self._derive(Recipe(first, recipe.source, recipe.level))
        return source

    def _derive(self, recipe: Recipe) -> Covariate:
        source = self._source(recipe)
        if (recipe, source) not in self._derived:
            self._derived.setdefault((recipe, source), derive(recipe, source, self._plane))
        return self._derived[recipe, source]

    @property
    def _plane(self) -> Plane:
        return Plane(self.frame, self.reproject)

    def least_radius(self, recipe: Recipe) -> float:
        return least_radius(recipe, self._source(recipe), self._plane)

    def for_trial(self) -> Landscape:
        """A copy that takes with it whatever is derived from now on, to free the memory."""
        return replace(self, _derived=dict(self._derived))

    def on_cells(self, grid: Grid, names: Iterable[str]) -> Landscape:
        """With these layers measured on the grid's cells, where that is quicker."""
        layers = dict(self.layers)
        for name in names:
            if not layers[name].grids:
                layers[name] = layers[name].on_cells(Ground(grid, self._plane))
                layers[name].name = name
        return replace(self, layers=layers)

    def depends_on(self, column: str, fields: Container[str] = ()) -> str:
        """As in `Covariate`; empty for a column that the landscape does not give."""
        covariate = self.covariate(column, fields)
        return covariate.depends_on if covariate else ""

    def is_spatial(self, column: str, fields: Container[str] = ()) -> bool:
        return self.depends_on(column, fields) in ("place", "start", "step")

    @property
    def names(self) -> list[str]:
        """Of all that the user gave."""
        return [*self.layers, *self.features]

    def sample(self, name: str, x: Array, y: Array, time: Array | float = 0.0) -> Array:
        return self.at({"x": x, "y": y, "time": np.asarray(time)})[name]

    def at(self, known: Columns, crs: str | None = None, mirror: bool = False) -> Surroundings:
        return Surroundings(self, known, self.frame.crs if crs is None else crs, mirror)

    def columns(self, names: Iterable[str], places: Rows, journal: Journal) -> dict[str, Array]:
        """The named columns for a long table of places, with x, y, time and perhaps starts."""
        names, count = list(names), places.count
        covariates = [self.covariate(name) or _raise_absent(name) for name in names]

        runs, most = np.arange(0, max(count, 1), _RUN), _PIECE
        if count > _PIECE and not all(raster.held_whole for raster in self.only(names).rasters):
            # Runs that lie close share a piece, so that few tiles are read twice.
            firsts = places.part(runs)
            x, y = np.nan_to_num([firsts["x"], firsts["y"]])
            most = int(np.clip(count // 4, _PIECE, _LARGEST_PIECE))
            runs = runs[in_strips(x, y, count // most)]
        pieces = np.array_split(runs, -(-count // most) or 1)

        def sample_piece(piece: Array) -> tuple[slice | Array, list[Array]]:
            rows: slice | Array = slice(piece[0], piece[-1] + _RUN)
            if (np.diff(piece) != _RUN).any():
                rows = (np.sort(piece)[:, None] + np.arange(_RUN)).ravel()
                rows = rows[rows < count]
            here = self.at(places.part(rows))
            return rows, [here.values_of(covariate) for covariate in covariates]

        columns: dict[str, Array] = {}
        sampled = stream(sample_piece, pieces if names else [], thread_count())
        for number, (rows, values) in enumerate(sampled):
            journal.tick(number / len(pieces))
            for name, part in zip(names, values, strict=True):
                if name not in columns:
                    columns[name] = spill.empty(count, part.dtype)
                columns[name][rows] = part
        return columns

    @property
    def rasters(self) -> list[Raster]:
        return [raster for layer in self.layers.values() for raster in rasters_of(layer)]

    def period(self, time: Array) -> Array:
        """A number that is equal for times at which all dated rasters are the same."""
        period = np.zeros(len(time), np.int64)
        for layer in self.layers.values():
            if isinstance(layer, Series):
                period = period * (len(layer.dates) + 1) + layer.period(time) + 1
        return period

    def moved_bounds(self, bounds: Bounds, source: str, target: Grid) -> Bounds | None:
        """Bounds in the CRS of a grid, in its convention of longitude."""
        x, y = self.reproject(source, target.crs, *outline(bounds))
        placed = np.isfinite(x + y)
        if not placed.any():
            return None
        x, y = x[placed], y[placed]
        if target.degrees and np.ptp(x) < 359.9:
            middle = target.west + target.columns * target.dx / 2
            x = (x - middle + 180) % 360 + middle - 180
        return bounds_of(x, y)

    def cell_size(self, grid: Grid, near: Bounds) -> float:
        """The side in ground metres of a square as large as the grid's cells there."""
        x, y = np.array([(near[0] + near[2]) / 2]), np.array([(near[1] + near[3]) / 2])
        u, v = self.reproject(self.frame.crs, grid.crs, x + [0, 1, 0], y + [0, 0, 1])
        area = abs((u[1] - u[0]) * (v[2] - v[0]) - (u[2] - u[0]) * (v[1] - v[0]))
        return float(np.sqrt(grid.dx * grid.dy / area)) if area > 0 else np.inf

    def baked(self, grid: Grid, rasters_too: bool) -> Landscape:
        """With slow layers sampled once on a grid, for work that samples millions of times."""
        here = self.at(dict(zip("xy", grid.centres(), strict=True)))
        layers = dict(self.layers)
        for name, layer in layers.items():
            foreign = isinstance(layer, Raster) and layer.crs != self.frame.crs
            if not layer.grids or (rasters_too and foreign):
                layers[name] = Raster.standing_for(layer, grid, here[name])
        return replace(self, layers=layers)

    def portable(self, bounds: Bounds) -> Landscape:
        """Held in memory in the plane of the track, so that other processes can sample it."""
        plane = self.frame.crs

        def hold_in_memory(layer: Layer, most: int) -> Layer:
            if isinstance(layer, Series):
                return layer.with_rasters(
                    [hold_in_memory(one, most // len(layer.dates)) for one in layer.rasters]
                )
            if layer.grids and layer.crs == plane and layer.grids[0].size <= most:
                return layer
            grid = Grid.of_size(bounds, most // 4, plane)
            alone = replace(self, layers={layer.name: layer})
            return Raster.standing_for(layer, grid, alone.sample(layer.name, *grid.centres()))

        layers = {
            name: hold_in_memory(layer, _PORTABLE_CELLS) for name, layer in self.layers.items()
        }
        return Landscape(layers, Frame(plane), features=self.features, barriers=self.barriers)

    def only(self, columns: Iterable[str]) -> Landscape:
        """With just the layers that these columns read. Derived ones join them, by their names."""
        wanted: dict[str, Layer] = {}
        for column in columns:
            covariate = self.covariate(column)
            if covariate and covariate.wrapped:
                wanted[covariate.wrapped.name] = covariate.wrapped
            if column == CENTRE_COS and self.centre:
                wanted[CENTRE_DISTANCE] = self.centre
            recipe = self.recipe_of(without_start(column))
            if recipe and recipe.layer in self.layers:
                wanted[recipe.layer] = self.layers[recipe.layer]
        return replace(self, layers={k: v for k, v in self.layers.items() if k in wanted} | wanted)

    def require_overlap(self, x: Array, y: Array, time: Array) -> None:
        empty = list(self.layers)
        for most in (20, 20_000):  # a few fixes nearly always settle it
            some = slice(None, None, 1 + len(x) // most)
            here = self.at({"x": x[some], "y": y[some], "time": time[some]})
            empty = [name for name in empty if pd.isna(here[name]).all()]
        if empty:
            dated = any(isinstance(self.layers[name], Series) for name in empty)
            raise MoveHabError(
                f"The track and {listed(empty)} do not overlap: no fix has a value. Check the CRS "
                f"of the fixes and of the layer{', and the dates of the rasters' if dated else ''}."
            )


def _raise_absent(name: str) -> NoReturn:
    raise KeyError(name)


def distance_name(features: str) -> str:
    """Of the covariate that a layer of DISTANCE_TO gives."""
    return f"dist_{features}"


class Surroundings(Mapping[str, Array]):
    """Known columns, and whatever the landscape can add at their x, y and time (in seconds).

    These are the `Places` at which a covariate is evaluated.
    """

    def __init__(self, landscape: Landscape, known: Columns, crs: str, mirror: bool) -> None:
        self._landscape, self._known, self._crs = landscape, known, crs
        self.frame, self.mirror = landscape.frame, mirror
        self._values: dict[Covariate, Array] = {}
        self._cells: dict[Grid, Cells] = {}
        self._places: dict[tuple[str, str], tuple[Array, Array]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    def __getitem__(self, name: str) -> Array:
        if name in ("x", "y"):
            return self.end()["xy".index(name)]
        if name in self._known:
            return self._known[name]
        return self.values_of(self._landscape.covariate(name) or _raise_absent(name))

    def values_of(self, covariate: Covariate) -> Array:
        if covariate not in self._values:
            self._values[covariate] = covariate.evaluate(self)
        return self._values[covariate]

    def cells(self, grid: Grid) -> Cells:
        if grid not in self._cells:
            self._cells[grid] = Cells.of(grid, *self.end(grid.crs), self.mirror)
        return self._cells[grid]

    def end(self, crs: str = "") -> tuple[Array, Array]:
        return self._place(crs, "")

    def start(self, crs: str = "") -> tuple[Array, Array]:
        return self._place(crs, START if "x" + START in self._known else "")

    def time(self, at_end: bool = False) -> Array:
        name = "time_end" if at_end and "time_end" in self._known else "time"
        return self[name] if name in self._known else np.zeros(())

    def animal(self) -> Array:
        return self._known["animal"]

    def moved_to(self, x: Array, y: Array) -> Surroundings:
        return self._landscape.at({"x": x, "y": y, "time": self.time()}, mirror=self.mirror)

    def _place(self, crs: str, suffix: str) -> tuple[Array, Array]:
        crs = crs or self.frame.crs
        if (crs, suffix) not in self._places:
            x, y = self._known["x" + suffix], self._known["y" + suffix]
            reproject = self._landscape.reproject
            if crs != self._crs and self.mirror:  # moved tracks have a quick one of their own
                x, y = reproject(self._crs, crs, *np.broadcast_arrays(x, y))
            elif crs != self._crs:
                x, y = warp(reproject, self._crs, crs, x, y)
            self._places[crs, suffix] = x, y
        return self._places[crs, suffix]
