"""Settings for home ranges."""

import re
from dataclasses import dataclass
from typing import Literal

from ..runtime.errors import MoveHabError
from .base import DEFAULT_SEED, Settings

RangeMethod = Literal["mcp", "kde", "extent", "akde", "locoh"]
_MOST_LEVELS = 20


@dataclass(frozen=True)
class HomeRange(Settings):
    levels: str = "50, 95"  # percentages of use
    periods: Literal["auto", "none"] = "auto"  # a range for each settled period, or one in all
    weighting: Literal["auto", "fixes"] = "auto"  # by time if sampling is uneven, or all alike
    detail: Literal["auto", "none"] = "auto"  # whether the map shows the places revisited
    location_error: Literal["auto", "none"] = "auto"
    error_field: str = ""
    seed: int = DEFAULT_SEED

    def percents(self) -> list[float]:
        """The levels, in ascending order."""
        try:
            percents = sorted({float(word) for word in re.findall(r"[^\s,;%]+", str(self.levels))})
        except ValueError:
            percents = []
        if not (0 < len(percents) <= _MOST_LEVELS and all(1 <= p <= 99.9 for p in percents)):
            raise MoveHabError(
                f"LEVELS is '{self.levels}'. List up to {_MOST_LEVELS} percentages from 1 to 99.9, "
                "such as 50, 95. A kernel density has no 100 % contour."
            )
        return percents
