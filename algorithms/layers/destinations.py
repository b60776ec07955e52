"""Where outputs go. Files are staged beside their destination, and moved there whole."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from qgis.core import QgsDataSourceUri

from ...core.runtime.errors import MoveHabError
from ..run import Run
from .datasets import files_behind

# What an earlier file of the same name may have left, and would wrongly describe the new one.
_STALE = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")
_SHAPEFILE_PARTS = (".shp", ".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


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
        one, two = _main_file(self.path), _main_file(other.path)
        if one.exists() and two.exists():
            return one.samefile(two)
        # Windows and macOS ignore the case of names.
        return str(one.resolve()).lower() == str(two.resolve()).lower()


def _main_file(path: Path) -> Path:
    return path.with_suffix(".shp") if path.suffix.lower() in _SHAPEFILE_PARTS else path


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
        exists = place.path is not None and _main_file(place.path).exists()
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


@dataclass
class Staged:
    """`text` is the destination as QGIS spells it, by which QGIS knows what to load."""

    text: str
    folder: Path
    temporary: bool

    @classmethod
    def reserve(cls, name: str, text: str, is_folder: bool, temporary: bool) -> Staged:
        final = Path(text)
        try:
            if final.exists() and (final.is_dir() != is_folder or not os.access(final, os.W_OK)):
                raise PermissionError(0, "it is read-only, or a folder where a file should be")
            for file in _old_files(final):
                file.rename(file)  # which Windows refuses while a program has it open
            # Not mkdtemp: on Windows, files moved out of its folder stay their owner's alone.
            folder = (
                final if final.is_dir() else final.parent
            ) / f".movehab-{uuid.uuid4().hex[:8]}"
            folder.mkdir()
        except OSError as error:
            raise MoveHabError(
                f"{name} cannot be written to '{final}': {error.strerror}. Choose a folder that "
                "exists and that you may write to, and close the file in QGIS and other programs."
            ) from error
        return cls(text, folder, temporary)

    @property
    def final(self) -> Path:
        return Path(self.text)

    @property
    def path(self) -> Path:
        return self.folder / self.final.name

    def deliver(self) -> None:
        """If the destination was opened meanwhile and is locked, `text` becomes a free name."""
        final, stem = self.final, self.final.stem
        if self.path.is_dir():
            final.mkdir(exist_ok=True)
            new = list(self.path.iterdir())
            if _set_aside([final / file.name for file in new], self.folder):
                for file in new:
                    file.replace(final / file.name)
            else:
                self._choose_free_name()
                self.path.with_name(final.name).replace(self.final)
            return
        new = list(self.folder.iterdir())
        if not _set_aside(_old_files(final), self.folder):
            self._choose_free_name()
        for file in new:
            file.replace(final.with_name(self.final.stem + file.name.removeprefix(stem)))

    def _choose_free_name(self) -> None:
        final = self.final
        names = (f"{final.stem}_{number}{final.suffix}" for number in count(2))
        free = next(name for name in names if not final.with_name(name).exists())
        self.text = self.text[: self.text.rindex(final.name)] + free


def _old_files(final: Path) -> list[Path]:
    files = [final, *(Path(f"{final}{ending}") for ending in _STALE)]
    if final.suffix.lower() == ".shp":
        files += [final.with_suffix(ending) for ending in _SHAPEFILE_PARTS[1:]]
    return [file for file in files if file.is_file()]


def _set_aside(files: list[Path], folder: Path) -> bool:
    """Move all of the files that exist into the folder, or none if one of them is locked."""
    moved = {}
    try:
        for file in filter(Path.is_file, files):
            moved[file] = file.replace(folder / f"old-{len(moved)}")
    except PermissionError:
        for file, aside in moved.items():
            aside.replace(file)
        return False
    return True
