"""Fields for home ranges."""

from __future__ import annotations

from functools import partial

from ...core.settings import Selection
from ..parameters import (
    Source,
    setting,
    source,
)

selection = partial(setting, Selection)
RANGE = [
    selection(
        "HOME_RANGE",
        "Home range",
        "Minimum convex polygon, kernel density isopleth or bounding box, for each animal.",
    ),
    selection(
        "PERCENT",
        "Percentage of the home range",
        "Empty: 100, or 95 for a kernel density.",
        high=100,
    ),
    selection("BUFFER", "Buffer (metres)", "Widens the home range."),
    source(
        "CLIP",
        "Clip to",
        "Polygons, such as land or sea, to which the home range is cut.",
        Source.VectorPolygon,
    ),
]
