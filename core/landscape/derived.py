"""From a recipe and the raw layers to a covariate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from math import ceil, floor, log10

from ..runtime.errors import MoveHabError
from ..tracks.ground import MOST_SCALE_ERROR
from .covariates import Covariate, Layer
from .plane import Ground, Plane
from .recipes import FUNCTIONS, Kind, Recipe
from .tiles import rasters_of
from .vectors import Features

Source = Layer | Features
_IN_WORDS: Mapping[Kind, str] = {
    "numbers": "a continuous raster",
    "classes": "one class of a raster",
    "features": "a vector layer from LAYERS",
}


def kind_of(source: Covariate | Features) -> Kind | None:
    """None for what nothing can be derived from, such as an attribute of polygons."""
    if isinstance(source, Features):
        return "features"
    if isinstance(source, Layer) and rasters_of(source):
        return "classes" if source.categorical else "numbers"
    return None


def check_source(recipe: Recipe, kind: Kind | None) -> None:
    """Refuse a function of the wrong kind of layer. Any raster's codes can be named as classes."""
    function = FUNCTIONS[recipe.function]
    if recipe.level and not recipe.field:
        suits = kind in ("numbers", "classes") and "classes" in function.takes
    else:
        suits = kind != "classes" and kind in function.takes
    if not suits:
        wanted = " or ".join(_IN_WORDS[taken] for taken in function.takes)
        if kind == "classes" and not recipe.level:
            raise MoveHabError(
                f"'{recipe.layer}' holds classes, so {recipe.text(quote=False)[:200]} has no "
                "meaning. Name one class, as in share(landcover=Forest, 500) or "
                "distance(landcover=Water)."
            )
        raise MoveHabError(
            f"'{recipe.text(quote=False)[:200]}' cannot be computed: {recipe.function}() takes "
            f"{wanted}. Write it like {function.example}."
        )


def least_radius(recipe: Recipe, source: Covariate | Features, plane: Plane) -> float:
    """A circle of cells must reach at least a cell's neighbours. In metres, rounded up."""
    if FUNCTIONS[recipe.function].of or not isinstance(source, Layer):
        return 0.0
    cell = max(Ground(grid, plane).cell for grid in source.grids)
    digit = 10 ** (floor(log10(cell)) - 2)
    return float(f"{ceil(cell / digit - 1e-6) * digit:.3g}")


def derive(recipe: Recipe, source: Covariate | Features, plane: Plane) -> Covariate:
    """An `auto` radius that is not yet estimated stands at any that is possible."""
    name, function = recipe.text(), FUNCTIONS[recipe.function]
    if isinstance(source, Layer) and not source.in_default_formula:
        raise MoveHabError(
            f"'{source.name}' is a direction, where 359 degrees lies beside 1, so {name[:200]} has "
            f"no meaning. Use `cos({source.name})` or `sin({source.name})`, with the backticks."
        )
    if function.has_radius:
        least = least_radius(recipe, source, plane)
        recipe = replace(recipe, radius=recipe.radius or least or 1000.0)
        if recipe.metres < least * (1 - MOST_SCALE_ERROR):
            wider = replace(recipe, radius=3 * least, auto=False)
            raise MoveHabError(
                f"The radius in {name[:200]} is below the cell size of '{recipe.layer}', "
                f"{least:,.10g} m. Radii are in metres: write at least {least:.10g}, as in "
                f"{wider.text()[:200]}, or use a finer raster."
            )
    module = import_module(f".{function.module}", __package__)
    covariate: Covariate = getattr(module, recipe.function)(recipe, source, plane)
    covariate.name = name
    return covariate
