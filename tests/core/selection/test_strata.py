"""Parts of a sample, and points in a range, against the slow ways to find them."""

import numpy as np
import pandas as pd
import shapely
from hypothesis import given
from hypothesis import strategies as st

from movehab.core.selection.points import covered
from movehab.core.selection.sample import Sample


def random_sample(rng):
    sizes = rng.integers(2, 9, 12)
    owner = np.repeat(np.arange(12), sizes)
    owners = pd.DataFrame({"animal": np.sort(rng.choice(list("abcde"), 12)), "stratum": range(12)})
    rows = {"owner": owner, "case": np.diff(owner, prepend=-1) > 0, "row": np.arange(len(owner))}
    return Sample(rows, owners, steps=True)


@given(st.integers(0, 10**6))
def test_a_part_knows_its_strata_and_animals(seed):
    rng = np.random.default_rng(seed)
    sample, strata = random_sample(rng), np.sort(rng.choice(12, 5, replace=False))
    strides = rng.integers(1, 4, 5)
    thinned = sample.of_strata(strata, strides)
    expected = [
        sample["row"][sample["owner"] == stratum][::stride]
        for stratum, stride in zip(strata, strides, strict=True)
    ]
    np.testing.assert_array_equal(thinned["row"], np.concatenate(expected))
    for part in (thinned, sample.take((rng.random(sample.count) < 0.6) | (sample["owner"] == 3))):
        afresh = Sample(part.rows, part.owners, steps=True)
        np.testing.assert_equal(
            [part.starts, *part.animal_of_stratum], [afresh.starts, *afresh.animal_of_stratum]
        )


@given(st.integers(0, 10**6), st.sampled_from(["hull", "box", "buffer", "ring", "two"]))
def test_points_are_covered_as_shapely_finds_them(seed, kind):
    rng = np.random.default_rng(seed)
    hull = shapely.multipoints(rng.integers(0, 9, (6, 2)).tolist() + [(0, 0), (1, 0), (0, 1)])
    hull = hull.convex_hull
    polygon = {
        "hull": hull,
        "box": hull.envelope,
        "buffer": hull.buffer(0.7),
        "ring": hull.buffer(1).difference(hull),
        "two": hull.union(shapely.box(9, 9, 10, 10)),
    }[kind]
    x, y = rng.uniform(-2, 11, (2, 500))
    np.testing.assert_array_equal(covered(polygon, x, y), shapely.intersects_xy(polygon, x, y))
