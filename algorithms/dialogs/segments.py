"""Fields for split tracks."""

from __future__ import annotations

from ...core.settings.segments import SegmentChoice
from .parameters import Source, advanced, setting, source

USE_SEGMENTS = advanced(
    setting(
        SegmentChoice,
        "USE_SEGMENTS",
        "Parts of the track to use",
        "auto leaves out the central place of a track from 'Split track', and uses any other track "
        "whole. all keeps every fix. trip, range or migration keeps that type alone, and splits "
        "the track if it is not split.",
    )
)
EDITED_SEGMENTS = source(
    "EDITED_SEGMENTS",
    "Edited segments",
    "The segments of an earlier run of 'Split track', with start, end or segment_type corrected. "
    "Its dates then hold.",
    Source.Vector,
)
