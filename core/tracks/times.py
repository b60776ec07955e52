"""Times of fixes as seconds since 1970 in UTC, never through the computer's own zone."""

import re
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from ..errors import MoveHabError
from ..journal import Journal
from ..types import Array
from .dates import read_dates
from .numbers import to_numbers
from .text import stripped

DAY = 86400.0
CLOCK = re.compile(
    r"(?:(?<=\d)T|^|[\s,_]+)(\d{1,2}:\d{1,2}(?::\d{1,2}(?:[.,]\d+)?)?(?:\s*[AP]\.?M\b\.?)?)"
    r"\s*((?:UTC|GMT)?\s*[-+]\d{1,2}(?::?\d\d)?(?![-\d/])|Z\b|UTC|GMT)?(?:\s*UTC)?",
    re.IGNORECASE,
)
# 20231024T063000, 202310240630, and a date followed by 06.30.00, 06h30 or 063000
_WITHOUT_COLONS = re.compile(
    r"^(\d{8}T?|.{6,}?[\sT])(\d\d|\d(?=[.h]))[.h-]?(\d\d)(?:[.-]?(\d\d))?(Z|[-+]\d{4})?$"
)
_ZONE_NAME = re.compile(r"\b([A-Z]{1,3}[SDE]T)\s*$")


def seconds(times: pd.Series | Array) -> Array:
    """Seconds since 1970 of datetime64 values; NaN for NaT."""
    return (np.asarray(times, "datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")


def stamps(times: Array) -> Array:
    """The reverse of `seconds`, to the millisecond."""
    known = np.isfinite(times)
    milliseconds = np.round(np.where(known, times, 0) * 1000).astype("int64")
    return np.where(known, milliseconds.astype("datetime64[ms]"), np.datetime64("NaT", "ms"))


def in_utc(column: pd.Series) -> pd.Series:
    """Times with an offset as UTC without one; any other column as it is."""
    return column.dt.tz_convert(None) if isinstance(column.dtype, pd.DatetimeTZDtype) else column


def read_times(column: pd.Series, animals: Array, zone: str, order: str, journal: Journal) -> Array:
    """Seconds since 1970, NaN where blank or unreadable. `zone` serves times without offset."""
    field = str(column.name)
    time_zone = find_zone(zone)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return seconds(in_utc(column))
    if pd.api.types.is_datetime64_dtype(column):
        clock, offset = seconds(column), np.full(len(column), np.nan)
    else:
        codes, texts = pd.factorize(stripped(column))
        clock, offset = (part[codes] for part in _read(texts.tolist(), order, field, journal))
    local = np.isnan(offset) & ~np.isnan(clock)
    times = clock - np.nan_to_num(offset)
    if local.any():
        journal.note(f"Times in '{field}' carry no offset and were taken as {time_zone.key}.")
        if time_zone.key != "UTC":
            times[local] = _from_local(clock[local], animals[local], time_zone, field, journal)
    return times


def find_zone(name: str) -> ZoneInfo:
    wanted = name.strip().replace(" ", "_").lower() or "utc"
    if wanted not in _zones():
        raise MoveHabError(
            f"TIME_ZONE is '{name}', which is no known zone. Use an IANA name such as UTC, "
            "Europe/Stockholm or America/Denver; Etc/GMT-1 is one hour ahead of UTC all year."
        )
    return ZoneInfo(_zones()[wanted])


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _read(texts: list[str], order: str, field: str, journal: Journal) -> tuple[Array, Array]:
    """Seconds on the clock, and the offset from UTC where the text has one."""
    counted = _read_counts(texts, field, journal)
    if counted is not None:
        return counted
    dates, clocks, zones = [], [], []
    for number, text in enumerate(texts):
        if number % 50_000 == 0:
            journal.tick(number / len(texts))
        match = CLOCK.search(text)
        if match is None and (bare := _WITHOUT_COLONS.match(text)):
            day, hour, minute, second, zone = bare.groups("")
            text = f"{day.rstrip('T')} {hour}:{minute}:{second or '00'}{zone}"
            match = CLOCK.search(text)
        dates.append(f"{text[: match.start()]} {text[match.end() :]}".strip() if match else text)
        clocks.append(match[1] if match else "0:00")
        zones.append(match[2] or "" if match else "")
    date_codes, distinct = pd.factorize(np.array(dates, dtype=object))
    if abbreviation := next(filter(None, map(_ZONE_NAME.search, distinct)), None):
        raise MoveHabError(
            f"Times in '{field}' end in '{abbreviation[1]}', and such abbreviations name "
            "different zones in different countries. Remove it and set TIME_ZONE."
        )
    days = read_dates(list(distinct), order, field, journal)[date_codes]
    of_day, offset = (
        np.fromiter(map(cache(read), values), float, len(values))
        for read, values in ((_seconds_of_day, clocks), (_offset, zones))
    )
    return days * DAY + of_day, offset


def _read_counts(texts: list[str], field: str, journal: Journal) -> tuple[Array, Array] | None:
    """Times written as one number: Unix seconds or milliseconds, or a spreadsheet's days."""
    (probe,) = to_numbers(pd.Series(texts[:: 1 + len(texts) // 100], dtype=object))
    if np.isfinite(probe).mean() < 0.5:
        return None
    middle = np.nanmedian(probe)
    (values,) = to_numbers(pd.Series(texts, dtype=object))
    compact_date = middle > 1.9e11 and all(len(text) in (0, 12) for text in texts)
    if 20_000 < middle < 80_000:
        journal.note(f"'{field}' was read as a spreadsheet's day numbers.")
        clock, offset = np.round((values - 25569) * DAY), np.nan
    elif 1e8 < middle < 5e9 or (1e11 < middle < 5e12 and not (compact_date and middle < 2.2e11)):
        unit, per_second = ("seconds", 1) if middle < 5e9 else ("milliseconds", 1000)
        journal.note(f"'{field}' was read as {unit} since 1970 in UTC.")
        clock, offset = values / per_second, 0.0
    else:
        return None
    return np.where((clock > 0) & (clock < 7e9), clock, np.nan), np.full(len(texts), offset)


def _seconds_of_day(text: str) -> float:
    numbers = [float(part) for part in re.findall(r"\d+(?:\.\d+)?", text.replace(",", "."))]
    hour, minute, second = [*numbers, 0.0][:3]
    half = text.upper()
    if "M" in half:
        if hour > 12:
            return np.nan
        hour = hour % 12 + 12 * ("P" in half)
    total = hour * 3600 + minute * 60 + second
    return total if minute < 60 and second < 61 and total <= DAY else np.nan


def _offset(text: str) -> float:
    match = re.search(r"([-+])(\d{1,2}?):?(\d\d)?$", text)
    if match is None:
        return 0.0 if text else np.nan
    return int(match[1] + "1") * (int(match[2]) * 3600.0 + int(match[3] or 0) * 60)


def _from_local(
    clock: Array, animals: Array, zone: ZoneInfo, field: str, journal: Journal
) -> Array:
    wall = pd.DatetimeIndex(stamps(clock))
    one, other = (
        seconds(
            wall.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
            .tz_convert(None)
            .to_numpy()
        )
        for summer in (True, False)
    )
    if np.isnan(one).any():
        raise MoveHabError(
            f"The time {wall[np.isnan(one)][0]} in '{field}' does not exist in {zone.key}: "
            "the clocks skipped that hour. The collar probably ignores daylight saving; set "
            "TIME_ZONE to UTC or to a fixed zone (Etc/GMT-1 is one hour ahead of UTC)."
        )
    early, late = np.minimum(one, other), np.maximum(one, other)
    twice = np.flatnonzero(early != late)
    for animal, _ in {(animals[row], early[row] // (30 * DAY)) for row in twice}:
        _follow_schedule(np.flatnonzero(animals == animal), early, late)
    if len(twice):
        journal.note(
            f"{len(twice)} ambiguous times fall in the hour that repeats when the clocks go "
            "back. Each got the reading that fits the animal's schedule best."
        )
    return early


def _follow_schedule(rows: Array, early: Array, late: Array) -> None:
    """Settle one animal's repeated hours in `early`: first pass, then second, in file order."""
    twice = early[rows] != late[rows]
    sure = np.unique(early[rows[~twice]])
    if len(sure) < 2:
        return
    usual = np.median(np.diff(sure))
    if early[rows[0]] > early[rows[-1]]:
        rows, twice = rows[::-1], twice[::-1]
    while twice.any():
        first = early[rows[twice][0]]
        now = twice & (np.abs(early[rows] - first) < DAY)
        group = rows[now]
        around = np.concatenate([sure[sure < first][-1:], sure[sure > first][:1]])
        options = (
            np.concatenate([early[group[:split]], late[group[split:]]])
            for split in range(len(group), -1, -1)
        )
        early[group] = late[group] = min(
            options,
            key=lambda times: np.square(np.diff(np.sort(np.append(times, around))) - usual).sum(),
        )
        twice &= ~now
