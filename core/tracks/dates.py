"""Calendar dates in their many spellings, read in one order for a whole column."""

import re
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array

_EPOCH = date(1970, 1, 1).toordinal()
# Beginnings of month names in English, German, French, Spanish, Dutch and the Nordic languages.
_MONTHS = [
    "jan jän ene",
    "feb fév fev",
    "mar mär mrz mrt maa",
    "apr avr abr",
    "may mai maj mei",
    "jun juin",
    "jul juil",
    "aug aoû aou ago",
    "sep",
    "oct okt",
    "nov",
    "dec dez déc dic des",
]
_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\b(of|at)\b")
_DAY_OF_YEAR = re.compile(r"((?:19|20)\d\d)[-/]?([0-3]\d\d)", re.ASCII)
Parts = tuple[int, int, int]


def read_dates(texts: Sequence[str], order: str, field: str, journal: Journal) -> Array:
    """Days since 1970 for each distinct text; NaN where it is no date."""
    spelled = [_split(text) for text in texts]
    days = np.array([_days(*parts) if settled else np.nan for parts, settled in spelled])
    unsettled = [number for number, (_, settled) in enumerate(spelled) if not settled]
    if not unsettled:
        return days
    parts = [spelled[number][0] for number in unsettled]
    examples = [texts[number] for number in unsettled]
    readings = {
        "day_first": np.array([_days(year, second, first) for year, first, second in parts]),
        "month_first": np.array([_days(year, first, second) for year, first, second in parts]),
    }
    if order == "auto":
        order = _only_order(readings, examples, field)
        _refuse_leading_year(parts, readings[order], examples[0], field)
    other = readings["month_first" if order == "day_first" else "day_first"]
    misfits = np.flatnonzero(np.isnan(readings[order]) & ~np.isnan(other))
    if len(misfits):
        raise MoveHabError(
            f"'{examples[misfits[0]]}' in '{field}' cannot be read {order.replace('_', ' ')}. "
            "Correct DATE_ORDER, or write all dates in one order."
        )
    journal.note(f"Dates in '{field}' were read {order.replace('_', ' ')}.")
    days[unsettled] = readings[order]
    return days


def is_date(text: str) -> bool:
    """Whether it can be read as a date, in either order."""
    (year, first, second), settled = _split(text)
    if np.isfinite(_days(year, first, second)):
        return True
    return not settled and bool(np.isfinite(_days(year, second, first)))


def _split(text: str) -> tuple[Parts, bool]:
    """(year, month, day) and True, or (year, first, second) and False if the order is open."""
    tokens = re.findall(r"\d+|[^\W\d_]+", _NOISE.sub(" ", text.lower().strip()))
    if len(tokens) == 1 and re.fullmatch(r"\d{8}", tokens[0]):
        tokens = [tokens[0][:4], tokens[0][4:6], tokens[0][6:]]
    if ordinal := _DAY_OF_YEAR.fullmatch(text.strip()):
        day = date(int(ordinal[1]), 1, 1) + timedelta(int(ordinal[2]) - 1)
        return (day.year, day.month, day.day * (day.year == int(ordinal[1]))), True
    digits = [token for token in tokens if token.isdecimal() and len(token) <= 4]
    words = [token for token in tokens if not token.isdecimal()]
    if len(tokens) != 3 or len(digits) + len(words) != 3 or len(words) > 1:
        return (0, 0, 0), True
    numbers = [int(token) for token in digits]
    if words:
        named = [words[0].startswith(tuple(month.split())) for month in _MONTHS]
        year, of_month = numbers if len(digits[0]) == 4 else numbers[::-1]
        return (year, named.index(True) + 1 if any(named) else 0, of_month), True
    if len(digits[0]) == 4:
        return (numbers[0], numbers[1], numbers[2]), True
    return (numbers[2], numbers[0], numbers[1]), False


def _days(year: int, month: int, day: int) -> float:
    if year < 100:
        year += 2000 if year < 70 else 1900
    try:
        return date(year, month, day).toordinal() - _EPOCH if 1900 <= year < 2200 else np.nan
    except ValueError:
        return np.nan


def _only_order(readings: dict[str, Array], examples: Sequence[str], field: str) -> str:
    day_first, month_first = readings["day_first"], readings["month_first"]
    failures = np.isnan(day_first).sum() - np.isnan(month_first).sum()
    if failures:
        return "day_first" if failures < 0 else "month_first"
    differing = np.flatnonzero(np.abs(day_first - month_first) > 0)
    if len(differing) == 0:
        return "day_first"
    shown = differing[0]
    one, other = (date.fromordinal(int(days[shown]) + _EPOCH) for days in (day_first, month_first))
    raise MoveHabError(
        f"The dates in '{field}' are ambiguous: '{examples[shown]}' is {one.day} {one:%B %Y} "
        f"day first, or {other.day} {other:%B %Y} month first. "
        "Set DATE_ORDER to day_first or month_first."
    )


def _refuse_leading_year(parts: Sequence[Parts], days: Array, example: str, field: str) -> None:
    """23-10-24, 23-10-25, ... read with the year last would scatter a week over years."""
    leading = np.array([_days(first, second, last) for last, first, second in parts])
    if not np.isnan(leading + days).any() and np.ptp(leading) < np.ptp(days):
        raise MoveHabError(
            f"The dates in '{field}', such as '{example}', seem to begin with a two-digit year. "
            "Write the year with four digits, or set DATE_ORDER if the year comes last."
        )
