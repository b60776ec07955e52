"""Add a landscape's values to a table of points or steps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ..formats.schema import COVARIATES, DATE_INDEX, START
from ..landscape.covariates import Layer
from ..landscape.directions import component_name
from ..landscape.landscape import ALONG, CENTRE_COS, Landscape
from ..landscape.recipes import quoted
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Columns
from ..tracks import sun
from .design import resolve
from .formula import Factor, Term, formula_text, merge_terms, parse
from .table import Table, recorded_covariates

CLASS_NAME = "_name"  # suffix of the column beside a class's code
_SUN = ["hour", "night"]
_SUFFIXES = {"both": ("", START), "end": ("",), "start": (START,), "along": (ALONG,)}


def with_derived_layers(landscape: Landscape, formula: str) -> Landscape:
    """With the formula's derived covariates among the layers; its other terms are passed over."""
    values = [value for term in parse(formula) for value in term.values if value.recipe]
    terms = resolve([Term((Factor("linear", (v,)),)) for v in values], (), (), landscape.names)
    derived = {}
    for value in (term.values[0] for term in terms):
        covariate = landscape.covariate(value.name)
        if not isinstance(covariate, Layer) or (value.recipe and value.recipe.auto):
            raise MoveHabError(
                f"'{value.text(quote=False)[:200]}' is settled by the fit, and so cannot be a "
                "field. Give the tool that fits this term and its layer."
            )
        derived[value.name] = covariate
    return replace(landscape, layers=landscape.layers | derived)


def annotate(
    table: pd.DataFrame,
    places: Columns,
    landscape: Landscape,
    where: str,
    with_sun: bool,
    journal: Journal,
) -> pd.DataFrame:
    """`places` has x, y and any starts, unless the table has them."""
    if not (landscape.layers or with_sun):
        raise MoveHabError(
            "There is nothing to add. Give COVARIATES, another layer or a FORMULA, or tick SUN."
        )
    known = [
        name for name in ("x", "y", "time", "time_end") if name in table and name not in places
    ]
    known = [name for name in known if name in "xy" or table[name].dtype.kind == "M"]
    rows = Table.of(table[known].assign(**places))
    steps = "x_start" in rows
    start = START if steps else ""
    landscape.require_overlap(
        rows["x"], rows["y"], rows["time"] if "time" in rows else np.zeros(rows.count)
    )
    suffixes = _SUFFIXES[where] if steps else ("",)
    names = [name + suffix for name in landscape.layers for suffix in suffixes]
    suffixed = {name + suffix for name in landscape.layers for suffix in suffixes if suffix}
    if clashing := sorted(suffixed.union(_SUN if with_sun else ()) & set(landscape.layers)):
        raise MoveHabError(
            f"{listed(clashing)} would name both a layer and another of the new fields. Rename "
            "that layer."
        )
    if steps and landscape.centre is not None:
        names.append(CENTRE_COS)
    columns = landscape.columns(names + (_SUN if with_sun else []), rows, journal)
    if with_sun and landscape.frame.to_lonlat is not None:
        lon, lat = landscape.frame.to_lonlat(rows["x" + start], rows["y" + start])
        columns["sun_elevation"] = sun.elevation(lon, lat, rows["time"])
    for name in names:
        if missing := np.count_nonzero(pd.isna(columns[name])):
            journal.note(f"{missing:,} of {rows.count:,} rows have no value of '{name}'.")
    for name in names:
        layer = landscape.layers.get(name)
        if layer is not None and layer.categorical and layer.class_names:
            columns[name + CLASS_NAME] = pd.Series(columns[name]).map(layer.class_names).to_numpy()
    # Files ignore the case of names, so a collar's 'Elevation' would displace 'elevation'.
    added = {name.lower() for name in columns}
    if replaced := [name for name in table.columns if name.lower() in added]:
        journal.note(
            f"Fields of the same names were kept with the suffix _input: {', '.join(replaced)}."
        )
    if "time" in rows and (period := landscape.period(rows["time"])).any():
        columns[DATE_INDEX] = period
    terms = parse(recorded_covariates(table))
    if where != "start" or not steps:
        for name, layer in landscape.layers.items():
            column = quoted(name + suffixes[0])
            if layer.in_default_formula:
                terms += parse(f"factor({column})" if layer.categorical else column)
    table = table.drop(columns=[f"{name}_input" for name in replaced], errors="ignore")
    table = table.rename(columns={name: f"{name}_input" for name in replaced})
    return table.assign(**columns, **{COVARIATES: formula_text(merge_terms(terms))})


def without_covariates(table: pd.DataFrame, journal: Journal) -> pd.DataFrame:
    """Values at the used places must not be copied to the available ones."""
    names = {value.name for term in parse(recorded_covariates(table)) for value in term.values}
    if not names:
        return table
    journal.note(
        "The input's covariates were removed; add them to the sample, so that each place gets "
        "its own."
    )
    names |= {name[4:-1] for name in names if name == component_name("cos", name[4:-1])}
    stale = [name + suffix for name in names for suffix in ("", START, ALONG, CLASS_NAME)]
    return table.drop(columns=[*stale, CENTRE_COS, COVARIATES, DATE_INDEX], errors="ignore")


def class_names_in(columns: Columns, name: str) -> dict[float, str]:
    """The names that `annotate` wrote beside the codes of a column, if it wrote any."""
    if name + CLASS_NAME not in columns:
        return {}
    pairs = pd.DataFrame({"code": columns[name], "name": columns[name + CLASS_NAME]})
    pairs = pairs.dropna().drop_duplicates("code")
    return {float(code): str(text) for code, text in pairs.itertuples(index=False) if text}
