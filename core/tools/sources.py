"""What the toolbox and the API each do in their own way to get at a user's parameters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from ..io.projections import Projections
from ..io.raster_sources import RasterSource
from ..io.vector_data import VectorData
from ..landscape.rasters import Raster
from ..runtime.journal import Journal
from ..runtime.types import Bounds
from ..settings import Settings, declarations
from ..tracks.ground import Frame

Record = TypeVar("Record", bound=Settings)
Value = TypeVar("Value")
More = ParamSpec("More")


class Sources(ABC):
    """Parameters go by their names in the toolbox, such as "INPUT"."""

    journal: Journal
    projections: Projections

    @abstractmethod
    def given(self, name: str) -> bool: ...

    @abstractmethod
    def value(self, name: str) -> Any:
        """A plain parameter's value or default; None if it has neither, or the tool lacks it."""

    @abstractmethod
    def wait(
        self, work: Callable[More, Value], *arguments: More.args, **named: More.kwargs
    ) -> Value:
        """Do work that may take long, in a way that lets the user cancel it."""

    @abstractmethod
    def read(self, name: str) -> VectorData:
        """A table, or points or lines with only their ends."""

    @abstractmethod
    def vector_layers(self, name: str) -> Iterator[VectorData]:
        """Each with its whole shapes, in its own CRS."""

    @abstractmethod
    def raster_sources(self, name: str) -> Sequence[RasterSource | Raster]: ...

    @abstractmethod
    def stated_crs(self) -> str:
        """The key of the parameter CRS."""

    @abstractmethod
    def point(self, name: str, frame: Frame, crs: str = "") -> tuple[float, float]:
        """In the plane. If the point names no CRS of its own, it is in `crs` where one is given."""

    @abstractmethod
    def extent(self, name: str, frame: Frame) -> Bounds: ...

    @abstractmethod
    def folder(self, name: str) -> Path:
        """For results that are saved as they come."""

    def settings(self, record: type[Record], **fixed: Any) -> Record:
        """Filled from the parameters of the same names, except for the `fixed` fields."""
        values = {name: self.value(name.upper()) for name in declarations(record)}
        return record(**{name: one for name, one in values.items() if one is not None} | fixed)
