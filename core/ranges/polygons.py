"""Home ranges: the polygons within which habitat counts as available."""

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from ..errors import MoveHabError, listed
from ..journal import Journal
from ..landscape.grid import Grid, bounds_of
from ..settings import Selection
from ..types import Array

Ranges = dict[str, shapely.Geometry]
_KDE_CELLS = 400**2
_NAMES = {
    "mcp": "minimum convex polygon",
    "kde": "kernel density isopleth",
    "extent": "bounding box",
}
_USUAL_PERCENT = {"mcp": 100.0, "kde": 95.0, "extent": 100.0}


def percent_of(settings: Selection) -> float:
    return settings.percent or _USUAL_PERCENT[settings.home_range]


def home_ranges(
    fixes: pd.DataFrame, settings: Selection, journal: Journal, clip: shapely.Geometry | None = None
) -> Ranges:
    percent = percent_of(settings)
    if not 0 < percent <= 100 or (settings.home_range == "kde" and percent > 99.9):
        raise MoveHabError(
            f"PERCENT is {percent:g}. Use a value above 0 and up to 100; a kernel density has no "
            "100 % isopleth, so use at most 99.9 with it."
        )
    outline = {"mcp": convex_polygon, "kde": isopleth, "extent": _extent}[settings.home_range]
    ranges: Ranges = {}
    left_out = []
    for animal, own in fixes.groupby("animal", sort=False):
        journal.tick(len(ranges) / 1e3)
        polygon = outline(own.x.to_numpy(), own.y.to_numpy(), percent)
        polygon = polygon.buffer(settings.buffer) if settings.buffer else polygon
        polygon = polygon if clip is None else _areas_of(polygon.intersection(clip))
        if polygon.area > 0:
            ranges[str(animal)] = polygon
        else:
            left_out.append(animal)
    if not ranges:
        raise MoveHabError(
            "No animal has a home range: that takes three fixes that are not on one line, within "
            "the clipping layer if there is one. Check ID_FIELD and the layers' CRS."
        )
    journal.method(
        f"Each animal's range was its {percent:g} % {_NAMES[settings.home_range]}"
        + f", buffered by {settings.buffer:g} m" * bool(settings.buffer)
        + ", clipped to a layer" * (clip is not None)
        + "."
    )
    if left_out:
        journal.warn(f"No home range, for lack of fixes that span an area: {listed(left_out)}.")
    return ranges


def _areas_of(geometry: shapely.Geometry) -> shapely.Geometry:
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


def convex_polygon(x: Array, y: Array, percent: float) -> shapely.Geometry:
    """The hull of the fixes nearest to their mean position."""
    spread = (x - x.mean()) ** 2 + (y - y.mean()) ** 2
    kept = np.column_stack([x, y])[spread <= np.quantile(spread, percent / 100)]
    return shapely.linestrings(np.vstack([kept, kept[:1]])).convex_hull


def _extent(x: Array, y: Array, percent: float) -> shapely.Geometry:
    return convex_polygon(x, y, percent).envelope


def isopleth(x: Array, y: Array, percent: float) -> shapely.Geometry:
    """The smallest area holding that share of a Gaussian kernel density (reference bandwidth)."""
    if len(x) < 3 or np.ptp(x) + np.ptp(y) == 0:
        return shapely.Polygon()
    bandwidth = np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2) * len(x) ** (-1 / 6)
    grid = Grid.of_size(bounds_of(x, y, 4.5 * bandwidth), _KDE_CELLS)
    counts = np.zeros((grid.rows, grid.columns))
    np.add.at(counts, tuple(axis.astype(int) for axis in grid.position(x, y)), 1)
    density = ndimage.gaussian_filter(counts, bandwidth / grid.dx, mode="constant", truncate=5)
    ranked = np.sort(density, axis=None)[::-1]
    level = ranked[np.searchsorted(ranked.cumsum(), percent / 100 * ranked.sum())]
    row, edge = np.nonzero(np.diff(density >= level, axis=1, prepend=False, append=False))
    # Whole-number corners, so that the strips of cells join without slivers.
    cells = shapely.union_all(shapely.box(edge[::2], row[::2], edge[1::2], row[::2] + 1))
    return shapely.transform(
        cells.simplify(0), lambda at: [grid.west, grid.north] + at * [grid.dx, -grid.dy]
    )


def given_ranges(
    fixes: pd.DataFrame, polygons: Array, owners: Array | None, journal: Journal
) -> Ranges:
    """The user's polygons: each animal's own if they name animals, else all of them for all."""
    polygons = shapely.make_valid(polygons)
    animals = fixes.animal.unique().tolist()
    if owners is None or not set(owners) & set(animals):
        ranges = dict.fromkeys(animals, _areas_of(shapely.union_all(polygons)))
    else:
        ranges = {name: _areas_of(shapely.union_all(polygons[owners == name])) for name in animals}
    ranges = {animal: polygon for animal, polygon in ranges.items() if polygon.area > 0}
    if not ranges:
        raise MoveHabError("The layer of available areas has no polygon. Check its filter.")
    journal.method("The available area was a given layer of polygons.")
    if without := [animal for animal in animals if animal not in ranges]:
        journal.warn(f"No polygon names {listed(without)}; left out.")
    return ranges
