"""Colours and class limits, the same in QGIS and in reports. All suit colour-blind readers."""

import numpy as np

from ..runtime.types import Array

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#F0E442")
RAMP = "viridis"
OUTLINES = ("#C1121F", "#000000", "#E69F00", "#CC79A7")  # seen on any part of the ramp
# Use is coloured against the map's average, on one scale for all maps: a weak effect looks weak.
_TIMES_AVERAGE = (0, 1 / 8, 1 / 4, 1 / 2, 0.8, 1.25, 2, 4, 8, 32, np.inf)
USE_LABELS = (
    "under 1/8 of the average",
    "1/8 to 1/4 of the average",
    "1/4 to 1/2 of the average",
    "1/2 to 4/5 of the average",
    "about the average",
    "1.25 to 2 times the average",
    "2 to 4 times the average",
    "4 to 8 times the average",
    "8 to 32 times the average",
    "over 32 times the average",
)
# A range is coloured by the contours of its use, and is clear beyond the widest.
_CONTOURS = (99, 95, 75, 50, 25)
RANGE_LABELS = ("hardly used", *(f"the busiest {percent} % of use" for percent in _CONTOURS))
# A change in percent is coloured from loss to gain, again on one scale for all maps.
_PERCENTS = (-100, -75, -50, -25, -10, 10, 25, 50, 100, 1e6)
CHANGE_LABELS = (
    "over 75 % lost",
    "50 to 75 % lost",
    "25 to 50 % lost",
    "10 to 25 % lost",
    "within 10 %",
    "10 to 25 % gained",
    "25 to 50 % gained",
    "50 to 100 % gained",
    "over 100 % gained",
)
# From ColorBrewer's RdBu.
CHANGE_COLOURS = (
    *("#b2182b", "#d6604d", "#f4a582", "#fddbc7", "#f7f7f7"),
    *("#d1e5f0", "#92c5de", "#4393c3", "#2166ac"),
)
CLASS_LABELS = {
    "use": USE_LABELS,
    "flow": USE_LABELS,
    "range": RANGE_LABELS,
    "change": CHANGE_LABELS,
}


def breaks(kind: str, values: Array) -> Array:
    """Ascending and finite. For the kinds in CLASS_LABELS, they bound its classes."""
    known = values[np.isfinite(values)]
    if kind == "change":
        return np.array(_PERCENTS, float)
    if kind in ("use", "flow"):
        average = float(known.mean()) if known.any() else 1.0
        top = max(float(known.max(initial=0)), 2 * _TIMES_AVERAGE[-2] * average)
        return np.minimum(np.multiply(_TIMES_AVERAGE, average), top)
    if kind == "range":
        ranked = np.sort(known[known > 0] if known.any() else np.ones(1))[::-1].astype(float)
        ranks = np.searchsorted(ranked.cumsum(), np.divide(_CONTOURS, 100) * ranked.sum())
        return np.r_[0, ranked[ranks] * (1 - 1e-6), 2 * ranked[0]]
    if kind in ("probability", "percentile", "flag") or known.size == 0:
        return np.linspace(0, 100 if kind == "percentile" else 1, 6)
    edges = np.unique(np.linspace(known.min(), known.max(), 6).astype(np.float32)).astype(float)
    return edges if len(edges) > 1 else np.array([edges[0], edges[0] + (abs(edges[0]) or 1)])


def pale(colour: str) -> str:
    """Mixed with white, as the ground for symbols of the full colour."""
    channels = (int(colour[at : at + 2], 16) for at in (1, 3, 5))
    return "#" + "".join(f"{round(0.4 * channel + 0.6 * 255):02x}" for channel in channels)
