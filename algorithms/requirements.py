"""What MoveHab needs of its surroundings, and what to do where that is missing or too old."""

from __future__ import annotations

import re
import sys
from importlib import import_module

from ..core.runtime.errors import MoveHabError

OLDEST = {
    "numpy": (1, 26),
    "scipy": (1, 11),
    "pandas": (2, 0),
    "shapely": (2, 0),
    "matplotlib": (3, 7),
    "osgeo.gdal": (3, 8),
}
NEWER_QGIS = (
    "Install a current QGIS from qgis.org or conda-forge; on Linux, that may need a newer release "
    "of the system (Debian 13, Ubuntu 24.04)."
)


def install_advice(package: str, platform: str = sys.platform) -> str:
    package = {"charset_normalizer": "charset-normalizer"}.get(package, package)
    if platform == "win32":
        how = f"Run the OSGeo4W installer, choose Advanced Install and tick python3-{package}"
    elif platform == "darwin":
        how = (
            "In Terminal, run the python in QGIS.app/Contents/MacOS with: -m pip install --user "
            f"{package}"
        )
    else:
        how = (
            f"Run 'sudo apt install python3-{package}' (with conda: 'conda install -c conda-forge "
            f"{package}')"
        )
    return f"{how}, then restart QGIS."


def require_packages() -> None:
    for module, oldest in OLDEST.items():
        version = import_module(module).__version__
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < oldest:
            raise MoveHabError(
                f"MoveHab needs {module.replace('osgeo.gdal', 'GDAL')} {oldest[0]}.{oldest[1]} or "
                f"later, and this QGIS has {version}. {NEWER_QGIS}"
            )
