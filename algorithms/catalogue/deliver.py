"""Polygons and printed maps, from a map that another tool made."""

from dataclasses import replace
from functools import partial

from qgis import core

from ...core.settings.deliverables import CoreAreas
from ..algorithm import Tool
from ..dialogs import models as g
from ..dialogs.parameters import (
    Source,
    advanced,
    choice,
    file,
    layers,
    number,
    plain,
    setting,
    sink,
    source,
    text,
)
from ..dialogs.tracks import fixes, rejected
from . import groups

cores = partial(setting, CoreAreas)
_MAP = plain(
    "MAP",
    "Map",
    "Such as that of 'Map habitat selection'. Of a map by groups, choose any of its layers.",
    core.QgsProcessingParameterRasterLayer,
    optional=False,
)

TOOLS = [
    Tool(
        "core_areas",
        module="deliver",
        group=groups.REPORT,
        title="Core areas",
        help=(
            "Outlines the most used ground as a few smooth polygons that hold a given share of "
            "the use. Specks and pinholes are removed, and the outline is then widened until it "
            "holds that share again.\nA map by groups gives polygons for each group, and each "
            "group's own fixes are counted in them."
        ),
        parameters=[
            _MAP,
            source(
                "INPUT",
                "Fixes to count",
                "The table then gives their number and share in each class.",
                Source.Vector,
            ),
            *advanced(*fixes(with_rejected=False)[1:]),
            rejected(usual=False),
            cores("PERCENT", "Share of use (%)", "One or several, such as: 50, 95."),
            cores(
                "MIN_AREA",
                "Smallest patch (km²)",
                "Smaller patches are dropped, and smaller holes filled; a larger value also gives "
                "smoother outlines. Empty: 1 % of the smallest core.",
            ),
            *advanced(cores("BAND", "Band", "Empty: each group's band, or else the first.")),
            sink(
                "OUTPUT",
                "Core areas",
                "One row for each patch, with percent, area_km2, use_percent and fixes.",
                Source.VectorPolygon,
            ),
            sink("CLASSES", "Area by class", "The area, use and fixes of each core, and the rest."),
            *g.REPORT,
        ],
    ),
    Tool(
        "print_map",
        module="printing",
        group=groups.REPORT,
        title="Print map",
        help=(
            "Lays a map out on a page with legend, scale bar, north arrow, coordinate system and "
            "caption, and exports it. Layers keep the styles that they have in the project.\n"
            "A map by groups gets a panel for each, with that group's part of the overlays. The "
            "layout stays in the project, under Project ▸ Layouts, for editing."
        ),
        parameters=[
            _MAP,
            layers(
                "OVERLAYS",
                "Layers on top",
                "Such as core areas, roads and fixes. The first lies uppermost.",
                Source.VectorAnyGeometry,
            ),
            text("TITLE", "Title", "Empty: what the map shows."),
            text("CAPTION", "Caption", "Empty: the model behind the map, and its seasons."),
            choice(
                "PAGE",
                "Paper",
                "Upright or on its side, whichever gives the larger map.",
                ("a4", "a3", "letter"),
            ),
            *advanced(
                number(
                    "BAND",
                    "Band",
                    "Empty: a panel for each group, or else the band that the layer shows.",
                    None,
                    True,
                    1,
                ),
                replace(g.AREA[1], help="A rectangle to print. Empty: the whole map."),
                number("DPI", "Resolution (dots per inch)", "300 suits print.", 300, True, 50, 600),
            ),
            file("OUTPUT", "Printed map", "PDF or PNG.", "PDF files (*.pdf);;PNG files (*.png)"),
        ],
        in_main_thread=True,
    ),
]
