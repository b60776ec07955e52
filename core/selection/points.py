"""Available points: an even cover of each animal's home range."""

import numpy as np
import pandas as pd
import shapely

from ..fitting.quasirandom import unit_square
from ..ranges.polygons import Ranges
from ..runtime import limits, spill
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
from ..runtime.types import Array
from ..settings import Points
from ..tracks.rows import rows_by_animal
from .sample import Sample

_USUAL_POINTS, _USUAL_RATIO = 20_000, 10
_MOST_USUAL_POINTS = 3_000_000  # for all animals: even points integrate a range long before that
_MOST_CANDIDATES = 20_000_000


def is_automatic(settings: Points) -> bool:
    return not (settings.n_available or settings.available_ratio or settings.available_density)


def _count(fixes: int, all_fixes: int, animals: int, area: float, settings: Points) -> int:
    asked = [
        settings.n_available or 0,
        (settings.available_ratio or 0) * fixes,
        (settings.available_density or 0) * area / 1e6,
    ]
    if np.count_nonzero(asked) > 1 or min(asked) < 0:
        raise MoveHabError(
            "Set only one of N_AVAILABLE, AVAILABLE_RATIO and AVAILABLE_DENSITY, above zero."
        )
    ratio = min(_USUAL_RATIO, _MOST_USUAL_POINTS / all_fixes)
    fewest = np.clip(_MOST_USUAL_POINTS / animals, _USUAL_POINTS / 10, _USUAL_POINTS)
    return int(np.ceil(max(asked) or max(fewest, ratio * fixes)))


def available_points(
    fixes: pd.DataFrame, ranges: Ranges, settings: Points, journal: Journal, more: int = 1
) -> Sample:
    """Each point borrows the time and the fields of a fix, in turn."""
    ranged = fixes.animal.isin(ranges)
    journal.drop((~ranged).sum(), "fixes", "their animal has no home range")
    fixes = spill.rows_at(fixes, np.flatnonzero(ranged))
    inside, x, y = np.zeros(len(fixes), bool), fixes.x.to_numpy(), fixes.y.to_numpy()
    for animal, members in rows_by_animal(fixes).items():
        # Fixes on the outline belong to the range, whatever rounding did to it.
        reach = ranges[animal].buffer(0.01, quad_segs=1)
        inside[members] = covered(reach, x[members], y[members])
    journal.drop((~inside).sum(), "fixes", "outside the area that counts as available")
    if not inside.any():
        raise MoveHabError(
            "No fix lies within the available area. Check the polygons and their CRS."
        )
    fixes = spill.rows_at(fixes, np.flatnonzero(inside)).reset_index(drop=True)
    groups = rows_by_animal(fixes)
    counts = {
        animal: more * _count(len(members), len(fixes), len(groups), ranges[animal].area, settings)
        for animal, members in groups.items()
    }
    limits.SAMPLE_ROWS.check(len(fixes) + sum(counts.values()))
    places = fixes[["x", "y"]].to_numpy().T

    def draw(animal: str) -> dict[str, Array]:
        journal.tick()
        members, rng = groups[animal], generator(settings.seed, "points", animal)
        points = points_within(ranges[animal], counts[animal], settings.layout, rng)
        count = points.shape[1]
        east, north = np.hstack([places[:, members], points])
        case = np.arange(len(members) + count) < len(members)
        # In runs, since a run of the even sequence is itself even.
        owner = np.append(
            members, members[np.arange(count) * len(members) // max(count, 1)]
        ).astype(np.int32)
        weight = np.where(case, 1.0, ranges[animal].area / max(count, 1))
        return {"case": case, "owner": owner, "x": east, "y": north, "weight": weight}

    parts = run_all(draw, groups)
    rows = {name: spill.joined([part.pop(name) for part in parts]) for name in list(parts[0])}
    owners = fixes.drop(columns=list(rows), errors="ignore")
    return Sample(rows, owners.assign(stratum=fixes.groupby("animal").ngroup() + 1), steps=False)


def covered(polygon: shapely.Geometry, x: Array, y: Array) -> Array:
    """Which points lie in the polygon. In a convex one they lie between two lines, which is far
    quicker to see."""
    hull = polygon.convex_hull
    if hull.geom_type != "Polygon" or not hull.equals(polygon):
        shapely.prepare(polygon)
        return shapely.intersects_xy(polygon, x, y)
    corners = shapely.get_coordinates(hull)
    inside = (x >= corners[:, 0].min()) & (x <= corners[:, 0].max())
    clockwise = corners[::-1] if hull.exterior.is_ccw else corners
    for way, within in ((1, np.less_equal), (-1, np.greater_equal)):  # the top, then the bottom
        edges = np.flatnonzero(way * np.diff(clockwise[:, 0]) > 0)
        line = np.unique(clockwise[np.append(edges, edges + 1)], axis=0)
        inside &= within(y, np.interp(x, *line.T))
    return inside


def points_within(
    polygon: shapely.Geometry, count: int, layout: str, rng: np.random.Generator
) -> Array:
    """(2, count) points; a regular grid has about so many, in random order."""
    shapely.prepare(polygon)
    if layout == "regular":
        spacing = np.sqrt(polygon.area / count)
        bounds = np.reshape(polygon.bounds, (2, 2)).T
        axes = [np.arange(low + spacing / 2, high, spacing) for low, high in bounds]
        limits.SAMPLE_ROWS.check(len(axes[0]) * len(axes[1]))
        points = np.reshape(np.meshgrid(*axes), (2, -1))
        return rng.permutation(points[:, shapely.contains_xy(polygon, *points)], axis=1)
    box = shapely.oriented_envelope(polygon)
    corner, one, _, other = shapely.get_coordinates(box)[:4, :, None]
    inside = np.empty((2, 0))
    candidates = int(1.05 * count * box.area / polygon.area) + 20
    if candidates > 10 * _MOST_CANDIDATES:
        raise MoveHabError(
            f"The available area fills only {polygon.area / box.area:.3%} of its bounds. Buffer "
            "it, or ask for fewer available points."
        )
    candidates = min(candidates, _MOST_CANDIDATES)
    while inside.shape[1] < count:
        u, v = unit_square(candidates, rng) if layout == "even" else rng.random((2, candidates))
        points = corner + u * (one - corner) + v * (other - corner)
        inside = np.hstack([inside, points.compress(covered(polygon, *points), axis=1)])
    return inside[:, :count]
