"""From a run's parameters to the core's tracks, samples, landscapes and scenes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import shapely
from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsUnitTypes

from ...core.behaviour.model import Model
from ...core.design.formula import parse
from ...core.design.table import recorded_covariates
from ...core.landscape.landscape import Landscape
from ...core.maps.predict import map_time
from ...core.maps.surface import Scene, scene_for
from ...core.ranges.polygons import Ranges, given_ranges, home_ranges
from ...core.runtime.errors import MoveHabError
from ...core.runtime.types import Array
from ...core.selection.sample import Sample, from_table
from ...core.settings import Filters, Mapping, Reading, Selection
from ...core.statespace.smooth import Outliers
from ...core.tracks import columns
from ...core.tracks.fixes import read_fixes
from ...core.tracks.ground import Frame
from ...core.tracks.prepared import restored
from ...core.tracks.steps import fixes_of
from ...core.tracks.text import stripped
from ...core.tracks.track import Placement, Track, can_be_degrees, clean
from ..run import Run
from .containers import layer_with_fixes, with_dates_as_shown
from .features import Features, read_features
from .landscapes import read_landscape, read_shapes
from .outputs import Outputs
from .projections import Projections
from .sources import VectorSource
from .styles import Vector

_WGS84 = "EPSG:4326"


class Inputs:
    def __init__(self, run: Run) -> None:
        self.run, self.journal = run, run.journal
        self.projections = Projections(run)
        self.source_crs = QgsCoordinateReferenceSystem()
        self._read: dict[str, Features] = {}

    def source(self, name: str) -> VectorSource:
        source = self.run.vector(name)
        if source is None:
            raise MoveHabError(f"{name} is required. Choose a layer or a file.")
        return source

    def features(self, name: str = "INPUT") -> Features:
        """Read once, and kept only until `track` or `table` takes it."""
        if name not in self._read:
            self.journal.part(0, 0, f"Reading '{self.source(name).name}'")
            source = layer_with_fixes(self.run, name, self.source(name))
            self.run.vectors[name], features = [source], read_features(self.run, source)
            table = with_dates_as_shown(features.table, source.path)
            self._read[name] = replace(features, table=table)
        return self._read[name]

    def _taken(self, name: str) -> Features:
        self.features(name)
        return self._read.pop(name)

    def _crs(
        self, source: VectorSource, from_geometry: bool, fixes: pd.DataFrame
    ) -> QgsCoordinateReferenceSystem:
        stated = self.run.value("CRS") or QgsCoordinateReferenceSystem()
        if (
            self.run.given("CRS")
            and not stated.isValid()
            and isinstance(self.run.parameters["CRS"], str)
        ):
            raise MoveHabError(
                f"CRS is '{self.run.parameters['CRS']}', which QGIS does not know. Write it like "
                "EPSG:32633."
            )
        own = [source.crs] * (from_geometry or source.text)
        options = [*own, stated] if from_geometry else [stated, *own]
        crs = next((crs for crs in options if crs.isValid()), QgsCoordinateReferenceSystem(_WGS84))
        if crs.isGeographic() and not can_be_degrees(fixes):
            far = fixes[(fixes.x.abs() > 360) | (fixes.y.abs() > 90)].iloc[0]
            swapped = " If they are, the two columns may be swapped." * bool(
                abs(far.x) <= 90 and abs(far.y) <= 180
            )
            raise MoveHabError(
                f"Coordinates such as {far.x:.10g}, {far.y:.10g} cannot be degrees. Set CRS to the "
                f"projection that they are in, such as EPSG:32633.{swapped}"
            )
        return crs

    def track(self, name: str = "INPUT", frame: Frame | None = None) -> Track:
        """Fixes, from a table, from points, or from the steps of an earlier tool."""
        run, features, source = self.run, self._taken(name), self.source(name)
        reading, table, points = run.settings(Reading), features.table, None
        if features.ends is None:
            x_field, y_field = reading.x_field or source.x_field, reading.y_field or source.y_field
            reading = replace(reading, x_field=x_field, y_field=y_field)
        elif not (reading.x_field or reading.y_field):
            table, points = self._points(source, features)
        del features
        if {"case", "stratum"} <= set(table.columns):
            raise MoveHabError(
                f"'{source.name}' is a sample with available places, not a track. Use the fixes."
            )
        fixes = run.wait(read_fixes, table, reading, self.journal.part(0, 0.04), points)
        del table
        crs = self.source_crs = self._crs(source, points is not None, fixes)
        place, part = self._placement(crs, frame), self.journal.part(0.04, 0.06)
        unit = QgsUnitTypes.fromUnitToUnitFactor(crs.mapUnits(), Qgis.DistanceUnit.Meters)
        track = run.wait(clean, fixes, part, place, crs.isGeographic(), run.settings(Filters), unit)
        if name == "INPUT":
            run.side_outputs.append(partial(self._write_rejected, track.rejected, track.frame, crs))
        return track

    def _write_rejected(
        self, rejected: pd.DataFrame, frame: Frame, crs: QgsCoordinateReferenceSystem, out: Outputs
    ) -> None:
        """In the input's own CRS, since a wild fix may have no place in the track's."""
        if not out.wants("REJECTED"):
            return
        smoothed = [outliers.fixes for outliers in self.journal.attached(Outliers)[:1]]
        for fixes in filter(len, smoothed):
            x, y = self.projections.reproject(
                frame.crs, self.projections.key(crs), fixes.x.to_numpy(), fixes.y.to_numpy()
            )
            rejected = pd.concat(filter(len, (rejected, fixes.assign(x=x, y=y))))
        out.layer("REJECTED", rejected, crs, Vector.by("reason", rejected.reason.unique()))

    def _placement(self, crs: QgsCoordinateReferenceSystem, frame: Frame | None) -> Placement:
        key = self.projections.key(crs)
        if frame is None:
            return partial(self.projections.place, self.journal, key)
        return partial(self.projections.into, frame, key)

    def _points(
        self, source: VectorSource, features: Features
    ) -> tuple[pd.DataFrame, tuple[Array, Array]]:
        table, ends = (
            features.table,
            features.ends if features.ends is not None else np.empty((4, 0)),
        )
        if features.most_vertices == 1:
            return restored(table, self.journal, names_only=True), (ends[0], ends[1])
        if features.dimension != 1 or features.most_vertices > 2 or "time_end" not in table:
            raise MoveHabError(
                f"'{source.name}' does not hold single points. Choose the fixes themselves; in a "
                "GPX file they are the layer 'track_points'."
            )
        steps = restored(table, self.journal).assign(
            x_start=ends[0], y_start=ends[1], x=ends[2], y=ends[3]
        )
        fixes = (
            steps
            if "case" in steps
            else fixes_of(steps, [t.values[0].name for t in parse(recorded_covariates(steps))])
        )
        return fixes.drop(columns=["x", "y"]), (fixes.x.to_numpy(), fixes.y.to_numpy())

    def placed(
        self, source: VectorSource, ends: Array, lines: bool, frame: Frame | None = None
    ) -> tuple[dict[str, Array], Frame]:
        """The ends of geometries in ground metres, under the names that steps and fixes use."""
        x, y = (ends[[0, 2]].ravel(), ends[[1, 3]].ravel()) if lines else ends[:2]
        crs = self._crs(source, True, pd.DataFrame({"x": x, "y": y, "reason": ""}).dropna())
        frame, x, y = self.run.wait(self._placement(crs, frame), x, y)
        (x_start, x), (y_start, y) = (own.reshape(1 + lines, -1)[[0, -1]] for own in (x, y))
        return {"x": x, "y": y} | ({"x_start": x_start, "y_start": y_start} if lines else {}), frame

    def table(self, frame: Frame | None = None) -> tuple[pd.DataFrame, Frame]:
        """An earlier tool's steps or sample, row for row."""
        features, source = self._taken("INPUT"), self.source("INPUT")
        table = self.run.wait(restored, features.table, self.journal)
        if features.ends is None:
            return table, frame or Frame()
        places, frame = self.placed(source, features.ends, features.dimension == 1, frame)
        return table.assign(**places), frame

    def sample(self, frame: Frame | None = None) -> tuple[Sample, Frame]:
        table, frame = self.table(frame)
        sample = self.run.wait(from_table, table, self.journal)
        used = int(sample.case.sum())
        self.journal.data(
            f"The sample had {used:,} used and {sample.count - used:,} available places.",
            used,
            "steps" if sample.steps else "fixes",
        )
        return sample, frame

    def frame_of(self, model: Model) -> Frame:
        """The plane of a model; for one fitted on bare arrays, the first raster's."""
        crs = self.projections.crs(model.origin.crs)
        rasters = [own for group in self.run.rasters.values() for own in group]
        crs = rasters[0].crs if rasters and not crs.isValid() else crs
        west, south, east, north = model.origin.tracked
        key = self.projections.key(crs) if crs.isValid() else ""
        return self.projections.frame(key, np.array([west, east]), np.array([south, north]))

    def polygon(self, name: str, frame: Frame) -> shapely.Geometry | None:
        if (source := self.run.vector(name)) is None:
            return None
        union = shapely.union_all(
            shapely.make_valid(read_shapes(self.run, self.projections, source, frame)[0])
        )
        if union.area == 0:
            raise MoveHabError(
                f"{name} is '{source.name}', which has no polygon. Choose a polygon layer."
            )
        return union

    def landscape(self, frame: Frame) -> Landscape:
        return read_landscape(self.run, self.projections, frame)

    def ranges(self, track: Track, settings: Selection | None = None) -> Ranges | None:
        """The user's own polygons, or clipped home ranges. None leaves it to the settings."""
        if source := self.run.vector("RANGES"):
            shapes, table = read_shapes(self.run, self.projections, source, track.frame)
            known = [
                name
                for name in columns.all_of("animal", table)
                if stripped(table[name]).isin(track.fixes.animal.unique()).any()
                and columns.key(name) != "id"
            ]
            owners = stripped(table[known[0]]).to_numpy() if known else None
            return given_ranges(track.fixes, shapes, owners, self.journal)
        if (clip := self.polygon("CLIP", track.frame)) is None:
            return None
        settings = settings or self.run.settings(Selection, method="rsf")
        return self.run.wait(home_ranges, track.fixes, settings, self.journal, clip)

    def area(self, frame: Frame) -> shapely.Geometry | None:
        run, area = self.run, self.polygon("AREA", frame)
        if run.given("EXTENT"):
            box = run.algorithm.parameterAsExtent(
                run.parameters, "EXTENT", run.context, self.projections.crs(frame.crs)
            )
            window = shapely.box(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())
            area = window if area is None else area.intersection(window)
            if not area.area > 0:
                raise MoveHabError("EXTENT is empty, or does not overlap AREA. Draw it again.")
        return area

    def scene(
        self,
        model: Model,
        landscape: Landscape,
        area: shapely.Geometry | None,
        columns: list[str] | None = None,
    ) -> Scene:
        run, start = self.run, None
        if run.given("START"):
            point = run.algorithm.parameterAsPoint(
                run.parameters, "START", run.context, self.projections.crs(landscape.frame.crs)
            )
            start = point.x(), point.y()
        return scene_for(
            model, landscape, map_time(run.settings(Mapping), self.journal), area, start, columns
        )
