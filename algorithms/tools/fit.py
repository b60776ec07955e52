"""Models, fitted to what the other small steps prepared."""

from __future__ import annotations

from dataclasses import replace

from ...core.behaviour import fit as behaviour
from ...core.behaviour.regular import regular_fixes
from ...core.landscape.landscape import Landscape
from ...core.report.tracks import SMOOTHING, persistence_page
from ...core.selection import fit as selection
from ...core.settings import Behaviour, Selection, Smoothing
from ...core.statespace import persistence
from ...core.workflows import imputation
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..layers.styles import Vector
from ..run import Run
from . import shared
from .start import map_behaviour

fit_hmm = map_behaviour  # the same, but its definition has no map among its outputs


def fit_selection(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    sample, frame = inputs.sample()
    landscape, journal = inputs.landscape(frame), run.journal.part(0.2, 0.9)
    result = run.wait(selection.fit_selection, sample, run.settings(Selection), landscape, journal)
    out.report(shared.publish(inputs, out, result, landscape))


def fit_hmm_ssf(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    sample, frame = inputs.sample()
    landscape, area = inputs.landscape(frame), inputs.area(frame)
    formulas = {
        "selection_formula": run.value("FORMULA") or "",
        "formula": run.value("TRANSITION_FORMULA") or "",
    }
    settings = run.settings(Behaviour, **formulas)
    result = run.wait(
        behaviour.fit_hmm_ssf, sample, landscape, settings, run.journal.part(0.2, 0.7)
    )
    out.report(shared.publish(inputs, out, result, landscape, area))


def move_persistence(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = inputs.track()
    schedule = run.value("INTERVAL"), run.value("TOLERANCE")
    fixes = run.wait(
        regular_fixes, track.fixes, Landscape(frame=track.frame), *schedule, run.journal
    )
    index, parameters = run.wait(persistence.move_persistence, fixes, track.frame, run.journal)
    out.layer("OUTPUT", index, inputs.projections.crs(track.frame.crs), Vector("persistence"))
    shared.count(run, out, index, track.frame)
    out.report(persistence_page(index, parameters))


def fit_with_error(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = inputs.track()
    landscape, area = inputs.landscape(track.frame), inputs.area(track.frame)
    hmm, journal = run.value("METHOD") == "hmm", run.journal.part(0.06, 0.7)
    settings = (
        run.settings(Behaviour, interval=None) if hmm else run.settings(Selection, interval=None)
    )
    result = run.wait(
        imputation.fit_with_error,
        track.fixes,
        landscape,
        run.settings(Smoothing),
        settings,
        journal,
    )
    shared.count(run, out, track.fixes, track.frame)
    page = shared.publish(inputs, out, result, landscape, area)
    out.report(replace(page, methods=[SMOOTHING, *page.methods]))
