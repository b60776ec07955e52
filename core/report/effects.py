"""The parts of a report that all models share: effect curves and the table of estimates."""

from __future__ import annotations

import re
import zlib

import numpy as np
import pandas as pd

from ..landscape.recipe_reader import recipe_named
from ..landscape.recipes import FUNCTIONS, OF_TRACKS
from ..runtime.types import Array
from ..tracks.rows import split_by
from .charts import OBSERVED, Chart, Plot

_QUANTITIES = {
    "log_rss": (
        "Log relative selection strength",
        "Log-RSS: how much more likely a place is to be chosen than one with the typical value "
        "or the reference class, all else equal; 0.69 means twice as likely.",
    ),
    "mean_step_m": ("Mean step (m per interval)", "Speed before selection, by what modifies it."),
    "directionality": ("Mean cosine of the turn", "Directionality: 1 is straight on, 0 any way."),
    "stationary_probability": (
        "Stationary probability",
        "The share of its time that an animal would spend in each state at this value.",
    ),
    "transition_probability": ("Probability per step", "The chance of each switch of state."),
}


def with_unit(name: str) -> str:
    if name == "hour":
        return "Hour (UTC)"
    if name in ("night", "centre_cos", "solar_hour", "day_of_year"):
        return name
    if name in OF_TRACKS:
        return f"{name} ({OF_TRACKS[name][1]})"
    if (recipe := recipe_named(name)) and (unit := FUNCTIONS[recipe.function].unit):
        return f"{name} ({unit})"
    metres = re.search(r"^dist_|_distance|_length(\.mean|\.sd|\.scale)?$", name)
    return f"{name} ({'m' if metres else 'its own units'})"


def curve_charts(curves: pd.DataFrame, label: str = "", caption: str = "") -> list[Chart]:
    charts = []
    for number, (quantity, rows) in enumerate(split_by(curves, "quantity")):
        title, text = _QUANTITIES.get(quantity, (with_unit(quantity), f"{quantity} in each state."))
        if quantity == "transition_probability":
            rows = rows[[len(set(pair.split(" → "))) > 1 for pair in rows.series]]
        classes = set(rows.covariate[rows.level != ""])

        def labels(
            name: str, up: str = label or title, classes: set[str] = classes
        ) -> tuple[str, str]:
            return f"{name} (class)" if name in classes else with_unit(name), up

        zero = 0.0 if quantity == "log_rss" else None
        plot = Plot("value", "estimate", labels, "covariate", "series", "level", zero)
        name = quantity if quantity in _QUANTITIES else f"parameter_{number + 1}"
        shown = rows[~rows.covariate.isin(["x", "y"])]
        bands = " Bands and bars are 95 % intervals." if (shown.upper > shown.lower).any() else ""
        charts += plot.chart(name, f"{caption or text}{bands}", shown)
    return charts


def p_value(p: float) -> str:
    if 0.0495 <= p < 0.05:  # rounded, it would contradict the verdict beside it
        return "p < 0.05"
    return "no p-value" if np.isnan(p) else "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def step_edges(lengths: Array) -> Array:
    """Even on a log scale, since steps span orders of magnitude."""
    low, high = np.quantile(lengths[lengths > 0], [0.003, 0.999])
    return np.geomspace(low, high * 1.001, 31)


TURN_EDGES = np.linspace(-np.pi, np.pi, 25)


def distribution_charts(
    name: str, values: Array, edges: Array, fitted: dict[str, Array], caption: str
) -> list[Chart]:
    """`fitted` holds each curve's share of all values in each bin."""
    values, logged = values[np.isfinite(values)], name == "step_length"
    middles = np.sqrt(edges[1:] * edges[:-1]) if logged else (edges[1:] + edges[:-1]) / 2
    shares = {OBSERVED: np.histogram(values, edges)[0] / len(values), **fitted}
    table = pd.concat(
        pd.DataFrame({"stream": name, "series": series, "value": middles, "share": heights})
        for series, heights in shares.items()
    )
    across = {
        "step_length": "Step length (m)",
        "turn_angle": "Turning angle (radians; left is positive)",
    }
    labels = across.get(name, with_unit(name)), "Share of steps"
    plot = Plot("value", "share", lambda _: labels, series="series", log_x=logged)
    file = name if name in across else f"stream_{zlib.crc32(name.encode()):08x}"
    return plot.chart(file, caption, table)
