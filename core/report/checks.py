"""Reports that judge models: validation, rankings, and methods side by side."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..behaviour.fit import BehaviourResult
from ..behaviour.model import BehaviourModel, Model
from ..checks import validate
from ..checks.check import Check
from ..checks.methods import Comparison, correlations
from ..inference.animals import ENOUGH_ANIMALS
from ..landscape.landscape import Landscape
from ..runtime.types import Array
from ..selection.fit import SelectionResult
from ..tracks.schedule import in_words
from . import behaviour, effects, selection
from .charts import Chart, Plot, axes_named, map_chart
from .page import Page, Section

_QUESTIONS = {
    "RSF": "The RSF asks where in its range the animal spends its time, whatever the reason.",
    "iSSF": "The iSSF asks what the animal picks among the places that it could reach in one step.",
    "HMM": "The HMM asks what the animal does in each habitat, not whether it goes there.",
}


def model_methods(model: Model) -> list[str]:
    return (
        behaviour.methods(model) if isinstance(model, BehaviourModel) else selection.methods(model)
    )


def curves_page(model: Model, curves: pd.DataFrame) -> Page:
    summary = [
        f"Effects in the {model.name}, each with the other covariates at their typical values."
    ]
    return Page(
        "Effect curves",
        summary,
        [Section("Effects", charts=effects.curve_charts(curves))],
        model_methods(model),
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
        table = table.melt([own for own in table if own not in series], series, "series", "share")
        table.loc[table.series != series[0], ["lower", "upper"]] = np.nan
        plot = Plot(
            "value",
            "share",
            lambda own: (effects.with_unit(own), "Share of places"),
            "covariate",
            "series",
            "level",
        )
        if tracks:
            table = table.rename(columns={"share": "value"})
            plot = Plot("", "value", axes_named("", "{}"), "measure", level="series")
    return plot.chart(name, check.name + ".", table)


def validation_page(model: Model, checks: list[Check]) -> Page:
    failed = [check.name.lower() for check in checks if not check.passed]
    summary = [f"The {model.name} passed {len(checks) - len(failed)} of {len(checks)} checks."]
    summary += [f"It failed: {'; '.join(failed)}."] * bool(failed)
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
        [*model_methods(model), f"We checked the model by: {done}."],
    )


def ranking_page(table: pd.DataFrame) -> Page:
    best, close = table.iloc[0], table.model[1:][table.delta_AIC[1:] < 2].tolist()
    summary = [
        f"AIC prefers '{best.model}' ({best.formula}), with {best.AIC_weight:.0%} of the weight."
    ]
    summary += [f"Within 2 units, and so about as good: {', '.join(close)}."] * bool(close)
    summary.append(
        f"BIC, which is stricter with extra terms, prefers '{table.model[table.BIC.idxmin()]}'."
    )
    text = ["The best of these may still be a poor model; 'Validate model' tests that."]
    methods = [
        f"We ranked {len(table)} models of the same data by AIC and BIC (Burnham & Anderson "
        f"2002): {'; '.join(table.formula)}."
    ]
    return Page(
        "Model comparison", summary, [Section("Ranking", text, tables={"ranking": table})], methods
    )


def _agreement(found: Comparison) -> list[str]:
    verdicts: dict[str, dict[str, str]] = {}
    for name, result in found.results.items():
        if isinstance(result, SelectionResult):
            for row in selection.habitat_rows(result.model):
                clear = (
                    "selection"
                    if row.estimate > 0
                    else "avoidance"
                    if row.estimate < 0
                    else "an effect"
                )
                verdicts.setdefault(row.term, {})[name] = (
                    clear if row.p < 0.05 else "no clear effect"
                )
    sentences = []
    for term, own in list(verdicts.items())[:10]:
        if len(own) == 2 and len(set(own.values())) == 1:
            sentences.append(f"{term}: the RSF and the iSSF agree on {own['RSF']}.")
        else:
            sentences.append(
                f"{term}: "
                + ", while ".join(f"the {name} finds {what}" for name, what in own.items())
                + "."
            )
    hmm = found.results.get("HMM")
    if isinstance(hmm, BehaviourResult) and "covariates" in hmm.tables:
        gain = -hmm.tables["covariates"].AIC.diff().iloc[1]
        verdict = "changes with habitat" if gain > 2 else "does not clearly change with habitat"
        sentences.append(
            f"The HMM finds that behaviour {verdict} (the covariates change its AIC by "
            f"{-gain:+.1f})."
        )
    return sentences


def _advice(found: Comparison) -> list[str]:
    models = [result.model for result in found.results.values()]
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
    rsf = found.results.get("RSF")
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
            "the RSF's and the iSSF's intervals reflect how animals differ, and speak of the "
            "population."
            if count >= ENOUGH_ANIMALS
            else (
                "the results describe these animals only; a statement about the population takes "
                f"at least {ENOUGH_ANIMALS}."
            )
        )
    )
    return advice


def comparison_page(found: Comparison, landscape: Landscape, fixes: Array) -> Page:
    ranked = found.ranked_maps(landscape)
    caption = (
        "Each map as percentiles of the same area: relative use (RSF), long-run use (iSSF) and "
        "the probability of the slowest state (HMM). Dots are fixes."
    )
    curves = effects.curve_charts(
        found.curves().assign(quantity="log_rss"),
        "Log odds against typical habitat",
        "Log-RSS of the RSF and the iSSF, and the HMM's log odds of the slowest state.",
    )
    sections = [
        Section("What each model answers", [_QUESTIONS[name] for name in found.results]),
        Section(
            "Maps",
            [],
            [map_chart("maps", caption, ranked, fixes)],
            {"map_agreement": correlations(ranked)},
        ),
        Section("Effects", charts=curves),
        Section("Which to use", _advice(found)),
        Section(
            "Coefficients",
            [f"{name}: {own.model.inference}" for name, own in found.results.items()],
            tables={"coefficients": found.coefficients()},
        ),
    ]
    methods = [sentence for own in found.results.values() for sentence in model_methods(own.model)]
    opening = "Following Florko et al. 2025, we compared models that answer different questions."
    return Page("Methods compared", _agreement(found), sections, [opening, *dict.fromkeys(methods)])
