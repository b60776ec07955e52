"""Files that appear whole or not at all: they are staged beside their destination, then moved."""

from __future__ import annotations

import os
import uuid
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..runtime.errors import MoveHabError

# What an earlier file of the same name may have left, and would wrongly describe the new one.
_STALE = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")
_SHAPEFILE_PARTS = (".shp", ".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


def main_file(path: Path) -> Path:
    return path.with_suffix(".shp") if path.suffix.lower() in _SHAPEFILE_PARTS else path


def same_file(one: Path, other: Path) -> bool:
    one, other = main_file(one), main_file(other)
    if one.exists() and other.exists():
        return one.samefile(other)
    # Windows and macOS ignore the case of names.
    return str(one.resolve()).lower() == str(other.resolve()).lower()


@dataclass
class Staged:
    """`text` is the destination as the caller spells it, by which QGIS knows what to load."""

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
    moved: dict[Path, Path] = {}
    try:
        for file in filter(Path.is_file, files):
            moved[file] = file.replace(folder / f"old-{len(moved)}")
    except PermissionError:
        for file, aside in moved.items():
            aside.replace(file)
        return False
    return True
