"""Settings for core areas."""

from dataclasses import dataclass

from .base import Settings, setting
from .ranges import percentages


@dataclass(frozen=True)
class CoreAreas(Settings):
    percent: str = setting("50", "The share of use that a core holds, or several: '50, 95'.")
    min_area: float | None = setting(
        None, "Smaller patches and holes are removed. None: 1 % of the smallest core.", "km²"
    )
    band: int | None = setting(None, "None: each group's band, or else the first.", low=1)

    def __post_init__(self) -> None:
        if isinstance(self.percent, int | float):
            object.__setattr__(self, "percent", str(self.percent))
        super().__post_init__()

    def percents(self) -> list[float]:
        return percentages(self.percent, "PERCENT")
