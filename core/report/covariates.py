"""The parts of a report about the covariates themselves: their radii, and their values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..fitting.estimates import Z95
from ..inference.radii import ZONE, Radius
from ..selection.availability import COLLINEAR
from .charts import Plot, axes_named
from .effects import with_unit
from .page import Section

_PANELS = 12
_SHOWN_CORRELATION = 0.5


def _metres(radius: Radius, times: float = 1.0) -> str:
    estimate, lower, upper = (f"{value:,.10g}" for value in radius.rounded(times))
    return f"{estimate} m" + (
        "" if np.isnan(radius.lower) else f" (95 % interval {lower} to {upper} m)"
    )


def radius_findings(radii: Sequence[Radius]) -> list[str]:
    sentences = []
    for radius in radii:
        if not radius.clear and np.isfinite(radius.lower):
            sentences.append(
                f"{radius.term} has no clear effect at any radius from {radius.tried[0]:,.10g} to "
                f"{radius.tried[-1]:,.10g} m, so its radius is unknown."
            )
            continue
        text = f"The radius of {radius.term} is {_metres(radius)}"
        if radius.function == "decay":
            text = (
                f"The zone of influence of {radius.term}, at whose edge 5 % of the effect is left, "
                f"is {_metres(radius, ZONE)}; its radius is {_metres(radius)}"
            )
        sentences.append(f"{text}; {radius.caveat}." if radius.caveat else f"{text}.")
    return sentences


def radii_section(radii: Sequence[Radius]) -> Section:
    if not radii:
        return Section("Radii")
    table = pd.concat(
        pd.DataFrame({"term": radius.term, "radius_m": radius.tried, "deviance": radius.deviances})
        for radius in radii
    )
    labels = axes_named("Radius (m)", "Lack of fit (√deviance)")
    plot = Plot("radius_m", "root", labels, "term", reference=Z95, log_x=True, titled=True)
    caption = (
        "How much worse each radius fits than the best one. Those below the dashed line make up "
        "the 95 % interval."
    )
    return Section(
        "Radii", charts=plot.chart("radii", caption, table.assign(root=table.deviance**0.5))
    )


def covariates_section(tables: dict[str, pd.DataFrame], steps: bool) -> Section:
    if "availability" not in tables:
        return Section("Used and available")
    shares, pairs = tables["availability"], tables["correlations"]
    classes = set(shares.covariate[shares.level != ""])

    def labels(name: str) -> tuple[str, str]:
        return name if name in classes else with_unit(name), "Share of places"

    caption = (
        f"Each covariate where the {'steps ended' if steps else 'fixes lie'}, and at the "
        f"{'ends of their controls' if steps else 'available points'}. This is before the other "
        "terms are allowed for, so it may differ from the effects."
    )
    plot, charts = Plot("value", "share", labels, "covariate", "series", "level"), []
    page = pd.factorize(shares.covariate)[0] // _PANELS
    for number, (_, part) in enumerate(shares.groupby(page)):
        charts += plot.chart("availability" + (f"_{number + 1}" if number else ""), caption, part)
    text = []
    if len(pairs) and not (pairs.correlation.abs() >= COLLINEAR).any():
        text.append(
            f"No two covariates correlate by {COLLINEAR} or more among the available places."
        )
    shown = pairs[pairs.correlation.abs() >= _SHOWN_CORRELATION]
    return Section(
        "Used and available", text, charts, {"correlations": shown} if len(shown) else {}
    )
