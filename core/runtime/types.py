"""Names for the shapes of data that the modules pass to each other."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Columns = Mapping[str, Array]
Transform = Callable[[Array, Array], tuple[Array, Array]]
Bounds = tuple[float, float, float, float]  # west, south, east, north
