"""Rows that the vendor, or the data's owner, marks as not to be used."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..runtime.types import Array
from . import argos, columns
from .text import holds

HIDDEN = "hidden (marked not visible or as an outlier)"
_YES = "true|t|1|-1|yes|y|x|wahr|ja|vrai|oui"
_NO = "false|f|0|no|n|falsch|nein|faux|non"
_NO_FIX = r"no ?(fix|sats?|position|data)|invalid.*|not valid"
_FAILED = f"{_NO_FIX}|fail(ed|ure)?|void|bad|time ?out"
_NOT_DEPLOYED = r"(pre|post|un|not)[ _-]?deploy(ed|ment)?"
# The heading, as `columns.key` spells it; the values that condemn a row; the reason.
_MARKS = (
    (f"(is)?{_NOT_DEPLOYED}(data|fix|flag)?", _YES, "marked as outside the deployment"),
    ("(is)?deployed|onanimal", _NO, "marked as outside the deployment"),
    (".*(status|phase|period|deployment)", _NOT_DEPLOYED, "marked as outside the deployment"),
    ("(is|fix|gps|location)?valid(fix|ity|location)?", f"{_NO}|{_FAILED}", "marked invalid"),
    ("(is)?(invalid|outlier|excluded?|badfix)(flag)?|userflag", _YES, "marked invalid"),
    ("(gps|gpsfix|fix)(status|type|attempt)?|nav", _FAILED, "marked invalid"),
    ("status|type|quality", _NO_FIX, "marked invalid"),  # 'failed' there may be said of a nest
)


def hidden_rows(table: pd.DataFrame) -> Array:
    """As Movebank has it: `visible` sums up the outlier flags, which a mark of validity undoes."""

    def marked(role: str, pattern: str) -> Array:
        flags = [holds(table[name], pattern) for name in columns.all_of(role, table)]
        return np.any([np.zeros(len(table), bool), *flags], axis=0)

    if columns.all_of("visible", table):
        return marked("visible", _NO)
    return marked("outlier", _YES) & ~marked("valid", _YES)


def invalid_rows(table: pd.DataFrame) -> Iterator[tuple[Array, str]]:
    """Each mark's rows and reason."""
    for name in table.columns:
        heading = columns.key(name)
        for headings, values, reason in _MARKS:
            if re.fullmatch(headings, heading):
                yield holds(table[name], values), reason
    if (classes := argos.classes_of(table)) is not None:
        yield (classes == argos.INVALID).to_numpy(), "marked invalid (Argos class Z)"
