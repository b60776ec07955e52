"""Users' text must stay text when a spreadsheet opens a CSV file."""

import re

import pandas as pd

_FORMULA = re.compile(r"(?![-+]?[0-9.,]+$)\s*[-+=@]|[\t\r]")


def _guarded(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before each name or value that would be run as a formula."""
    table = table.rename(columns=_guarded)
    plain = table.select_dtypes(["number", "bool", "datetime"]).columns
    return table.assign(
        **{name: table[name].map(_guarded) for name in table.columns.difference(plain)}
    )
