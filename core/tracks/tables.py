"""Tables that come ready made, and are checked before a workflow gets them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..runtime.errors import MoveHabError, listed
from .ground import Frame
from .steps import checked_steps
from .text import stripped
from .times import in_utc
from .track import Track

_FIX = ["animal", "time", "x", "y"]


@dataclass(frozen=True)
class Steps:
    """One row for each step, from (x_start, y_start) at `time` to (x, y) at `time_end`."""

    table: pd.DataFrame
    frame: Frame

    def __post_init__(self) -> None:
        checked_steps(self.table)


def checked_track(table: pd.DataFrame, frame: Frame) -> Track:
    """Fixes that are taken as clean, in any order. x and y are metres in the `frame`."""
    remedy = "Pass the table through read_track first."
    if lacking := [name for name in _FIX if name not in table]:
        raise MoveHabError(f"The track has no column {listed(lacking)}. {remedy}")
    if table.time.dtype.kind != "M" or not {table.x.dtype.kind, table.y.dtype.kind} <= set("fiu"):
        raise MoveHabError(f"The track's time must hold dates, and x and y numbers. {remedy}")
    table = table.reset_index(drop=True).astype({"x": float, "y": float})
    if table.empty or table[_FIX].isna().any(axis=None) or not np.isfinite(table.x + table.y).all():
        raise MoveHabError(f"The track is empty, or some fixes lack a value. {remedy}")
    fixes = table.assign(animal=stripped(table.animal), time=in_utc(table.time))
    animal, time = pd.factorize(fixes.animal, sort=True)[0], fixes.time.to_numpy()
    order = np.lexsort((time, animal))
    if ((np.diff(animal[order]) == 0) & (time[order][1:] == time[order][:-1])).any():
        raise MoveHabError(f"Some fixes of one animal share their time. {remedy}")
    fixes = fixes.iloc[order].reset_index(drop=True)
    return Track(fixes, fixes.iloc[:0].assign(reason=""), frame)
