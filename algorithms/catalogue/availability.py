"""What was available to the animals."""

from functools import partial

from ...core.settings import ControlSteps
from ..algorithm import Tool
from ..dialogs import models as g
from ..dialogs.groups import DIFFERENCES, GROUPS
from ..dialogs.parameters import Source, advanced, setting, sink
from ..dialogs.ranges import BARRIERS, RANGE
from ..dialogs.tracks import fixes
from . import groups

tool = partial(Tool, module="availability")

TOOLS = [
    tool(
        "home_range",
        group=groups.RANGES,
        title="Outline home ranges (MCP and others)",
        help=(
            "Draws each animal's home range as one polygon, such as an RSF takes as available. The "
            "plain kernel density takes fixes as independent; akde does not. For intervals, a "
            "raster and seasonal ranges, use 'Map home ranges'."
        ),
        parameters=[
            *fixes(),
            *RANGE,
            *advanced(*GROUPS),
            sink(
                "OUTPUT", "Home ranges", "With animal, percent and area_m2.", Source.VectorPolygon
            ),
            DIFFERENCES,
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
    tool(
        "available_points",
        group=groups.STEPS,
        title="Available points",
        help=(
            "Spreads available points over each animal's range, for an RSF. The fixes come with "
            "them, marked case = 1."
        ),
        parameters=[
            *fixes(),
            g.RANGES,
            *g.POINTS,
            *advanced(*RANGE),
            *g.SEED,
            sink(
                "OUTPUT",
                "Used and available points",
                "With case, stratum and weight, the area in m² that a point stands for.",
                Source.VectorPoint,
            ),
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
    tool(
        "available_steps",
        group=groups.STEPS,
        title="Available steps",
        help=(
            "Draws control steps for each observed step, from each animal's own fitted kernel. "
            "The kernel travels in the fields that begin with sl_ and ta_."
        ),
        parameters=[
            *fixes("Steps", "From 'Build steps'. Fixes work too."),
            *g.CONTROLS,
            *advanced(
                setting(
                    ControlSteps,
                    "GRID",
                    "Square grid of Mercker et al.",
                    "Instead of controls from a kernel.",
                )
            ),
            *advanced(BARRIERS),
            *g.SCHEDULE,
            *g.SEED,
            sink(
                "OUTPUT", "Observed and control steps", "With case and stratum.", Source.VectorLine
            ),
        ],
        numbers=("N_ANIMALS", "N_STEPS"),
    ),
]
