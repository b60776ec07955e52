"""Exports as collars, vendors and spreadsheets write them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Filters, Reading
from movehab.core.tracks import ground, sun
from movehab.core.tracks.fixes import read_fixes
from movehab.core.tracks.numbers import infer_type
from movehab.core.tracks.schedule import Schedule, resample
from movehab.core.tracks.steps import build_steps, fixes_of, with_movement
from movehab.core.tracks.text import TextTable
from movehab.core.tracks.times import seconds
from movehab.core.tracks.track import clean

TIMES = pd.date_range("2023-10-24 09:30", periods=12, freq="5h")
LON, LAT = 15 + np.arange(12) / 128, -60 - np.arange(12) / 64


def read(tmp_path, header, row, above="", encoding="utf-8", **reading):
    lines = [
        row.format(
            t=t,
            x=x,
            y=y,
            n=n,
            s=int(t.timestamp()),
            cx=str(x).replace(".", ","),
            cy=str(y).replace(".", ","),
        )
        for n, (t, x, y) in enumerate(zip(TIMES, LON, LAT, strict=True))
    ]
    path = tmp_path / "fixes.csv"
    path.write_text(above + "\n".join([header, *lines]), encoding)
    return read_fixes(TextTable(path).table, Reading(**reading), Journal())


def assert_right(fixes):
    assert (fixes.reason == "").all()
    assert set(fixes.animal) == {"0042"}
    assert fixes.time.tolist() == TIMES.tolist()
    np.testing.assert_allclose(fixes[["x", "y"]].T, [LON, LAT])


LAYOUTS = {
    "Movebank API": (
        "timestamp,location_lat,location_long,individual_id,tag_id,individual_local_identifier",
        "{t:%Y-%m-%d %H:%M:%S}.000,{y},{x},9981,77,0042",
    ),
    "Vectronic": (
        "No;CollarID;UTC_Date;UTC_Time;LMT_Date;LMT_Time;ECEF_X [m];Latitude [°];Longitude [°];DOP",
        "{n};0042;{t:%d.%m.%Y};{t:%H:%M:%S};01.01.2000;00:00:01;31;{cy};{cx};1,2",
    ),
    "Lotek": (
        "Device Name, Device ID, Date & Time [GMT], Date & Time [Local], Latitude, Longitude, "
        "Fix Status, DOP",
        "0042, 81234, {t:%m/%d/%Y %I:%M:%S %p}, 1/1/2000 1:00:00 AM, {y}, {x}, 3-D, 1.4",
    ),
    "Telonics": (
        "CTN,Acquisition Time,Acquisition Start Time,GPS Fix Time,GPS Fix Attempt,GPS "
        "Latitude,GPS Longitude,GPS UTM Northing,GPS UTM Easting",
        "0042,2000.01.01 00:00:00,2000.01.01 00:00:00,{t:%Y.%m.%d %H:%M:%S},Succeeded,{y},{x},1,2",
    ),
    "e-obs": (
        "key-bin-checksum,tag-serial-number,start-timestamp,longitude,latitude,type-of-fix,timestamp-of-fix",
        "1{n},0042,2000-01-01 00:00:00.000,{x},{y},3,{t:%Y-%m-%d %H:%M:%S}.000",
    ),
    "Wildlife Computers": (
        "DeployID,Ptt,Instr,Date,Type,Quality,Latitude,Longitude",
        "0042,1164,Mk10,{t:%H:%M:%S %d-%b-%Y},Argos,B,{y},{x}",
    ),
    "tabs and capitals": ("ANIMAL\tDATETIME\tLON\tLAT", " 0042 \t{t:%d %B %Y %H:%M}\t{x}\t{y}"),
    "epoch seconds": ("id|timestamp|lon|lat", "0042|{s}|{x}|{y}"),
    "epoch milliseconds": ("id,timestamp,lon,lat", "0042,{s}000,{x},{y}"),
    "compact ISO": ("id,time,x,y", "0042,{t:%Y%m%dT%H%M%SZ},{x},{y}"),
    "words": ("id,time,x,y", '0042,"{t:%a, %b %d, %Y %I:%M %p}",{x},{y}'),
    "parts": (
        "id,Year,Month,Day,Hour,Minute,lon,lat",
        "0042,{t.year},{t.month},{t.day},{t.hour},{t.minute},{x},{y}",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("above", ["", "Collar export\nDownloaded by: someone\n\n"])
def test_layouts(tmp_path, layout, above):
    assert_right(read(tmp_path, *LAYOUTS[layout], above))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    header, row = LAYOUTS["Vectronic"]
    fixes = read(tmp_path, f"{header};Comment", f"{row};Käthe müde", encoding=encoding)
    assert_right(fixes)
    assert set(fixes.Comment) == {"Käthe müde"}


def test_columns_called_utc_ignore_the_time_zone(tmp_path):
    assert_right(read(tmp_path, *LAYOUTS["Vectronic"], time_zone="America/Denver"))


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("id,time,lon,longitude,lat", "a,{t},{x},{n},{y}", "'lon', 'longitude'.*X_FIELD"),
        ("id,when,lon,lat", "a,{n},{x},{y}", "No time column.*TIME_FIELD"),
        ("id,time,lon,lat", "a,{t} CST,{x},{y}", "CST.*TIME_ZONE"),
        ("id,time,lon,lat", "a,{t},east,{y}", "'east' in 'lon'"),
    ],
)
def test_doubt_gets_a_message(tmp_path, header, row, message):
    with pytest.raises(MoveHabError, match=message):
        read(tmp_path, header, row)


@given(st.text(st.sampled_from('idtmelona ,;\t\n"0123456789-:.TZ/'), max_size=200))
def test_any_text_gives_fixes_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text("id,time,lon,lat\n" + text)
    try:
        table = TextTable(path).table
        track = clean(read_fixes(table, Reading(), Journal()), Journal(), degrees=True)
    except MoveHabError as error:
        assert re.search(r"[.)] [A-Z][a-z]+ .*\.$", str(error), re.S)  # a cause, then a remedy
    else:
        assert len(track.fixes) + len(track.rejected) == len(table)


def line(count=20, **columns):
    times = pd.date_range("2024-01-01", periods=count, freq="h")
    return pd.DataFrame(
        {"id": "a", "time": times, "x": 5e5 + 100.0 * np.arange(count), "y": 6e6, **columns}
    )


@pytest.mark.parametrize(
    ("filters", "moved", "rejected", "reason"),
    [
        (Filters(max_speed=5), {7: 50_000}, [7], "implausible speed"),
        (Filters(max_speed=5), {0: 50_000}, [0], "implausible speed"),
        (Filters(max_speed=5), {7: 50_000, 8: 50_010}, [7, 8], "implausible speed"),
        (Filters(spike_speed=1), {7: 2000}, [7], "out-and-back spike"),
        (Filters(max_dop=5), {}, [3], "poor DOP"),
        (Filters(skip_days=0.1), {}, [0, 1, 2], "first days after capture"),
    ],
)
def test_screens(filters, moved, rejected, reason):
    table = line(HDOP=np.where(np.arange(20) == 3, 9, 1))
    table.loc[list(moved), "y"] += list(moved.values())
    track = clean(
        read_fixes(table, Reading(), Journal()), Journal(), filters=replace(filters, screen="off")
    )
    assert track.rejected.reason.to_dict() == dict.fromkeys(rejected, reason)


def test_left_turns_are_positive_and_no_step_spans_a_gap():
    fixes = line(6, x=[0.0, 3, 3, 7, 9, 9], y=[0.0, 0, 4, 4, 4, 5]).rename(columns={"id": "animal"})
    fixes.loc[4:, "time"] += pd.Timedelta(hours=3)
    steps = build_steps(resample(fixes, Schedule(60, 5), Journal()), ground.Frame(), Journal())
    np.testing.assert_allclose(
        steps[["step_length", "turn_angle"]].T,
        [[3, 4, 4, 1], [np.nan, np.pi / 2, -np.pi / 2, np.nan]],
    )
    np.testing.assert_array_equal(fixes_of(steps)[["x", "y"]], fixes[["x", "y"]])


@given(st.lists(st.integers(1, 200), min_size=1, max_size=60), st.booleans())
def test_resampled_bursts_keep_to_the_schedule(gaps, strict):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.cumsum(gaps), "min")
    fixes = pd.DataFrame({"animal": "a", "time": times, "x": 0.0, "y": 0.0})
    kept = resample(fixes, Schedule(60, 10), Journal(), strict)
    assert kept.groupby("burst").time.diff().dropna().dt.total_seconds().between(3000, 4200).all()
    assert resample(kept, Schedule(60, 10), Journal(), strict).time.equals(kept.time)


def test_the_sun():
    def height(lon, lat, *times):
        return sun.elevation(np.array(lon), np.array(lat), seconds(pd.to_datetime(list(times))))

    # At noon on the solstice it stands 23.44 degrees above the equator's plane.
    assert height(0.0, 51.48, "2024-06-20 12:02")[0] == pytest.approx(90 - 51.48 + 23.44, abs=0.05)
    day = pd.date_range("2024-06-21", periods=24, freq="h")
    assert (height(15.6, 78.2, *day) > 10).all()
    assert (height(166.7, -77.8, *day) < -10).all()


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["12", "-3", "0"], [12, -3, 0]),
        (["", "1,5", "NA", "2e3"], [np.nan, 1.5, np.nan, 2000]),
        (["7", "007"], None),
        (["1", "2\n3"], None),
        (["1", "1234567890123456"], None),
        (["1", "one"], None),
        (["E1", "E02"], None),
        (["4821", "4E21"], None),
        (["4e21", "4e22"], None),
        (["100", "1e+05", "2e3", "1E-02"], [100, 1e5, 2000, 0.01]),
        (["1.5", "2E3"], [1.5, 2000]),
        ([".5", "-,25"], [0.5, -0.25]),
    ],
)
def test_text_becomes_numbers_only_if_that_loses_nothing(texts, values):
    column = infer_type(pd.Series(texts, dtype=object))
    pd.testing.assert_series_equal(
        column, pd.Series(values or texts, dtype=None if values else object)
    )


def test_rounding_between_equal_places_makes_no_step_and_no_turn():
    x, y = 5e5 + np.array([0.0, 3, 3, 3, 7, 7.001]), 6e6 + np.array([0.0, 0, 0, 4, 4, 4])
    fixes = pd.DataFrame({"x": x + np.array([0, 0, 1e-9, 0, 0, 0]), "y": y, "burst": 1})
    moving = with_movement(fixes, ground.Frame())
    np.testing.assert_allclose(moving.step_length, [3, 0, 4, 4, 0.001, np.nan], 1e-6)
    np.testing.assert_allclose(moving.turn_angle, [np.nan, np.nan, np.nan, -np.pi / 2, 0, np.nan])
