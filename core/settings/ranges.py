"""Settings for home ranges."""

import re
from dataclasses import dataclass
from typing import Literal

from ..runtime.errors import MoveHabError
from .base import Seeded, setting

_MOST_LEVELS = 20


@dataclass(frozen=True)
class HomeRange(Seeded):
    levels: str = setting("50, 95", "The percentages of use that get a contour.")
    periods: Literal["auto", "segments", "none"] = setting(
        "auto", "A range for each settled period, for each whole range segment, or one in all."
    )
    weighting: Literal["auto", "fixes"] = setting(
        "auto", "By time where sampling is uneven, or all fixes alike."
    )
    detail: Literal["auto", "none"] = setting(
        "auto", "Whether the map shows the places that the animal returns to."
    )
    location_error: Literal["auto", "none"] = setting(
        "auto", "Whether stated errors of the fixes are modelled."
    )
    error_field: str = setting("", "The column of location errors, as SDs in metres.")

    def percents(self) -> list[float]:
        return percentages(self.levels, "LEVELS")


def percentages(text: str, name: str) -> list[float]:
    """The levels of some contours, in ascending order."""
    try:
        percents = sorted({float(word) for word in re.findall(r"[^\s,;%]+", text)})
    except ValueError:
        percents = []
    if not (0 < len(percents) <= _MOST_LEVELS and all(1 <= p <= 99.9 for p in percents)):
        raise MoveHabError(
            f"{name} is '{text[:80]}'. List up to {_MOST_LEVELS} percentages from 1 to 99.9, such "
            "as 50, 95. Use has no 100 % contour."
        )
    return percents
