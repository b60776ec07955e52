"""Reports of simulated experiments."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..settings import Power, Study
from ..study import summary
from ..study.power import AS_TRACKED, MOVES, QUICK_TEST, PowerResult
from ..study.world import OBSERVED
from ..tracks.rows import records
from .charts import Plot, axes_named
from .page import Page, Section


def study_page(
    settings: Study, tests: pd.DataFrame, rates: pd.DataFrame, drivers: pd.DataFrame
) -> Page:
    shown = rates.assign(
        panel=rates.focal + ", " + rates.test, series=rates.dummies.astype(str) + " dummies"
    )
    sections, sentences = (
        [],
        [
            f"{len(tests):,} tests on {tests.landscape.nunique():,} simulated landscapes; "
            f"{tests.p.isna().sum():,} gave no p-value and count as not detected."
        ],
    )
    for effect, title, name in ((0, "Type I error", "type_one_error"), (1, "Power", "power")):
        plot = Plot(
            "",
            "rate",
            axes_named("", title),
            "panel",
            "series",
            "method",
            None if effect else 0.05,
            titled=True,
        )
        charts = plot.chart(
            name,
            "Detections at 5 %, with bootstrap 95 % intervals over landscapes.",
            shown[shown.effect == effect],
        )
        sections.append(Section(title, charts=charts))
    single = rates[(rates.test == "single trip") & (rates.effect == 0)]
    for focal, errors in single.groupby("focal", sort=False):
        inflated = ", ".join(errors.method[errors.lower > 0.05].unique()) or "none"
        sentences.append(
            f"Methods with clearly more than 5 % false positives for {focal} on a single trip: "
            f"{inflated}."
        )
    times = summary.run_times(tests)
    plot = Plot(
        "",
        "seconds",
        axes_named("", "Processor time per test (s)"),
        series="dummies",
        level="method",
    )
    sections += [
        Section(
            "Run time",
            charts=plot.chart(
                "run_time",
                f"Dummy points, fit and test for {len(OBSERVED)} fixes, by the number of dummies.",
                times,
            ),
        ),
        Section("Rates", tables={"rates": rates}),
        Section(
            "What drives the power",
            ["GEE log-odds of detection; significance is after Bonferroni's correction."]
            * len(drivers[:1]),
            tables={"drivers": drivers} if len(drivers) else {},
        ),
    ]
    methods = [
        f"We repeated the experiment of Mercker et al. 2021 on {settings.landscapes} landscapes, "
        f"each with {settings.trips} "
        f"trips with and {settings.trips} without selection, for {settings.methods} at "
        f"{settings.dummies} dummy points "
        f"per fix (seed {settings.seed}). The paper's equations were reconstructed from its "
        "prose, and two constants of the "
        "habitat were tuned towards its power."
    ]
    return Page("Simulation study", sentences, sections, methods)


def power_page(settings: Power, power: PowerResult) -> Page:
    sentences = [
        f"Effects are log-RSS for one standard deviation of {power.covariate} ({power.unit:.3g})."
    ]
    for row in records(power.detectable[power.detectable.design == AS_TRACKED]):
        size = f"{row.detectable_effect:.2g} {row.note}".strip()
        reach = (
            f"it detects an effect of {size} in 80 % of studies"
            if np.isfinite(row.detectable_effect)
            else f"no smallest detectable effect: {row.note}"
        )
        sentences.append(f"{row.method}: {row.false_positives:.0%} false positives; {reach}.")
    plot = Plot(
        "effect",
        "rate",
        axes_named("Effect (log-RSS per SD)", "Share of studies that detect it"),
        "design",
        "method",
        reference=0.8,
        titled=True,
    )
    caption = (
        "Power with 95 % intervals. At an effect of 0 it is the false-positive rate, which "
        "should be 0.05."
    )
    text = [
        "Simulated animals all share one effect. Real ones differ, which lowers the power to "
        "generalise to a population."
    ]
    methods = [
        f"We simulated up to {settings.replicates} studies for each effect and design, on the real "
        "raster and fix schedule, and stopped early where a rate was settled (at least "
        f"{power.rates.studies.min()} studies). Each animal kept its own step lengths, turns and "
        "attraction to its centre (Avgar et al. 2016). Each study was tested at 5 % with default "
        f"inference, {MOVES} moves of its tracks, {QUICK_TEST.n_available:,} available points per "
        f"animal and {QUICK_TEST.n_controls} controls per step (seed {settings.seed})."
    ]
    sections = [
        Section("Power", text, plot.chart("power", caption, power.rates)),
        Section("Smallest detectable effect", tables={"detectable": power.detectable}),
    ]
    return Page("Power check", sentences, sections, methods)
