"""A table that an earlier tool wrote, as it was before a file format got hold of it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..formats import shapefiles
from ..formats.schema import COVARIATES, LONG_NAMES, NUMERIC, START, set_aside
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from .columns import BLANKS
from .numbers import infer_type, to_numbers
from .text import stripped
from .times import in_utc, read_times, stamps

_TERM = re.compile(r"(factor\()?(?:`((?:[^`]|``)+)`|([^\W\d][\w.]*))")


def restore_table(table: pd.DataFrame, journal: Journal, names_only: bool = False) -> pd.DataFrame:
    """Shapefiles cut names short and hold times as text; CSV files hold everything as text."""
    whole = shapefiles.with_whole_names(table)
    table = _with_guessed_names(table) if whole is None else whole
    table = without_false_record(table)
    if names_only:
        return table
    continuous = [name for name, classes in _covariates(table).items() if not classes]
    numeric = {*NUMERIC, *continuous, *(name + START for name in continuous)}
    columns: dict[str, Any] = {}
    for name in table.columns:
        journal.tick()
        column = table[name].reset_index(drop=True)
        if name in ("time", "time_end") and column.dtype.kind != "M":
            seconds = read_times(column, np.zeros(len(column)), "UTC", "auto", journal.aside())
            columns[name] = stamps(seconds)
        elif name == "animal":
            codes, names = pd.factorize(column, use_na_sentinel=False)
            columns[name] = pd.Series(stripped(pd.Series(names)).to_numpy()[codes], dtype=object)
        else:
            columns[name] = _numbers(column) if name in numeric else in_utc(infer_type(column))
    return pd.DataFrame(columns, copy=False)


def without_false_record(table: pd.DataFrame) -> pd.DataFrame:
    """A column `covariates` that is no formula of the table's columns is the user's own."""
    if COVARIATES not in table:
        return table
    text = str(next(iter(table[COVARIATES].head(100).dropna()), ""))
    prose = re.search(r"\w \w", re.sub("`[^`]*`", "", text))
    if not text or (not prose and any(name in table for name in _covariates(table))):
        return table
    (name,) = set_aside([COVARIATES], [str(name).lower() for name in table.columns])
    return table.rename(columns={COVARIATES: name})


def _numbers(column: pd.Series) -> pd.Series:
    """One stray word must not turn a covariate into thousands of classes."""
    if column.dtype.kind in "fiub":
        return column
    texts = stripped(column)
    numbers = pd.Series(to_numbers(texts)[0], name=column.name)
    unread = texts[numbers.isna() & ~texts.isin(BLANKS)]
    if len(unread):
        raise MoveHabError(
            f"'{column.name}' holds '{unread.iloc[0][:80]}' in row {unread.index[0] + 1:,}, which "
            "is no number. Mend that value, or leave it empty."
        )
    return numbers


def _covariates(table: pd.DataFrame) -> dict[str, bool]:
    """The names in the recorded formula, and whether each holds classes."""
    if COVARIATES not in table:
        return {}
    recorded = table[COVARIATES].head(100).dropna()
    return {
        plain or quoted.replace("``", "`"): bool(factor)
        for factor, quoted, plain in _TERM.findall(str(next(iter(recorded), "")))
    }


def _with_guessed_names(table: pd.DataFrame) -> pd.DataFrame:
    """'Add covariates' writes each layer's value at the end, or at the end and at the start."""
    ends = list(_covariates(table))
    both = [name + suffix for name in ends for suffix in ("", START)]
    orders = [[*LONG_NAMES, *names] for names in (both, ends)]
    renamed = shapefiles.guessed_names(list(map(str, table.columns)), orders)
    return table.rename(columns=renamed) if renamed else table
