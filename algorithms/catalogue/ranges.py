"""Home ranges with intervals."""

from ..algorithm import Tool

TOOLS: list[Tool] = []
