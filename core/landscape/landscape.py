"""One landscape, sampled alike by fitting, mapping and simulation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..design.table import COVARIATES, Table
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array, Bounds, Columns
from ..tracks import sun
from ..tracks.fixes import RESERVED
from ..tracks.ground import Frame
from ..tracks.steps import START
from .grid import Grid, bounds_of, outline
from .rasters import Layer, Raster
from .series import Series
from .vectors import Distance

Reproject = Callable[[str, str, Array, Array], tuple[Array, Array]]  # from, to, x, y
CENTRE_DISTANCE, CENTRE_COS = "centre_distance", "centre_cos"
ALONG = "_along"  # suffix of a column that holds the mean over a step's straight line
TAKEN = (*RESERVED, "step_length", "turn_angle", "time_end", COVARIATES)
_ALONG_POINTS = 20
_PORTABLE_CELLS = 9_000_000
_PIECE = 250_000  # points sampled at once, which bounds the memory


def _same_plane(source: str, target: str, x: Array, y: Array) -> tuple[Array, Array]:
    return x, y


@dataclass(frozen=True)
class Landscape:
    layers: dict[str, Layer] = field(default_factory=dict)
    frame: Frame = field(default_factory=Frame)
    reproject: Reproject = _same_plane
    centre: Distance | None = None

    @classmethod
    def of(
        cls,
        layers: Iterable[Layer],
        frame: Frame | None = None,
        reproject: Reproject = _same_plane,
        centre: Distance | None = None,
    ) -> Landscape:
        named: dict[str, Layer] = {}
        for layer in [*layers, *([centre] if centre else [])]:
            if layer.name in named or layer.name in TAKEN:
                raise MoveHabError(
                    f"The name '{layer.name}' is given to two covariates, or is one of MoveHab's "
                    "own. Rename the layer, or choose it only once."
                )
            named[layer.name] = layer
        return cls(named, frame or Frame(), reproject, centre)

    @property
    def categorical(self) -> set[str]:
        return {name for name, layer in self.layers.items() if layer.categorical}

    def layer_of(self, column: str) -> str | None:
        """The layer behind a column, which may hold its value at a step's start or along it."""
        for name in (column, column.removesuffix(START), column.removesuffix(ALONG)):
            if name in self.layers:
                return name
        return CENTRE_DISTANCE if column == CENTRE_COS and self.centre else None

    def provides(self, column: str) -> bool:
        return self.layer_of(column) is not None or column in sun.CLOCK_VARIABLES

    def sample(self, name: str, x: Array, y: Array, time: Array | float = 0.0) -> Array:
        return self.at({"x": x, "y": y, "time": np.asarray(time)})[name]

    def at(self, known: Columns, crs: str | None = None, mirror: bool = False) -> Surroundings:
        return Surroundings(self, known, self.frame.crs if crs is None else crs, mirror)

    def columns(self, names: Iterable[str], places: Table, journal: Journal) -> dict[str, Array]:
        """The named columns for a long table of places, with x, y, time and perhaps starts."""
        names, count = list(names), places.count

        def piece(first: int) -> list[Array]:
            journal.tick(first / max(count, 1))
            here = self.at(places.part(slice(first, first + _PIECE)))
            return [here[name] for name in names]

        pieces = run_all(piece, range(0, max(count, 1), _PIECE)) if names else []
        return {name: np.concatenate([values.pop(0) for values in pieces]) for name in names}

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

        def held(layer: Layer, most: int) -> Layer:
            if isinstance(layer, Series):
                return layer.with_rasters(
                    [held(one, most // len(layer.dates)) for one in layer.rasters]
                )
            if layer.grids and layer.crs == plane and layer.grids[0].size <= most:
                return layer
            grid = Grid.of_size(bounds, most // 4, plane)
            alone = replace(self, layers={layer.name: layer})
            return Raster.standing_for(layer, grid, alone.sample(layer.name, *grid.centres()))

        layers = {name: held(layer, _PORTABLE_CELLS) for name, layer in self.layers.items()}
        return Landscape(layers, Frame(plane))

    def only(self, columns: Iterable[str]) -> Landscape:
        wanted = {self.layer_of(column) for column in columns}
        return replace(self, layers={k: v for k, v in self.layers.items() if k in wanted})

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


class Surroundings(Mapping[str, Array]):
    """Known columns, and whatever the landscape can add at their x, y and time (in seconds)."""

    def __init__(self, landscape: Landscape, known: Columns, crs: str, mirror: bool) -> None:
        self._landscape, self._known, self._crs, self._mirror = landscape, known, crs, mirror
        self._found: dict[str, Array] = {}
        self._places: dict[tuple[str, str], tuple[Array, Array]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    def __getitem__(self, name: str) -> Array:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _place(self, crs: str, suffix: str = "") -> tuple[Array, Array]:
        landscape = self._landscape
        crs = crs or landscape.frame.crs
        if (crs, suffix) not in self._places:
            x, y = self._known["x" + suffix], self._known["y" + suffix]
            if crs != self._crs:
                x, y = landscape.reproject(self._crs, crs, *np.broadcast_arrays(x, y))
            self._places[crs, suffix] = x, y
        return self._places[crs, suffix]

    def _find(self, name: str) -> Array:
        landscape, known = self._landscape, self._known
        if name in ("x", "y"):
            return self._place("")["xy".index(name)]
        if name in known:
            return known[name]
        time = known.get("time", np.zeros(()))
        source = landscape.layer_of(name)
        if source is None:
            if name not in sun.CLOCK_VARIABLES:
                raise KeyError(name)
            x, y = self._place("", START if "x_start" in known else "")
            return sun.clock_variable(name, x, y, time, landscape.frame)
        layer = landscape.layers[source]
        if name == source:
            return layer.sample(*self._place(layer.crs), known.get("time_end", time), self._mirror)
        if name == source + START:
            return layer.sample(*self._place(layer.crs, START), time, self._mirror)
        (x1, y1), (x2, y2) = self._place("", START), self._place("")
        if name == CENTRE_COS and landscape.centre:
            return np.cos(np.arctan2(y2 - y1, x2 - x1) - landscape.centre.direction(x1, y1))
        if layer.categorical:
            raise MoveHabError(
                f"Classes cannot be averaged along a step. Make '{source}' a raster of 0 and 1 "
                "for the class of interest, and give it as a continuous covariate."
            )
        total = np.zeros(())
        for share in (np.arange(_ALONG_POINTS) + 0.5) / _ALONG_POINTS:
            x, y = x1 + share * (x2 - x1), y1 + share * (y2 - y1)
            total = total + landscape.sample(source, x, y, time)
        return total / _ALONG_POINTS
