"""Models, fitted to what the other small steps prepared."""

from __future__ import annotations

from dataclasses import replace

from ...core.behaviour import fit as behaviour
from ...core.behaviour.chain import regular_fixes
from ...core.landscape.landscape import Landscape
from ...core.report.tracks import SMOOTHING, persistence_page
from ...core.selection import fit as selection
from ...core.selection.analysis import analyse
from ...core.settings import Behaviour, Selection, Smoothing
from ...core.statespace import imputation, persistence
from ...core.statespace.smooth import smooth_track
from ..inputs import Inputs
from ..outputs import Outputs
from ..run import Run
from ..styles import Vector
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
    formulas = {"selection_formula": run.value("FORMULA") or "", "formula": run.value("TRANSITION_FORMULA") or ""}
    settings = run.settings(Behaviour, **formulas)
    result = run.wait(behaviour.fit_hmm_ssf, sample, landscape, settings, run.journal.part(0.2, 0.7))
    out.report(shared.publish(inputs, out, result, landscape, area))


def move_persistence(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = inputs.track()
    schedule = run.value("INTERVAL"), run.value("TOLERANCE")
    fixes = run.wait(regular_fixes, track.fixes, Landscape(frame=track.frame), *schedule, run.journal)
    index, parameters = run.wait(persistence.move_persistence, fixes, track.frame, run.journal)
    out.layer("OUTPUT", index, inputs.projections.crs(track.frame.crs), Vector("persistence"))
    shared.count(run, out, index, track.frame)
    out.report(persistence_page(index, parameters))


def fit_with_error(run: Run, out: Outputs) -> None:
    inputs, journal, smoothing = Inputs(run), run.journal, run.settings(Smoothing)
    track = inputs.track()
    landscape, area = inputs.landscape(track.frame), inputs.area(track.frame)
    smoothed = run.wait(smooth_track, track.fixes, track.frame, smoothing, journal.part(0.06, 0.2, "Fitting the walk"))
    result: selection.SelectionResult | behaviour.BehaviourResult
    if run.value("METHOD") == "hmm":
        settings = run.settings(Behaviour, interval=None)
        result = run.wait(behaviour.fit_hmm, smoothed.track, landscape, settings, journal.part(0.2, 0.4))
    else:
        result = run.wait(analyse, smoothed.track, landscape, run.settings(Selection, interval=None), journal.part(0.2, 0.4))
    drawing = journal.part(0.4, 0.7, "Fitting the drawn tracks")
    result = run.wait(imputation.pool, result, smoothed, landscape, smoothing.n_draws, drawing)
    shared.count(run, out, track.fixes, track.frame)
    page = shared.publish(inputs, out, result, landscape, area)
    out.report(replace(page, methods=[SMOOTHING, *page.methods]))
