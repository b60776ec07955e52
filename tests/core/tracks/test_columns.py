"""Each kind of misleading layout, in forms other than those of inputs/exports."""

import zoneinfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from movehab.core import api
from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Reading
from movehab.core.tracks import argos, times
from movehab.core.tracks.fixes import read_fixes
from movehab.core.tracks.text import TextTable
from movehab.core.tracks.track import clean

COUNT = 60
RNG = np.random.default_rng(1)
TIMES = pd.Series(pd.date_range("2021-12-27 03:20", periods=COUNT, freq="190min"))
LON, LAT = ([-71.3, -42.1] + RNG.normal(0, 0.002, (COUNT, 2)).cumsum(axis=0)).round(6).T
NOISE = RNG.normal(0, 0.5, (3, COUNT)).round(3)
HALVES = np.arange(COUNT) >= COUNT // 2
PLACE = {"lon": LON, "lat": LAT}
TRACK = {"time": TIMES, **PLACE}


def written(form, shift=0):
    return (TIMES + pd.Timedelta(hours=shift)).dt.strftime(form)


def read_text(folder, text, saved_as="utf-8", **settings):
    (folder / "fixes.csv").write_text(text, saved_as, newline="")
    reading, journal = Reading(**settings), Journal()
    table = TextTable(folder / "fixes.csv", reading.encoding, journal).table
    return read_fixes(table, reading, journal)


def read(folder, columns, **settings):
    return read_text(folder, pd.DataFrame(columns).to_csv(index=False), **settings)


def assert_right(fixes):
    assert set(fixes.reason) == {""}
    assert fixes.time.tolist() == TIMES.tolist()
    np.testing.assert_allclose(fixes[["x", "y"]].T, [LON, LAT], atol=1e-5)


DATE, CLOCK, STAMP = written("%d.%m.%Y"), written("%H:%M:%S"), written("%Y-%m-%d %H:%M:%S")
SERIAL = (TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
HOURS = {"Hour": TIMES.dt.hour, "Min": TIMES.dt.minute}
TIME_COLUMNS = {
    "seconds to a fix": {"FixTime": np.arange(COUNT) % 90, "Date": DATE, "Time": CLOCK},
    "seconds to a fix called time": {"time": np.arange(COUNT) % 90, "recorded": STAMP},
    "duration of a fix as a clock": {"Date": STAMP, "Fix Time": written("00:00:%H")},
    "duration beside the clock": {"Date": DATE, "FixTime": written("00:01:%H"), "Time": CLOCK},
    "unfamiliar names": {"Dag": DATE, "Klokkeslett": CLOCK},
    "clock far from its date": {"Date": DATE, "dop": 1, "hms": CLOCK},
    "local beside UTC": {"d_loc": written("%F %T", 2), "d_utc": STAMP},
    "equal but for the seconds": {"timestamp": written("%d/%m/%Y %H:%M"), "datetime": STAMP},
    "equal as a count": {"timestamp": (SERIAL - 25569).mul(86400).round(), "date_time": STAMP},
    "the day of the download": {"Date": "2022-03-01 10:00", "GPS_stamp": STAMP},
    "days beside whole times": {"date": DATE, "acquired": STAMP},
    "received later": {"observed": STAMP, "received": written("%F %T", 7)},
    "day of year": {"Yr": TIMES.dt.year, "DOY": TIMES.dt.dayofyear, **HOURS},
    "day of year and clock": {"Year": written("%y"), "Julian Day": written("%j"), "Time": CLOCK},
    "date with hour and minute": {"Date": DATE, **HOURS},
    "parts and clock": {"Year": written("%Y"), "Month": written("%b"), "Day": written("%d")}
    | {"Time": CLOCK},
    "digits only": {"DATE": written("%Y%m%d"), "TIME": written("%H%M%S").astype(int)},
    "hours and minutes as digits": {"Date": DATE, "Time": written("%H%M")},
    "a spreadsheet's numbers": {"Date": SERIAL.astype(int), "Time": SERIAL % 1},
    "day numbers and a clock": {"Date": SERIAL.astype(int), "Time": CLOCK},
    "an offset behind": {"Timestamp (UTC-03:00)": written("%F %T", -3)},
    "half an hour's offset": {"Date": written("%F", 5.5), "Time GMT+5:30": written("%T", 5.5)},
    "an offset in words": {"datetime_utc_plus_10": written("%F %T", 10)},
    "a bare offset": {"Local time (+02:00)": written("%F %T", 2)},
    "a zone's initials": {"DateTime_AKST": written("%F %T", -9)},
    "a zone's name": {"Time (Europe/Berlin)": written("%F %T", 1)},
    "a column of zones": {"DateTime": written("%F %T", -3), "Timezone": "UTC-3"},
    "a column of offsets": {"Local Time": written("%F %T", -3), "UTC offset": -3},
    "an offset as a remark": {"Time": STAMP, "UTC offset": -3},
    "mm for month and minute": {"yy": written("%y"), "mm": written("%m"), "dd": written("%d")}
    | {"hh": written("%H"), "mn": written("%M")},
    "decimal day of year": {"Year": written("%Y"), "DOY": TIMES.dt.dayofyear + SERIAL % 1},
    "parts with a point": {"Year": written("%Y.0"), "DOY": written("%j.0")}
    | {"Hour": written("%H.0"), "Minute": written("%M.0")},
    "decimal hours": {"Date": DATE, "Hour": TIMES.dt.hour + TIMES.dt.minute / 60},
    "year and day in one": {"Date": written("%Y-%j"), "Time": CLOCK},
    "dBASE headings": {"GMT_DATE,D": DATE, "GMT_TIME,C,8": CLOCK},
}


@pytest.mark.parametrize("kind", TIME_COLUMNS)
def test_times(tmp_path, kind):
    assert_right(read(tmp_path, TIME_COLUMNS[kind] | PLACE))


def test_the_users_zone_wins_over_a_hint(tmp_path):
    columns = {"Datetime (CET)": written("%F %T", 2)} | PLACE
    assert_right(read(tmp_path, columns, time_zone="UTC+2"))


def test_times_that_differ_are_asked_about(tmp_path):
    with pytest.raises(MoveHabError, match="any of 'start', 'end'.*TIME_FIELD"):
        read(tmp_path, {"start": STAMP, "end": written("%F %T", 1)} | PLACE)


@pytest.mark.parametrize("damage", ["##:##", "25:61:00", "0.17", "ERR"])
@pytest.mark.parametrize("row", [0, 31])
def test_one_damaged_clock_costs_one_row(tmp_path, damage, row):
    fixes = read(tmp_path, {"Date": DATE, "Time": CLOCK.mask(CLOCK.index == row, damage)} | PLACE)
    assert fixes.reason[fixes.reason != ""].to_dict() == {row: "unreadable time"}


def packed(degrees):
    return [f"{int(-value) * 100 + -value % 1 * 60:.4f}" for value in degrees]


COORDINATE_COLUMNS = {
    "acceleration": dict(zip("xyz", NOISE, strict=True)) | {"gps_lon_wgs": LON, "GpsLat": LAT},
    "raw acceleration": dict(zip("XYZ", 2048 + 900 * NOISE, strict=True)) | PLACE,
    "a dive's x and y": dict(zip("xy", NOISE, strict=False)) | {"Lon_WGS": LON, "Lat_WGS": LAT},
    "minutes apart": {"LatDeg": np.trunc(LAT), "LatMin": -LAT % 1 * 60}
    | {"Lon_deg": np.trunc(LON), "Lon_min": -LON * 60 // 1 % 60, "Lon_sec": -LON * 3600 % 60},
    "words far off": {"Lat": -LAT, "Lon": -LON, "North/South": "South", "East/West": "West"},
    "a colony's position": {"colony_lon": 3.0, "colony_lat": 4.0, "tag_lon": LON, "tag_lat": LAT},
    "unused columns": {"longitude": 0, "latitude": 0, "x": LON, "y": LAT},
    "rounded twins": {"lon": LON, "longitude": LON.round(4), "lat": LAT},
    "letters": {"Lat": -LAT, "Lon": -LON, "Lat_hem": "S", "Lon_hem": "W"},
    "unnamed letters": {"latitude": -LAT, "a": "s", "longitude": -LON, "b": "w"},
    "words in headings": {"Latitude South": -LAT, "Longitude_W": -LON},
    "units in headings": {"Lat [°S]": -LAT, "Long (deg W)": -LON},
    "signed already": {"Latitude (S)": LAT, "Longitude (W)": LON},
    "either hemisphere": {"Latitude (N/S)": LAT, "Longitude (E/W)": LON},
    "minutes run on": {"LAT": packed(LAT), "NS": "S", "LON": packed(LON), "EW": "W"},
}


@pytest.mark.parametrize("kind", COORDINATE_COLUMNS)
def test_coordinates(tmp_path, kind):
    assert_right(read(tmp_path, {"time": TIMES} | COORDINATE_COLUMNS[kind]))


def test_a_local_grid_beside_degrees_is_no_sensor(tmp_path):
    grid = {"x": (LON + 71.3) * 82_000, "y": (LAT + 42.1) * 111_000, "z": NOISE[0]}
    fixes = read(tmp_path, {"time": TIMES, "gps_lon": LON, "gps_lat": LAT} | grid)
    np.testing.assert_allclose(fixes.x, grid["x"])


def test_acceleration_alone_is_no_position(tmp_path):
    with pytest.raises(MoveHabError, match="X_FIELD.*sensor"):
        read(tmp_path, {"time": TIMES} | dict(zip("XYZ", NOISE, strict=True)))


APART = {"lon": LON + 0.2 * HALVES}
TOGETHER = {"time": np.tile(TIMES[: COUNT // 2], 2), **APART}
IN_TURNS = np.arange(COUNT) % 2
TWO = np.where(HALVES, "Bo", "Al")
# The columns beside those of one plain track, and the animals that they hold.
ANIMAL_COLUMNS = {
    "satellites": ({"ID": RNG.integers(1, 33, COUNT)}, {"1"}),
    "lingering satellites": ({"Id": np.arange(COUNT) // 4 % 5, "Tag": "T7"}, {"T7"}),
    "numbered rows, one twice": ({"id": np.arange(COUNT).clip(1), "collar": 9}, {"9"}),
    "numbered days": ({"id": np.arange(COUNT) // 8}, {"1"}),
    "a counter that wraps": ({"ID": np.arange(COUNT) % 32}, {"1"}),
    "a species": ({"individual": "Puma concolor", "tag": TWO}, {"Al", "Bo"}),
    "a study's name": ({"name": "Chubut", "device_id": TWO}, {"Al", "Bo"}),
    "a site as id": ({"id": "north", "Ring no": TWO} | TOGETHER, {"Al", "Bo"}),
    "a heading like an id": ({"Transmitter SN": 400 + HALVES}, {"400", "401"}),
    "a foreign heading and a leap": ({"Vogel": TWO} | APART, {"Al", "Bo"}),
    "a foreign heading and codes": (
        {"Kennung": np.where(HALVES, "WB12", "WB07")},
        {"WB07", "WB12"},
    ),
    "a second collar": ({"animal": "Al", "collar": 400 + HALVES}, {"Al"}),
    "a herd taking turns": ({"id": IN_TURNS}, {"0", "1"}),
    "years": ({"year": 2021 + HALVES, "Trip ID": 1 + HALVES} | APART, {"1"}),
    "a change of battery": ({"level": np.where(HALVES, "low", "full")}, {"1"}),
}


@pytest.mark.parametrize("kind", ANIMAL_COLUMNS)
def test_animals(tmp_path, kind):
    columns, animals = ANIMAL_COLUMNS[kind]
    assert set(read(tmp_path, TRACK | columns).animal) == animals


@pytest.mark.parametrize(
    "columns", [{"Vogel": TWO} | TOGETHER, {"Vogel": IN_TURNS, "lon": LON + IN_TURNS}]
)
def test_animals_tracked_together_are_asked_about(tmp_path, columns):
    with pytest.raises(MoveHabError, match="several animals.*ID_FIELD.*'Vogel'"):
        read(tmp_path, TRACK | columns)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_no_header(tmp_path, separator):
    table = pd.DataFrame({"tag": "A12", "date": DATE, "clock": CLOCK} | PLACE)
    text = table.to_csv(index=False, header=False, sep=separator)
    with pytest.raises(MoveHabError, match="no header.*field_4 .-71.29"):
        read_text(tmp_path, text)
    assert_right(read_text(tmp_path, text, x_field="field_4", y_field="field_5"))


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("quoting", [0, 1])
def test_commas_in_headings_and_numbers(tmp_path, separator, quoting):
    table = pd.DataFrame({"when, in UTC": TIMES, "east, WGS, 84": LON, "north, WGS, 84": LAT})
    text = table.to_csv(index=False, sep=separator, decimal=",", quoting=quoting)
    assert_right(read_text(tmp_path, text, x_field="east, WGS, 84", y_field="north, WGS, 84"))


def test_a_short_header_over_long_rows(tmp_path):
    rows = pd.DataFrame(TRACK | dict.fromkeys(range(30), 7)).to_csv(index=False, header=False)
    assert_right(read_text(tmp_path, "Collar 7\nwhen,a,b\n" + rows, x_field="a", y_field="b"))


@pytest.mark.parametrize(
    ("kind", "record"),
    [
        ("NMEA", "$GPRMC,081836,A,3751.65,S,14507.36,E,000.0,360.0,130998,011.3,E*62\n"),
        ("DIAG", " 48211  Date : 14.01.09 02:00:00  LC : A  IQ : 08\n      Lat1 : 51.881S\n"),
    ],
)
def test_raw_receiver_text_is_named(tmp_path, kind, record):
    with pytest.raises(MoveHabError, match=f"raw .*{kind}.*CSV"):
        read_text(tmp_path, 5 * record)


@pytest.mark.parametrize(
    ("saved_as", "names"),
    [
        ("utf-16-le", ["Łoś", "Björn"]),
        ("utf-16-be", ["Łoś", "Björn"]),
        ("utf-8", ["Łoś", "Björn"]),
        ("iso8859_2", ["Győző", "Előd"]),
        ("cp1252", ["Käthe", "Björn"]),
        ("cp1252", ["Bjørn", "Åse"]),
        ("cp1252", ["Hélène", "Niño"]),
    ],
)
def test_names_survive_their_encoding(tmp_path, saved_as, names):
    columns = TRACK | {"animal": np.where(HALVES, *names)}
    assert set(read(tmp_path, columns, saved_as=saved_as).animal) == set(names)
    assert set(read(tmp_path, columns, saved_as=saved_as, encoding=saved_as).animal) == set(names)


@pytest.mark.parametrize("names", [["Šťastný", "Jiří"], ["Łoś", "Żubr"]])
def test_windows_1250_is_read_and_its_names_are_right_once_it_is_set(tmp_path, names):
    columns = TRACK | {"animal": np.where(HALVES, *names)}
    assert read(tmp_path, columns, saved_as="cp1250").animal.nunique() == 2
    assert set(read(tmp_path, columns, saved_as="cp1250", encoding="cp1250").animal) == set(names)


def test_an_unknown_encoding(tmp_path):
    with pytest.raises(MoveHabError, match="'klingon'.*ENCODING"):
        read(tmp_path, TRACK, encoding="klingon")


def test_utc_needs_no_zone_database(tmp_path, monkeypatch):
    def absent(name):
        raise zoneinfo.ZoneInfoNotFoundError(name)

    monkeypatch.setattr(times, "_zones", dict)
    monkeypatch.setattr(times, "ZoneInfo", type("ZoneInfo", (), {"__new__": absent}))
    assert_right(read(tmp_path, TRACK))
    assert_right(read(tmp_path, {"time": written("%F %T", -4)} | PLACE, time_zone="UTC-4"))
    with pytest.raises(MoveHabError, match="Europe/Oslo.*tzdata"):
        read(tmp_path, TRACK, time_zone="Europe/Oslo")


FIRST_FIVE = np.arange(COUNT) < 5


@pytest.mark.parametrize(
    ("heading", "bad", "good", "count"),
    [
        ("pre_deployment", "TRUE", "FALSE", 5),
        ("Deployed", 0, 1, 5),
        ("Deployment status", "Post-deployment", "Deployed", 5),
        ("Fix Status", "No Sats", "3-D least-squares", 5),
        ("GPS Fix Attempt", "Failed", "Succeeded", 5),
        ("VALID", "NO FIX", "SPS", 5),
        ("userflag", 1, 0, 5),
        ("argos:lc", -9, "A", 5),
        ("Loc. quality", "z", 2, 5),
        ("Flag", "outlier", "ok", 5),
        ("Error", "Invalid position", "", 5),
        ("is_valid_position", "false", "true", 5),
        ("Before deployment", "TRUE", "FALSE", 5),
        ("Validity", "V", "A", 5),
        ("Validity", "V", "V", 0),
        ("Validated", "No", "Yes", 0),  # Vectronic's word for a fix from five satellites
        ("argos_quality", "Z", 1, 5),
        ("status", "failed", "incubating", 0),
    ],
)
def test_vendors_marks(tmp_path, heading, bad, good, count):
    fixes = read(tmp_path, TRACK | {heading: np.where(FIRST_FIVE, str(bad), str(good))})
    assert clean(fixes, Journal(), degrees=True).rejected.index.tolist() == list(range(count))


def test_argos_classes(tmp_path):
    quality = np.resize(["7", "B", "3", "3", "", "10"], COUNT)
    kinds = np.resize(["FastGPS", "Argos", "Argos", "FastGPS", "Argos", "FastGPS"], COUNT)
    typed = argos.classes_of(read(tmp_path, TRACK | {"Type": kinds, "Quality": quality}))
    assert "".join(typed[:6]) == "GB3GBG"
    assert "".join(argos.classes_of(read(tmp_path, TRACK | {"Quality": quality}))[:6]) == "GB33BG"
    named = read(tmp_path, TRACK | {"Klasse": quality}, class_field="Klasse")
    assert argos.is_raw(named)
    for heading in ("Quality", "lc"):  # a collar's own grades, and land cover
        assert not argos.is_raw(read(tmp_path, TRACK | {heading: 1 + np.arange(COUNT) % 3}))


def test_the_api_screens():
    table = pd.DataFrame({"time": TIMES, "x": LON * 1e5, "y": LAT * 1e5 + 9e4 * (TIMES.index == 9)})
    assert len(api.read_track(table)) == COUNT - 1
    assert len(api.read_track(table, screen="off")) == COUNT


HEADINGS = [
    "id",
    "name",
    "tag",
    "date",
    "time",
    "timestamp",
    "year",
    "month",
    "day",
    "doy",
    "hour",
    "lon",
    "lat",
    "x",
    "y",
    "z",
    "lc",
    "N/S",
    "valid",
]
CELLS = ["", "NA", "0", "7", "-1.5", "61.25", "1e999", "2021", "44000", "1600000000", "S", "Z", "é"]
CELLS += ["2021-03-04", "13/01/21", "04:05", "2021-03-04 05:06:07Z", "99:99", '"', "٣", "1,5", "²"]


def assert_track_or_message(folder, text):
    try:
        fixes = read_text(folder, text)
        track = clean(fixes, Journal(), degrees=True)
    except MoveHabError as error:
        assert str(error).endswith(".")
    else:
        assert len(track.fixes) + len(track.rejected) == len(fixes)
        assert np.isfinite(track.fixes[["x", "y"]]).all(axis=None)
        assert not track.fixes.duplicated(["animal", "time"]).any()


@given(st.text(max_size=200))
def test_any_text(tmp_path_factory, text):
    assert_track_or_message(tmp_path_factory.getbasetemp(), text)


@given(
    st.dictionaries(
        st.sampled_from(HEADINGS), st.lists(st.sampled_from(CELLS), min_size=1, max_size=4)
    ),
    st.sampled_from([1, 3, 12, COUNT]),
    st.sets(st.sampled_from(list(TRACK)), max_size=1),
)
def test_any_columns_beside_a_track(tmp_path_factory, others, rows, dropped):
    others = {heading: np.resize(cells, COUNT) for heading, cells in others.items()}
    table = pd.DataFrame(TRACK).drop(columns=list(dropped)).assign(**others).head(rows)
    assert_track_or_message(tmp_path_factory.getbasetemp(), table.to_csv(index=False))


@given(
    st.sampled_from(list(TIME_COLUMNS)),
    st.sampled_from(list(COORDINATE_COLUMNS)),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.randoms(use_true_random=False),
)
def test_any_mixture_of_layouts(tmp_path_factory, time, place, separator, ending, random):
    table = pd.DataFrame(TIME_COLUMNS[time] | COORDINATE_COLUMNS[place])
    table = table.sample(frac=1, random_state=random.randrange(100))
    text = table.to_csv(index=False, sep=separator, lineterminator=ending)
    assert_right(read_text(tmp_path_factory.getbasetemp(), text).sort_values("time"))
