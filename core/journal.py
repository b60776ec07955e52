"""A run's link to its caller: progress, cancellation, and a record of what was done."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field, replace
from typing import Literal

from .errors import Cancelled


@dataclass(frozen=True)
class Entry:
    kind: Literal["stage", "note", "warning", "dropped"]
    text: str
    count: int = 0
    unit: str = ""

    def __str__(self) -> str:
        if self.kind == "dropped":
            return f"Dropped {self.count:,} {self.unit}: {self.text}."
        return self.text


@dataclass
class _Shared:
    done: float = 0.0
    cancelled: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Journal:
    """The work writes to it; the caller may read or cancel it from another thread."""

    entries: list[Entry] = field(default_factory=list)
    _shared: _Shared = field(default_factory=_Shared)
    _start: float = 0.0
    _span: float = 1.0

    @property
    def done(self) -> float:
        return self._shared.done

    def cancel(self) -> None:
        self._shared.cancelled.set()

    def tick(self, fraction: float = 0.0) -> None:
        """Report the finished fraction of this part, and stop here if the run was cancelled."""
        if self._shared.cancelled.is_set():
            raise Cancelled
        self._shared.done = max(self._shared.done, self._start + self._span * min(fraction, 1.0))

    def part(self, start: float, end: float, stage: str = "") -> Journal:
        """The same journal, for work that spans the given fractions of this one."""
        self.tick(start)
        if stage:
            self.entries.append(Entry("stage", stage))
        return replace(
            self, _start=self._start + self._span * start, _span=self._span * (end - start)
        )

    def note(self, text: str) -> None:
        self._record(Entry("note", text))

    def warn(self, text: str) -> None:
        self._record(Entry("warning", text))

    def drop(self, count: int, unit: str, reason: str) -> None:
        if count:
            self._record(Entry("dropped", reason, int(count), unit))

    def draft(self) -> Journal:
        """For an attempt that may be repeated: it shares progress but records separately."""
        return replace(self, entries=[])

    def aside(self) -> Journal:
        """For repeated inner work: it can be cancelled, but records and reports nothing."""
        return replace(self, entries=[], _span=0.0)

    def adopt(self, draft: Journal) -> None:
        for entry in draft.entries:
            self._record(entry)

    def _record(self, entry: Entry) -> None:
        if entry not in self.entries:
            self.entries.append(entry)
