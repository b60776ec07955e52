"""Checks of models, and of what a study can detect."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ...core.behaviour.model import Model
from ...core.checks import criteria, validate
from ...core.io.model_files import load_model, model_text
from ...core.report.checks import ranking_page, validation_page
from ...core.report.study import power_page, study_page
from ...core.runtime import cluster
from ...core.runtime.errors import MoveHabError
from ...core.runtime.journal import Journal
from ...core.settings import Power, Selection, Study, Validation
from ...core.study import power, summary
from ...core.study.run import run_study
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..run import Run

Result = TypeVar("Result")


def validate_model(run: Run, out: Outputs) -> None:
    inputs, model = Inputs(run), run.wait(load_model, run.value("MODEL"))
    # Only terms in x and y tie a model to the plane in which it was fitted.
    track = inputs.track(frame=inputs.frame_of(model) if {"x", "y"} & set(model.columns) else None)
    test = inputs.track("TEST", track.frame) if run.given("TEST") else None
    own = model.settings if isinstance(model.settings, Selection) else Selection()
    landscape, ranges = inputs.landscape(track.frame), inputs.ranges(test or track, own)
    settings, journal = run.settings(Validation), run.journal.part(0.06, 0.9)
    checks = run.wait(
        validate.validate,
        model,
        track.fixes,
        landscape,
        settings,
        journal,
        test.fixes if test else None,
        ranges,
    )
    out.layer("OUTPUT", validate.as_table(checks))
    out.report(validation_page(model, checks))


def compare_models(run: Run, out: Outputs) -> None:
    inputs, models = Inputs(run), dict[str, Model]()
    for path in run.value("MODELS") or []:
        name = Path(path).stem
        models[name if name not in models else f"{name} ({len(models) + 1})"] = run.wait(
            load_model, path
        )
    formulas = [
        own.strip() for own in re.split(r"[;\n]", run.value("FORMULAS") or "") if own.strip()
    ]
    if bool(formulas) != run.given("INPUT"):
        raise MoveHabError("FORMULAS are fitted to the sample in INPUT. Give both, or only MODELS.")
    if formulas:
        sample, frame = inputs.sample()
        wanted = (
            formulas,
            run.settings(Selection),
            inputs.landscape(frame),
            run.journal.part(0.2, 0.9),
        )
        models |= run.wait(criteria.fit_candidates, sample, *wanted)
    table = criteria.ranking(models)
    out.layer("OUTPUT", table)
    out.text("MODEL", model_text(models[table.model[0]]))
    out.report(ranking_page(table))


def _spread(run: Run, work: Callable[[Journal], Result]) -> Result:
    """On the user's cluster if one is named, else on threads."""
    address, journal = (
        run.value("SCHEDULER") or "",
        run.journal.part(0.06, 0.88, "Simulating and testing"),
    )

    def connected() -> Result:
        with cluster.connect(address) as executor:
            return work(replace(journal, executor=executor))

    return run.wait(connected)


def power_check(run: Run, out: Outputs) -> None:
    inputs, settings = Inputs(run), run.settings(Power)
    track = inputs.track()
    landscape = inputs.landscape(track.frame)
    found = _spread(
        run, lambda journal: power.power_check(track.fixes, landscape, settings, journal)
    )
    out.layer("RATES", found.rates[found.rates.design == power.AS_TRACKED].drop(columns="design"))
    out.layer("DESIGNS", found.rates)
    out.report(power_page(settings, found))


def simulation_study(run: Run, out: Outputs) -> None:
    settings, folder = run.settings(Study), out.lasting_folder("FOLDER")
    tests = _spread(run, lambda journal: run_study(settings, folder, journal))
    rates, drivers = (
        run.wait(summary.rates, tests, settings.seed),
        run.wait(summary.drivers, tests, run.journal),
    )
    out.layer("TESTS", tests)
    out.layer("RATES", rates)
    out.report(study_page(settings, tests, rates, drivers))
