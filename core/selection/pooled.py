"""One design, fitted to all animals together."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from ..design.design import Design
from ..design.radii import Profile
from ..fitting.newton import Fit, maximise
from ..runtime.journal import Journal
from .likelihood import Problem
from .pull import Pulls
from .sample import Sample
from .thinning import fewer_steps

_QUICK_ROWS = 50_000
_WARMED_ROWS = 200_000  # a larger sample of steps is first fitted to a few of its controls


@dataclass(frozen=True)
class Pooled:
    """The fit before any inference. `tables` are for the report."""

    sample: Sample
    design: Design
    problem: Problem
    fit: Fit
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)  # of the radii that were searched
    thinned: Pooled | None = None  # the same fit to `fewer_steps`, if it started from one


def fit_design(
    sample: Sample, design: Design, form: str, journal: Journal, pulls: Pulls | None = None
) -> Pooled:
    """With `pulls`, from which they start, each animal's range is fitted as a nuisance."""
    thinned = None
    if pulls and sample.steps and sample.count > _WARMED_ROWS and not design.smooths:
        few = fewer_steps(sample)
        rough = Problem(few, design, journal, form, pulls, quick=True)
        fit = maximise(rough, rough.start)
        if not fit.flat.any():
            thinned, pulls = Pooled(few, design, rough, fit), pulls | rough.pulls
    problem = Problem(sample, design, journal, form, pulls, sample.count > _QUICK_ROWS)
    start = thinned.fit.coefficients if thinned else problem.start
    fit = maximise(problem, start, design.penalties())
    return Pooled(sample, design, problem, fit, thinned=thinned)
