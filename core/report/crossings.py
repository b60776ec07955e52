"""The part of a step model's report that concerns roads and fences."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..fitting.estimates import Estimate
from . import effects
from .page import Section, number


def crossing_finding(row: Estimate) -> str:
    """The coefficient of a crosses() term as odds, in plain words."""
    odds, lower, upper = (number(value) for value in np.exp([row.estimate, row.lower, row.upper]))
    if np.isnan(row.upper):
        return f"{row.term}: the odds are {odds}; there is no interval, because {row.note}."
    p, doubt = effects.p_value(row.p), "" if row.p < 0.05 else ", which may be chance"
    if np.isnan(row.lower):
        return (
            f"{row.term}: no step crossed{doubt}. A step across is at most {upper} times as likely "
            f"as a like step that stays on one side ({p})."
        )
    return (
        f"{row.term}: a step across is {odds} times as likely as a like step that stays on one "
        f"side{doubt} (95 % interval {lower} to {upper}, {p})."
    )


def crossings_section(tables: dict[str, pd.DataFrame]) -> Section:
    if "crossings" not in tables:
        return Section("Crossings")
    text = (
        "A step crosses if the straight line between its fixes does. Expected crossings are those "
        "of animals that start each step where these did and select habitat alike, but ignore the "
        "lines. Odds below 1 mean that the lines hold animals back. The output CROSSINGS shows "
        "where they crossed."
    )
    return Section("Crossings", [text], tables={"crossings": tables["crossings"]})
