"""Fields for rasters and other layers."""

from __future__ import annotations

from .parameters import Source, advanced, field, layers, source

CENTRE = source(
    "CENTRE",
    "Attraction centres",
    "Points such as dens. They give the covariates centre_distance and centre_cos, and bias an "
    "HMM's turns.",
    Source.VectorPoint,
)
LANDSCAPE = [
    layers(
        "COVARIATES",
        "Continuous rasters",
        "In any CRS, extent and cell size. A formula calls each by its layer name.",
    ),
    layers("CATEGORICAL", "Categorical rasters", "Rasters of classes, such as land cover."),
    layers(
        "DISTANCE_TO",
        "Distance to",
        "Points, lines or polygons. The layer roads gives the covariate dist_roads, in metres.",
        Source.VectorAnyGeometry,
    ),
    layers(
        "LAYERS",
        "Vector layers for the formula",
        "Points, lines or polygons that the formula names, as in decay(roads, 1000). They add no "
        "term by themselves.",
        Source.VectorAnyGeometry,
    ),
    *advanced(
        layers(
            "DATED",
            "Dated rasters",
            "Named like snow_2023-10-24, or bands named by date. Each fix takes the nearest "
            "date, as the covariate snow.",
        ),
        source(
            "ZONES",
            "Polygons with an attribute",
            "The attribute becomes a covariate of the same name.",
            Source.VectorPolygon,
        ),
        field("ZONE_FIELD", "Attribute of the polygons", "Text is taken as classes.", "ZONES"),
        CENTRE,
    ),
]
