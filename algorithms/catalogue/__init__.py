"""What each algorithm asks for, with its help. The work is in `tools`, which loads later."""

from . import apply, availability, check, fit, prepare, ranges, segments, start

TOOLS = [
    tool
    for group in (start, ranges, segments, prepare, availability, fit, apply, check)
    for tool in group.TOOLS
]
