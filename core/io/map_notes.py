"""What a map's GeoTIFF says of itself, for the tools that take a map."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from ..maps.surface import Contents, Surface

TAG = "MOVEHAB"


@dataclass(frozen=True)
class MapNotes:
    """All empty for a raster that MoveHab did not write."""

    title: str = ""
    kind: str = ""
    contents: Contents = Contents()

    @classmethod
    def of(cls, surface: Surface) -> MapNotes:
        return cls(surface.title, surface.kind, surface.contents)

    def text(self) -> str:
        """The names of classes are left to the bands, where other programs find them."""
        names = ("groups", "by", "seasons", "caption")
        notes = {name: getattr(self.contents, name) for name in names}
        return json.dumps({"title": self.title, "kind": self.kind} | notes)

    @classmethod
    def parse(cls, text: str | None, bands: Sequence[str]) -> MapNotes:
        """`bands` are their names. A program that picks or reorders bands keeps the text."""
        try:
            notes = json.loads(text or "")
            groups = tuple(takewhile(list(notes["groups"]).__contains__, bands))
            title, kind, by, seasons, caption = (
                str(notes[name]) for name in ("title", "kind", "by", "seasons", "caption")
            )
        except (ValueError, TypeError, KeyError):
            return cls()
        return cls(title, kind, Contents(groups, by, seasons, caption))
