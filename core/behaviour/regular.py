"""The regular track that a hidden Markov model needs."""

import pandas as pd

from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..statespace.smooth import without_argos_error
from ..tracks import schedule as schedules
from ..tracks.steps import drop_lone_fixes, note_zero_steps, with_movement

_LEAST_REGULAR = 0.35  # share of the fixes that must begin a step
_LEAST_IF_UNEVEN = 0.5  # the same, thinned ones included, where the tolerance had to be widened


def regular_fixes(
    fixes: pd.DataFrame,
    landscape: Landscape,
    interval: float | None,
    tolerance: float | None,
    journal: Journal,
) -> pd.DataFrame:
    """The fixes that keep to the schedule, with the step that leaves each and the turn there."""
    fixes = without_argos_error(fixes, landscape.frame, interval, journal)
    schedule = schedules.choose_schedule(fixes, interval, tolerance, journal)
    moving = with_movement(schedules.resample(fixes, schedule, journal), landscape.frame)
    steps = moving.step_length.notna()
    share, least = steps.mean(), _LEAST_REGULAR
    if tolerance is None and schedule.wide:
        share, least = steps.sum() / len(fixes), _LEAST_IF_UNEVEN
    if share < least and len(moving) > 10:
        raise MoveHabError(
            f"The times are too irregular for an HMM: only {share:.0%} of the fixes are "
            f"followed by one {schedule} later. Make a regular track with 'Smooth track', or "
            "set INTERVAL and TOLERANCE to the collar's schedule."
        )
    note_zero_steps(moving.step_length.to_numpy(), journal)
    lone = drop_lone_fixes(moving, journal)
    if lone.all():
        raise MoveHabError(f"Too few steps: there is none of {schedule}. Check INTERVAL.")
    if left_out := set(moving.animal.unique()) - set(moving.animal[~lone].unique()):
        journal.warn(f"Left out for having no step: {listed(sorted(left_out))}.")
    return moving[~lone].reset_index(drop=True)
