"""A clean track: usable fixes in ground metres, ordered by animal and time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import MoveHabError
from ..journal import Journal
from ..settings import Filters
from ..types import Array
from . import ground
from .filters import apply_filters
from .fixes import reject
from .ground import Frame

# From the input's coordinates to a plane in ground metres.
Placement = Callable[[Array, Array], tuple[Frame, Array, Array]]


@dataclass(frozen=True)
class Track:
    """`fixes` has animal, time, x, y and the user's columns.

    `rejected` has the same and a `reason`, with x and y still as the input had them.
    """

    fixes: pd.DataFrame
    rejected: pd.DataFrame
    frame: Frame


def can_be_degrees(fixes: pd.DataFrame) -> bool:
    """Whether nearly all positions are valid longitudes and latitudes."""
    placed = fixes[(fixes.reason == "") & ((fixes.x != 0) | (fixes.y != 0))]
    return placed.empty or bool(_within_degrees(placed).mean() >= 0.9)


def _within_degrees(fixes: pd.DataFrame) -> pd.Series:
    return fixes.x.between(-360, 360) & fixes.y.between(-90, 90)


def clean(
    fixes: pd.DataFrame,
    journal: Journal,
    place: Placement | None = None,
    degrees: bool = False,
    filters: Filters | None = None,
) -> Track:
    """Part the rows of `read_fixes` into kept and rejected. Without `place`, x, y are metres."""
    fixes = fixes.copy()
    _reject_origin(fixes, degrees)
    if degrees:
        reject(fixes, ~_within_degrees(fixes), "impossible coordinates")
    _reject_duplicates(fixes)
    kept = _kept(fixes).sort_values(["animal", "time"], kind="stable")
    frame = Frame()
    if place is not None:
        frame, x, y = place(kept.x.to_numpy(), kept.y.to_numpy())
        kept = kept.assign(x=x, y=y)
        reject(kept, ~np.isfinite(x + y), "impossible coordinates")
    journal.tick(0.7)
    apply_filters(kept, filters or Filters(), frame)
    fixes.loc[kept.index, "reason"] = kept.reason
    kept = _kept(kept).drop(columns="reason").reset_index(drop=True)
    rejected, animals = fixes[fixes.reason != ""], kept.animal.nunique()
    journal.data(
        f"Of {len(fixes):,} rows, {len(kept):,} were usable fixes of {animals:,} "
        f"animal{'s' * (animals > 1)}, from {kept.time.min():%Y-%m-%d} to "
        f"{kept.time.max():%Y-%m-%d}."
    )
    for reason, count in rejected.reason.value_counts(sort=False).items():
        journal.drop(count, "rows", str(reason))
    if frame.scale_error > ground.MOST_SCALE_ERROR:
        journal.note(
            f"The fixes span so much of the globe that a flat map is up to {frame.scale_error:.0%} "
            "off. Steps were measured on the ellipsoid; areas are true."
        )
    return Track(kept, rejected, frame)


def _kept(fixes: pd.DataFrame) -> pd.DataFrame:
    kept = fixes[fixes.reason == ""]
    if kept.empty:
        causes = ", ".join(f"{n:,} {why}" for why, n in fixes.reason.value_counts().items())
        raise MoveHabError(f"No usable fix is left ({causes}). Check the fields and filters.")
    return kept


def _reject_origin(fixes: pd.DataFrame, degrees: bool) -> None:
    origin = (fixes.x == 0) & (fixes.y == 0)
    others = fixes.loc[(fixes.reason == "") & ~origin, ["x", "y"]]
    # A projection may be centred on the study area; then 0,0 is a place like any other.
    if origin.any() and not degrees and len(others):
        reach = np.hypot(*np.ptp(others.to_numpy(), axis=0))
        if np.hypot(others.x, others.y).min() <= reach:
            return
    reject(fixes, origin, "failed fix at 0,0")


def _reject_duplicates(fixes: pd.DataFrame) -> None:
    usable = fixes.loc[fixes.reason == "", ["animal", "time", "x", "y"]]
    repeats = usable.duplicated()
    conflicts = usable.duplicated(["animal", "time"]) & ~repeats
    if conflicts.sum() > max(10, 0.3 * len(usable)):
        first = usable[conflicts].iloc[0]
        raise MoveHabError(
            f"{conflicts.sum():,} of {len(usable):,} fixes share their time with a fix of the same "
            f"animal elsewhere, such as '{first.animal}' at {first.time}. Check that ID_FIELD "
            "tells the animals apart and that TIME_FIELD has not lost its minutes or seconds."
        )
    reject(fixes, fixes.index.isin(usable.index[repeats]), "duplicate (exact repeat)")
    reject(
        fixes,
        fixes.index.isin(usable.index[conflicts]),
        "duplicate time (conflict with an earlier row's position)",
    )
