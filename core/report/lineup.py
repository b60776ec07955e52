"""A lineup's part of the validation report."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from ..checks.lineup import TRACKS, Lineup
from ..maps.legend import COLOURS
from .charts import Chart
from .page import Section


def lineup_sections(lineup: Lineup) -> list[Section]:
    """The answer has a section of its own, so that it can be guessed first."""
    places = lineup.places
    centred = places - places.mean(axis=0)
    reach = 1.05 * max(np.abs(centred.real).max(), np.abs(centred.imag).max(), 1.0)

    def draw() -> Figure:
        figure = Figure((9.6, 7.9), layout="constrained")
        for number, axes in enumerate(figure.subplots(4, TRACKS // 4).ravel()):
            axes.plot(centred[:, number].real, centred[:, number].imag, color=COLOURS[0], lw=0.6)
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect=1)
            axes.text(0.03, 0.9, str(number + 1), transform=axes.transAxes)
        return figure

    text = (
        f"One of these tracks is {len(places)} fixes of animal '{lineup.animal}'. The model "
        "simulated the others from the same start. If you can pick out the real one, what gave it "
        "away is what the model lacks."
    )
    caption = f"Each panel is {2 * reach:,.0f} m wide."
    return [
        Section("Lineup", [text], [Chart("lineup", caption, None, draw, locations=True)]),
        Section("The lineup's answer", [f"The real track is number {lineup.real + 1}."]),
    ]
