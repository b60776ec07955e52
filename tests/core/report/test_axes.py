"""Logarithmic axes stay legible over any range."""

from itertools import pairwise

import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from movehab.core.report.charts import Plot, axes_named


@pytest.mark.parametrize("low", [0.03, 2, 1300])
@pytest.mark.parametrize("times", [1, 1.5, 6, 35, 90, 10_000])
def test_there_are_some_plain_numbers_and_none_overlap(low, times):
    table = pd.DataFrame({"length": [low, low * times], "share": [0.2, 0.8]})
    (chart,) = Plot("length", "share", axes_named("", ""), log_x=True).chart("", "", table)
    figure = chart.draw()
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    first, last = axes.get_xlim()
    labels = [
        label
        for label in axes.get_xticklabels(which="both")
        if label.get_text() and first <= label.get_position()[0] <= last
    ]
    assert len(labels) >= 2
    for label in labels:
        assert float(label.get_text().replace(",", "")) == pytest.approx(label.get_position()[0])
    for left, right in pairwise(label.get_window_extent() for label in labels):
        assert left.x1 < right.x0
