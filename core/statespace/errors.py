"""How wrong each fix may be, from the columns that Argos and GPS exports carry."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..tracks import argos, columns, ground
from ..tracks.ground import Frame
from ..tracks.numbers import to_numbers

_GPS_ERROR = 30.0  # metres on each axis: a snapshot receiver's, as tags with Argos carry


@dataclass(frozen=True)
class Errors:
    """Each fix's covariance in the plane, as (var x, cov xy, var y).

    It is `known` plus each of the `scaled` parts times a variance that the fit estimates.
    """

    known: Array
    scaled: Array  # (parts, fixes, 3)
    usual: float  # metres: where the search for those scales starts
    stated: bool = True  # whether any column spoke of the errors
    from_gps: bool = False  # whether all are GPS fixes, whose one scale is likely near `usual`

    def part(self, rows: Array) -> Errors:
        scaled = self.scaled[:, rows]
        return replace(self, known=self.known[rows], scaled=scaled[scaled.any(axis=(1, 2))])

    def settled(self, scales: Array) -> Errors:
        """With nothing left to estimate."""
        return Errors(self.total(scales), self.scaled[:0], self.usual)

    def total(self, scales: Array) -> Array:
        """(..., fixes, 3) in m², given the (..., parts) SDs in metres."""
        return self.known + np.tensordot(scales**2, self.scaled, 1)


def _along(direction: Array, sd: Array, axes: Array) -> Array:
    """The covariance of an error in one direction on the ground (x + iy, east and north)."""
    x, y = sd * np.einsum("nij,jn->in", axes, [direction.real, direction.imag])
    return np.column_stack([x * x, x * y, y * y])


def _ground_axes(fixes: pd.DataFrame, frame: Frame) -> Array:
    """(fixes, 2, 2): from metres east and north to the plane, whose north is not true north."""
    x, y = fixes.x.to_numpy(), fixes.y.to_numpy()
    if frame.to_lonlat is None:
        return np.tile(np.eye(2), (len(x), 1, 1))
    here, moves = frame.to_lonlat(x, y), []
    for there in (frame.to_lonlat(x + 10, y), frame.to_lonlat(x, y + 10)):
        angle = ground.heading(*here, *there)
        length = ground.distance(*here, *there) / 10
        moves.append([length * np.cos(angle), length * np.sin(angle)])
    return np.linalg.inv(np.transpose(moves))


def _class_factors(classes: pd.Series, needed: Array) -> Array:
    """(2, fixes): error east and north relative to class 3; 0 where it is not `needed`."""
    if (strange := needed & ~classes.isin(argos.CLASSES)).any():
        raise MoveHabError(
            f"'{classes.name}' holds {listed(classes[strange], 5)}, but Argos classes are "
            f"{listed(argos.CLASSES)}. Mend them, or name a column of errors in metres in "
            "ERROR_FIELD."
        )
    return np.array([argos.CLASSES.get(name, (0, 0)) for name in classes]).T * needed


def recognise(fixes: pd.DataFrame, frame: Frame, field: str, journal: Journal) -> Errors:
    axes = _ground_axes(fixes, frame)
    count = len(fixes)
    east = np.ones(count, complex)
    north = np.full(count, 1j)
    round_error = _along(east, np.ones(count), axes) + _along(north, np.ones(count), axes)
    if field:
        name = columns.named_column(field, fixes, "ERROR_FIELD")
        (sd,) = to_numbers(fixes[name])
        if not (sd > 0).any():
            raise MoveHabError(f"ERROR_FIELD is '{name}', which has no positive numbers of metres.")
        journal.method(
            "Location errors: '{error_field}', as standard deviations in metres; estimated where "
            "empty.",
            error_field=name,
        )
        known = np.where(sd > 0, sd, 0)[:, None]
        return Errors(round_error * known**2, (round_error * (known == 0))[None], np.nanmedian(sd))
    ellipse = [columns.recognise(role, fixes) for role in ("major", "minor", "orientation")]
    known = np.zeros((count, 3))
    rest = np.ones(count, bool)
    if all(ellipse):
        major, minor, degrees = to_numbers(*(fixes[name] for name in ellipse))
        rest = ~((major > 0) & np.isfinite(minor + degrees))
        direction = np.exp(1j * np.radians(90 - degrees))
        # Argos gives the axes of the ellipse at the square root of 2 standard deviations.
        known = _along(direction, major, axes) + _along(1j * direction, np.maximum(minor, 1), axes)
        known = np.where(rest[:, None], 0, known / 2)
        journal.method(
            "Location errors: Argos ellipses from {ellipse_fields}, for {n_ellipses:,} fixes.",
            ellipse_fields=list(ellipse),
            n_ellipses=(~rest).sum(),
        )
    classes = argos.classes_of(fixes)
    if classes is not None:
        gps = rest & (classes == argos.GPS).to_numpy()
        rest &= ~gps
        factors = _class_factors(classes, rest)
        if rest.any():
            journal.method(
                "Location errors: Argos classes from '{class_field}', for {n_classed:,} fixes.",
                class_field=classes.name,
                n_classed=rest.sum(),
            )
        if gps.any():
            known += round_error * (_GPS_ERROR * gps[:, None]) ** 2
            journal.method(
                "{n_gps:,} GPS fixes among them got an error of {gps_error_m:g} m.",
                n_gps=gps.sum(),
                gps_error_m=_GPS_ERROR,
            )
        parts = [_along(east, factors[0], axes), _along(north, factors[1], axes)]
        return Errors(known, np.array(parts), 200.0)
    dop = columns.recognise("dop", fixes)
    (factor,) = to_numbers(fixes[dop]) if dop else (np.ones(count),)
    factor = np.where(factor > 0, factor, np.nanmedian(np.append(factor[factor > 0], 1))) * rest
    if rest.any() and dop:
        journal.method("Location errors: estimated, in proportion to {dop_field!r}.", dop_field=dop)
    elif rest.any():
        journal.method("Location errors: estimated, the same for all.")
    scaled = (round_error * factor[:, None] ** 2)[None]
    return Errors(known, scaled, 20.0, bool(dop) or not rest.all(), from_gps=bool(rest.all()))
