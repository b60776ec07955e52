"""The formats in which layers and tables are written. Each can carry a chain on unchanged."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..runtime.errors import MoveHabError

# Read as text, since QGIS and GDAL damage times and ids.
TEXT_FILES = (
    *(".csv", ".tsv", ".txt", ".psv", ".tab"),
    *(".dat", ".log", ".nmea", ".nma", ".ds", ".diag", ".dia", ".prv"),  # loggers and receivers
)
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


def format_of(output: str, destination: str) -> Format:
    kind = FORMATS.get(Path(destination).suffix.lower().removeprefix("."))
    if kind is None:
        raise MoveHabError(
            f"{output} is '{destination}', a format that would lose fields or precision. End it in "
            f".{', .'.join(FORMATS)}; QGIS can export the result to any other."
        )
    return kind


def require_geotiff(output: str, destination: str) -> None:
    if Path(destination).suffix.lower() not in (".tif", ".tiff"):
        raise MoveHabError(
            f"{output} is '{destination}', but maps are written as GeoTIFF. End it in .tif."
        )
