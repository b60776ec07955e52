"""Make the checkout importable as `movehab`, whatever its folder is called."""

import importlib.util
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
INPUTS = ROOT / "tests" / "inputs"

if "movehab" not in sys.modules:
    spec = importlib.util.spec_from_file_location(
        "movehab", ROOT / "__init__.py", submodule_search_locations=[str(ROOT)]
    )
    sys.modules["movehab"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["movehab"])
