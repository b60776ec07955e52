"""Fields for reading and smoothing fixes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from qgis import core

from ...core.settings import Filters, Reading, Smoothing
from .parameters import Parameter, Source, advanced, drawn_as, field, plain, setting, sink, source

smoothing = partial(setting, Smoothing)
_RECOGNISED = "Empty: recognised from the usual names."
_TIME_ZONE = drawn_as(
    "time_zone",
    setting(
        Reading,
        "TIME_ZONE",
        "Time zone of the fixes",
        "For times without an offset: a name such as Europe/Stockholm, or a fixed offset such as "
        "UTC+1. Most collars record UTC.",
    ),
)


def rejected(usual: bool = True) -> Parameter:
    return sink(
        "REJECTED",
        "Rejected fixes",
        "Every row that was not kept, with its reason.",
        Source.VectorPoint,
        usual,
    )


def fixes(
    label: str = "Fixes",
    help: str = "A point layer, a table with coordinates, or a CSV file as the collar exported it.",
    with_rejected: bool = True,
) -> list[Parameter]:
    """`with_rejected` adds REJECTED as an output on request; a tool may list it itself instead."""
    return [
        source("INPUT", label, help, Source.Vector, optional=False),
        replace(_TIME_ZONE, advanced=label != "Fixes"),  # an earlier tool's output is in UTC
        *advanced(
            field(
                "ID_FIELD",
                "Animal field",
                f"{_RECOGNISED} Without one, all fixes are one animal's.",
            ),
            field(
                "TIME_FIELD",
                "Time field",
                f"{_RECOGNISED} A date and a time of day may stand in two columns.",
            ),
            field("X_FIELD", "Longitude or easting field", _RECOGNISED),
            field("Y_FIELD", "Latitude or northing field", _RECOGNISED),
            plain(
                "CRS",
                "CRS of the coordinate fields",
                "Empty: WGS 84, if the values can be degrees.",
                core.QgsProcessingParameterCrs,
            ),
            setting(
                Reading,
                "DATE_ORDER",
                "Order of day and month",
                "Needed only if every date can be read both ways.",
            ),
            setting(
                Reading,
                "ENCODING",
                "Encoding of a text file",
                "Such as utf-8, cp1250 or shift_jis. Empty: recognised, and named in the report.",
            ),
            field("CLASS_FIELD", "Argos class field", _RECOGNISED),
            setting(
                Filters,
                "SCREEN",
                "Reject fixes that are not the animal's",
                "auto rejects wild jumps, bench tests, a collar lying still at the end, impossible "
                "dates and rows marked invalid. off keeps them.",
            ),
        ),
        *([rejected(usual=False)] if with_rejected else []),
    ]


SMOOTHING = [
    smoothing(
        "INTERVAL",
        "Interval (minutes)",
        "Of the regular track; 1440 is daily. Empty: a round figure near the usual gap.",
    ),
    *advanced(
        smoothing(
            "MAX_GAP",
            "Longest gap to bridge (hours)",
            "Empty: four intervals, or four times the upper quartile of the gaps if that is "
            "longer.",
        ),
        field(
            "ERROR_FIELD",
            "Field of errors (metres)",
            "Standard deviations. Empty: Argos ellipses or classes, or DOP, are recognised.",
        ),
        smoothing(
            "REMOVE_OUTLIERS",
            "Remove outliers",
            "Fixes more than five standard deviations from where the others put the animal.",
        ),
    ),
]
