"""What each algorithm asks for, with its help. The work is in `tools`, which loads later."""

from . import (
    apply,
    availability,
    check,
    connectivity,
    deliver,
    fit,
    prepare,
    ranges,
    segments,
    start,
)

_MODULES = (
    start,
    ranges,
    segments,
    prepare,
    availability,
    fit,
    apply,
    check,
    deliver,
    connectivity,
)
TOOLS = sorted(
    (tool for module in _MODULES for tool in module.TOOLS),
    key=lambda tool: (tool.group, tool.title),
)
