"""The formats in which layers and tables are written. Each can carry a chain on unchanged."""

from __future__ import annotations

from dataclasses import dataclass

CRS_FIELD = "xy_crs"  # beside x and y, in formats without geometry
_SHEET_ROWS = 1_048_575


@dataclass(frozen=True)
class Format:
    driver: str
    dataset_options: tuple[str, ...] = ()
    layer_options: tuple[str, ...] = ()
    geometry: bool = True
    needs_geometry: bool = False  # a plain table gets empty points, or QGIS would not open it
    times: bool = True  # else they are written as text
    runs_formulas: bool = False
    most_rows: int | None = None


GEOPACKAGE = Format("GPKG")
SHAPEFILE = Format("ESRI Shapefile", (), ("ENCODING=UTF-8",), needs_geometry=True, times=False)
GEOJSON = Format("GeoJSON", (), ("COORDINATE_PRECISION=15",))
FORMATS = {
    "gpkg": GEOPACKAGE,
    "shp": SHAPEFILE,
    "csv": Format("CSV", (), ("WRITE_BOM=YES",), geometry=False, times=False, runs_formulas=True),
    "xlsx": Format("XLSX", geometry=False, most_rows=_SHEET_ROWS),
    "ods": Format("ODS", geometry=False, runs_formulas=True, most_rows=_SHEET_ROWS),
    "geojson": GEOJSON,
    # Its index would reorder the rows, and refuses those without a geometry.
    "fgb": Format("FlatGeobuf", (), ("SPATIAL_INDEX=NO",)),
    "sqlite": Format(
        "SQLite", ("SPATIALITE=YES", "INIT_WITH_EPSG=NO"), ("LAUNDER=NO",), needs_geometry=True
    ),
}
