"""Values that stand for NoData although the raster does not say so."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import binary_fill_holes

from ..runtime.types import Array

# Hardly ever measurements, so they count even in a raster that declares another value.
USUAL_MARKS = (-9999, -9999.9, -32767, -32768, -99999, -999999, -(2**31), -(2**31) + 1, 1e20)
# Ordinary numbers too, so they must lie well away from the rest.
_POSSIBLE_MARKS = (
    *(-99, -99.9, -99.99, -128, -999, -999.9, -999.99, -3000, -8888),
    *(254, 255, 999, 9999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1),
)
_MANY_VALUES = 20


def holds(values: Array, mark: float) -> Array:
    return values == values.dtype.type(mark)


def marks_of(survey: Array, declared: bool, categorical: bool) -> list[float]:
    """The marks that would be out of place among these floats, whether they occur or not."""
    candidates = [*USUAL_MARKS] if declared else [*USUAL_MARKS, *_POSSIBLE_MARKS]
    values = survey[np.isfinite(survey)]
    values = values[~np.isin(values, np.array(candidates, values.dtype))]
    distinct = np.unique(values).astype(float)
    if len(distinct) < 2:  # such as a mask of 0 and 255
        return [*USUAL_MARKS]
    if categorical:
        return [mark for mark in candidates if mark < 0 or mark == 255 or mark >= 9999]
    strays = [] if declared else _strays(survey, distinct)
    low, high = distinct[~np.isin(distinct, strays)][[0, -1]]
    # Resampling smears a mark into its neighbours, so the usual ones are judged by the bulk.
    inner_low, inner_high = np.quantile(values, [0.1, 0.9])

    def is_apart(mark: float) -> bool:
        if mark in USUAL_MARKS and not low < mark < high:
            return max(inner_low - mark, mark - inner_high) > 0.25 * (inner_high - inner_low)
        # Far below zero, in a raster whose values go nowhere near it: -99 among elevations.
        return max(low - mark, mark - high) > high - low or mark < 2 * min(low, 0)

    return [*strays, *filter(is_apart, candidates)]


def _strays(survey: Array, distinct: Array) -> list[float]:
    """Any repeated value that is absurdly far out, and the zeros that a warp leaves around."""
    if len(distinct) < _MANY_VALUES:
        return []
    strays = []
    for extreme, nearest, farthest in (distinct[[0, 1, -2]], distinct[[-1, -2, 1]]):
        gaps = abs(extreme - nearest) / abs(nearest - farthest)
        marked = holds(survey, extreme)
        absurd = gaps > (1 if extreme < 0 <= nearest else 20) and marked.sum() > 1
        if (gaps > 1 and _is_collar(marked)) if extreme == 0 else absurd:
            strays.append(float(extreme))
    return strays


def _is_collar(marked: Array) -> bool:
    """Whether these cells lie around the others, rather than among them."""
    corners = marked[[0, 0, -1, -1], [0, -1, 0, -1]]
    return bool(corners.sum() >= 2 and (binary_fill_holes(~marked) & marked).mean() < 0.001)
