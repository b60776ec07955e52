"""Rows as files, in bulk: SQLite fills a GeoPackage, and GDAL copies that to other formats."""

from __future__ import annotations

import sqlite3
import struct
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from osgeo import gdal, ogr, osr

from ..design.table import recorded_covariates
from ..formats import shapefiles
from ..formats.schema import COVARIATES
from ..formats.spreadsheets import as_text
from ..runtime.errors import Cancelled, MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from .datasets import gdal_errors
from .formats import GEOJSON, GEOPACKAGE, SHAPEFILE, Format
from .rows import NO_GEOMETRY, POINT, Rows, cells, iso_times

_TYPES = {"f": ogr.OFTReal, "M": ogr.OFTDateTime} | dict.fromkeys("iub", ogr.OFTInteger64)
_MOST_VARIABLES = 32_766  # of one statement
_SHORTEST_RUN, _LONGEST_RUN = 24, 128  # rows
_MOST_DECIMALS = 40
_MANY_ROWS = 50_000  # from which large pages save more time than they waste room


def write_file(
    rows: Rows,
    path: Path,
    kind: Format,
    journal: Journal,
    poll: Callable[[], None],
    indexed: bool = True,
) -> None:
    """`poll` raises Cancelled if the user has stopped the run."""
    if kind.most_rows and len(rows.table) > kind.most_rows:
        raise MoveHabError(
            f"'{path.name}' would have {len(rows.table):,} rows, and a spreadsheet holds "
            f"{kind.most_rows:,}. End its name in .gpkg or .csv."
        )
    with gdal_errors(OSError):
        if kind is GEOPACKAGE:
            _write_geopackage(rows, path, poll)
            if indexed and rows.shapes is not None:
                add_spatial_index(path)
            return
        rows = _fitted_to(kind, rows, journal)
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            source = Path(folder) / "rows.gpkg"
            _write_geopackage(rows, source, poll)
            _copy(rows, source, path, kind, poll)


def _fitted_to(kind: Format, rows: Rows, journal: Journal) -> Rows:
    rows = rows if kind.geometry else rows.without_geometry()
    table = as_text(rows.table) if kind.runs_formulas else rows.table
    if not kind.times:
        times = [str(name) for name, dtype in table.dtypes.items() if dtype.kind == "M"]
        table = table.assign(**{name: iso_times(table[name]) for name in times})
    if kind is SHAPEFILE:
        names, record = shapefiles.shorten_names(list(table.columns), recorded_covariates(table))
        for name, column in table.items():
            if name != COVARIATES and _text_bytes(column) > shapefiles.TEXT_BYTES:
                journal.warn(f"A shapefile cuts the long text in '{name}'. Prefer a GeoPackage.")
        goes_on = rows.shapes is not None  # a table of results is no tool's input
        table = table.set_axis(names, axis=1).assign(**record if goes_on else {})
    return replace(rows, table=table)


def _text_bytes(column: pd.Series) -> int:
    texts = [] if column.dtype.kind in _TYPES else column.dropna().unique().tolist()
    return max((len(str(text).encode()) for text in texts), default=0)


def _system(rows: Rows) -> osr.SpatialReference | None:
    if rows.shapes is None or not rows.crs.wkt:
        return None
    system = osr.SpatialReference(rows.crs.wkt)
    system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return system


def _field(name: str, column: pd.Series, kind: Format) -> ogr.FieldDefn:
    field = ogr.FieldDefn(name, _TYPES.get(column.dtype.kind, ogr.OFTString))
    if kind is SHAPEFILE and column.dtype.kind == "f":
        # Its numbers are text with fixed decimals: enough for all digits of the smallest.
        sizes = np.abs(cells(column))
        powers = np.log10(sizes[np.isfinite(sizes) & (sizes > 0)])
        decimals = int(np.clip(17 - powers.min(initial=1), 1, _MOST_DECIMALS))
        field.SetWidth(min(int(powers.max(initial=0)) + 4 + decimals, shapefiles.TEXT_BYTES))
        field.SetPrecision(decimals)
    elif kind is SHAPEFILE and column.dtype.kind not in _TYPES:
        field.SetWidth(int(np.clip(_text_bytes(column), 1, shapefiles.TEXT_BYTES)))
    return field


def _create(path: Path, kind: Format) -> gdal.Dataset:
    options = list(kind.dataset_options)
    return gdal.GetDriverByName(kind.driver).Create(str(path), 0, 0, 0, gdal.GDT_Unknown, options)


def _quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _write_geopackage(rows: Rows, path: Path, poll: Callable[[], None]) -> None:
    with _create(path, GEOPACKAGE) as dataset:
        # A table may not begin with "gpkg".
        title = f"_{path.stem}" if path.stem.lower().startswith("gpkg") else path.stem
        layer = dataset.CreateLayer(title, _system(rows), rows.kind, ["SPATIAL_INDEX=NO"])
        for name, column in rows.table.items():
            layer.CreateField(_field(str(name), column, GEOPACKAGE))
        title = layer.GetName()
    try:
        with closing(sqlite3.connect(path, cached_statements=2 * _LONGEST_RUN)) as database:
            _fill(database, title, rows, poll)
    except sqlite3.Error as error:
        raise OSError(str(error)) from error


def add_spatial_index(path: Path) -> None:
    """To the one layer of a new GeoPackage."""
    with gdal_errors(OSError), gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE) as dataset:
        literal = dataset.GetLayer(0).GetName().replace("'", "''")
        dataset.ReleaseResultSet(
            dataset.ExecuteSQL(f"SELECT CreateSpatialIndex('{literal}', 'geom')")
        )


def _fill(database: sqlite3.Connection, title: str, rows: Rows, poll: Callable[[], None]) -> None:
    """The file is new and is thrown away on any failure, so it needs no journal."""
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
    if len(rows.table) > _MANY_ROWS:
        database.executescript("PRAGMA page_size = 65536; VACUUM")
    # GDAL's triggers count the rows one by one.
    triggers = database.execute(
        "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", [title]
    ).fetchall()
    for name, _ in triggers:
        database.execute(f"DROP TRIGGER {_quote_name(name)}")
    header = b""
    if rows.shapes is not None:
        (system,) = database.execute("SELECT srs_id FROM gpkg_geometry_columns").fetchone()
        header = struct.pack("<2sBBi", b"GP", 0, 1, system)
    _insert(database, title, rows, header, poll)
    database.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", [len(rows.table)])
    database.execute(
        "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ?", rows.bounds()
    )
    for _, definition in triggers:
        database.execute(definition)
    database.commit()


def _runs(table: pd.DataFrame) -> tuple[list[str], Array]:
    """The columns that stay the same over long runs of rows, and the first row of each run."""
    opens, shared = np.arange(len(table)) == 0, list[str]()
    for name, column in list(table.items())[:-1]:
        # By their bytes NaN equals NaN, and texts are told apart by their address alone.
        values = np.asarray(column)
        bits = np.frombuffer(values.tobytes(), f"u{values.itemsize}")
        changes = opens | np.append(True, bits[1:] != bits[:-1])
        if np.count_nonzero(changes) < len(table) / _SHORTEST_RUN:
            opens, shared = changes, [*shared, str(name)]
    return shared, np.flatnonzero(opens)


def _python_values(columns: list[Array], count: int) -> Array:
    values = np.empty((count, len(columns)), object)
    for place, column in enumerate(columns):
        values[:, place] = column
    return values


def _insert(
    database: sqlite3.Connection, title: str, rows: Rows, header: bytes, poll: Callable[[], None]
) -> None:
    """Handing values to SQLite is the cost, so what a run of rows shares is handed over once.

    A step's controls share most of their fields. SQLite stores NaN as NULL.
    """
    if not len(rows.table):
        return
    shared, opens = _runs(rows.table)
    heads = [cells(rows.table[name].iloc[opens]) for name in shared]
    by_row = [column for name, column in rows.table.items() if name not in shared]
    varying = [*(str(column.name) for column in by_row), *(["geom"] if header else [])]
    longest = min(max((_MOST_VARIABLES - len(shared)) // len(varying), 1), _LONGEST_RUN)
    fields = ", ".join(map(_quote_name, shared + varying))
    row = f"({', '.join('?' * len(varying))})"
    # SQL cannot bind names, so they are quoted. Every value is bound.
    target = f"{_quote_name(title)} ({fields})"
    start = f"INSERT INTO {target} SELECT {'?, ' * len(shared)}* FROM "  # nosec B608
    for batch in rows.batches():
        poll()
        columns = [cells(column.iloc[batch]) for column in by_row]
        columns += [rows.wkb(batch, header)] if header else []
        count = len(columns[0])
        each = _python_values(columns, count)
        within = opens[slice(*np.searchsorted(opens, [batch.start + 1, batch.stop]))] - batch.start
        edges = pairwise([0, *within.tolist(), count])
        firsts = [first for begin, end in edges for first in range(begin, end, longest)]
        runs = np.searchsorted(opens, np.add(firsts, batch.start), "right") - 1
        once = _python_values([head[runs] for head in heads], len(runs)).tolist()
        for constants, (first, stop) in zip(once, pairwise([*firsts, count]), strict=True):
            statement = f"{start}(VALUES {', '.join([row] * (stop - first))})"
            database.execute(statement, constants + each[first:stop].ravel().tolist())


def _goes_on(poll: Callable[[], None]) -> bool:
    """An exception cannot pass through GDAL."""
    try:
        poll()
    except Cancelled:
        return False
    return True


def _copy(rows: Rows, source: Path, path: Path, kind: Format, poll: Callable[[], None]) -> None:
    system, geometry = _system(rows), rows.kind
    if kind.needs_geometry and geometry == NO_GEOMETRY:
        geometry = POINT
    moved = {}
    if kind is GEOJSON and system is not None and system.GetAuthorityName(None) != "EPSG":
        system = osr.SpatialReference(osr.SRS_WKT_WGS84_LAT_LONG)  # it can name no other CRS
        system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
        moved = {"dstSRS": "EPSG:4326"}
    try:
        with _create(path, kind) as dataset:
            layer = dataset.CreateLayer(path.stem, system, geometry, list(kind.layer_options))
            for name, column in rows.table.items():
                layer.CreateField(_field(str(name), column, kind))
            gdal.VectorTranslate(
                dataset,
                str(source),
                options=["-unsetFid"],
                accessMode="append",
                layerName=layer.GetName(),
                callback=lambda *_: _goes_on(poll),
                **moved,
            )
    finally:
        poll()  # a cancelled copy looks like a failed one
    # Some drivers say nothing if their last write fails, as on a full disk.
    if len(rows.table):
        with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
            written = dataset.GetLayer(0).GetFeatureCount() if dataset.GetLayerCount() else 0
        if written < len(rows.table):
            raise OSError(f"'{path.name}' did not receive all its rows")
