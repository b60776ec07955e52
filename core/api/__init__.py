"""MoveHab without QGIS. See docs/python.md.

`tools` has every tool of the toolbox. The other functions give one track, model or array.
"""

from ..io.model_files import load_model
from ..runtime.errors import MoveHabError
from . import tools
from .analysis import Analysis
from .models import (
    coefficients,
    decode_states,
    effect_curves,
    fit_hmm,
    fit_issf,
    fit_rsf,
    fit_with_error,
    predict_map,
    raster,
    read_track,
    save_model,
    validate,
)

__all__ = [
    "Analysis",
    "MoveHabError",
    "coefficients",
    "decode_states",
    "effect_curves",
    "fit_hmm",
    "fit_issf",
    "fit_rsf",
    "fit_with_error",
    "load_model",
    "predict_map",
    "raster",
    "read_track",
    "save_model",
    "tools",
    "validate",
]
