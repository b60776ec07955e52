"""Settings that are written as pairs of a name and a value."""

import re

from ..runtime.errors import MoveHabError


def entries(
    text: str, sign: str, parameter: str, example: str, commas: bool = False
) -> dict[str, str]:
    """Pairs such as 'depth: gamma', one to a line or parted by semicolons."""
    pairs = {}
    for entry in filter(str.strip, re.split(r"[;\n,]" if commas else r"[;\n]", text)):
        name, separator, value = entry.partition(sign)
        if not (separator and name.strip() and value.strip()):
            raise MoveHabError(
                f"{parameter} has '{entry.strip()[:80]}'. Write it like '{example}'."
            )
        pairs[name.strip().strip("`")] = value.strip()
    return pairs
