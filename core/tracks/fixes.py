"""A user's table as fixes: animal, time, coordinates and, for a row that is no fix, why."""

import numpy as np
import pandas as pd

from .. import limits
from ..errors import MoveHabError, listed
from ..journal import Journal
from ..settings import Reading
from ..types import Array
from . import argos, columns, marks
from .numbers import to_numbers, typed
from .text import stripped
from .times import CLOCK, in_utc, read_times, stamps

# Names that MoveHab fills. A user's column of such a name is kept with the suffix "_input".
RESERVED = (
    *("animal", "time", "x", "y", "burst", "reason", "x_start", "y_start", "x_end", "y_end"),
    *("case", "stratum", "weight", "owner", "period", "used_weight"),
    *("duration", "duration_before", "scaled_length"),
)
_MOST_UNREADABLE = 0.05


def read_fixes(
    table: pd.DataFrame,
    reading: Reading,
    journal: Journal,
    points: tuple[Array, Array] | None = None,
) -> pd.DataFrame:
    """One row per input row. `points` are a layer's coordinates; else they come from columns."""
    limits.FIXES.check(len(table))
    if table.empty:
        raise MoveHabError("The input has no rows. Check its filter and selection.")
    table = table.reset_index(drop=True).rename(columns=str)
    ours = {"animal", "time", "burst"} <= set(table.columns)
    fixes = pd.DataFrame({"reason": pd.Series("", table.index, dtype=object)})
    reject(fixes, marks.hidden_rows(table), marks.HIDDEN)

    id_field = columns.recognise("animal", table, reading.id_field or ("animal" if ours else ""))
    fixes["animal"] = stripped(table[id_field]) if id_field else "1"
    journal.note(f"Animal: '{id_field}'." if id_field else "No animal column: one animal assumed.")

    if points is None:
        x_field = columns.require("x", table, reading.x_field)
        y_field = columns.require("y", table, reading.y_field)
        journal.note(f"Coordinates: '{x_field}' and '{y_field}'.")
        fixes["x"], fixes["y"] = to_numbers(table[x_field], table[y_field])
        axes = {"x": x_field, "y": y_field}
        for axis, field in axes.items():
            _reject_unread(fixes, ~np.isfinite(fixes[axis]), table[field], "coordinates", journal)
    else:
        (fixes["x"], fixes["y"]), axes = points, {}
        reject(fixes, ~np.isfinite(fixes.x + fixes.y), "blank coordinates")

    written = _time_column(table, reading.time_field or ("time" if ours else ""))
    journal.note(f"Time: '{written.name}'.")
    zone = "UTC" if columns.is_utc(str(written.name), table) else reading.time_zone
    fixes["time"] = stamps(
        read_times(written, fixes.animal.to_numpy(), zone, reading.date_order, journal)
    )
    _reject_unread(fixes, fixes.time.isna(), written, "time", journal)
    reject(fixes, fixes.animal.isin(["", "NA", "N/A", "NULL"]), "blank animal")
    _refuse_lost_clock(fixes[fixes.reason == ""], str(written.name))
    if id_field is None:
        _refuse_unnamed_animals(fixes, table)

    replaced = {"burst"} if ours else set()
    replaced |= {"animal"} & {id_field} | {"time"} & {written.name}
    taken = set(RESERVED)
    # Coordinates that are all readable need not be read a second time.
    numeric = {field: fixes[axis] for axis, field in axes.items() if fixes[axis].notna().all()}
    for name in table.columns:
        if name not in replaced:
            journal.tick()
            kept = name
            while kept.lower() in taken:
                kept += "_input"
            taken.add(kept.lower())
            column = numeric.get(name, table[name])
            fixes[kept] = column if name == id_field else in_utc(typed(column))
    if reading.class_field:
        fixes[argos.FIELD] = stripped(
            table[columns.named(reading.class_field, table, "CLASS_FIELD")]
        )
    # A rejected row must show what was typed, or its time could never be mended.
    if written.name == "time" and fixes.time.isna().any() and "time_input" not in fixes:
        fixes["time_input"] = stripped(written)
    return fixes


def reject(fixes: pd.DataFrame, rows: Array | pd.Series, reason: str) -> None:
    """Give the reason to the chosen rows; a row keeps its first reason."""
    fixes.loc[np.asarray(rows) & (fixes.reason == "").to_numpy(), "reason"] = reason


def _reject_unread(
    fixes: pd.DataFrame, failed: pd.Series, written: pd.Series, what: str, journal: Journal
) -> None:
    texts = stripped(written[failed & (fixes.reason == "")])
    garbled = texts[~texts.isin(columns.BLANKS)]
    if len(garbled):
        problem = f"'{garbled.iloc[0][:80]}' in '{written.name}' (row {garbled.index[0] + 1})"
        if len(garbled) > max(1, _MOST_UNREADABLE * len(fixes)) or failed.all():
            form = "2023-10-24 06:30:00" if what == "time" else "14.9901"
            raise MoveHabError(
                f"{len(garbled):,} values cannot be read as {what}, such as {problem}. "
                f"Choose another field, or write them like {form}."
            )
        journal.warn(f"{problem} cannot be read as {what}; such rows were dropped.", private=True)
    reject(fixes, fixes.index.isin(garbled.index), f"unreadable {what}")
    reject(fixes, failed, f"blank {what}")


def _time_column(table: pd.DataFrame, given: str) -> pd.Series:
    """The column of times, joined from a date and a time of day where they stand apart."""
    field = columns.recognise("time", table, given) or columns.recognise("date", table)
    if field is None:
        return _joined_parts(table) if _has_parts(table) else table[_time_by_content(table)]
    sample = _sample(table[field])
    if sample and all(CLOCK.fullmatch(text) for text in sample):
        day, clock = _partner(field, "date", table), field
        if day is None:
            raise MoveHabError(
                f"'{field}' holds times of day only, such as '{sample[0]}', and no date column "
                "was recognised. Name the date column in TIME_FIELD."
            )
    elif any(CLOCK.search(text) and not _is_midnight(text) for text in sample):
        return table[field]
    else:
        day, partner = field, _partner(field, "time", table)
        if partner is None or not all(map(CLOCK.fullmatch, _sample(table[partner]))):
            return table[field]
        clock = partner
    dates = stripped(table[day]).str.replace(CLOCK, "", regex=True)
    clocks = stripped(table[clock])
    joined = (dates + " " + clocks).where(dates.ne("") & ~clocks.isin(columns.BLANKS), "")
    return joined.rename(f"{day} + {clock}")


def _sample(column: pd.Series) -> list[str]:
    """Filled values from all over the column; the odd one out does not decide its kind."""
    texts = stripped(column.iloc[np.unique(np.linspace(0, len(column) - 1, 200).astype(int))])
    return [text for text in texts if any(letter.isdigit() for letter in text)]


def _is_midnight(text: str) -> bool:
    match = CLOCK.search(text)
    return match is not None and not match[1].strip("0:.")


def _partner(field: str, role: str, table: pd.DataFrame) -> str | None:
    """UTC_Time for UTC_Date and the reverse, so that UTC and local columns are never mixed."""
    twin = columns.key(field).replace("time" if role == "date" else "date", role)
    twins = [name for name in table.columns if columns.key(name) == twin and name != field]
    return twins[0] if twins else columns.recognise(role, table.drop(columns=field))


def _has_parts(table: pd.DataFrame) -> bool:
    return {"year", "month", "day"} <= set(map(columns.key, table.columns))


def _joined_parts(table: pd.DataFrame) -> pd.Series:
    names = {columns.key(name): name for name in table.columns}

    def part(*spellings: str) -> pd.Series | str:
        found = [names[spelling] for spelling in spellings if spelling in names]
        return stripped(table[found[0]]) if found else "0"

    joined = part("year") + "-" + part("month") + "-" + part("day") + " " + part("hour")
    joined = joined + ":" + part("minute", "min") + ":" + part("second", "sec")
    return pd.Series(joined).rename("year, month, day, hour, minute")


def _time_by_content(table: pd.DataFrame) -> str:
    timed = [
        name
        for name in table.columns
        if (sample := _sample(table[name]))
        and all(CLOCK.search(text) and not CLOCK.fullmatch(text) for text in sample)
    ]
    return timed[0] if len(timed) == 1 else columns.require("time", table)


def _refuse_lost_clock(fixes: pd.DataFrame, field: str) -> None:
    if len(fixes) and (fixes.time == fixes.time.dt.floor("D")).all():
        days = len(fixes.drop_duplicates(["animal", "time"]))
        if days < 0.9 * len(fixes.drop_duplicates(["animal", "time", "x", "y"])):
            raise MoveHabError(
                f"'{field}' has dates only, without the time of day: {len(fixes):,} fixes fall "
                f"on {days:,} animal-days. Shapefiles lose the time; use the original export."
            )


def _refuse_unnamed_animals(fixes: pd.DataFrame, table: pd.DataFrame) -> None:
    """Several animals under an unfamiliar heading would be woven into one absurd track."""
    good = (fixes.reason == "").to_numpy()
    times = fixes.time[good]
    suspects = []
    for name in table.columns:
        groups = pd.factorize(table[name][good])[0]
        count = groups.max(initial=0) + 1
        if not 2 <= count <= len(groups) / 5:
            continue
        spans = times.groupby(groups).agg(["min", "max"]).sort_values("min")
        overlap = (spans["min"].to_numpy()[1:] < spans["max"].cummax().to_numpy()[:-1]).any()
        in_blocks = np.count_nonzero(np.diff(groups)) == count - 1
        shared = times.duplicated().sum()
        parted = pd.DataFrame({"group": groups, "time": times.to_numpy()}).duplicated().sum()
        if (overlap and in_blocks) or (shared > 0.1 * len(times) and parted < 0.1 * shared):
            suspects.append(name)
    if suspects:
        raise MoveHabError(
            "No animal column was recognised, yet the rows look like several animals tracked at "
            f"the same time. Name the column in ID_FIELD; candidates: {listed(suspects)}."
        )
