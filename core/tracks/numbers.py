"""Numbers as people type them: decimal commas, grouped digits, degrees and minutes."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from ..runtime.types import Array
from .columns import BLANKS
from .text import stripped

_PLAIN_SIGNS = str.maketrans("−－．", "--.")
_PLAIN = re.compile(r"[-+−]?(?=[.,]?\d)(0|[1-9]\d{0,14})?([.,]\d+)?([eE][-+]?\d+)?")
_HEXADECIMAL = re.compile(r"\d+(E|e\d)\d+")  # as in a serial number; programs write 4e+21
_ONE_DIGIT = str.maketrans("23456789", "1" * 8)
_GROUPED_BY_COMMA = re.compile(r",\d{3}[.,]")
_GROUPED_BY_POINT = re.compile(r"\.\d{3}[.,]")
_ANGLE = re.compile(
    r"([NSEW]?)\s*(-?)([\d.]+)\s*(?:[°º]\s*(?:([\d.]+)\s*['′]\s*(?:([\d.]+)\s*(?:\"|″|'')?)?)?)?"
    r"\s*([NSEW]?)"
)


def to_numbers(*columns: pd.Series) -> list[Array]:
    """Floats, NaN where unreadable. The columns share one way of grouping digits."""
    with suppress(TypeError, ValueError):
        return [np.asarray(column, dtype=float) for column in columns]
    try:
        return [np.asarray(column.replace("", np.nan), dtype=float) for column in columns]
    except (TypeError, ValueError):
        texts = [stripped(column).tolist() for column in columns]
    sample = "\n".join(text for column in texts for text in column[:: 1 + len(column) // 5000])
    group = "," if _GROUPED_BY_COMMA.search(sample) else ""
    group = "." if _GROUPED_BY_POINT.search(sample) else group
    return [np.array([_number(text, group) for text in column], dtype=float) for column in texts]


def _number(text: str, group: str) -> float:
    text = text.translate(_PLAIN_SIGNS).replace(group, "").replace(",", ".")
    try:
        return float(text)
    except ValueError:
        pass
    try:
        angle = _ANGLE.fullmatch(text.upper())
        if angle is None:
            return float(re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", text))
        before, minus, degrees, minutes, seconds, after = angle.groups()
        size = float(degrees) + float(minutes or 0) / 60 + float(seconds or 0) / 3600
    except ValueError:
        return np.nan
    return -size if minus or before + after in ("S", "W") else size


def infer_type(column: pd.Series) -> pd.Series:
    """A text column as numbers if that loses nothing; codes such as '007' stay text."""
    if not (column.dtype == object or isinstance(column.dtype, pd.StringDtype)):
        return column
    first = column.iloc[0] if len(column) else ""
    if isinstance(first, str) and first not in BLANKS and not _PLAIN.fullmatch(first):
        return column
    codes, values = pd.factorize(column)
    texts = pd.Series(values, dtype=object)
    filled = ~texts.isin(BLANKS).to_numpy()
    if not filled.any() or pd.api.types.infer_dtype(texts) != "string":
        return column
    # Texts that differ only in the digits from 1 to 9 are alike to the pattern.
    joined = "\n".join(texts[filled].tolist())
    shapes = set(joined.translate(_ONE_DIGIT).split("\n"))
    if joined.count("\n") >= filled.sum() or not all(map(_PLAIN.fullmatch, shapes)):
        return column
    if "." not in joined and "," not in joined and any(map(_HEXADECIMAL.fullmatch, shapes)):
        return column
    (numbers,) = to_numbers(texts.where(filled, "nan"))
    if np.isnan(numbers[filled]).any():
        return column
    result = pd.Series(np.append(numbers, np.nan)[codes], column.index)
    whole = result.notna().all() and all(shape.lstrip("-+").isdigit() for shape in shapes)
    return result.astype("int64") if whole else result
