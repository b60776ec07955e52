"""The covariates themselves: their used against their available values, and collinear pairs."""

from __future__ import annotations

from itertools import chain, combinations

import numpy as np
import pandas as pd

from ..design.classes import is_level
from ..design.design import Design
from ..design.table import Table
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array, Columns
from .model import MOVEMENT
from .sample import Sample
from .thinning import fewer_steps

COLLINEAR = 0.7  # the usual limit of a correlation (Dormann et al. 2013)
_BINS = 20
_MOST_ROWS, _MOST_STEP_ROWS = 400_000, 100_000
_MOST_NAMED = 6


def covariate_tables(sample: Sample, design: Design, journal: Journal) -> dict[str, pd.DataFrame]:
    """Fixes and available places count as they do in the fit."""
    names = [n for n in design.columns if n in sample.rows and n not in MOVEMENT | {"x", "y"}]
    if not names:
        return {}
    if sample.steps and sample.count > _MOST_STEP_ROWS:
        sample = fewer_steps(sample)
    used = np.zeros(sample.count)
    used[sample.case] = sample.used_weights
    available = np.where(sample.case, 0.0, sample.rows.get("weight", 1.0))
    scale = np.add.reduceat(used, sample.starts) / np.add.reduceat(available, sample.starts)
    available = available * np.repeat(scale, sample.sizes)
    weights = {"used": used / used.sum(), "available": available / available.sum()}
    shares = run_all(lambda name: _shares(sample[name], name, design, weights), names)
    columns = ["covariate", "series", "value", "level", "share"]
    table = pd.DataFrame(list(chain.from_iterable(shares)), columns=columns)
    pairs = _correlations(sample, design, names, weights["available"])
    _warn(pairs, "among the available places", journal)
    return {"availability": table, "correlations": pairs}


def _shares(
    values: Array, name: str, design: Design, weights: dict[str, Array]
) -> list[tuple[str, str, float, str, float]]:
    if name in design.classes:
        classes = design.classes[name]
        bins = np.argmax([is_level(values, level) for level in classes.levels], axis=0)
        places = [(np.nan, classes.name_of(level)) for level in classes.levels]
    elif ((values == 0) | (values == 1)).all():
        bins = values.astype(int)
        places = [(np.nan, "0"), (np.nan, "1")]
    else:
        # A long tail would leave one bar, so the outermost values join the end bins.
        low, high = np.quantile(values[:: (1 + len(values) // 50_000) | 1], [0.002, 0.998])
        edges = np.linspace(
            *((low, high) if high > low else (values.min(), values.max())), _BINS + 1
        )
        bins = np.clip((values - edges[0]) / (edges[1] - edges[0] or 1), 0, _BINS - 1).astype(int)
        places = [(float(middle), "") for middle in (edges[1:] + edges[:-1]) / 2]
    return [
        (name, series, value, level, share)
        for series, weight in weights.items()
        for (value, level), share in zip(
            places, np.bincount(bins, weight, len(places)).tolist(), strict=True
        )
    ]


def _correlations(sample: Sample, design: Design, names: list[str], weights: Array) -> pd.DataFrame:
    """Within strata, where the places compete."""
    some = np.flatnonzero(weights)[:: (1 + sample.count // _MOST_ROWS) | 1]
    rows, weights = sample.part(some), weights[some]
    stratum = np.searchsorted(sample.starts, some, "right") - 1
    totals = np.bincount(stratum, weights) + 1e-300
    centred = {}
    for key, values in _indicator_columns(rows, design, names).items():
        means = np.bincount(stratum, values * weights) / totals
        centred[key] = ((values - means[stratum]) * np.sqrt(weights)).astype(np.float32)
    return _correlation_table(centred)


def _indicator_columns(
    rows: Columns, design: Design, names: list[str]
) -> dict[tuple[str, str], Array]:
    """By column and label. Each class is a column of 0 and 1; of two classes, one says all."""
    columns = {}
    for name in names:
        if (classes := design.classes.get(name)) is None:
            columns[name, name] = rows[name]
            continue
        for level in classes.levels[1:] if len(classes.levels) == 2 else classes.levels:
            columns[name, f"{name}={classes.name_of(level)}"] = is_level(rows[name], level)
    return columns


def warn_of_collinear_fixes(rows: Table, design: Design, journal: Journal) -> None:
    """For a model without available places."""
    rows = rows.part(rows.complete(design.columns))
    columns = _indicator_columns(rows, design, design.columns)
    if len(design.columns) > 1:
        centred = {key: values - np.mean(values) for key, values in columns.items()}
        _warn(_correlation_table(centred), "along the tracks", journal)


def _correlation_table(centred: dict[tuple[str, str], Array]) -> pd.DataFrame:
    """Of each pair of covariates the most correlated columns, the strongest pair first."""
    matrix = np.array(list(centred.values()))
    keys = list(centred)
    products = matrix @ matrix.T
    lengths = np.sqrt(np.diag(products)) + 1e-30
    strongest: dict[tuple[str, str], tuple[str, str, float]] = {}
    for one, other in combinations(range(len(keys)), 2):
        pair, value = (keys[one][0], keys[other][0]), products[one, other] / lengths[one]
        value = float(value / lengths[other])
        if pair[0] != pair[1] and abs(value) >= abs(strongest.get(pair, ("", "", 0.0))[2]):
            strongest[pair] = keys[one][1], keys[other][1], value
    rows = sorted(strongest.values(), key=lambda row: -abs(row[2]))
    return pd.DataFrame(rows, columns=["covariate", "with", "correlation"])


def _warn(pairs: pd.DataFrame, where: str, journal: Journal) -> None:
    if close := [pair for pair in pairs.to_numpy() if abs(pair[2]) >= COLLINEAR]:
        named = [f"{one} and {other} (r = {r:.2f})" for one, other, r in close]
        more = f"; and {len(named) - _MOST_NAMED} more pairs" if named[_MOST_NAMED:] else ""
        journal.warn(
            f"These covariates are collinear {where}: {'; '.join(named[:_MOST_NAMED])}{more}. "
            "Their separate effects are hard to tell apart; keep one of each pair to interpret it."
        )
