"""Planes and ground distances, against pyproj's geodesics."""

import numpy as np
import pytest

from movehab.core.io.proj import PyprojProjections
from movehab.core.runtime.journal import Journal
from movehab.core.tracks import ground

GEOD = pytest.importorskip("pyproj").Geod(ellps="WGS84")


def test_steps_of_up_to_1000_km_equal_geodesics():
    rng = np.random.default_rng(1)
    lon, lat, bearing = rng.uniform([-180, -89, -180], [180, 89, 180], (500, 3)).T
    metres = 10 ** rng.uniform(0, 6, 500)
    end = GEOD.fwd(lon, lat, bearing, metres)[:2]
    np.testing.assert_allclose(ground.distance(lon, lat, *end), metres, rtol=2e-5)
    turned = ground.wrap(ground.heading(lon, lat, *end) - np.radians(90 - bearing))
    assert np.degrees(np.abs(turned)).max() < 0.2


@pytest.mark.parametrize(
    ("crs", "lon", "lat", "kept"),
    [
        ("EPSG:32633", 15, 60, True),
        ("EPSG:3857", 15, 60, False),  # twice too long here
        ("EPSG:2263", -74, 41, False),  # in feet
        ("EPSG:4326", 179.99, -50, False),
        ("EPSG:4326", 0, 89.9, False),
    ],
)
def test_the_chosen_plane_is_in_ground_metres(crs, lon, lat, kept):
    projections = PyprojProjections()
    key, degrees = projections.named(crs), projections.named("EPSG:4326")
    ends = np.array([(lon, lat), GEOD.fwd(lon, lat, 70, 5000)[:2]]).T
    frame, x, y = projections.place(Journal(), key, *projections.reproject(degrees, key, *ends))
    assert (frame.crs == key) == kept
    assert np.hypot(np.ptp(x), np.ptp(y)) == pytest.approx(5000, rel=0.002)
