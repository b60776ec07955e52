"""The nearest place on any of many segments, exactly, for millions of points."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..runtime.parallel import run_all
from ..runtime.types import Array, Bounds
from .lines import segments_of

_FEWEST_PIECES, _MOST_PIECES = 2000, 1_000_000
_NEIGHBOURS = 4, 32  # vertices that are looked at first, and where that leaves a doubt
_BATCH = 100_000  # points times neighbours


def point_tree(points: Array) -> KDTree:
    """Without compact nodes, a search from far off a line is several times as quick."""
    return KDTree(points, 32, compact_nodes=False, balanced_tree=False)


class Segments:
    """Lines cut into short pieces, and points. A tree of the vertices proposes the nearest piece.

    A piece of length L at distance d has an end within sqrt(d² + L²/4), so an answer is certain
    once the search has gone that far.
    """

    def __init__(self, geometries: Array) -> None:
        self._geometries = geometries
        lengths = np.abs(np.subtract(*segments_of(geometries)))
        self._longest = 0.0
        if total := lengths.sum():
            usual = np.median(lengths)
            self._longest = np.clip(usual, total / _MOST_PIECES, total / _FEWEST_PIECES)
            geometries = shapely.segmentize(geometries, self._longest)
        vertices, line = shapely.get_coordinates(geometries, return_index=True)
        self._tree, self._vertices = point_tree(vertices), vertices @ [1, 1j]
        # From each vertex to the next of its line; the row before the first is the last, and 0.
        self._onwards = np.append(np.diff(self._vertices) * (line[:-1] == line[1:]), 0)

    @cached_property
    def _boxes(self) -> shapely.STRtree:
        ends = np.column_stack(segments_of(self._geometries))
        others = self._geometries[shapely.length(self._geometries) == 0]
        return shapely.STRtree(np.append(shapely.linestrings(ends.real, ends.imag), others))

    def nearest(self, places: Array) -> Array:
        """Both are (points,), as x + iy."""
        nearest = np.empty_like(places)
        doubted = np.arange(len(places))

        def settle(count: int, some: Array) -> Array:
            """Those of these places whose nearest is still in doubt."""
            nearest[some], certain = self._among(places[some], count)
            return some[~certain]

        for count in _NEIGHBOURS if self._longest else (1,):
            if len(doubted):
                batches = np.array_split(doubted, 1 + len(doubted) * count // _BATCH)
                doubted = np.concatenate(run_all(partial(settle, count), batches))
        if len(doubted):
            points = shapely.points(places[doubted].real, places[doubted].imag)
            links = shapely.shortest_line(
                points, self._boxes.geometries[self._boxes.nearest(points)]
            )
            nearest[doubted] = shapely.get_coordinates(links)[1::2] @ [1, 1j]
        return nearest

    def _among(self, places: Array, count: int) -> tuple[Array, Array]:
        """The best on the pieces at so many nearest vertices, and whether none can be better."""
        metres, vertex = self._tree.query(np.column_stack([places.real, places.imag]), count)
        if not self._longest:
            return self._vertices[vertex], np.ones(len(places), bool)
        first = np.hstack([vertex, vertex - 1])
        start, onwards = self._vertices[first] - places[:, None], self._onwards[first]
        squared = np.maximum(onwards.real**2 + onwards.imag**2, 1e-300)
        share = -(start.real * onwards.real + start.imag * onwards.imag) / squared
        ways = start + share.clip(0, 1) * onwards
        way = ways[np.arange(len(places)), (ways.real**2 + ways.imag**2).argmin(axis=1)]
        return places + way, metres[:, -1] ** 2 >= np.abs(way) ** 2 + self._longest**2 / 4

    def outline(self, bounds: Bounds, spacing: float) -> Array:
        """(2, points) along all that lies within the bounds, at most so far apart."""
        pieces = self._boxes.geometries[self._boxes.query(shapely.box(*bounds))]
        long = shapely.length(pieces) > 100 * spacing
        pieces[long] = shapely.clip_by_rect(pieces[long], *bounds)
        return shapely.get_coordinates(shapely.segmentize(pieces, spacing)).T
