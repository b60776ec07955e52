"""How uncertain the coefficients are, as the different methods report it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ..design.design import Design
from ..fitting.estimates import Estimate, smooth_test, wald
from ..fitting.newton import Fit
from ..types import Array


@dataclass(frozen=True)
class Inference:
    """`covariance` is NaN where no valid test exists, and `notes` then says why.

    `freedom` is the t distribution's, for each coefficient. `tests` replaces the standard error
    and the p-value of the coefficients that it names by position.
    """

    coefficients: Array
    covariance: Array
    freedom: Array
    method: str
    notes: dict[int, str] = field(default_factory=dict)
    tests: dict[int, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def naive(cls, fit: Fit, method: str) -> Inference:
        return cls(fit.coefficients, fit.covariance, np.full(len(fit.flat), np.inf), method)

    def without(self, columns: Array, reason: str) -> Inference:
        covariance = self.covariance.copy()
        covariance[columns, :] = covariance[:, columns] = np.nan
        notes = dict.fromkeys(np.flatnonzero(columns).tolist(), reason) | self.notes
        return replace(self, covariance=covariance, notes=notes)


def estimates(design: Design, labels: list[str], fit: Fit, inference: Inference) -> list[Estimate]:
    """A row for each coefficient, but a single one for each smooth."""
    rows, values = [], inference.coefficients
    smooth = [block for block in design.blocks if block.term.smooth]
    opening = {block.columns.start: block for block in smooth}
    hidden = design.mask(smooth)
    for at, label in enumerate(labels):
        note, freedom = inference.notes.get(at, ""), inference.freedom[at]
        if at in opening:
            own = opening[at].columns
            gram, edf = fit.information[own, own], float(fit.freedom[own].sum())
            naive_p = smooth_test(
                fit.coefficients[own], fit.covariance[own, own], gram, edf, np.inf
            )
            p = smooth_test(values[own], inference.covariance[own, own], gram, edf, freedom)
            p = max(inference.tests[at][1], naive_p) if at in inference.tests else p
            term = opening[at].term.text(quote=False)
            rows.append(Estimate(term, p=p, naive_p=naive_p, edf=edf, note=note))
        elif at >= len(hidden) or not hidden[at]:
            naive = wald(label, fit.coefficients[at], np.sqrt(fit.covariance[at, at]))
            row = wald(label, values[at], np.sqrt(inference.covariance[at, at]), freedom)
            if at in inference.tests:
                se, p = inference.tests[at]
                row = replace(wald(label, values[at], se), p=max(p, naive.p))
            rows.append(replace(row, naive_se=naive.se, naive_p=naive.p, note=note))
    return rows
