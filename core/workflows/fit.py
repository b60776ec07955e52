"""From fixes or a sample to a model, with its coefficients, map and report."""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from ..behaviour import fit as behaviour
from ..behaviour.decode import decode
from ..behaviour.fit import BehaviourResult
from ..behaviour.regular import regular_fixes
from ..checks import methods
from ..fitting.estimates import as_table
from ..formats.schema import BESIDE_GROUP
from ..landscape.landscape import Landscape
from ..maps.predict import mapped_design
from ..maps.surface import Surface
from ..report.behaviour import behaviour_page
from ..report.checks import comparison_page
from ..report.selection import selection_page
from ..report.tracks import SMOOTHING, persistence_page
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..segments.choice import choose_segments
from ..selection import fit as selection
from ..selection.analysis import analyse
from ..selection.fit import SelectionResult
from ..selection.sample import Sample
from ..settings import Behaviour, Scheduling, Selection, Smoothing, SwitchingSelection
from ..settings.segments import SegmentChoice
from ..statespace import persistence
from ..tracks import schedule as schedules
from ..tracks.track import Track
from . import imputation
from .apply import model_maps, simulate_paths, state_layers
from .places import AvailableArea, MapRequest
from .result import Colouring, Measure, Result, VectorLayer, Wanted, track_numbers

_MOST_DOTS = 5000  # fixes that a report's map shows


def map_selection(
    track: Track,
    journal: Journal,
    *,
    landscape: Landscape,
    settings: Selection,
    segments: SegmentChoice,
    available: AvailableArea,
    request: MapRequest,
    wanted: Wanted,
) -> Result:
    """An RSF or a step model, by `settings.method`."""
    track = choose_segments(track, segments, journal)
    ranges = available.ranges(track.fixes, settings, journal)
    fit = analyse(track.fixes, landscape, settings, journal.part(0, 0.8), ranges)
    result = _model_result(fit, landscape, request, wanted, journal.part(0.8, 1))
    result.numbers |= _resampled_numbers(track, settings, journal)
    return result


def map_behaviour(
    track: Track,
    journal: Journal,
    *,
    landscape: Landscape,
    settings: Behaviour,
    segments: SegmentChoice,
    request: MapRequest,
    wanted: Wanted,
) -> Result:
    track = choose_segments(track, segments, journal)
    fit = behaviour.fit_hmm(track.fixes, landscape, settings, journal.part(0, 0.8))
    result = _model_result(fit, landscape, request, wanted, journal.part(0.8, 1))
    result.numbers |= _resampled_numbers(track, settings, journal)
    return result


def compare_methods(
    track: Track,
    journal: Journal,
    *,
    landscape: Landscape,
    selection_settings: Selection,
    behaviour_settings: Behaviour,
    segments: SegmentChoice,
    available: AvailableArea,
    request: MapRequest,
) -> Result:
    track = choose_segments(track, segments, journal)
    ranges = available.ranges(track.fixes, selection_settings, journal)
    comparison = methods.compare_methods(
        track.fixes,
        landscape,
        selection_settings,
        behaviour_settings,
        journal,
        ranges,
        request.area,
        request.settings.map_at,
    )
    result = Result(
        tables={"COEFFICIENTS": comparison.coefficients()},
        page=comparison_page(comparison, landscape, track.fixes[["x", "y"]].to_numpy().T),
        numbers=_resampled_numbers(track, selection_settings, journal),
        compared={name: fit.model for name, fit in comparison.results.items()},
    )
    for name, surface in comparison.maps.items():
        result.maps[f"{name.upper()}_MAP"] = replace(surface, title=f"{surface.title} ({name})")
    if isinstance(hmm := comparison.results.get("HMM"), BehaviourResult):
        decoded = decode(hmm.model, hmm.chain, journal.aside())
        result.layers = state_layers(hmm.model, decoded, track.frame, ())
    return result


def fit_selection(
    sample: Sample, journal: Journal, *, landscape: Landscape, settings: Selection
) -> Result:
    fit = selection.fit_selection(sample, settings, landscape, journal.part(0.15, 1))
    return _model_result(fit, landscape, MapRequest(), {"REPORT"}, journal)


def fit_hmm_ssf(
    sample: Sample,
    journal: Journal,
    *,
    landscape: Landscape,
    settings: SwitchingSelection,
    request: MapRequest,
    wanted: Wanted,
) -> Result:
    chosen = asdict(settings)
    chosen["selection_formula"] = chosen.pop("formula")
    chosen["formula"] = chosen.pop("transition_formula")
    fit = behaviour.fit_hmm_ssf(sample, landscape, Behaviour(**chosen), journal.part(0.15, 0.8))
    return _model_result(fit, landscape, request, wanted, journal.part(0.8, 1))


def fit_with_error(
    track: Track,
    journal: Journal,
    *,
    landscape: Landscape,
    smoothing: Smoothing,
    settings: Behaviour | Selection,
    request: MapRequest,
    wanted: Wanted,
) -> Result:
    fitting = journal.part(0, 0.8)
    fit = imputation.fit_with_error(track.fixes, landscape, smoothing, settings, fitting)
    result = _model_result(fit, landscape, request, wanted, journal.part(0.8, 1))
    result.numbers |= track_numbers(track.fixes, track.frame)
    if result.page is not None:
        result.page = replace(result.page, methods=[SMOOTHING, *result.page.methods])
    return result


def move_persistence(track: Track, journal: Journal, *, settings: Scheduling) -> Result:
    bare = Landscape(frame=track.frame)
    fixes = regular_fixes(track.fixes, bare, settings.interval, settings.tolerance, journal)
    index, parameters = persistence.move_persistence(fixes, track.frame, journal)
    return Result(
        layers={"OUTPUT": VectorLayer(index, track.frame.crs, Colouring("persistence"))},
        page=persistence_page(index, parameters),
        numbers=track_numbers(index, track.frame),
        measures=[Measure("mean move persistence", index.groupby("animal").persistence.mean())],
    )


def _model_result(
    fit: SelectionResult | BehaviourResult,
    landscape: Landscape,
    request: MapRequest,
    wanted: Wanted,
    journal: Journal,
) -> Result:
    model, surface, dots = fit.model, None, None
    result = Result(
        model=model,
        tables={"COEFFICIENTS": as_table(model.estimates)},
        numbers={"LOG_LIKELIHOOD": model.log_likelihood, "AIC": model.aic},
        compared={"": model},
    )
    if "MAP" in wanted and (landscape.layers or isinstance(fit, SelectionResult)):
        scene = request.scene(model, landscape, journal, mapped_design(model).columns)
        result.maps = model_maps(model, scene, request.settings, wanted, journal.part(0, 0.6))
        surface = result.maps["MAP"]
        dots = _dots(fit, landscape, surface)
    if "PATHS" in wanted:
        paths = simulate_paths(model, journal.part(0.6, 0.8), landscape=landscape, request=request)
        result.layers["PATHS"] = paths.layers["OUTPUT"]
    if isinstance(fit, SelectionResult):
        if "REPORT" in wanted:
            result.page = selection_page(fit, surface, dots)
        if (places := fit.tables.get("crossing_places")) is not None:
            colouring = Colouring.by("term", places.term.unique())
            result.layers["CROSSINGS"] = VectorLayer(places, landscape.frame.crs, colouring)
    elif "REPORT" in wanted or "STATES" in wanted:
        decoded = decode(fit.model, fit.chain, journal.part(0.8, 1, "Decoding the states"))
        result.layers |= state_layers(fit.model, decoded, landscape.frame, wanted)
        result.page = behaviour_page(fit, decoded, surface, dots)
        result.measures = _state_measures(fit.model.names, decoded)
    return result


def _state_measures(names: list[str], decoded: pd.DataFrame) -> list[Measure]:
    """The model's errors take steps as the unit, so individuals would look like groups."""
    measures = []
    for number, name in enumerate(names, 1):
        share = decoded[f"p_state_{number}"].groupby(decoded.animal).mean()
        measures.append(Measure(f"share of time in {name}", share))
        if "step_length" in decoded:
            steps = decoded[decoded.state == number].groupby("animal").step_length.mean()
            logs = np.log(steps[steps > 0])
            measures.append(Measure(f"log mean step (m) in {name}", logs, logged=True))
    return measures


def _dots(fit: SelectionResult | BehaviourResult, landscape: Landscape, surface: Surface) -> Array:
    """(2, fixes): some of the fitted fixes, in the CRS of the map."""
    if isinstance(fit, SelectionResult):
        x, y = fit.used["x"], fit.used["y"]
    else:
        x, y = fit.chain.fixes[["x", "y"]].to_numpy().T
    some = slice(None, None, 1 + len(x) // _MOST_DOTS)
    return np.array(landscape.reproject(landscape.frame.crs, surface.grid.crs, x[some], y[some]))


def _resampled_numbers(track: Track, settings: Scheduling, journal: Journal) -> dict[str, float]:
    fixes, quiet = track.fixes, journal.aside()
    fixes = fixes[~fixes[BESIDE_GROUP]] if BESIDE_GROUP in fixes else fixes
    schedule = schedules.choose_schedule(fixes, settings.interval, settings.tolerance, quiet)
    regular = schedules.resample(fixes[["animal", "time", "x", "y"]], schedule, quiet)
    return track_numbers(fixes, track.frame, regular)
