import numpy as np
import pytest
import shapely

from movehab.core.landscape.lines import Lines


def as_lines(starts, ends):
    return shapely.linestrings(np.stack([np.c_[p.real, p.imag] for p in (starts, ends)], axis=1))


@pytest.mark.parametrize("seed", range(6))
def test_crossings_are_those_that_geos_finds(seed):
    rng = np.random.default_rng(seed)
    count, piece = int(10 ** rng.uniform(0, 3)), 10 ** rng.uniform(0.5, 3.5)
    vertices = rng.uniform(0, 1e4, (count, 1, 2)) + rng.normal(0, piece, (count, 6, 2)).cumsum(1)
    shapes = np.append(shapely.linestrings(vertices + 5e6), shapely.box(5e6, 5e6, 5.002e6, 5.001e6))
    starts = rng.uniform(-5e3, 15e3, (4000, 2)) @ [1, 1j] + 5e6 * (1 + 1j)
    ends = starts + 10 ** rng.uniform(0, 4.3, 4000) * np.exp(2j * np.pi * rng.random(4000))
    outlines = np.append(shapes[:-1], shapes[-1].boundary)
    expected = shapely.STRtree(outlines).query(as_lines(starts, ends), "intersects")[0]
    lines = Lines.of(shapes)
    lines.crossed(starts[:1], starts[:1] + 1)  # the index must grow when more is asked
    shares = lines.crossing_shares(starts, ends)
    crossed = np.isfinite(shares)
    assert set(np.flatnonzero(crossed)) == set(expected)
    at, whole = (starts + shares * (ends - starts))[crossed], shapely.multilinestrings(outlines)
    assert shapely.distance(shapely.points(at.real, at.imag), whole).max() < 1e-4
    nearest = shapely.distance(shapely.points(starts.real, starts.imag), whole)
    assert (lines.clearance(starts) <= nearest).all()


def test_no_step_slips_through_a_vertex_or_rests_on_a_line():
    lines = Lines.of(
        np.array([shapely.LineString([(0, -900), (0, 0)]), shapely.LineString([(0, 900), (0, 0)])])
    )
    assert lines.crossed(np.array([-100, -100 - 100j]), np.array([100, 100 + 100j])).all()
    on_it = np.array([0, 100j, -100j])
    assert (lines.crossed(on_it - 100, on_it) != lines.crossed(on_it, on_it + 100)).all()
    assert not lines.crossed(np.array([np.nan, 5, 1e7]), np.array([100, 5, 1e7 + 1])).any()
