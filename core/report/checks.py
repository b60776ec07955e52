"""Reports that judge models: validation, rankings, and methods side by side."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..behaviour.model import Model
from ..checks import validate
from ..checks.check import Check
from ..checks.methods import Comparison, correlations
from ..fitting.estimates import Estimate
from ..inference.animals import ENOUGH_ANIMALS
from ..landscape.landscape import Landscape
from ..runtime.types import Array
from ..tracks.schedule import in_words
from . import behaviour, effects, selection
from .charts import Chart, Plot, axes_named, map_chart
from .findings import habitat_rows
from .page import Page, Section

_QUESTIONS = {
    "RSF": "The RSF asks where in its range the animal spends its time, whatever the reason.",
    "iSSF": "The iSSF asks what the animal picks among the places that it could reach in one step.",
    "HMM": "The HMM asks what the animal does in each habitat, not whether it goes there.",
}


def curves_page(model: Model, curves: pd.DataFrame, methods: list[str]) -> Page:
    summary = [
        f"Effects in the {model.name}, each with the other covariates at their typical values."
    ]
    return Page(
        "Effect curves",
        summary,
        [Section("Effects", charts=effects.curve_charts(curves))],
        methods,
        tuple(model.origin.positions),
    )


def _check_charts(check: Check, name: str) -> list[Chart]:
    table = check.table
    if "fold" in table:
        plot = Plot(
            "",
            "gain",
            axes_named("Left out", f"Log score, {check.measure}"),
            level="fold",
            reference=0,
        )
    elif "use" in table:
        plot = Plot(
            "percentile",
            "use",
            axes_named("Percentile of the map", "Used / available"),
            reference=1,
        )
    elif "share" in table:
        plot = Plot(
            "percentile",
            "share",
            axes_named("Percentile among the controls", "Share of steps"),
            reference=0.1,
            bars=True,
        )
    elif "stream" in table:
        plot = behaviour.RESIDUALS
    else:
        tracks = "measure" in table
        series = ["simulated", "observed"] if tracks else ["predicted", "used", "available"]
        table = table.melt(
            [column for column in table if column not in series], series, "series", "share"
        )
        table.loc[table.series != series[0], ["lower", "upper"]] = np.nan
        plot = Plot(
            "value",
            "share",
            lambda covariate: (effects.with_unit(covariate), "Share of places"),
            "covariate",
            "series",
            "level",
        )
        if tracks:
            table = table.rename(columns={"share": "value"})
            plot = Plot("", "value", axes_named("", "{}"), "measure", level="series")
    return plot.chart(name, check.name + ".", table)


def validation_page(model: Model, checks: list[Check], methods: list[str]) -> Page:
    failed = [check.name for check in checks if not check.passed]
    summary = [f"The {model.name} passed {len(checks) - len(failed)} of {len(checks)} checks."]
    if failed:
        summary.append(f"It failed: {'; '.join(failed)}.")
    sections = [
        Section("Overview", tables={"checks": validate.as_table(checks).drop(columns="reading")})
    ]
    sections += [
        Section(
            f"{check.name}: {'pass' if check.passed else 'fail'}",
            [check.reading],
            _check_charts(check, check.name.lower().replace(" ", "_")),
        )
        for check in checks
    ]
    cited = {
        "Boyce index": " (Boyce et al. 2002)",
        "Used-habitat calibration": " (Fieberg et al. 2018)",
    }
    done = "; ".join(check.name + cited.get(check.name, "") for check in checks)
    return Page(
        "Validation",
        summary,
        sections,
        [*methods, f"We checked the model by: {done}."],
        tuple(model.origin.positions),
    )


def ranking_page(table: pd.DataFrame) -> Page:
    best, close = table.iloc[0], table.model[1:][table.delta_QAIC[1:] < 2].tolist()
    summary = [
        f"The best model is '{best.model}' ({best.formula}), with {best.QAIC_weight:.0%} of the "
        "weight by QAIC, which allows for autocorrelation."
    ]
    if close:
        summary.append(f"Within 2 units, and so about as good: {', '.join(close)}.")
    if (naive := table.model.iloc[table.AIC.argmin()]) != best.model:
        summary.append(f"AIC, which takes every fix as independent, would prefer '{naive}'.")
    text = ["The best of these may still be a poor model; 'Check model' tests that."]
    methods = [
        f"We ranked {len(table)} models of the same data by quasi-AIC (Burnham & Anderson 2002), "
        "in which each term costs its variance over the naive one: "
        f"{'; '.join(table.formula)}."
    ]
    return Page(
        "Model comparison", summary, [Section("Ranking", text, tables={"ranking": table})], methods
    )


def _verdict(row: Estimate) -> str:
    if np.isnan(row.p):
        return "has no valid test"
    if row.p >= 0.05:
        return "finds no clear effect"
    if np.isnan(row.estimate):
        return "finds an effect"
    return "finds selection" if row.estimate > 0 else "finds avoidance"


def _agreement(comparison: Comparison) -> list[str]:
    verdicts: dict[str, dict[str, str]] = {}
    for name, result in comparison.selections.items():
        for row in habitat_rows(result.model):
            verdicts.setdefault(row.term, {})[name] = _verdict(row)
    sentences = []
    for term, by_model in list(verdicts.items())[:10]:
        first, *others = by_model.values()
        if others == [first] and first.startswith("finds "):
            sentences.append(
                f"{term}: the RSF and the iSSF agree on {first.removeprefix('finds ')}."
            )
        else:
            parts = (f"the {name} {verdict}" for name, verdict in by_model.items())
            sentences.append(f"{term}: {', while '.join(parts)}.")
    if hmm := comparison.hmm:
        sentences += [f"HMM: {sentence}" for sentence in behaviour.habitat_verdict(hmm.model)]
    return sentences


def _how_tested(sentences: dict[str, str]) -> list[str]:
    """Said once for all the models that were tested alike."""
    return [
        f"{', '.join(name for name in sentences if sentences[name] == sentence)}: {sentence}"
        for sentence in dict.fromkeys(sentences.values())
    ]


def _advice(comparison: Comparison) -> list[str]:
    models = [result.model for result in comparison.results.values()]
    advice = [
        "For a map of where to protect habitat, use the RSF. For a test of selection, or for "
        "where the animal can get to, use the iSSF. For why it is there, use the HMM."
    ]
    if schedule := next(
        (model.origin.schedule for model in models[::-1] if model.origin.schedule), None
    ):
        coarse = schedule.interval > 360
        advice.append(
            f"Fixes are {in_words(schedule.interval)} apart. "
            + (
                "Such a step mixes many decisions, so the iSSF and the HMM describe broad phases "
                "such as residence and transit."
                if coarse
                else "Such steps are close to single decisions, which suits the iSSF and the HMM."
            )
        )
    rsf = comparison.results.get("RSF")
    if rsf is not None and "autocorrelation" in rsf.tables:
        lag = int(rsf.tables["autocorrelation"].groupby("animal").suggested_lag.first().median())
        worth = rsf.model.origin.observations / max(lag, 1)
        advice.append(
            f"Positions stay correlated for {lag} fixes, so the track holds roughly {worth:,.0f} "
            "independent ones. "
            + (
                "The RSF has little power with so few; trust the iSSF for tests."
                if lag > 2 and worth < 100
                else "That is enough for the RSF to say something of its own."
            )
        )
    count = len(models[0].origin.animals)
    advice.append(
        f"With {selection.animals_of(count)}, "
        + (
            "the intervals also reflect how animals differ, and speak of the population."
            if count >= ENOUGH_ANIMALS
            else (
                "the results describe these animals only; a statement about the population takes "
                f"at least {ENOUGH_ANIMALS}."
            )
        )
    )
    return advice


def comparison_page(comparison: Comparison, landscape: Landscape, fixes: Array) -> Page:
    ranked = comparison.ranked_maps(landscape)
    positions = tuple(
        n for result in comparison.results.values() for n in result.model.origin.positions
    )
    caption = (
        "Each map as percentiles of the same area: relative use (RSF), use by these animals "
        "(iSSF) and the probability of the slowest state (HMM). Dots are fixes."
    )
    curves = effects.curve_charts(
        comparison.curves().assign(quantity="log_rss"),
        "Log odds against typical habitat",
        "Log-RSS of the RSF and the iSSF, and the HMM's log odds of the slowest state.",
    )
    sections = [
        Section("What each model answers", [_QUESTIONS[name] for name in comparison.results]),
        Section(
            "Maps",
            [],
            [map_chart("maps", caption, ranked, fixes)],
            {"map_agreement": correlations(ranked)},
        ),
        Section("Effects", charts=curves),
        Section("Which to use", _advice(comparison)),
        Section(
            "Coefficients",
            _how_tested({name: fit.model.inference for name, fit in comparison.results.items()}),
            tables={"coefficients": comparison.coefficients()},
        ),
    ]
    methods = [
        sentence
        for result in comparison.selections.values()
        for sentence in selection.methods(result.model)
    ]
    if comparison.hmm:
        methods += behaviour.methods(comparison.hmm.model)
    opening = "Following Florko et al. 2025, we compared models that answer different questions."
    methods = [opening, *dict.fromkeys(methods)]
    return Page("Methods compared", _agreement(comparison), sections, methods, positions)
