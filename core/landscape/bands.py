"""One band of a raster, with what its file says of it."""

from dataclasses import dataclass

import numpy as np

from ..runtime import limits
from .rasters import Raster

_MOST_UNNAMED_CLASSES = 40  # a palette over more values than this is a colour ramp


@dataclass(frozen=True)
class Band:
    """`variable` and `date` come from a time axis. `number` is 0 unless it is the only label."""

    raster: Raster
    has_palette: bool
    variable: str = ""
    date: float | None = None
    number: int = 0

    def holds_classes(self) -> bool:
        """A mask of 0 and 1 gives the same fit either way, and stays as it was given."""
        raster = self.raster
        if not (raster.class_names or self.has_palette):
            return False
        codes = set(np.unique(raster.survey[np.isfinite(raster.survey)]).tolist())
        if codes <= {0, 1} or len(codes) > limits.LEVELS.most:
            return False
        named = len(codes & set(raster.class_names)) > len(codes) / 2
        return named or (self.has_palette and len(codes) <= _MOST_UNNAMED_CLASSES)
