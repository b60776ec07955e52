"""Seasons, and which group each fix falls in."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from movehab.core.runtime.errors import MoveHabError
from movehab.core.settings.groups import Grouping
from movehab.core.tracks.ground import Frame
from movehab.core.tracks.groups import groups_of
from movehab.core.tracks.seasons import Seasons

DAYS = pd.Series(pd.date_range("2023-01-01 23:59", "2024-12-31 23:59"))
FIXES = pd.DataFrame({"animal": "a", "time": DAYS, "x": 0.0, "y": 0.0})
ANY_DAY = st.integers(0, 365).map(lambda day: date(2024, 1, 1) + timedelta(day))


def sizes(table, by, seasons="", frame=None):
    groups = groups_of(table, frame or Frame(), Grouping(by, seasons))
    return {group.label: int(group.rows.sum()) for group in groups}


@given(ANY_DAY, ANY_DAY)
def test_a_season_holds_the_days_between_its_ends(first, last):
    start, end, days = f"{first:%m-%d}", f"{last:%m-%d}", DAYS.dt.strftime("%m-%d")
    inside = Seasons.parse(f"s: {start}..{end}").of(DAYS) == "s"
    expected = days.between(start, end) if start <= end else (days >= start) | (days <= end)
    np.testing.assert_array_equal(inside, expected | ((end == "02-28") & (days == "02-29")))


@pytest.mark.parametrize(
    "text",
    [
        "winter:12-01..3-31,summer : 6-1 .. 9-30;",
        "winter = 12-01 to 03-31\nsummer: 06-01 – 09-30",
        "winter: 12-01…03-31; summer: 06-01..07-31; summer: 08-01..09-30",
    ],
)
def test_seasons_as_people_type_them(text):
    assert sizes(FIXES, "Season", text) == {"winter": 243, "summer": 244}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "winter: 12-01..03-31; spring: 03-31..05-31",
            r"both hold 03-31.*'spring: 04-01\.\.05-31'",
        ),
        ("year: 01-01..12-31; may: 05-01..05-31", "'year' and 'may' overlap.*Shorten"),
        ("winter: 01-12..31-03", "'31-03'.*month comes first"),
        ("winter: December to March", r"month-day\.\.month-day"),
        (";", "names no season"),
    ],
)
def test_wrong_seasons_are_told_what_to_write(text, message):
    with pytest.raises(MoveHabError, match=message):
        Seasons.parse(text)


def test_a_winter_stays_in_the_year_in_which_it_began():
    by_winter = sizes(FIXES, "season, year", "winter: 12-01..02-28")
    assert by_winter == {"winter, 2022": 59, "winter, 2023": 91, "winter, 2024": 31}
    assert sizes(FIXES, "year") == {"2023": 365, "2024": 366}


def test_months_keep_the_calendars_order_and_blanks_are_in_no_group():
    assert list(sizes(FIXES, "month"))[:3] == ["January", "February", "March"]
    table = FIXES[:6].assign(Sex=["f", " f", "m", "", None, "m"], age=[1, 1, 2.5, 1, 1, np.nan])
    assert sizes(table, "sex") == {"f": 2, "m": 2}
    assert sizes(table, "sex, age") == {"f, age 1": 2, "m, age 2.5": 1}


def test_night_follows_the_sun_where_the_animal_is():
    noon_utc = FIXES[:3].assign(time=DAYS[:3] - pd.Timedelta(hours=12), x=[0.0, 10, 180])
    assert sizes(noon_utc, "night", frame=Frame("", lambda x, y: (x, y))) == {"day": 2, "night": 1}


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("sex", "'sex', which is no field.*'month'"),
        ("season", "give SEASONS"),
        ("time", "731 groups"),
    ],
)
def test_what_cannot_make_groups_is_refused(by, message):
    with pytest.raises(MoveHabError, match=message):
        sizes(FIXES, by)
