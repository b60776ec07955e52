"""The ways in which a run ends early."""

from collections.abc import Iterable


class MoveHabError(ValueError):
    """A problem that the user can mend. The message gives its cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the run."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [f"'{str(name)[:80]}'" for name in dict.fromkeys(names)]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest if quoted else "none"
