"""Fields for home ranges."""

from __future__ import annotations

from functools import partial

from ...core.settings import Selection
from .parameters import Source, layers, setting, source

selection = partial(setting, Selection)
CLIP = source(
    "CLIP",
    "Clip to",
    "Polygons, such as land or sea, to which the home range is cut.",
    Source.VectorPolygon,
)
BARRIERS = layers(
    "BARRIERS",
    "Barriers",
    "Lines that no step crosses, such as fences, and polygons that none enters, such as lakes.",
    Source.VectorAnyGeometry,
)
RANGE = [
    selection(
        "HOME_RANGE",
        "Home range",
        "For each animal: mcp is the minimum convex polygon, kde a plain kernel density, extent "
        "the bounding box, akde the autocorrelated kernel density, and locoh local convex hulls.",
    ),
    selection(
        "PERCENT",
        "Percentage of the home range",
        "Empty: 100, or 95 for kde, akde and locoh.",
    ),
    selection("BUFFER", "Buffer (metres)", "Widens the home range."),
    CLIP,
]
