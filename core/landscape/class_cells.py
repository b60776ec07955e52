"""The cells of the one class that a recipe names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

import numpy as np

from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.types import Array
from .covariates import Layer
from .plane import Window
from .rasters import Raster
from .recipes import NUMBER, Recipe
from .tile_store import tiles_of, whole_window
from .tiles import rasters_of, read_padded

_MOST_SEARCHED = 400_000_000  # cells in which a code without a name is looked for


def unknown_class(recipe: Recipe, classes: Iterable[str]) -> MoveHabError:
    classes = list(classes)
    example = Recipe(recipe.function, recipe.source, next(iter(classes), "1"), recipe.radius)
    return MoveHabError(
        f"'{recipe.layer}' has no class '{recipe.level[:80]}'. Its classes are "
        f"{listed(classes, 30)}. Write one of them, as in {example.text()[:200]}."
    )


def _code(recipe: Recipe, source: Layer) -> float:
    for code, name in source.class_names.items():
        if name.casefold() == recipe.level.casefold():
            return code
    rasters = rasters_of(source)
    if re.fullmatch(rf"-?{NUMBER}", recipe.level):
        code = float(recipe.level)
        if code in source.class_names or _occurs(code, rasters):
            return code
    codes = np.unique(rasters[0].survey[np.isfinite(rasters[0].survey)]).tolist()
    if len(codes) > limits.LEVELS.most and not source.categorical:
        raise MoveHabError(
            f"'{recipe.layer}' holds numbers, not classes, so '{recipe.level[:80]}' is none of its "
            "classes. Name a categorical raster."
        )
    raise unknown_class(recipe, [source.class_names.get(code, f"{code:.12g}") for code in codes])


def _occurs(code: float, rasters: list[Raster]) -> bool:
    if any(_equals(raster.survey, code).any() for raster in rasters):
        return True
    if sum(raster.grid.size for raster in rasters) > _MOST_SEARCHED:
        return True
    return any(
        _equals(read_padded(raster, tile), code).any()
        for raster in rasters
        for tile in tiles_of(whole_window(raster.grid))
    )


def _equals(values: Array, code: float) -> Array:
    return (values == code) | (values == float(np.float32(code)))


def class_reader(recipe: Recipe, source: Layer) -> Callable[[Raster, Window], Array]:
    """Reads one of the source's rasters as 1 for the class, 0 for the others, and NaN."""
    code = _code(recipe, source)

    def read(raster: Raster, window: Window) -> Array:
        codes = read_padded(raster, window)
        return _equals(codes, code) + 0 * codes

    return read
