"""From fixes or a sample to a model, with its coefficients, map and report."""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np

from ..behaviour import fit as behaviour
from ..behaviour.decode import decode
from ..behaviour.regular import regular_fixes
from ..checks import methods
from ..fitting.estimates import as_table
from ..formats.schema import BESIDE_GROUP
from ..landscape.landscape import Landscape
from ..maps.surface import Surface
from ..report import attenuation
from ..report.checks import comparison_page
from ..report.tracks import SMOOTHING, persistence_page
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..segments.choice import choose_segments
from ..selection import fit as selection
from ..selection.analysis import analyse
from ..selection.sample import Sample
from ..selection.survey import Survey
from ..settings import Behaviour, Scheduling, Selection, Smoothing, SwitchingSelection
from ..settings.segments import SegmentChoice
from ..statespace import persistence
from ..tracks import schedule as schedules
from ..tracks.track import Track
from . import imputation
from .apply import model_maps, simulate_paths
from .kinds import Fitted, kind_of
from .places import AvailableArea, MapRequest
from .result import Colouring, Measure, Result, VectorLayer, Wanted, track_numbers
from .states import state_layers
from .surveys import survey_joiner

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
    survey: Survey | None = None,
) -> Result:
    """An RSF or a step model, by `settings.method`."""
    finish = survey_joiner(survey, settings, landscape)
    track = choose_segments(track, segments, journal)
    ranges = available.ranges(track.fixes, settings, journal)
    fit = analyse(track.fixes, landscape, settings, journal.part(0, 0.8), ranges, finish)
    numbers = _resampled_numbers(track, settings, journal)  # before the outputs fill the memory
    result = _model_result(fit, landscape, request, wanted, journal.part(0.8, 1))
    result.numbers |= numbers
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
    numbers = _resampled_numbers(track, settings, journal)
    result = _model_result(fit, landscape, request, wanted, journal.part(0.8, 1))
    result.numbers |= numbers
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
    if hmm := comparison.hmm:
        decoded = decode(hmm.model, hmm.chain, journal.aside())
        result.layers = state_layers(hmm.model, decoded, track.frame, ())
    return result


def fit_selection(
    sample: Sample,
    journal: Journal,
    *,
    landscape: Landscape,
    settings: Selection,
    survey: Survey | None = None,
) -> Result:
    finish = survey_joiner(survey, settings, landscape)
    fit = selection.fit_selection(sample, settings, landscape, journal.part(0.15, 1), finish)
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
        page = attenuation.with_correction(result.page, fit.tables.get(attenuation.TABLE))
        result.page = replace(page, methods=[SMOOTHING, *page.methods])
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
    fit: Fitted,
    landscape: Landscape,
    request: MapRequest,
    wanted: Wanted,
    journal: Journal,
) -> Result:
    model = fit.model
    kind = kind_of(fit.model)
    dots = None
    result = Result(
        model=model,
        tables={"COEFFICIENTS": as_table(model.estimates)},
        numbers={"LOG_LIKELIHOOD": model.log_likelihood, "AIC": model.aic},
        compared={"": model},
    )
    if "MAP" in wanted and (landscape.layers or kind.maps_without_layers):
        scene = request.scene(model, landscape, journal, model.mapped_design.columns)
        result.maps = model_maps(model, scene, request.settings, wanted, journal.part(0, 0.6))
        dots = _dots(kind.places(fit), landscape, result.maps["MAP"])
    if "PATHS" in wanted:
        paths = simulate_paths(model, journal.part(0.6, 0.8), landscape=landscape, request=request)
        result.layers["PATHS"] = paths.layers["OUTPUT"]
    kind.add_outputs(result, fit, dots, landscape.frame, wanted, journal.part(0.8, 1))
    return result


def _dots(places: Array, landscape: Landscape, surface: Surface) -> Array:
    """(2, fixes): some of the places, in the CRS of the map."""
    x, y = places
    some = slice(None, None, 1 + len(x) // _MOST_DOTS)
    return np.array(landscape.reproject(landscape.frame.crs, surface.grid.crs, x[some], y[some]))


def _resampled_numbers(track: Track, settings: Scheduling, journal: Journal) -> dict[str, float]:
    fixes, quiet = track.fixes, journal.aside()
    fixes = fixes[~fixes[BESIDE_GROUP]] if BESIDE_GROUP in fixes else fixes
    schedule = schedules.choose_schedule(fixes, settings.interval, settings.tolerance, quiet)
    regular = schedules.resample(fixes[["animal", "time", "x", "y"]], schedule, quiet)
    return track_numbers(fixes, track.frame, regular)
