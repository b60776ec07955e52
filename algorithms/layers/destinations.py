"""Where outputs may go: never over an input, or over each other."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from qgis.core import QgsDataSourceUri

from ...core.io.datasets import files_behind
from ...core.io.staging import main_file, same_file
from ...core.runtime.errors import MoveHabError
from ..run import Run


@dataclass(frozen=True)
class Place:
    """A file, or one table in it, or a table on a server."""

    path: Path | None
    table: str = ""

    @classmethod
    def of_database(cls, text: str) -> Place:
        address = QgsDataSourceUri(re.sub(r"^\w+:(//)?", "", text))
        if address.database() and text.startswith(("ogr:", "spatialite:")):
            return cls(Path(address.database()), address.table())
        return cls(None, text)

    def overlaps(self, other: Place) -> bool:
        if self.path is None or other.path is None:
            return self == other
        if self.table and other.table and self.table.lower() != other.table.lower():
            return False
        return same_file(self.path, other.path)


class Claims:
    """Refuses an output that would overwrite an input, or another output."""

    def __init__(self, run: Run) -> None:
        self._run, self._outputs = run, dict[str, Place]()

    def claim(self, name: str, place: Place) -> None:
        self.refuse_input(name, place)
        for other, taken in self._outputs.items():
            if place.overlaps(taken):
                where = f"'{place.path}'" if place.path else "one table of a database"
                remedy = "table" if place.table and taken.table else "file"
                raise MoveHabError(
                    f"{name} and {other} both go to {where}. Give each its own {remedy}."
                )
        self._outputs[name] = place

    def refuse_input(self, name: str, place: Place) -> None:
        exists = place.path is not None and main_file(place.path).exists()
        if exists and any(place.overlaps(one) for one in self._inputs):
            raise MoveHabError(
                f"{name} is '{place.path}', which would overwrite an input. Choose another file."
            )

    @cached_property
    def _inputs(self) -> list[Place]:
        return [place for place in self._read_places() if place.path and place.path.exists()]

    def _read_places(self) -> Iterator[Place]:
        run = self._run
        for vector in (one for group in run.vectors.values() for one in group):
            yield Place(vector.path, vector.table)
            yield from (Place(*joined) for joined in vector.joined)
            if vector.path and vector.path.suffix.lower() == ".vrt":
                yield from map(Place, files_behind(str(vector.path)))
        for raster in (one for group in run.rasters.values() for one in group):
            yield from map(Place, [raster.path, *files_behind(raster.dataset)])
        for definition in run.algorithm.parameterDefinitions():
            name = definition.name()
            if definition.type() == "file" and run.given(name):
                yield Place(Path(run.value(name)))
        yield from (Place(Path(model)) for model in run.value("MODELS") or [])
