"""The report of a hidden Markov model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ..behaviour import decode
from ..behaviour.curves import behaviour_curves
from ..behaviour.fit import BehaviourResult
from ..behaviour.model import BehaviourModel, Stream
from ..checks.states import residual_quantiles
from ..design.table import Table
from ..fitting.estimates import as_table
from ..maps.surface import Surface
from ..runtime.types import Array
from . import effects
from .attenuation import DRAWN_STEPS
from .charts import ALL_STATES, Chart, Plot, axes_named
from .covariates import covariates_section, radii_section, radius_findings
from .page import Page, Section
from .selection import animals_of, map_section
from .state_findings import covariate_findings

_SPELLED = {"vonmises": "von Mises", "wrapped_cauchy": "wrapped Cauchy", "weibull": "Weibull"}
RESIDUALS = Plot(
    "expected",
    "residual",
    axes_named("Normal quantile", "Pseudo-residual"),
    "stream",
    diagonal=True,
    titled=True,
)


def _weights(model: BehaviourModel, decoded: pd.DataFrame) -> Array:
    return decoded[[f"p_state_{k + 1}" for k in range(len(model.names))]].to_numpy().T


def state_table(model: BehaviourModel, decoded: pd.DataFrame, bouts: pd.DataFrame) -> pd.DataFrame:
    weights = _weights(model, decoded)
    table = pd.DataFrame({"state": model.names, "share_of_fixes": weights.mean(axis=1)})
    for title, name, function in (
        ("mean_step_m", "step_length", np.asarray),
        ("mean_cosine_of_turn", "turn_angle", np.cos),
    ):
        if name in decoded:
            values = decoded[name].to_numpy(float)
            seen = np.isfinite(values)
            table[title] = weights @ np.nan_to_num(function(values)) / (weights @ seen)
    hours = (bouts.hours * bouts.bouts).groupby(bouts.state).sum() / bouts.groupby(
        "state"
    ).bouts.sum()
    return table.assign(mean_bout_h=table.state.map(hours))


def habitat_verdict(model: BehaviourModel) -> list[str]:
    """One sentence from the test of all habitat terms together; none if there was no such test."""
    p = model.support.joint_p
    if np.isnan(p):
        return []
    verdict = "changes" if p < 0.05 else "does not clearly change"
    subject = "Behaviour" if model.structure.selection is None else "Movement"
    return [f"{subject} {verdict} with habitat ({effects.p_value(p)}, against moved tracks)."]


def findings(model: BehaviourModel, states: pd.DataFrame) -> list[str]:
    sentences = []
    for row in states.to_dict("records"):
        cosine = row.get("mean_cosine_of_turn", 0)
        manner = (
            "keeping its direction"
            if cosine > 0.3
            else "often turning back"
            if cosine < -0.2
            else "turning freely"
        )
        steps = (
            f", with steps of {row['mean_step_m']:,.0f} m on average, {manner}"
            if "mean_step_m" in row
            else ""
        )
        sentences.append(
            f"{row['state'][:1].upper()}{row['state'][1:]} takes {row['share_of_fixes']:.0%} of "
            f"the fixes{steps}."
        )
    return [*sentences, *habitat_verdict(model), *covariate_findings(model)]


def methods(model: BehaviourModel) -> list[str]:
    structure = model.structure
    parts = [
        f"{stream.name} ({_SPELLED.get(stream.distribution, stream.distribution)}"
        + (" with a zero mass)" if stream.zero_mass else ")")
        for stream in structure.streams
    ]
    text = f"We fitted a {model.name} to {', '.join(parts)} (Langrock et al. 2012)."
    if structure.selection is not None:
        text = (
            f"We fitted a {model.name}, with {structure.selection.formula} in each state "
            "(Klappstein et al. 2023)."
        )
    sentences = [
        text,
        f"Covariates entered as {'; '.join(model.dependencies)}."
        if model.dependencies
        else "Transition probabilities were constant.",
    ]
    if any(predictor.kind == "zero" for predictor in structure.predictors):
        sentences.append("Mean turns were fixed at zero.")
    if structure.pulls:
        sentences.append(f"Turns were biased by {', '.join(structure.pulls)}.")
    if structure.penalties():
        sentences.append("Smoothness and variances were chosen by marginal likelihood (Wood 2017).")
    return [
        *sentences,
        "States were decoded by the Viterbi algorithm.",
        model.inference,
        f"The random seed was {model.settings.seed}.",
    ]


def _edges(stream: Stream, values: Array) -> Array:
    if stream.name == "step_length":
        return effects.step_edges(values)
    if stream.name == "turn_angle":
        return effects.TURN_EDGES
    low, high = np.nanquantile(values, [0.002, 0.998])
    if stream.family.support.discrete:
        return np.arange(low // 1, high + 2, 1 + (high - low) // 30) - 0.5
    return np.linspace(low, high, 31)


def _stream_charts(model: BehaviourModel, decoded: pd.DataFrame) -> list[Chart]:
    structure, charts = model.structure, []
    some = decoded.iloc[:: 1 + len(decoded) // 300]
    matrices = structure.matrices(Table.of(some), len(some))
    for stream in structure.streams:
        values = decoded[stream.name].to_numpy(float)
        edges = _edges(stream, values)
        natural = structure.natural(stream, model.coefficients, matrices)
        at = np.floor(edges) if stream.family.support.discrete else edges
        with np.errstate(all="ignore"):
            below = np.nan_to_num(stream.family.cdf(at[:, None, None], *natural))
        below = below * (at >= 0)[:, None, None] if stream.family.support.discrete else below
        weights = _weights(model, some)
        weights = (
            weights
            / weights.sum(axis=1, keepdims=True)
            * _weights(model, decoded)[:, np.isfinite(values)].mean(axis=1, keepdims=True)
        )
        shares = np.diff(np.sum(below * weights, axis=2), axis=0).T
        fitted = dict(zip(model.names, shares, strict=True)) | {ALL_STATES: shares.sum(axis=0)}
        charts += effects.distribution_charts(
            stream.name,
            values,
            edges,
            fitted,
            f"Observed {stream.name}, and each state's fitted share of it.",
        )
    return charts


def _activity(model: BehaviourModel, decoded: pd.DataFrame, bouts: pd.DataFrame) -> Section:
    labels = axes_named("Animal", "Share of fixes")
    shares = Plot("", "share", labels, series="state", level="animal", reference=0)
    by_hour = replace(shares, x="hour", labels=axes_named("Hour (UTC)", "Share of time"), level="")
    labels = axes_named("Length of the bout (h)", "Share that last at least so long")
    lasting = Plot("hours", "share_as_long", labels, series="state", reference=0, log_x=True)
    of_state = bouts.bouts[::-1].groupby(bouts.state)
    bouts = bouts.assign(share_as_long=of_state.cumsum() / of_state.transform("sum"))
    by_animal = decode.budget_by_animal(model, decoded)
    hourly = decode.budget_by_hour(model, decoded)
    charts = shares.chart("budget_by_animal", "Activity budget of each animal.", by_animal)
    charts += by_hour.chart("budget_by_hour", "Activity budget through the day.", hourly)
    caption = "How long the decoded bouts lasted. Gaps cut bouts short."
    return Section("Activity", charts=charts + lasting.chart("dwell_times", caption, bouts))


def behaviour_page(
    result: BehaviourResult,
    decoded: pd.DataFrame,
    surface: Surface | None = None,
    fixes: Array | None = None,
    drawn: pd.DataFrame | None = None,
) -> Page:
    """`drawn` is a decoded track like those that the estimates describe, if the fixes are not."""
    model, tables = result.model, result.tables
    bouts = decode.dwell_times(model, decoded)
    moving = decoded if drawn is None else drawn
    states = state_table(model, moving, bouts)
    states["share_of_fixes"] = _weights(model, decoded).mean(axis=1)
    cautions = [
        "States are patterns of movement; whether they are behaviours is for the biologist to "
        "judge."
    ]
    if drawn is not None:
        cautions.append(DRAWN_STEPS)
    opening = (
        f"A {model.name} of {len(decoded):,} fixes from {animals_of(len(model.origin.animals))}."
    )
    notes = [
        model.inference,
        "Constant parameters are in their own units (metres, radians). Transitions are logits "
        "against staying, and other parameters with covariates are on their link's scale.",
        f"Log-likelihood {model.log_likelihood:,.2f}; AIC {model.aic:,.2f}.",
    ]
    warning = (
        "AIC nearly always asks for more states than there are behaviours, since an extra state "
        "soaks up any misfit. Choose by what the states mean, and by the residuals."
    )
    residuals = []
    if model.structure.streams:
        caption = "Pseudo-residuals follow the diagonal if the model fits."
        residuals = RESIDUALS.chart("pseudo_residuals", caption, residual_quantiles(model, moving))
    sections = [
        map_section(surface, fixes),
        Section("States", cautions, _stream_charts(model, moving), {"states": states}),
        Section("Effects", charts=effects.curve_charts(behaviour_curves(model))),
        radii_section(model.radii),
        covariates_section(tables, steps=True),
        Section("Coefficients", notes, tables={"coefficients": as_table(model.estimates)}),
        _activity(model, decoded, bouts),
        Section(
            "Fit",
            [warning] if "states" in tables else [],
            residuals,
            {f"by_{key}": tables[key] for key in ("covariates", "states") if key in tables},
        ),
    ]
    summary = [opening, *findings(model, states), *radius_findings(model.radii)]
    return Page("Behaviour", summary, sections, methods(model), tuple(model.origin.positions))
