"""What the correction for location error did, beside the uncorrected estimates."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from ..tracks.rows import records
from .charts import Plot, axes_named
from .page import Page, Section, number

TABLE = "location_error"
DRAWN_STEPS = (
    "The observed steps and turns are those of one drawn track, since the smoothed track's are "
    "too short and straight."
)
_MOST_NAMED = 4


def with_correction(page: Page, table: pd.DataFrame | None) -> Page:
    """`table` has each habitat term twice, by its `fit`: corrected and uncorrected."""
    if table is None:
        return page
    corrected, plain = (table[table.fit == name] for name in ("corrected", "uncorrected"))
    sides = corrected.assign(uncorrected=plain.estimate.to_numpy())
    sides = sides.dropna(subset="estimate")
    changes = [
        f"{row.term} from {number(row.uncorrected)} to {number(row.estimate)}"
        for row in records(sides.head(_MOST_NAMED))
    ]
    if len(sides) > _MOST_NAMED:
        changes.append(f"and {len(sides) - _MOST_NAMED} more")
    finding = "Location error weakens habitat effects, so they were corrected for it"
    finding += f": {', '.join(changes)}." if changes else "."
    text = (
        "The uncorrected estimates are the mean over the drawn tracks, which is what turning "
        "CORRECT_ATTENUATION off gives. The habitat effects in all other tables, curves and maps "
        "are corrected, except those of single animals; step lengths and turns are not. The "
        "information kept is 1 if the error hides none of an effect."
    )
    labels = axes_named("", "Coefficient")
    chart = Plot("", "estimate", labels, "term", "", "fit", 0, titled=True).chart(
        "attenuation",
        "Each habitat effect before and after the correction, with 95 % intervals.",
        table.dropna(subset="estimate").drop(columns="information_kept"),
    )
    section = Section("Location error", [text], chart, {TABLE: table})
    after = 1 + [part.title for part in page.sections].index("Coefficients")
    sections = [*page.sections[:after], section, *page.sections[after:]]
    return replace(page, summary=[*page.summary, finding], sections=sections)
