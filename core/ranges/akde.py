"""From one animal's fixes to its movement model and its autocorrelated kernel density (AKDE)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..runtime.journal import Journal
from ..runtime.types import Array
from ..statespace.errors import Errors, recognise
from ..tracks.ground import Frame
from ..tracks.times import DAY
from .bandwidth import Bandwidth, choose_bandwidth, is_uneven
from .barriers import Barriers
from .density import Kernels, NoRange
from .fitter import Fitter
from .movement import MovementModel
from .process import Likelihood

FEWEST_FIXES = 10
FEWEST_CROSSINGS = 3  # in effective fixes; three in four walks without any range have fewer
_THINNEST = 0.003  # the spread across a line, as a share of that along it


@dataclass(frozen=True)
class RangeFit:
    """`places` are the (fixes, 2) likeliest true ones, and `blur` is their mean covariance."""

    models: list[MovementModel]  # the best first
    times: Array
    places: Array
    blur: Array
    bandwidth: Bandwidth

    @property
    def model(self) -> MovementModel:
        return self.models[0]

    def kernels(
        self, barriers: Barriers | None, journal: Journal, finest: float = np.inf
    ) -> Kernels:
        covariance = self.bandwidth.h**2 * self.model.process.sigma + self.blur
        return Kernels(self.places, covariance, self.bandwidth, barriers, journal, finest)


def stated_errors(fixes: pd.DataFrame, frame: Frame, field: str, journal: Journal) -> Errors | None:
    """Location errors, if a column of the file gives them."""
    draft = journal.draft()
    errors = recognise(fixes, frame, field, draft)
    if not errors.stated:
        return None
    journal.adopt(draft)
    return errors


def fit_range(
    times: Array, places: Array, errors: Errors | None, journal: Journal, weights: bool = True
) -> RangeFit:
    """Raises NoRange. With `weights`, fixes are weighted if they were sampled unevenly."""
    if len(times) < FEWEST_FIXES:
        raise NoRange(f"too few fixes, {len(times)} where a range takes {FEWEST_FIXES}")
    across, along = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(places.T))))
    if across <= max(_THINNEST * along, 0.01):
        raise NoRange("its fixes lie on one line or at one place, so they span no area")
    likelihood = Likelihood(times, places, errors)
    try:
        models = Fitter(likelihood, journal).select()
    except np.linalg.LinAlgError as error:
        raise NoRange("no movement model fits; try LOCATION_ERROR=none") from error
    model = models[0]
    if model.n_effective < FEWEST_CROSSINGS:
        raise NoRange(
            f"in {np.ptp(times) / DAY:,.1f} days it never crossed its range back and forth, but "
            f"kept reaching new ground (an effective sample of {model.n_effective:.2f}, where an "
            f"area takes {FEWEST_CROSSINGS})"
        )
    weighted = weights and is_uneven(times, model.process)
    bandwidth = choose_bandwidth(times, model.process, weighted, journal)
    return RangeFit(models, times, *likelihood.true_places(model.process, model.mean), bandwidth)
