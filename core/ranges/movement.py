"""Fit continuous-time movement models to one animal, and choose among them by AICc.

The estimator is pHREML (Fleming et al. 2019): maximum likelihood, one Newton step of the timescales
towards REML, then REML for sigma.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import asinh, cosh, exp, hypot, log, sinh, sqrt

import numpy as np
from scipy.optimize import minimize

from ..journal import Journal
from ..types import Array
from .intervals import (
    UNKNOWN,
    Interval,
    chi_square_interval,
    curvature,
    gradient,
    timescale_interval,
)
from .process import Likelihood, Process

TIMESCALES = {"IID": 0, "OU": 1, "OUF": 2, "OUf": 1}  # OUf has two that are equal
_CONTENDER = 10.0  # AICc; neither isotropy nor pHREML can make up for more
_LONGEST = 100  # times the tracking period: past that, a range is as good as endless


@dataclass(frozen=True)
class Form:
    """A kind of model. Its parameters are the log of `Process.spread`, two for the elongation
    unless it is isotropic, and the logs of its timescales and of the error scales."""

    kind: str
    isotropic: bool = False

    @property
    def name(self) -> str:
        return self.kind if self.isotropic else f"{self.kind} anisotropic"

    @property
    def taus(self) -> slice:
        first = 1 if self.isotropic else 3
        return slice(first, first + TIMESCALES[self.kind])

    def process(self, parameters: Array) -> Process:
        values = parameters.tolist()
        spread, (along, across) = exp(values[0]), (0.0, 0.0) if self.isotropic else values[1:3]
        stretch = hypot(along, across)
        even, odd = spread * cosh(stretch), spread * (sinh(stretch) / stretch if stretch else 1.0)
        taus = sorted(map(exp, values[self.taus]), reverse=True)
        position, velocity = [*taus, *taus] if self.kind == "OUf" else [*taus, 0.0, 0.0][:2]
        shape = even + odd * along, odd * across, even - odd * along
        return Process(shape, position, velocity, tuple(map(exp, values[self.taus.stop :])))

    def parameters(self, process: Process) -> Array:
        (xx, xy, yy), spread = process.shape, process.spread
        radius = hypot((xx - yy) / 2, xy)
        scale = asinh(radius / spread) / radius if radius else 0.0
        elongation = [] if self.isotropic else [scale * (xx - yy) / 2, scale * xy]
        taus = [process.tau_position, process.tau_velocity][: TIMESCALES[self.kind]]
        return np.r_[log(spread), elongation, np.log([*taus, *process.error_scales])]


@dataclass(frozen=True)
class MovementModel:
    """`covariance` is that of the form's parameters, and infinite if the fixes leave them open."""

    form: Form
    process: Process
    mean: Array
    mean_covariance: Array
    covariance: Array
    log_likelihood: float
    aicc: float

    @property
    def n_effective(self) -> float:
        """How many independent fixes would give the area as precisely: ctmm's DOF[area]."""
        return float(1 / self.covariance[0, 0])

    def variance_of(self, quantity: Callable[[Process], float]) -> float:
        parameters = self.form.parameters(self.process)
        slopes = gradient(lambda at: quantity(self.form.process(at)), parameters)
        return float(slopes @ self.covariance @ slopes)

    def area_interval(self, area: float) -> Interval:
        """The χ² interval, with its upper end raised until it covers as often as it says.

        An animal that happened to stay close looks both smaller and better sampled than it is, so
        χ² alone ends below the true area in a tenth to a third of tracks. The constants are from
        simulation; benchmarks/home_ranges.py checks them on other draws.
        """
        count = self.n_effective
        lower = chi_square_interval(area, 2 * count).lower
        return Interval(lower, area, area * exp(2.1 / sqrt(count) + 3.3 / count))

    def timescale(self, name: str) -> Interval:
        """Of `tau_position` or `tau_velocity`."""
        if not (tau := getattr(self.process, name)):
            return UNKNOWN
        return timescale_interval(tau, 2 * tau**2 / self.variance_of(lambda p: getattr(p, name)))

    def speed(self) -> Interval:
        if not self.process.tau_velocity:
            return UNKNOWN
        speed = self.process.mean_speed()
        return chi_square_interval(speed, 2 * speed**2 / self.variance_of(Process.mean_speed))


class Fitter:
    def __init__(self, likelihood: Likelihood, journal: Journal) -> None:
        self.likelihood, self.journal, self.errors = likelihood, journal, likelihood.errors
        self.gap, self.span = float(np.median(likelihood.gaps)), float(likelihood.gaps.sum())
        self.shortest = float(np.quantile(likelihood.gaps, 0.05)) / 1000

    def select(self) -> list[MovementModel]:
        """The models that were tried, the best first."""
        found = self._anisotropic()
        least = min(self._aicc(form, process) for form, process in found.items())
        models = []
        for form, process in found.items():
            # With location error each evaluation is dear, so hopeless forms are not pursued.
            if self.errors is not None and self._aicc(form, process) > least + _CONTENDER:
                models.append(self._model(form, process))
                continue
            round_form = replace(form, isotropic=True)
            models.append(self.refine(form, process))
            models.append(self.refine(round_form, self.maximise(round_form, [process])))
        return sorted(models, key=lambda model: model.aicc)

    def _anisotropic(self) -> dict[Form, Process]:
        """Each kind's maximum likelihood, searched from the best of a ladder of timescales."""
        scales = () if self.errors is None else (self.errors.usual,) * len(self.errors.scaled)
        shape = self.likelihood.best_shape(Process((1, 0, 1)), isotropic=False)
        iid = Process(shape, error_scales=scales)
        ladder = np.geomspace(self.gap / 2, self.span, 7).tolist()
        ou = self.maximise(Form("OU"), [replace(iid, tau_position=tau) for tau in ladder])
        headings = np.minimum(self.gap * np.array([0.02, 0.1, 0.5, 3, 20]), ou.tau_position / 3)
        ouf = self.maximise(
            Form("OUF"), [replace(ou, tau_velocity=tau) for tau in np.unique(headings).tolist()]
        )
        both = sqrt(ouf.tau_position * max(ouf.tau_velocity, self.gap / 2))
        equal = [replace(ouf, tau_position=tau, tau_velocity=tau) for tau in (both, both / 3)]
        return {
            Form("IID"): self.maximise(Form("IID"), [iid]),
            Form("OU"): ou,
            Form("OUF"): ouf,
            Form("OUf"): self.maximise(Form("OUf"), equal),
        }

    def maximise(self, form: Form, starts: list[Process], restricted: bool = False) -> Process:
        """Maximum likelihood from the best start; or REML for sigma alone."""
        exact, taus = self.errors is None, form.taus

        def process_at(parameters: Array) -> Process:
            process = form.process(parameters)
            if not exact:
                return process
            shape = self.likelihood.best_shape(process, form.isotropic, restricted)
            return Process(shape, process.tau_position, process.tau_velocity)

        def height(parameters: Array) -> float:
            try:
                return self._heights(process_at(parameters))[int(restricted)]
            except (ValueError, ArithmeticError):  # sigma or the band is singular out there
                return -np.inf

        candidates = [form.parameters(process) for process in starts]
        heights = [height(parameters) for parameters in candidates]
        start, level = candidates[int(np.argmax(heights))], max(heights)
        # Search directions, each about a standard error long. Exact fixes give sigma directly.
        directions = np.eye(len(start)) * 3 / sqrt(self.likelihood.count)
        lower, upper = start - 12, start + 12
        lower[taus], upper[taus] = log(self.shortest), log(_LONGEST * self.span)
        if form.kind in ("OU", "OUF"):
            directions[taus.start, [0, taus.start]] = 0.2  # a ridge: the diffusion is well known
        searched = np.arange(len(start))
        if restricted:
            searched = searched[: 0 if exact else taus.start]
        elif exact:
            searched = searched[taus]
        if not len(searched):
            return process_at(start)
        directions, units = directions[searched], np.diag(directions)[searched]
        bounds = (np.array([lower, upper]) - start)[:, searched] / units
        best = minimize(
            lambda steps: min(level - height(start + steps @ directions), 1e9),
            np.zeros(len(searched)),
            method="L-BFGS-B",
            bounds=bounds.T,
            options={"eps": 5e-5, "gtol": 2e-4 if exact else 0.01, "ftol": 1e-11, "maxiter": 60},
        )
        return process_at(start + best.x @ directions)

    def refine(self, form: Form, process: Process) -> MovementModel:
        """From the maximum likelihood to pHREML, with its uncertainty."""
        slopes, information = self._curvature(form, process)
        if np.isfinite(inverse := _inverse(information[:, :, 0], form)).all():
            process = self._shifted(form, process, np.clip(inverse @ slopes[:, 1], -0.5, 2))
        process = self.maximise(form, [process], restricted=True)
        covariance = _inverse(self._curvature(form, process)[1][:, :, 1], form)
        return replace(self._model(form, process), covariance=covariance)

    def _heights(self, process: Process) -> Array:
        """The full and restricted log-likelihoods. A weak prior keeps error scales plausible:
        where fixes are far apart, error could otherwise stand in for movement."""
        self.journal.tick()
        heights = np.array(self.likelihood.score(process)[:2])
        if self.errors is not None:
            heights -= np.sum(np.log(np.array(process.error_scales) / self.errors.usual) ** 2) / 2
        return heights

    def _shifted(self, form: Form, process: Process, step: Array) -> Process:
        """pHREML's step and curvature are linear in the timescales, not in their logs."""
        step = step.copy()
        step[form.taus] = np.log1p(step[form.taus])
        return form.process(form.parameters(process) + step)

    def _curvature(self, form: Form, process: Process) -> tuple[Array, Array]:
        size = len(form.parameters(process))
        try:
            return curvature(lambda step: self._heights(self._shifted(form, process, step)), size)
        except (ValueError, ArithmeticError):
            return np.zeros((size, 2)), np.zeros((size, size, 2))

    def _aicc(self, form: Form, process: Process) -> float:
        values, covariances = 2 * self.likelihood.count, len(form.parameters(process))
        estimated = covariances + 2
        room = values - estimated - covariances
        penalty = (values - 2) * 2 * estimated / room if room > 0 else np.inf
        return float(penalty - 2 * self._heights(process)[0])

    def _model(self, form: Form, process: Process) -> MovementModel:
        score, size = self.likelihood.score(process), len(form.parameters(process))
        return MovementModel(
            form=form,
            process=process,
            mean=score.mean,
            mean_covariance=score.mean_covariance,
            covariance=np.full((size, size), np.inf),
            log_likelihood=float(score.full),
            aicc=self._aicc(form, process),
        )


def _inverse(information: Array, form: Form) -> Array:
    """Infinite if sigma or the crossing time is open. Later parameters that are open are held."""
    size, needed = len(information), min(form.taus.start + 1, form.taus.stop)
    for kept in range(size, needed - 1, -1):
        if np.linalg.eigvalsh(information[:kept, :kept])[0] > 0:
            covariance = np.eye(size) * 1e-12
            covariance[:kept, :kept] = np.linalg.inv(information[:kept, :kept])
            return covariance
    return np.full((size, size), np.inf)
