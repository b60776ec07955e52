"""QGIS's vector layers and text files as tables."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import shapely
from qgis.core import Qgis

from ...core.io.vector_data import Batch, VectorData, gather
from ...core.runtime.errors import MoveHabError
from ...core.runtime.types import Array
from ...core.tracks.columns import roles_among
from ...core.tracks.text import TextTable
from ..run import Run
from . import handover
from .batches import batches
from .sources import VectorSource


def _valid(source: VectorSource, batch: Batch, shapes: Array) -> Array:
    """By Processing's setting. Only polygons count: a step of no length is no invalid line."""
    valid = np.ones(len(shapes), bool)
    if source.invalid != Qgis.InvalidGeometryCheck.NoCheck:
        areas = shapely.get_dimensions(shapes) == 2
        valid[areas] = shapely.is_valid(shapes[areas])
    if not valid.all() and source.invalid == Qgis.InvalidGeometryCheck.AbortOnInvalid:
        raise MoveHabError(
            f"Feature {batch.ids[~valid][0]} of '{source.name}' has an invalid geometry. Run 'Fix "
            "geometries' on the layer, or change 'Invalid features filtering' in its options."
        )
    return valid


def read_layer(run: Run, source: VectorSource, keep_shapes: bool = False) -> VectorData:
    skipped = 0

    def polled_batches() -> Iterator[Batch]:
        for batch in batches(source):
            run.poll()
            yield batch

    def valid(batch: Batch, shapes: Array) -> Array:
        nonlocal skipped
        chosen = _valid(source, batch, shapes)
        skipped += int(np.count_nonzero(~chosen))
        return chosen

    expected = 0 if source.partial else source.count
    data = gather(
        polled_batches(), source.fields.names(), expected, source.spatial, keep_shapes, valid
    )
    if skipped:
        run.journal.warn(f"Invalid geometries of '{source.name}' were skipped: {skipped:,}.")
    if data is None:
        gpx = source.path is not None and source.path.suffix.lower() == ".gpx"
        remedy = (
            "A GPX file's fixes are in its layer 'track_points'."
            if gpx
            else "Check its filter and selection."
        )
        raise MoveHabError(f"'{source.table or source.name}' is empty. {remedy}")
    return data


def read_table(run: Run, source: VectorSource) -> VectorData:
    """A text file's own values, for the rows that its layer shows."""
    if not (source.text and source.path):
        return handover.take(source) or read_layer(run, source)
    text = run.wait(TextTable, source.path, run.value("ENCODING") or "", run.journal)
    table = text.table
    if source.spatial and not (source.x_field or {"x", "y"} <= roles_among(table.columns)):
        return read_layer(run, source)  # the positions are written as WKT
    if source.partial or source.added:
        shown = read_layer(run, source)
        lines, ranks = run.wait(text.record_numbers)
        headless = source.fields.count() and source.fields[0].name() == "field_1"
        ids = (lines if source.provider == "delimitedtext" else ranks - (not headless))[table.index]
        extra = shown.table.reindex(columns=source.added).set_axis(shown.ids[-len(shown.table) :])
        table = table.assign(
            **{str(name): column.reindex(ids).to_numpy() for name, column in extra.items()}
        )
        table = table[np.isin(ids, shown.ids)] if source.partial else table
    return VectorData(table)
