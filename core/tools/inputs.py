"""From what a user gave a tool to the tracks, samples and places that workflows take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, TypeVar

import numpy as np
import pandas as pd
import shapely

from ..behaviour.model import Model
from ..design.table import recorded_names
from ..formats.schema import CRS_FIELD, ENDS
from ..formats.spreadsheets import as_typed
from ..io.model_files import GroupModels, load_model, load_stored
from ..io.projections import WGS84, Projections
from ..io.vector_data import VectorData
from ..landscape.landscape import Landscape
from ..landscape.rasters import Raster
from ..ranges.barriers import Barriers
from ..runtime import cluster
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.sample import Sample, from_table
from ..settings import Filters, Mapping, Reading
from ..settings.groups import Grouping
from ..settings.tracks import Remembering
from ..statespace.smooth import Outliers
from ..tracks.fixes import read_fixes
from ..tracks.ground import Frame
from ..tracks.prepared import restore_table
from ..tracks.steps import fixes_of
from ..tracks.text import stripped
from ..tracks.track import Placement, Track, can_be_degrees, clean
from ..workflows.groups import run_by_group
from ..workflows.places import AvailableArea, MapRequest
from ..workflows.result import Colouring, Result, VectorLayer, Wanted
from .company import company_of, reading_for_others
from .landscapes import PlacedShapes, open_rasters, read_landscape, read_shapes
from .sources import More, Sources

Data = TypeVar("Data")

_TELLING_PLACES = 100_000  # enough to tell degrees from metres


class Inputs(Sources):
    """Written once over the abstract methods, which the toolbox and the API supply."""

    def __init__(self, journal: Journal, projections: Projections, wanted: Wanted) -> None:
        self.journal, self.projections, self.wanted = journal, projections, wanted
        self.source_crs = ""  # that of INPUT's coordinates, once they are read
        self._features: dict[str, VectorData] = {}
        self._group_models: GroupModels | None = None
        self._rejected: tuple[pd.DataFrame, Frame] | None = None

    def run(
        self,
        workflow: Callable[Concatenate[Data, Journal, More], Result],
        data: Data,
        *arguments: More.args,
        **named: More.kwargs,
    ) -> Result:
        """The one call of a tool: for each group, and on the cluster that SCHEDULER names."""
        address = self.value("SCHEDULER") or ""
        journal = self.journal.part(0.06, 0.85)
        grouping = self.settings(Grouping)
        landscape = named.get("landscape")
        if isinstance(landscape, Landscape) and not landscape.company.names:
            named["landscape"] = self.with_company(landscape, [data, *named.values()])

        def once(data: Data, journal: Journal, **named: Any) -> Result:
            return workflow(data, journal, *arguments, **named)

        def call() -> Result:
            with cluster.connect(address, journal) as executor:
                connected = replace(journal, executor=executor or journal.executor)
                return run_by_group(once, data, connected, named, grouping, self._group_models)

        return self.wait(call)

    def with_company(self, landscape: Landscape, given: list[object]) -> Landscape:
        """With the tracks among what a workflow is `given`, and those of OTHERS."""
        others = self._others(landscape.frame) if self.given("OTHERS") else None
        settings = self.settings(Remembering)
        minutes = self.value("INTERVAL")
        company = company_of(given, landscape.names, others, settings, minutes)
        return replace(landscape, company=company)

    def _others(self, frame: Frame) -> Track:
        """Their losses are told apart, so that they do not count among those of the fixes."""
        journal, crs = self.journal, self.source_crs
        self.journal = draft = journal.draft()
        try:
            others = self.track("OTHERS", frame)
        except MoveHabError as error:
            raise MoveHabError(f"In OTHERS: {error}") from error
        finally:
            self.journal, self.source_crs = journal, crs
        for entry in draft.entries:
            say = journal.warn if entry.kind == "warning" else journal.note
            say(f"OTHERS: {entry}", entry.private)
        return others

    def model(self, source: Model | str | Path | None = None) -> Model:
        """One model, for a tool that does not pass it to `run` itself."""
        source = self.value("MODEL") if source is None else source
        return self.wait(load_model, source) if isinstance(source, str | Path) else source

    def applied_model(self) -> Model:
        """Of MODEL. Of a file by groups it is the first, and `run` puts each in its place."""
        stored = self.stored_model()
        if not isinstance(stored, GroupModels):
            return stored
        self._group_models = stored
        return stored.first

    def stored_model(self) -> Model | GroupModels:
        return self.wait(load_stored, self.value("MODEL"))

    def features(self, name: str = "INPUT") -> VectorData:
        """Read once, and kept only until `track` or `table` takes it."""
        if name not in self._features:
            self._features[name] = self._with_geometry(self.read(name))
        return self._features[name]

    def _with_geometry(self, data: VectorData) -> VectorData:
        """A table without geometry that an earlier tool wrote gets its points or steps back."""
        table = data.table
        if {"ANIMAL", "TIME", CRS_FIELD.upper()} <= set(table.columns):  # a program's doing
            table = table.rename(columns=str.lower)
        # A table of steps that was given points, as by 'Add delimited text layer', is still steps.
        placed = data.ends is not None and "x_start" not in table
        if placed or self.given("X_FIELD") or not {CRS_FIELD, "x", "y"} <= set(table.columns):
            return data
        systems = [text for text in stripped(table[CRS_FIELD]).unique() if text]
        if len(systems) != 1 or not (crs := self.projections.named(systems[0])):
            raise MoveHabError(
                f"'{CRS_FIELD}' of '{data.name}' holds {listed(systems, 3)}, but must name the one "
                "CRS of x and y, like EPSG:32633. Mend it, or make the table again."
            )
        lines = {"time_end", *ENDS} <= set(table.columns)
        names = ENDS if lines else ENDS[2:]
        places = self.wait(restore_table, table[names], self.journal).to_numpy(float)
        table = self.wait(as_typed, table.drop(columns=[CRS_FIELD, *names]).reset_index(drop=True))
        for name in {"time", "time_end"} & set(table.columns) if "animal" in table else ():
            if pd.api.types.is_datetime64_dtype(table[name]):  # a spreadsheet has lost the zone
                table[name] = table[name].dt.tz_localize("UTC")
        ends = places[:, [0, 1, -2, -1]].T
        return VectorData(table, ends, int(lines), 1 + lines, name=data.name, crs=crs)

    def _take(self, name: str) -> VectorData:
        self.features(name)
        return self._features.pop(name)

    def track(self, name: str = "INPUT", frame: Frame | None = None) -> Track:
        """Fixes, from a table, from points, or from the steps of an earlier tool."""
        features = self._take(name)
        reading = self.settings(Reading)
        points = None
        table, source, layer_crs = features.table, features.name, features.crs
        reading = reading_for_others(reading, table) if name == "OTHERS" else reading
        if features.ends is None:
            reading = replace(
                reading,
                x_field=reading.x_field or features.x_field,
                y_field=reading.y_field or features.y_field,
            )
        elif reading.x_field or reading.y_field:
            layer_crs = ""  # it is that of the geometries, which are set aside
        else:
            table, points = self._points(features, features.ends)
        del features
        if _is_sample(table):
            raise MoveHabError(
                f"'{source}' is a sample with available places, not a track. Use the fixes."
            )
        fixes = self.wait(read_fixes, table, reading, self.journal.part(0, 0.04), points)
        del table
        crs = self.crs_of(fixes, layer_crs, from_geometry=points is not None)
        if name == "OTHERS" and crs and points is None and can_be_degrees(fixes):
            # CRS may be meant for the fixes alone.
            crs = crs if self.projections.is_geographic(crs) else self.projections.named(WGS84)
        track = self.wait(
            clean,
            fixes,
            self.journal.part(0.04, 0.06),
            self.placement(crs, frame),
            self.projections.is_geographic(crs),
            self.settings(Filters),
            self.projections.metres_per_unit(crs),
        )
        if name == "INPUT":
            self.source_crs, self._rejected = crs, (track.rejected, track.frame)
        return track

    def crs_of(self, fixes: pd.DataFrame, layer_crs: str, from_geometry: bool) -> str:
        """Geometries are in their layer's CRS; columns in the stated one."""
        stated = self.stated_crs()
        crs = (layer_crs or stated) if from_geometry else (stated or layer_crs)
        if (not crs or self.projections.is_geographic(crs)) and not can_be_degrees(fixes):
            far = fixes[(fixes.x.abs() > 360) | (fixes.y.abs() > 90)].iloc[0]
            message = (
                f"Coordinates such as {far.x:.10g}, {far.y:.10g} cannot be degrees. Set CRS to the "
                "projection that they are in, such as EPSG:32633."
            )
            if abs(far.x) <= 90 and abs(far.y) <= 180:
                message += " If they are, the two columns may be swapped."
            raise MoveHabError(message)
        return crs or self.projections.named(WGS84)

    def rejected(self) -> VectorLayer | None:
        """In the input's own CRS, since a wild fix may have no place in the track's."""
        if self._rejected is None:
            return None
        rows, frame = self._rejected
        outliers = [removed.fixes for removed in self.journal.attached(Outliers)[:1]]
        for fixes in filter(len, outliers):
            x, y = self.projections.reproject(
                frame.crs, self.source_crs, fixes.x.to_numpy(), fixes.y.to_numpy()
            )
            rows = pd.concat([part for part in (rows, fixes.assign(x=x, y=y)) if len(part)])
        return VectorLayer(rows, self.source_crs, Colouring.by("reason", rows.reason.unique()))

    def placement(self, crs: str, frame: Frame | None) -> Placement:
        if frame is None:
            return partial(self.projections.place, self.journal, crs)
        return partial(self.projections.into, frame, crs)

    def _points(
        self, features: VectorData, ends: Array
    ) -> tuple[pd.DataFrame, tuple[Array, Array]]:
        table = features.table
        if features.most_vertices == 1:
            return restore_table(table, self.journal, names_only=True), (ends[0], ends[1])
        if features.dimension != 1 or features.most_vertices > 2 or "time_end" not in table:
            raise MoveHabError(
                f"'{features.name}' does not hold single points. Choose the fixes themselves; in a "
                "GPX file they are the layer 'track_points'."
            )
        steps = restore_table(table, self.journal).assign(
            x_start=ends[0], y_start=ends[1], x=ends[2], y=ends[3]
        )
        fixes = steps if "case" in steps else fixes_of(steps, sorted(recorded_names(steps)))
        return fixes.drop(columns=["x", "y"]), (fixes.x.to_numpy(), fixes.y.to_numpy())

    def places(self, features: VectorData, ends: Array) -> tuple[dict[str, Array], Frame]:
        """The ends of geometries in ground metres, under the names that steps and fixes use."""
        lines = features.dimension == 1
        x, y = (ends[[0, 2]].ravel(), ends[[1, 3]].ravel()) if lines else ends[:2]
        some = slice(None, None, 1 + len(x) // _TELLING_PLACES)
        known = pd.DataFrame({"x": x[some], "y": y[some], "reason": ""}).dropna()
        self.source_crs = self.crs_of(known, features.crs, from_geometry=True)
        frame, x, y = self.wait(self.placement(self.source_crs, None), x, y)
        if not lines:
            return {"x": x, "y": y}, frame
        (x_start, x), (y_start, y) = x.reshape(2, -1), y.reshape(2, -1)
        return {"x": x, "y": y, "x_start": x_start, "y_start": y_start}, frame

    def table(self) -> tuple[pd.DataFrame, Frame]:
        """An earlier tool's steps or sample, row for row."""
        features = self._take("INPUT")
        table = self.wait(restore_table, features.table, self.journal)
        if features.ends is None:
            return table, Frame()
        places, frame = self.places(features, features.ends)
        return table.assign(**places), frame

    def sample(self) -> tuple[Sample, Frame]:
        table, frame = self.table()
        sample = self.wait(from_table, table, self.journal)
        used = int(sample.case.sum())
        self.journal.data(
            "The sample had {n_used:,} used and {n_available:,} available places.",
            used,
            "steps" if sample.steps else "fixes",
            n_used=used,
            n_available=sample.count - used,
        )
        return sample, frame

    def frame_of(self, model: Model) -> Frame:
        """The plane of a model; for one fitted on bare arrays, the first raster's."""
        crs = self.projections.named(model.origin.crs) or self.first_raster_crs()
        west, south, east, north = model.origin.tracked
        return self.projections.frame(crs, np.array([west, east]), np.array([south, north]))

    def first_raster_crs(self) -> str:
        for name in ("COVARIATES", "CATEGORICAL", "DATED"):
            for source in self.raster_sources(name):
                return open_rasters(self, source)[0].crs
        return ""

    def rasters(self, name: str) -> list[Raster]:
        """One for each band of a parameter's rasters, as they are."""
        return [band for one in self.raster_sources(name) for band in open_rasters(self, one)]

    def landscape(self, frame: Frame) -> Landscape:
        return read_landscape(self, frame)

    def shapes(self, name: str, frame: Frame) -> list[PlacedShapes]:
        """One for each vector layer of a parameter."""
        return read_shapes(self, name, frame)

    def polygon(self, name: str, frame: Frame) -> shapely.Geometry | None:
        if not (layers := self.shapes(name, frame)):
            return None
        union = shapely.union_all(shapely.make_valid(layers[0].shapes))
        if union.area == 0:
            raise MoveHabError(
                f"{name} is '{layers[0].name}', which has no polygon. Choose a polygon layer."
            )
        return union

    def barriers(self, frame: Frame) -> Barriers:
        """The layers of BARRIERS, and the polygons of CLIP that the animals never leave."""
        layers = self.shapes("BARRIERS", frame)
        for layer in layers:
            if not (shapely.get_dimensions(layer.shapes) > 0).any():
                raise MoveHabError(
                    f"BARRIERS has '{layer.name}', which holds no lines or polygons. Leave it out, "
                    "or buffer its points."
                )
        shapes = np.concatenate([np.empty(0, object), *(layer.shapes for layer in layers)])
        return Barriers(shapes, self.polygon("CLIP", frame))

    def landscape_with_barriers(self, frame: Frame) -> Landscape:
        return replace(self.landscape(frame), barriers=self.barriers(frame).shapes)

    def available_area(self, frame: Frame) -> AvailableArea:
        if layers := self.shapes("RANGES", frame):
            return AvailableArea(layers[0].shapes, layers[0].table)
        return AvailableArea(clip=self.polygon("CLIP", frame))

    def map_request(self, frame: Frame) -> MapRequest:
        area = self.polygon("AREA", frame)
        if self.given("EXTENT"):
            window = shapely.box(*self.extent("EXTENT", frame))
            area = window if area is None else area.intersection(window)
            if not area.area > 0:
                raise MoveHabError("EXTENT is empty, or does not overlap AREA. Draw it again.")
        start = self.point("START", frame) if self.given("START") else None
        return MapRequest(self.settings(Mapping), area, start)


def _is_sample(table: pd.DataFrame) -> bool:
    """Available places share the time of their fix, which tells a sample from a user's columns."""
    if not {"animal", "time", "case", "stratum"} <= set(table.columns):
        return False
    return table.duplicated(["animal", "time"]).mean() >= 0.4
