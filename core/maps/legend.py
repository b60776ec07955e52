"""Colours and class limits, the same in QGIS and in reports. All suit colour-blind readers."""

import numpy as np

from ..runtime.types import Array

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#F0E442")
RAMP = "viridis"
_USE_QUANTILES = (0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 1)


def breaks(kind: str, values: Array) -> Array:
    """Ascending. Use is so skewed that even steps would show one colour, so it gets quantiles."""
    known = values[np.isfinite(values)]
    if kind in ("probability", "percentile", "flag") or known.size == 0:
        return np.linspace(0, 100 if kind == "percentile" else 1, 6)
    if kind == "use":
        edges = np.quantile(known[known > 0] if known.any() else known, _USE_QUANTILES)
        edges[0] = known.min()
    else:
        edges = np.linspace(known.min(), known.max(), 6)
    edges = np.unique(edges.astype(np.float32)).astype(float)
    return edges if len(edges) > 1 else np.array([edges[0], edges[0] + (abs(edges[0]) or 1)])
