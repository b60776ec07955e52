"""The report of a selection model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..design.table import Table
from ..fitting.estimates import as_table
from ..maps.surface import Surface
from ..runtime.types import Array
from ..selection import movement
from ..selection.curves import range_of, selection_curves
from ..selection.fit import SelectionResult
from ..selection.likelihood import AVAILABLE_WEIGHT
from ..selection.model import MOVEMENT, SelectionModel
from . import effects
from .attenuation import DRAWN_STEPS
from .charts import Chart, Plot, axes_named, map_chart
from .covariates import covariates_section, radii_section, radius_findings
from .crossings import crossings_section
from .findings import findings, habitat_rows
from .learners import learner_findings, learner_methods, learner_section
from .page import Page, Section, number
from .straightness import straightness_charts, straightness_findings
from .surveys import survey_findings, survey_section

_FORMS = {
    "poisson": "a Poisson point process",
    "logistic": "a logistic regression",
    "weighted": f"a logistic regression with a weight of {AVAILABLE_WEIGHT:,g} on available points",
}
_LAYOUTS = {"even": "quasi-random", "random": "random", "regular": "regularly spaced"}


def animals_of(count: int) -> str:
    return "1 animal" if count == 1 else f"{count:,} animals"


def methods(model: SelectionModel) -> list[str]:
    settings = model.settings
    text = (
        f"We fitted the {settings.kind.name} of {settings.kind.citation}, with the terms "
        f"{model.design.formula},"
    )
    if not model.moves:
        text += (
            f" as {_FORMS[settings.form]}, against {_LAYOUTS[settings.layout]} available points."
        )
    elif settings.kind.available == "grid":
        text += " by Poisson regression with one intercept."
    else:
        turns = (
            "uniform"
            if all(kernel.kappa == 0 for kernel in model.kernels.values())
            else "von Mises"
        )
        if any(kernel.straightening for kernel in model.kernels.values()):
            turns = "length-dependent von Mises"
        text += " by conditional logistic regression."
        drawn = (
            f" Control steps came from each animal's own {settings.step_distribution} step "
            f"lengths and {turns} turns."
        )
        if model.kernels:
            text += drawn
    smooth = "Smoothness was chosen by marginal likelihood (Wood 2017)."
    return [
        text,
        *([smooth] if model.design.smooths else []),
        *learner_methods(model),
        model.inference,
        f"The random seed was {settings.seed}.",
    ]


def map_section(surface: Surface | None, fixes: Array | None) -> Section:
    if surface is None:
        return Section("Map")
    caption = f"{surface.title}."
    if surface.kind == "use":
        caption += " Colours compare each cell with the map's average, on a fixed scale."
    if fixes is not None:
        caption += " Dots are fixes."
    return Section(
        "Map",
        charts=[map_chart("map", caption, surface, fixes)],
    )


def _individuals(model: SelectionModel) -> Section:
    if not model.individuals:
        return Section("Animals")
    terms = [row.term for row in habitat_rows(model) if np.isfinite(row.estimate)]
    rows = {**model.individuals, "All animals ": model.estimates}
    table = pd.concat(
        {name: as_table(estimates) for name, estimates in rows.items()}, names=["animal"]
    )
    table = table.reset_index(level=0)[
        ["animal", "term", "estimate", "se", "lower", "upper", "note"]
    ]
    table = table[table.term.isin(terms)].sort_values(
        "term", key=lambda column: column.map(terms.index), kind="stable"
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


def _kernel_charts(model: SelectionModel, used: Table) -> list[Chart]:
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
    kernel, sentences = movement.Movement(model), []
    moving = [term for term in model.design.terms if term.columns & MOVEMENT]
    for name in sorted({name for term in moving for name in term.columns} - MOVEMENT):
        values = range_of(model.design, name, 9)
        bad = [
            v for v in values if np.isnan(kernel.by_animal({name: np.array(v, values.dtype)})).any()
        ]
        if bad:
            sentences.append(
                f"At {name} = {', '.join(map(number, bad))} the corrected kernel is no "
                "distribution, so speeds there are not given."
            )
    return sentences


def _movement(result: SelectionResult) -> Section:
    model = result.model
    if not (model.kernels and "turn_angle" in result.used):
        return Section("Movement")
    rows = [
        (
            animal,
            stage,
            kernel.family,
            kernel.shape,
            kernel.scale,
            kernel.kappa,
            kernel.straightening,
        )
        for animal, tentative in model.kernels.items()
        for stage, kernel in (("tentative", tentative), ("corrected", model.corrected.get(animal)))
        if kernel is not None and kernel.family != "disc"
    ]
    names = ["animal", "kernel", "lengths", "shape", "scale_m", "kappa", "straightening"]
    table = pd.DataFrame(rows, columns=names)
    text = (
        "The corrected kernel is how the animal would move without selection, at typical "
        "covariates. A negative kappa means that it tends to turn back."
    )
    if movement.is_dependent(model):
        text += " It is the median step's, and rises by the straightening per unit of log length."
        text += " Each animal's is taken over its own lengths, so it may differ from the summary's."
    else:
        table = table.drop(columns="straightening")
    steps = result.used
    if result.drawn is not None:
        steps, text = result.drawn, f"{text} {DRAWN_STEPS}"
    charts = _kernel_charts(model, steps) + straightness_charts(model, steps)
    return Section("Movement", [text, *_improper(model)], charts, {"kernels": table})


def _diagnostics(tables: dict[str, pd.DataFrame]) -> Section:
    charts = []
    text = []
    empty = pd.DataFrame()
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
    aic = f"; AIC {model.aic:,.2f}" if np.isfinite(model.aic) else ""
    notes = [model.inference, f"Log-likelihood {model.log_likelihood:,.2f}{aic}."]
    if "naive_p" in table and table.naive_p.notna().any():
        notes.append(
            f"The naive columns assume independent {unit}, and are shown only for comparison."
        )
    sections = [
        map_section(surface, fixes),
        learner_section(result.tables),
        Section("Coefficients", notes, tables={"coefficients": table}),
        survey_section(model, result.tables),
        Section("Effects", charts=effects.curve_charts(selection_curves(model))),
        crossings_section(result.tables),
        radii_section(model.radii),
        covariates_section(result.tables, model.moves),
        _individuals(model),
        _movement(result),
        _diagnostics(result.tables),
    ]
    return Page(
        "Space use" if model.moves else "Habitat selection",
        [
            opening,
            *learner_findings(model, result.tables),
            *survey_findings(model, result.tables),
            *findings(model),
            *straightness_findings(model, result.used),
            *radius_findings(model.radii),
        ],
        sections,
        methods(model),
        tuple(model.origin.positions),
    )
