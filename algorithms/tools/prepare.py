"""Tracks, steps and their covariates."""

from __future__ import annotations

from ...core.report.tracks import smoothing_page, track_page
from ...core.runtime.errors import MoveHabError
from ...core.selection.analysis import steps_of
from ...core.settings import Selection, Smoothing
from ...core.statespace import smooth
from ...core.tracks import schedule as schedules
from ...core.tracks.steps import fixes_of
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..run import Run
from . import shared


def build_track(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track, interval = inputs.track(), run.value("INTERVAL")
    fixes = track.fixes.drop(columns=list(schedules.RECORD), errors="ignore")
    schedule = run.wait(
        schedules.choose_schedule, fixes, interval, run.value("TOLERANCE"), run.journal
    )
    suggested = run.wait(schedules.suggest_schedule, fixes) if interval else schedule
    fixes = run.wait(schedules.with_bursts, fixes, schedule, run.journal)
    fixes = schedules.recorded(fixes, schedule) if interval else fixes
    shared.write_track(inputs, out, "OUTPUT", fixes, track.frame)
    shared.count(run, out, fixes, track.frame, fixes)
    out.report(run.wait(track_page, fixes, len(track.rejected), schedule, suggested))


def resample_track(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = inputs.track()
    fixes = schedules.one_in(track.fixes, run.value("THIN"), run.journal)
    schedule = run.wait(
        schedules.choose_schedule, fixes, run.value("INTERVAL"), run.value("TOLERANCE"), run.journal
    )
    if run.value("THIN") > 1 and not run.given("INTERVAL"):
        fixes = run.wait(schedules.with_bursts, fixes, schedule, run.journal)
    else:
        fixes = run.wait(schedules.resample, fixes, schedule, run.journal, strict=True)
    shared.write_track(inputs, out, "OUTPUT", fixes, track.frame)
    shared.count(run, out, fixes, track.frame, fixes)


def smooth_track(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = inputs.track()
    journal = run.journal.part(0.06, 0.9, "Fitting the walk")
    smoothed = run.wait(
        smooth.smooth_track, track.fixes, track.frame, run.settings(Smoothing), journal
    )
    shared.write_track(inputs, out, "OUTPUT", smoothed.track, track.frame)
    shared.count(run, out, smoothed.track, track.frame, smoothed.track)
    out.report(smoothing_page(smoothed, track.fixes))


def build_steps(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = inputs.track()
    settings = run.settings(Selection, method="point_process" if run.value("IRREGULAR") else "issf")
    steps = run.wait(steps_of, track.fixes, track.frame, settings, run.journal)
    if steps.empty:
        raise MoveHabError(
            "Too few steps: no two fixes are one interval apart. Check INTERVAL and TOLERANCE."
        )
    shared.write_track(inputs, out, "OUTPUT", steps, track.frame)
    shared.count(
        run,
        out,
        track.fixes,
        track.frame,
        run.wait(fixes_of, steps[["animal", "time", "time_end", "x_start", "y_start", "x", "y"]]),
    )
