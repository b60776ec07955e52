"""A table that an earlier tool wrote, as it was before a file format got hold of it."""

import numpy as np
import pandas as pd

from ..journal import Journal
from .numbers import typed
from .text import stripped
from .times import in_utc, read_times, stamps

_OWN_NAMES = ("step_length", "duration_before", "interpolated")
_SHAPEFILE_WIDTH = 10


def restored(table: pd.DataFrame, journal: Journal, names_only: bool = False) -> pd.DataFrame:
    """Shapefiles cut names short and hold times as text; CSV files hold everything as text."""
    recorded = stripped(table.covariates).iloc[0] if "covariates" in table and len(table) else ""
    covariates = [
        name.removeprefix("factor(").removesuffix(")").strip("`") for name in recorded.split(" + ")
    ]
    whole = [*_OWN_NAMES, *covariates, *(f"{name}_start" for name in covariates)]
    cut = {
        name[:_SHAPEFILE_WIDTH]: name
        for name in whole[::-1]
        if name[:_SHAPEFILE_WIDTH] not in whole
    }
    table = table.rename(columns={short: name for short, name in cut.items() if name not in table})
    if names_only:
        return table
    columns = {}
    for name, column in table.reset_index(drop=True).items():
        journal.tick()
        if name in ("time", "time_end"):
            columns[name] = stamps(
                read_times(column, np.zeros(len(column)), "UTC", "auto", journal.aside())
            )
        else:
            columns[name] = stripped(column) if name == "animal" else in_utc(typed(column))
    return pd.DataFrame(columns)
