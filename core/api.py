"""MoveHab without QGIS: tracks as DataFrames and rasters as arrays, all in the same metres.

Keyword settings are the toolbox's parameters in lower case. See docs/python.md.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import settings
from .behaviour import decode
from .behaviour import fit as behaviour
from .behaviour.model import BehaviourModel, Model
from .checks import validate as checks
from .fitting.estimates import as_table
from .io.model_files import load_model, model_text
from .landscape.directions import with_directions
from .landscape.grid import Grid
from .landscape.landscape import Landscape
from .landscape.rasters import Raster
from .maps.predict import map_time, mapped_design, predict
from .maps.surface import scene_for
from .report.effects import curves_of as effect_curves
from .runtime import blas
from .runtime.errors import MoveHabError
from .runtime.journal import Journal
from .runtime.types import Array
from .selection.analysis import analyse
from .selection.model import SelectionModel
from .tracks.fixes import read_fixes
from .tracks.text import TextTable
from .tracks.track import can_be_degrees, clean
from .workflows import imputation

__all__ = [
    "MoveHabError",
    "coefficients",
    "decode_states",
    "effect_curves",
    "fit_hmm",
    "fit_issf",
    "fit_rsf",
    "fit_with_error",
    "load_model",
    "predict_map",
    "raster",
    "read_track",
    "save_model",
    "validate",
]
_log = logging.getLogger("movehab")
Rasters = Sequence[Raster]


@contextmanager
def _logged(executor: Executor | None = None) -> Iterator[Journal]:
    journal = Journal(executor=executor)
    with blas.one_thread():
        yield journal
    for entry in journal.entries:
        _log.log(logging.WARNING if entry.kind == "warning" else logging.INFO, "%s", entry)


def _landscape(rasters: Rasters, journal: Journal) -> Landscape:
    return Landscape.of(with_directions(rasters, journal))


def raster(
    name: str, values: Array, west: float, north: float, cell: float, categorical: bool = False
) -> Raster:
    """Row 0 is the northern edge. NaN and masked cells are NoData."""
    values = np.ma.filled(np.ma.masked_invalid(values).astype(float), np.nan)
    if values.ndim != 2 or not cell > 0:
        raise MoveHabError(
            f"The raster '{name}' needs rows and columns of values, and a cell size above 0."
        )
    return Raster.of(name, Grid(west, north, cell, cell, *values.shape[::-1]), values, categorical)


def read_track(
    table: pd.DataFrame | Path | str, in_metres: bool = False, **options: Any
) -> pd.DataFrame:
    """Clean fixes with animal, time, x and y. Small coordinates need `in_metres=True`.

    The options are those of `settings.Reading` and `settings.Filters`. With `screen="off"`,
    fixes that cannot be the living animal's are kept.
    """
    screens = {name: options.pop(name) for name in vars(settings.Filters()) if name in options}
    reading, filters = settings.Reading(**options), settings.Filters(**screens)
    with _logged() as journal:
        if not isinstance(table, pd.DataFrame):
            table = TextTable(Path(table), reading.encoding, journal).table
        fixes = read_fixes(table, reading, journal)
        if can_be_degrees(fixes) and not in_metres:
            raise MoveHabError(
                "The coordinates look like degrees. Project them to the metres of your rasters, "
                "or pass in_metres=True if they are metres."
            )
        return clean(fixes, journal, filters=filters).fixes


def fit_rsf(
    track: pd.DataFrame, rasters: Rasters, executor: Executor | None = None, **options: Any
) -> SelectionModel:
    with _logged(executor) as journal:
        return analyse(
            track, _landscape(rasters, journal), settings.Selection(**options), journal
        ).model


def fit_issf(
    track: pd.DataFrame, rasters: Rasters, executor: Executor | None = None, **options: Any
) -> SelectionModel:
    return fit_rsf(track, rasters, executor, **{"method": "issf"} | options)


def fit_hmm(track: pd.DataFrame, rasters: Rasters = (), **options: Any) -> BehaviourModel:
    with _logged() as journal:
        return behaviour.fit_hmm(
            track, _landscape(rasters, journal), settings.Behaviour(**options), journal
        ).model


def fit_with_error(
    track: pd.DataFrame,
    rasters: Rasters = (),
    method: str = "hmm",
    interval: float | None = None,
    n_draws: int = settings.Smoothing.n_draws,
    executor: Executor | None = None,
    **options: Any,
) -> Model:
    options |= {} if method == "hmm" else {"method": method}
    wanted = (settings.Behaviour if method == "hmm" else settings.Selection)(**options)
    with _logged(executor) as journal:
        landscape, smoothing = (
            _landscape(rasters, journal),
            settings.Smoothing(interval, n_draws=n_draws),
        )
        return imputation.fit_with_error(track, landscape, smoothing, wanted, journal).model


def coefficients(model: Model) -> pd.DataFrame:
    return as_table(model.estimates).set_index("term")


def predict_map(model: Model, rasters: Rasters, **options: Any) -> tuple[Array, Grid]:
    """(bands, rows, columns) values, and where they lie."""
    with _logged() as journal:
        mapping, columns = settings.Mapping(**options), mapped_design(model).columns
        scene = scene_for(
            model, _landscape(rasters, journal), map_time(mapping, journal), columns=columns
        )
        surface = predict(model, scene, mapping, journal)
        return surface.array(), surface.grid


def decode_states(
    model: BehaviourModel, track: pd.DataFrame, rasters: Rasters = ()
) -> pd.DataFrame:
    with _logged() as journal:
        return decode.decode(
            model, decode.chain_for(model, track, _landscape(rasters, journal), journal), journal
        )


def validate(
    model: Model,
    track: pd.DataFrame,
    rasters: Rasters = (),
    executor: Executor | None = None,
    **options: Any,
) -> pd.DataFrame:
    with _logged(executor) as journal:
        wanted = settings.Validation(**options)
        return checks.as_table(
            checks.validate(model, track, _landscape(rasters, journal), wanted, journal)
        )


def save_model(model: Model, path: Path | str) -> None:
    Path(path).write_text(model_text(model), "utf-8")
