"""Steps that an earlier tool built."""

from dataclasses import dataclass

import pandas as pd

from .ground import Frame
from .steps import checked_steps


@dataclass(frozen=True)
class Steps:
    """One row for each step, from (x_start, y_start) at `time` to (x, y) at `time_end`."""

    table: pd.DataFrame
    frame: Frame

    def __post_init__(self) -> None:
        checked_steps(self.table)
