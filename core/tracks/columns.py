"""Recognise the animal, time and coordinate columns from the names that people use."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import pandas as pd

from ..errors import MoveHabError, listed

# Each role lists tiers of names, best first. Two columns in one tier leave doubt.
_NAMES = {
    "animal": (
        "individuallocalidentifier",
        "animal animalid animalname individual individualid individualname indid ind "
        "tier tierid tiername individu individuo djur dyr dier",
        "deployid deploymentid trackfid trackid birdid",
        "id",
        "name devicename",
        "taglocalidentifier collarid collar idcollar collarserial tagid tag tagserialnumber "
        "deviceid device ptt ctn halsband sender",
    ),
    "time": (
        "timestampoffix gpsfixtime",
        "timestamputc utctimestamp datetimeutc utcdatetime datetimegmt gmtdatetime "
        "acquisitiontimeutc",
        "timestamp datetime dateandtime acquisitiontime fixtime fixdatetime gpsdatetime "
        "zeitstempel zeitpunkt datumzeit datumuhrzeit dateheure fechahora",
        "utctime timeutc gmttime timegmt",
        "time t gpstime zeit uhrzeit heure hora tid tijd",
        "epoch epochseconds unixtime unixtimestamp starttimestamp",
        "studylocaltimestamp datetimelocal localdatetime localtimestamp localtime lmttime",
    ),
    "date": (
        "utcdate dateutc gmtdate dategmt",
        "date fixdate gpsdate acquisitiondate datum fecha dato",
        "lmtdate localdate",
    ),
    "x": (
        "locationlong",
        "longitude lon long lng gpslongitude decimallongitude longitud laengengrad langengrad "
        "lange",
        "x easting east utmx xutm utme utmeasting gpsutmeasting xcoord coordx pointx rechtswert",
    ),
    "y": (
        "locationlat",
        "latitude lat gpslatitude decimallatitude latitud breitengrad breite",
        "y northing north utmy yutm utmn utmnorthing gpsutmnorthing ycoord coordy pointy hochwert",
    ),
    "dop": ("gpshdop hdop gpshorizontaldilution", "gpsdop dop gpspdop pdop gpspositionaldilution"),
    "argos_class": (
        "argoslc",
        "argosclass argoslocationclass locationclass locclass locationquality locquality",
        "lc",
        "quality class locq lq",
    ),
    "sensor": ("type sensortype sensor loctype locationtype fixtype datatype source",),
    "major": ("smaj semimajor semimajoraxis argossemimajor errorsemimajoraxis",),
    "minor": ("smin semiminor semiminoraxis argossemiminor errorsemiminoraxis",),
    "orientation": ("eor argosorientation ellipseorientation errorellipseorientation orientation",),
    "visible": ("visible",),
    "outlier": ("manuallymarkedoutlier algorithmmarkedoutlier importmarkedoutlier",),
    "valid": ("manuallymarkedvalid",),
}
_TIERS = {role: [set(tier.split()) for tier in tiers] for role, tiers in _NAMES.items()}
_PARAMETERS = {"animal": "ID_FIELD", "time": "TIME_FIELD", "date": "TIME_FIELD", "dop": "DOP_FIELD"}
_PARAMETERS |= {"x": "X_FIELD", "y": "Y_FIELD"}
BLANKS = ["", "NA", "N/A", "NaN", "nan", "NULL", "null", "None", "n/a", "na", "#N/A", "-"]


def key(name: object) -> str:
    """A name without case, accents, punctuation or units. 'UTC', 'GMT' and 'local' stay."""
    text = unicodedata.normalize("NFKD", str(name)).lower()
    text = re.sub(r"[\[(](?!\s*(?:utc|gmt|local)\s*[\])])[^\])]*[\])]", "", text)
    return re.sub(r"[^a-z0-9]", "", re.sub(r"[ _](m|dd|deg|wgs84)$", "", text.strip()))


def roles_among(names: Iterable[object]) -> set[str]:
    keys = {key(name) for name in names}
    return {role for role, tiers in _TIERS.items() if any(tier & keys for tier in tiers)}


def is_utc(name: str, table: pd.DataFrame) -> bool:
    """Whether the column's name, or Movebank's layout, says that its times are UTC."""
    movebank = key(name) == "timestamp" and "locationlong" in map(key, table.columns)
    return movebank or bool(re.search(r"(utc|gmt)(?!\s*[+-]\s*0?[1-9])", name.lower()))


def candidates(role: str, table: pd.DataFrame) -> list[list[str]]:
    """The columns that could play the role and hold values, tier by tier."""
    tiers = [[name for name in table.columns if key(name) in tier] for tier in _TIERS[role]]
    tiers = [[name for name in tier if _is_filled(table[name])] for tier in tiers]
    return [tier for tier in tiers if tier]


def all_of(role: str, table: pd.DataFrame) -> list[str]:
    """The same columns in one list, the best first."""
    return [name for tier in candidates(role, table) for name in tier]


def _is_filled(column: pd.Series) -> bool:
    return bool((column.notna() & ~column.astype(object).isin(BLANKS)).any())


def named(name: str, table: pd.DataFrame, parameter: str) -> str:
    """The column that the user named, whatever its case or padding."""
    if name in table.columns:
        return name
    for same in (lambda text: str(text).strip().lower(), key):
        matches = [column for column in table.columns if same(column) == same(name)]
        if len(matches) == 1:
            return str(matches[0])
    raise MoveHabError(
        f"{parameter} is '{name}', but there is no such field. "
        f"Choose one of {listed(table.columns, 40)}."
    )


def recognise(role: str, table: pd.DataFrame, given: str = "") -> str | None:
    if given:
        return named(given, table, _PARAMETERS[role])
    tiers = candidates(role, table)
    if role == "animal" and len(table) > 3:
        # A column called 'id' or 'name' often numbers the rows, not the animals.
        tiers = [[name for name in tier if not table[name].is_unique] for tier in tiers]
    for tier in filter(None, tiers):
        _refuse_doubt(role, tier, table)
        return tier[0]
    return None


def require(role: str, table: pd.DataFrame, given: str = "") -> str:
    found = recognise(role, table, given)
    if found is None:
        raise MoveHabError(
            f"No {role} column with values was recognised among {listed(table.columns, 40)}. "
            f"Name it in {_PARAMETERS[role]}."
        )
    return found


def _refuse_doubt(role: str, names: Sequence[str], table: pd.DataFrame) -> None:
    def content(name: str) -> bytes:
        values = pd.factorize(table[name])[0] if role == "animal" else table[name].to_numpy(str)
        return bytes(values.tobytes())

    if (
        len(names) > 1
        and role in ("animal", "time", "date", "x", "y")
        and len({content(name) for name in names}) > 1
    ):
        raise MoveHabError(
            f"The {role} column could be any of {listed(names)}. Name it in {_PARAMETERS[role]}."
        )
