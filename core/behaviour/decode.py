"""What a fitted model says about each fix, and summaries of that."""

from __future__ import annotations

from typing import cast

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.fit import with_values
from ..selection.sample import Sample, keep_predictable
from ..tracks.sun import hour
from ..tracks.times import seconds
from . import engine
from .chain import KNOWN, Chain, lay_out
from .distributions import ANGLES, POSITIVE
from .fit import steps_as_fixes
from .likelihood import Likelihood
from .model import BehaviourModel
from .regular import regular_fixes
from .structure import checked_streams, with_inputs

RESIDUAL = "_residual"
_REVERSAL = np.pi - 1e-6


def chain_for(
    model: BehaviourModel, data: pd.DataFrame | Sample, landscape: Landscape, journal: Journal
) -> Chain:
    """New fixes, or for an HMM-SSF a new sample, laid out as the model expects them."""
    structure, schedule, sample = model.structure, model.origin.schedule, None
    if isinstance(data, Sample) != (structure.selection is not None) or schedule is None:
        raise MoveHabError("An HMM decodes fixes or steps; an HMM-SSF, steps with their controls.")
    if isinstance(data, Sample) and structure.selection is not None:
        sample = with_values(data, structure.selection.columns, landscape, journal)
        sample = keep_predictable(sample, structure.selection, journal)
        fixes = steps_as_fixes(sample)
    else:
        fixes = model.origin.with_clock_free(cast(pd.DataFrame, data))
        fixes = regular_fixes(fixes, landscape, schedule.interval, schedule.tolerance, journal)
    fixes = checked_streams(
        fixes, {stream.name: stream.distribution for stream in structure.streams}
    )
    for stream in structure.streams:
        zero = fixes[stream.name] == 0
        if stream.family.support is POSITIVE and not stream.zero_mass and zero.any():
            journal.warn(
                f"{zero.sum():,} values of '{stream.name}' are 0, which the model never met. "
                "They were taken as half the smallest other value."
            )
            fixes[stream.name] = fixes[stream.name].mask(zero, fixes[stream.name][~zero].min() / 2)
    fixes = with_inputs(
        fixes, structure.columns, structure.pulls, model.settings, landscape, journal
    )
    return lay_out(fixes.drop(columns=KNOWN, errors="ignore"), sample)


def pseudo_residuals(
    likelihood: Likelihood, coefficients: Array, forecast: Array
) -> dict[str, Array]:
    """Normal scores of each value under its forecast from the earlier rows."""
    residuals = {}
    for stream in likelihood.structure.streams:
        natural = likelihood.structure.natural(stream, coefficients, likelihood.matrices)
        values, family = likelihood.data[stream.name].y, stream.family
        shares = family.cdf(values, *natural)
        if family.support.discrete:
            shares = (shares + (values > 0) * family.cdf(np.maximum(values - 1, 0), *natural)) / 2
        share = np.clip(np.sum(forecast * shares, axis=0), 1e-12, 1 - 1e-12)
        seen = likelihood.seen[stream.name]
        if family.support is ANGLES:  # rounded fixes make exact reversals, which score infinity
            seen = seen & (np.abs(values) < _REVERSAL)
        residuals[stream.name] = np.where(seen, ndtri(share), np.nan)
    return residuals


def decode(model: BehaviourModel, chain: Chain, journal: Journal) -> pd.DataFrame:
    """The fixes with their most probable path, state probabilities and pseudo-residuals."""

    def of_part(part: Likelihood) -> list[Array]:
        arguments = part.evaluate(model.coefficients).for_engine
        smoothed = engine.smooth(*arguments)
        state = engine.viterbi(*arguments)
        residuals = pseudo_residuals(part, model.coefficients, smoothed.forecast).values()
        return [values[part.chain.real] for values in (state + 1, *smoothed.states, *residuals)]

    state, *rest = Likelihood(model.structure, chain, journal).joined(of_part, len(chain.real))
    names = [f"p_state_{k + 1}" for k in range(len(model.names))]
    names += [stream.name + RESIDUAL for stream in model.structure.streams]
    columns = {"state": state, "state_name": pd.Series(model.names).array.take(state - 1)}
    columns |= dict(zip(names, rest, strict=True))
    fixes = chain.fixes
    kept = {name: f"{name}_input" for name in fixes.columns if name.lower() in columns}
    fixes = fixes.drop(columns=list(kept.values()), errors="ignore").rename(columns=kept)
    return pd.DataFrame(dict(fixes.items()) | columns, copy=False)


def _chances(model: BehaviourModel, decoded: pd.DataFrame) -> pd.DataFrame:
    columns = [f"p_state_{number + 1}" for number in range(len(model.names))]
    return decoded[columns].set_axis(pd.Index(model.names, name="state"), axis=1)


def _in_rows(shares: pd.DataFrame) -> pd.DataFrame:
    rows = pd.MultiIndex.from_product([shares.columns, shares.index]).swaplevel()
    return rows.to_frame(index=False).assign(share=shares.to_numpy().T.ravel())


def _minutes(model: BehaviourModel) -> float:
    return model.origin.schedule.interval if model.origin.schedule else 60.0


def budget_by_animal(model: BehaviourModel, decoded: pd.DataFrame) -> pd.DataFrame:
    return _in_rows(_chances(model, decoded).groupby(decoded.animal).mean())


def budget_by_hour(model: BehaviourModel, decoded: pd.DataFrame) -> pd.DataFrame:
    """A step counts in each hour that it spans. By their fixes alone, collars at odd hours and
    collars at even ones would make a zigzag. Empty if the steps are too long to tell."""
    # Half a tolerance of slack, so that a fix at 05:59 counts as the six o'clock one.
    hours = (hour(seconds(decoded.time)) + 0.1).astype(int) % 24
    clock, span = pd.RangeIndex(24, name="hour"), max(round(_minutes(model) / 60), 1)
    begun = _chances(model, decoded).groupby(hours).sum().reindex(clock, fill_value=0)
    spanning = ((np.arange(24)[:, None] - np.arange(24)) % 24 < span) & (span < 12)
    sums = pd.DataFrame(spanning @ begun.to_numpy(), clock, begun.columns)
    return _in_rows(sums.div(sums.sum(axis=1), axis=0).dropna())


def dwell_times(model: BehaviourModel, decoded: pd.DataFrame) -> pd.DataFrame:
    """How many bouts of each state lasted how long. A gap in the fixes ends a bout."""
    minutes = _minutes(model)
    apart = np.abs(np.diff(seconds(decoded.time)) / 60 / minutes - 1) > 0.5
    changed = (np.diff(decoded.state) != 0) | (np.diff(pd.factorize(decoded.animal)[0]) != 0)
    firsts = np.flatnonzero(np.append(True, apart | changed))
    hours = np.diff(firsts, append=len(decoded)) * minutes / 60
    bouts = pd.DataFrame({"number": decoded.state.to_numpy()[firsts], "hours": hours})
    counts = bouts.value_counts().sort_index().rename("bouts").reset_index()
    return counts.assign(state=np.array(model.names)[counts.number - 1])[
        ["state", "hours", "bouts"]
    ]
