"""Trips, migrations and corridors."""

from functools import partial

from qgis import core

from ...core.settings.segments import Splitting
from .. import groups as g
from ..algorithm import Tool
from ..dialogs.segments import EDITED_SEGMENTS
from ..dialogs.tracks import fixes
from ..parameters import Source, advanced, plain, setting, sink

tool = partial(Tool, module="segments", group="1. Start here")
splitting = partial(setting, Splitting)

TOOLS = [
    tool(
        "split_track",
        title="Split track (trips or migrations)",
        help=(
            "Splits tracks into trips from a colony, nest or den, or into ranges and migrations. "
            "Each trip gets its duration, distance, bearing and completeness; each animal-year is "
            "classed as resident, migrant, disperser or nomad.\nGive the split fixes to a map "
            "tool, which then leaves out the central place, or to 'Map corridors'. To correct a "
            "date, edit the segments and run the tool again with them."
        ),
        parameters=[
            *fixes(),
            splitting("INTO", "Split into", "auto chooses what suits most of the animals."),
            plain(
                "CENTRE",
                "Central place",
                "For trips: the colony of all animals. Empty: each animal's own place is found.",
                core.QgsProcessingParameterPoint,
            ),
            splitting(
                "RADIUS",
                "Radius of the central place (metres)",
                "For trips. Empty: the distance at which the animal is least often found.",
            ),
            EDITED_SEGMENTS,
            *advanced(
                splitting(
                    "MIN_TRIP",
                    "Shortest trip (minutes)",
                    "Briefer outings count as time at the place. Empty: two fixes and a tenth of "
                    "the animal's typical trip, but at most an hour.",
                ),
                splitting(
                    "MIN_STAY",
                    "Shortest stay in a range (days)",
                    "A stay on the way between two ranges must last twice as long, or it is a "
                    "stopover. Empty: 30 days, or a sixth of a short track but at least 7 days.",
                ),
            ),
            sink("OUTPUT", "Split fixes", "With segment and segment_type.", Source.VectorPoint),
            sink(
                "SEGMENTS",
                "Segments",
                "One line for each, with its dates and measures.",
                Source.VectorLine,
            ),
            sink(
                "SUMMARY",
                "Summary",
                "The trips of each animal, or the class of each animal-year.",
                usual=False,
            ),
            *g.REPORT,
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
]
