"""Settings for home ranges."""

from typing import Literal

RangeMethod = Literal["mcp", "kde", "extent"]
