"""Delimited text and spreadsheets as tables of the values that were typed."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from .. import limits
from ..errors import MoveHabError
from ..types import Array
from .columns import roles_among

_SEPARATORS = (",", ";", "\t", "|", " ")
_PREAMBLE = 100  # Telonics exports, the longest, have some 25 lines above the header


class TextTable:
    """A text file's table. `table` is indexed by record, counting from 0 and blank ones too."""

    def __init__(self, path: Path) -> None:
        limits.TEXT_BYTES.check(path.stat().st_size)
        decoded = from_bytes(
            path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
        ).best()
        if decoded is None:
            raise MoveHabError(f"'{path.name}' is not readable text. Save it as CSV (UTF-8).")
        self._bytes = decoded.output().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        limits.FIXES.check(self._bytes.count(b"\n") - _PREAMBLE)
        if not self._bytes.strip(b"\xef\xbb\xbf \t\n"):
            raise MoveHabError(f"'{path.name}' is empty. Choose a file with a header and fixes.")
        try:
            self._separator, header, width = self._layout()
            cells = pd.read_csv(
                io.BytesIO(self._bytes),
                sep=self._separator,
                names=range(width),
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except (ValueError, csv.Error) as error:
            raise MoveHabError(
                f"'{path.name}' is not a regular table ({str(error).strip()}). "
                "Mend that line, or save the file again as CSV."
            ) from error
        self.table = below_header(cells, header)

    def _records(self, separator: str) -> Any:
        stream = io.TextIOWrapper(io.BytesIO(self._bytes), encoding="utf-8-sig")
        return csv.reader(stream, delimiter=separator, skipinitialspace=True)

    def _layout(self) -> tuple[str, int, int]:
        """The separator, the header's record and the number of columns."""
        best = ((0, 0), ",", 0, 1)
        for separator in _SEPARATORS:
            rows = list(islice(self._records(separator), 2 * _PREAMBLE))
            header = header_row(rows)
            # Spaces also occur within names, so they separate only when nothing else does.
            if separator == " " and best[0][1] > 2:
                continue
            named = sum(bool(cell.strip()) for cell in rows[header])
            score = (len(roles_among(rows[header])), named)
            if score > best[0]:
                best = (score, separator, header, max(map(len, rows)))
        return best[1:]

    def record_numbers(self) -> tuple[Array, Array]:
        """For each record, its first line and its rank among non-empty records, both from 1."""
        reader = self._records(self._separator)
        ends, filled = np.array([(reader.line_num, bool(row)) for row in reader]).T
        return np.concatenate([[0], ends[:-1]]) + 1, np.cumsum(filled)


def header_row(rows: Sequence[Sequence[object]]) -> int:
    """The row that names the most of animal, time and coordinates, else the first full one."""
    filled = [
        [str(cell) for cell in row if not pd.isna(cell) and str(cell).strip()] for row in rows
    ]
    filled = filled[:_PREAMBLE]
    widest = max(map(len, filled))
    scores = [len(roles_among(cells)) if 2 * len(cells) >= widest else 0 for cells in filled]
    if max(scores) >= 2:
        return scores.index(max(scores))
    return next(number for number, cells in enumerate(filled) if 2 * len(cells) > widest - 1)


def below_header(cells: pd.DataFrame, header: int) -> pd.DataFrame:
    """Name the columns after a row, and keep the rows below it that are not empty."""
    columns: dict[str, pd.Series] = {}
    for position, (_, column) in enumerate(cells.items(), 1):
        values = stripped(column.iloc[header:])
        name = values.iloc[0]
        if name or values.ne("").any():
            name = name or f"field_{position}"
            columns[f"{name}_{position}" if name in columns else name] = values.iloc[1:]
    table = pd.DataFrame(columns)
    return table[table.ne("").any(axis=1)]


def stripped(column: pd.Series) -> pd.Series:
    """Values as text without padding; missing ones are empty, and 7.0 from a number is '7'."""
    if pd.api.types.infer_dtype(column, skipna=False) == "string" and column.dtype == object:
        return pd.Series(list(map(str.strip, column.to_numpy())), column.index, dtype=object)
    codes, values = pd.factorize(column)
    texts = [
        f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value).strip()
        for value in values.tolist()
    ]
    return pd.Series(np.array([*texts, ""], dtype=object)[codes], column.index, dtype=object)


def distinct_texts(column: pd.Series) -> tuple[Array, pd.Series]:
    """Each row's number among the column's distinct values, and these as text."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes, stripped(pd.Series(values))


def holds(column: pd.Series, pattern: str) -> Array:
    """The rows whose whole text matches, in any case."""
    codes, texts = distinct_texts(column)
    return texts.str.fullmatch(pattern, case=False).to_numpy(bool)[codes]
