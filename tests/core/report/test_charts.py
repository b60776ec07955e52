"""Charts as they reach the page."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from movehab.core.landscape.grid import Grid
from movehab.core.maps.surface import Surface
from movehab.core.report.charts import Plot, axes_named, map_chart
from movehab.core.report.page import Page, Section, export_files
from movehab.core.runtime.journal import Journal


@pytest.mark.parametrize("tight_by_default", [False, True])
def test_a_map_is_laid_out_as_matplotlib_itself_would(tight_by_default):
    values = np.random.default_rng(1).random((1, 20, 30))
    surface = Surface.of("Use", "use", Grid(0, 2000, 100, 100, 30, 20), ["Use"], values)
    chart = map_chart("map", "", surface)
    with matplotlib.rc_context({"figure.autolayout": tight_by_default}):  # as other plugins set it
        ours = export_files(Page("", [], [Section("", charts=[chart])], []), Journal())["map.png"]
        chart.draw().savefig(plain := io.BytesIO(), format="png", dpi=300)
    np.testing.assert_array_equal(*(imread(io.BytesIO(png)) for png in (ours, plain.getvalue())))


@pytest.mark.parametrize(("second", "shown"), [("ab", []), ("ac", ["c", "a"])])
def test_panels_repeat_the_names_only_if_they_differ(second, shown):
    table = pd.DataFrame({"term": [*"xxyy"], "animal": [*"ab", *second], "estimate": range(4)})
    plot = Plot("", "estimate", axes_named("", ""), panel="term", level="animal")
    first, other = plot.chart("forest", "", table)[0].draw().axes
    assert [label.get_text() for label in first.get_yticklabels()] == ["b", "a"]
    assert [label.get_text() for label in other.get_yticklabels()] == shown
