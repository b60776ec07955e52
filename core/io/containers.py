"""Files that hold several layers or sheets, and workbooks that count their days from 1904."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

import pandas as pd

from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..settings import Reading
from ..tracks.columns import Doubt
from ..tracks.coordinates import choose_coordinates
from ..tracks.time_fields import time_column
from .vector_data import VectorData

ROWS_TRIED = 150
_FROM_1904 = pd.Timedelta(days=1462)
# How GDAL gives a date cell in a column that also has text, and how QGIS gives a date field.
_DATE_AS_TEXT = r"^\d{4}/\d\d/\d\d|^\d{4}-\d\d-\d\d$"


def layer_of_fixes(
    parameter: str, path: Path, openings: dict[str, VectorData], reading: Reading, journal: Journal
) -> str | None:
    """The one layer that holds fixes, judged by the first rows of each."""
    suited = [name for name, rows in openings.items() if _holds_fixes(rows, reading, journal)]
    if len(suited) > 1:
        raise MoveHabError(
            f"'{path.name}' has fixes in {listed(suited)}. Load the one to use as a layer, "
            f"merge them, or end {parameter} in |layername={suited[0]}."
        )
    if not suited:
        return None
    journal.note(f"Of the layers or sheets in the file, '{suited[0]}' holds the fixes.")
    return suited[0]


def _holds_fixes(opening: VectorData, reading: Reading, journal: Journal) -> bool:
    if "reason" in opening.table or len(opening.table) < 3:  # REJECTED, or a release site
        return False
    if opening.ends is not None and opening.dimension > 0:
        return False
    try:
        if opening.ends is None:
            choose_coordinates(opening.table, reading.x_field, reading.y_field)
        time_column(opening.table, reading.time_field, journal.aside())
    except Doubt:
        return True
    except MoveHabError:
        return False
    return True


def with_dates_as_shown(table: pd.DataFrame, path: Path | None) -> pd.DataFrame:
    """GDAL counts every workbook's days from 1900, though Excel for Mac counted from 1904."""
    if path is None or path.suffix.lower() not in (".xlsx", ".xlsm"):
        return table
    with zipfile.ZipFile(path) as workbook, workbook.open("xl/workbook.xml") as settings:
        if not re.search(rb"""date1904=["'](1|true)""", settings.read(100_000)):
            return table

    def later(date: re.Match[str]) -> str:
        day = pd.to_datetime(date[0], errors="coerce")
        return date[0] if pd.isna(day) else f"{day + _FROM_1904:%Y-%m-%d}"

    table = table.copy()
    for name, column in table.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            table[name] = column + _FROM_1904
        elif pd.api.types.infer_dtype(column) == "string":
            table[name] = column.str.replace(_DATE_AS_TEXT, later, regex=True)
    return table
