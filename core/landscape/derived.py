"""From a recipe and the raw layers to a covariate."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module

from ..runtime.errors import MoveHabError
from .covariates import Covariate, Layer
from .plane import Plane
from .recipes import FUNCTIONS, Kind, Recipe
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
    if isinstance(source, Layer) and source.grids:
        return "classes" if source.categorical else "numbers"
    return None


def check_source(recipe: Recipe, kind: Kind | None) -> None:
    """Refuse a function of the wrong kind of layer. Any raster's codes can be named as classes."""
    function = FUNCTIONS[recipe.function]
    if recipe.level:
        suits = kind in ("numbers", "classes") and "classes" in function.takes
    else:
        suits = kind != "classes" and kind in function.takes
    if not suits:
        wanted = " or ".join(_IN_WORDS[taken] for taken in function.takes)
        raise MoveHabError(
            f"'{recipe.text(quote=False)[:200]}' cannot be computed: {recipe.function}() takes "
            f"{wanted}. Write it like {function.example}."
        )


def derive(recipe: Recipe, source: Covariate | Features, plane: Plane) -> Covariate:
    check_source(recipe, kind_of(source))
    module = import_module(f".{FUNCTIONS[recipe.function].module}", __package__)
    covariate: Covariate = getattr(module, recipe.function)(recipe, source, plane)
    covariate.name = recipe.text()
    return covariate
