"""The report of a selection model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..fitting.estimates import Estimate, as_table
from ..maps.surface import Surface
from ..runtime.types import Array
from ..selection import movement
from ..selection.curves import range_of
from ..selection.fit import SelectionResult
from ..selection.model import MOVEMENT, SelectionModel, crossing_columns, is_movement
from . import effects
from .charts import Chart, Plot, axes_named, map_chart
from .crossings import crossing_finding, crossings_section
from .page import Page, Section, number

_CITED = {
    "rsf": "Manly et al. 2002",
    "issf": "Avgar et al. 2016",
    "ssf": "Fortin et al. 2005",
    "point_process": "Johnson et al. 2013",
    "point_process_grid": "Mercker et al. 2021",
}
_FORMS = {
    "poisson": "a Poisson point process",
    "logistic": "a logistic regression",
    "weighted": "a logistic regression with a weight of 1,000 on available points",
}
_LAYOUTS = {"even": "quasi-random", "random": "random", "regular": "regularly spaced"}
_MOST_SENTENCES = 10


def animals_of(count: int) -> str:
    return "1 animal" if count == 1 else f"{count:,} animals"


def habitat_rows(model: SelectionModel) -> list[Estimate]:
    blocks = [block for block in model.design.blocks if not is_movement(block)]
    labels = {label for block in blocks for label in (*block.labels, block.term.text(False))}
    return [row for row in model.estimates if row.term in labels]


def finding(model: SelectionModel, row: Estimate) -> str:
    """One term's result in plain words."""
    design, clear, p = model.design, row.p < 0.05, effects.p_value(row.p)
    if any(block.term.columns & {"x", "y"} and row.term in block.labels for block in design.blocks):
        return f"{row.term} adjusts for position."
    for column, label in crossing_columns(design).items():
        if row.term == label and sum(column in term.columns for term in design.terms) == 1:
            return crossing_finding(row)
    if np.isnan(row.estimate):
        verdict = (
            "has a clear effect"
            if clear
            else "has no clear effect"
            if row.p >= 0
            else "was not tested"
        )
        return f"{row.term} {verdict} ({p}; {row.edf:.1f} degrees of freedom)."
    numbers = (
        f"{number(row.estimate)}, 95 % interval {number(row.lower)} to {number(row.upper)}, {p}"
    )
    if row.note and np.isnan(row.p):
        numbers = f"{number(row.estimate)}; no p-value, because {row.note}"
    name, _, level = row.term.partition("=")
    alone = sum(name in term.columns for term in design.terms) == 1
    classes = design.classes.get(name)
    if classes and level in map(classes.name_of, classes.levels) and alone:
        doubt = "" if clear else ", which may be chance" if row.p >= 0 else ", which is untested"
        return (
            f"Class {level} of {name} was chosen {np.exp(row.estimate):.2g} times as readily as "
            f"class {classes.name_of(classes.levels[0])}{doubt} (coefficient {numbers})."
        )
    if name in design.spans and alone:
        low, high = design.spans[name].quantiles[1:4:2]
        if not clear:
            return (
                f"{'No clear evidence of' if row.p >= 0 else 'Untested'} selection for {name} "
                f"(slope {numbers})."
            )
        ratio = (
            f" A place at {number(high)} is {np.exp(row.estimate * (high - low)):.2g} times as "
            f"likely to be chosen as one at {number(low)}."
        )
        side = "higher" if row.estimate > 0 else "lower"
        return (
            f"The animals selected {side} values of {name} (slope {numbers}).{ratio * (high > low)}"
        )
    state = "clear" if clear else "uncertain" if row.p >= 0 else "untested"
    return f"The term {row.term} is {state} ({numbers}); see its curve."


def findings(model: SelectionModel) -> list[str]:
    rows = habitat_rows(model)
    found = [
        finding(model, row)
        for row in sorted(rows, key=lambda row: not row.p < 0.05)[:_MOST_SENTENCES]
    ]
    found += [f"The table has {len(rows) - len(found)} more terms."] * (len(rows) > len(found))
    overstated = [row.term for row in rows if row.naive_p < 0.05 <= row.p]
    if overstated:
        found.append(
            f"A naive test, which takes every {'step' if model.moves else 'fix'} as independent, "
            f"would call {', '.join(overstated[:6])} significant. The evidence does not carry that."
        )
    return found


def methods(model: SelectionModel) -> list[str]:
    settings = model.settings
    text = (
        f"We fitted the {model.name} of {_CITED[settings.method]}, with the terms "
        f"{model.design.formula},"
    )
    if not model.moves:
        text += (
            f" as {_FORMS[settings.form]}, against {_LAYOUTS[settings.layout]} available points."
        )
    elif settings.method == "point_process_grid":
        text += " by Poisson regression with one intercept."
    else:
        turns = "uniform" if all(own.kappa == 0 for own in model.kernels.values()) else "von Mises"
        text += " by conditional logistic regression."
        drawn = (
            f" Control steps came from each animal's own {settings.step_distribution} step "
            f"lengths and {turns} turns."
        )
        text += drawn * bool(model.kernels)
    smooth = "Smoothness was chosen by marginal likelihood (Wood 2017)."
    return [
        text,
        *[smooth] * bool(model.design.smooths),
        model.inference,
        f"The random seed was {settings.seed}.",
    ]


def map_section(surface: Surface | None, fixes: Array | None) -> Section:
    if surface is None:
        return Section("Map")
    caption = f"{surface.title}."
    if surface.kind == "use":
        caption += " Colours compare each cell with the map's average, on a fixed scale."
    return Section(
        "Map",
        charts=[
            map_chart("map", caption + " Dots are fixes." * (fixes is not None), surface, fixes)
        ],
    )


def _individuals(model: SelectionModel) -> Section:
    if not model.individuals:
        return Section("Animals")
    terms = [row.term for row in habitat_rows(model) if np.isfinite(row.estimate)]
    rows = {**model.individuals, "All animals ": model.estimates}
    table = pd.concat({name: as_table(own) for name, own in rows.items()}, names=["animal"])
    table = table.reset_index(level=0)[
        ["animal", "term", "estimate", "se", "lower", "upper", "note"]
    ]
    table = table[table.term.isin(terms)].sort_values(
        "term", key=lambda own: own.map(terms.index), kind="stable"
    )
    table = table.assign(level=np.where(table.animal == "All animals ", "population", "one animal"))
    plot = Plot(
        "",
        "estimate",
        axes_named("", "Coefficient (log-RSS per unit)"),
        "term",
        "level",
        "animal",
        0,
        titled=True,
    )
    caption = "Each animal's own fit, with a naive 95 % interval, beside the estimate for all."
    return Section(
        "Animals",
        charts=plot.chart("forest", caption, table),
        tables={"animals": table.drop(columns="level")},
    )


def _kernel_charts(result: SelectionResult) -> list[Chart]:
    model, used = result.model, result.used
    kernel = movement.Movement(model)
    chances = np.nan_to_num(kernel.by_animal()).mean(axis=0)
    lengths = used["scaled_length" if "scaled_length" in used else "step_length"]
    edges = effects.step_edges(lengths)
    by_length = np.interp(edges, kernel.lengths[:, 0] * kernel.half, chances.sum(axis=1).cumsum())
    by_turn = np.histogram(kernel.turns[0], effects.TURN_EDGES, weights=chances.sum(axis=0))[0]
    label = "fitted, before selection"
    return effects.distribution_charts(
        "step_length",
        lengths,
        edges,
        {label: np.diff(by_length)},
        "Observed steps and the corrected kernel.",
    ) + effects.distribution_charts(
        "turn_angle",
        used["turn_angle"],
        effects.TURN_EDGES,
        {label: by_turn},
        "Observed turns and the corrected kernel.",
    )


def _improper(model: SelectionModel) -> list[str]:
    kernel, found = movement.Movement(model), []
    for name in {
        n for t in model.design.terms if t.columns & MOVEMENT for n in t.columns
    } - MOVEMENT:
        values = range_of(model.design, name, 9)
        bad = [
            v for v in values if np.isnan(kernel.by_animal({name: np.array(v, values.dtype)})).any()
        ]
        found += [
            f"At {name} = {', '.join(map(number, bad))} the corrected kernel is no distribution, "
            "so speeds there are not given."
        ] * bool(bad)
    return found


def _movement(result: SelectionResult) -> Section:
    model = result.model
    if not (model.kernels and "turn_angle" in result.used):
        return Section("Movement")
    rows = [
        (animal, stage, own.family, own.shape, own.scale, own.kappa)
        for animal, tentative in model.kernels.items()
        for stage, own in (("tentative", tentative), ("corrected", model.corrected.get(animal)))
        if own is not None and own.family != "disc"
    ]
    table = pd.DataFrame(rows, columns=["animal", "kernel", "lengths", "shape", "scale_m", "kappa"])
    text = (
        "The corrected kernel is how the animal would move without selection, at typical "
        "covariates. A negative kappa means that it tends to turn back."
    )
    return Section(
        "Movement", [text, *_improper(model)], _kernel_charts(result), {"kernels": table}
    )


def _diagnostics(tables: dict[str, pd.DataFrame]) -> Section:
    charts, text, empty = [], [], pd.DataFrame()
    correlation = tables.get("autocorrelation", empty)
    plot = Plot(
        "lag",
        "correlation",
        axes_named("Lag (fixes)", "Correlation of positions"),
        series="animal",
        reference=0.1,
    )
    charts += plot.chart(
        "autocorrelation",
        "How alike an animal's positions are, by the fixes between them.",
        correlation,
    )
    if not correlation.empty:
        lag = int(correlation.groupby("animal").suggested_lag.first().median())
        text.append(
            f"Positions are nearly independent after {lag} fixes, which suggests THIN={lag} for a "
            "textbook thinned RSF. The default intervals need no thinning."
        )
    plot = Plot(
        "available",
        "estimate",
        axes_named("Available places", "Coefficient"),
        "term",
        log_x=True,
        titled=True,
    )
    charts += plot.chart(
        "sweep",
        "The estimates as available places are added; they should level off.",
        tables.get("sweep", empty),
    )
    plot = Plot(
        "strength",
        "log_score",
        axes_named("Strength of the LASSO", "Held-out log score gained"),
        log_x=True,
    )
    charts += plot.chart(
        "lasso", "The strength with the highest score was used.", tables.get("lasso", empty)
    )
    return Section(
        "Diagnostics", text, charts, {key: tables[key] for key in ("formulas",) if key in tables}
    )


def selection_page(
    result: SelectionResult, surface: Surface | None = None, fixes: Array | None = None
) -> Page:
    model = result.model
    unit = "steps" if model.moves else "fixes"
    opening = (
        f"{model.name[0].upper()}{model.name[1:]} of {model.origin.observations:,} {unit} from "
        f"{animals_of(len(model.origin.animals))}."
    )
    table = as_table(model.estimates)
    if np.allclose(table.se, table.naive_se, equal_nan=True, atol=0) and model.moves:
        table = table.drop(columns=["naive_se", "naive_p"])
    notes = [model.inference, f"Log-likelihood {model.log_likelihood:,.2f}; AIC {model.aic:,.2f}."]
    notes += [
        f"The naive columns assume independent {unit}, and are shown only for comparison."
    ] * ("naive_p" in table)
    sections = [
        map_section(surface, fixes),
        Section("Coefficients", notes, tables={"coefficients": table}),
        Section("Effects", charts=effects.curve_charts(effects.curves_of(model))),
        crossings_section(result.tables),
        _individuals(model),
        _movement(result),
        _diagnostics(result.tables),
    ]
    return Page(
        "Space use" if model.moves else "Habitat selection",
        [opening, *findings(model)],
        sections,
        methods(model),
        tuple(model.origin.positions),
    )
