"""A report: sections of sentences, tables and charts, as one self-contained HTML page."""

from __future__ import annotations

import base64
import io
import platform
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib import rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg

from ... import __version__
from ..formats.spreadsheets import as_text
from ..runtime.journal import Entry, Journal
from ..tracks.track import Rejections
from . import losses
from .charts import Chart
from .citations import cited_in
from .veil import Veil

_TEMPLATE = Path(__file__).parents[2] / "resources" / "report.html"
_MOST_ROWS = 400
_UNITS = {"m": "m", "km": "km", "km2": "km²", "kmh": "km/h", "h": "h", "min": "min", "percent": "%"}
_P_VALUES = ("p", "naive_p", "p_holm", "p_difference")
# A name in a script that the font lacks is drawn as boxes; the tables still show it.
warnings.filterwarnings("ignore", "Glyph .* missing", module=re.escape(__name__))


@dataclass(frozen=True)
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the name of their file
    in_contents: bool = True


@dataclass(frozen=True)
class Page:
    title: str
    summary: list[str]
    sections: list[Section]
    methods: list[str]
    positions: tuple[str, ...] = ()  # columns beside x and y whose values place the animals

    def without_locations(self) -> Page:
        veil = Veil(self.positions)
        sections = [
            replace(
                section,
                text=list(filterfalse(veil.hides, section.text)),
                charts=[part for chart in section.charts for part in veil.chart(chart)],
                tables={name: veil.table(table) for name, table in section.tables.items()},
            )
            for section in self.sections
        ]
        return replace(
            self,
            summary=[*filterfalse(veil.hides, self.summary), *veil.notice()],
            sections=sections,
        )

    @property
    def filled_sections(self) -> list[Section]:
        return [part for part in self.sections if part.text or part.charts or part.tables]

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        for section in self.sections:
            yield from section.tables.items()
            yield from (
                (chart.name, chart.table) for chart in section.charts if chart.table is not None
            )

    @property
    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.charts]


def number(value: object) -> str:
    if not isinstance(value, int | float | np.number):
        return "" if value is None or value is pd.NaT else str(value)
    if not np.isfinite(value):
        return "–"
    value = float(value)
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.1f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def number_word(count: float) -> str:
    """A small whole number as a word, for a constant that a methods text quotes."""
    words = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
    return words[int(count) - 1] if count in range(1, len(words) + 1) else number(count)


def _heading(name: object) -> str:
    """area_km2 becomes 'area (km²)'."""
    words, _, last = str(name).replace("_", " ").rpartition(" ")
    return f"{words} ({_UNITS[last]})" if words and last in _UNITS else f"{words} {last}".strip()


def _cell(name: object, value: object) -> str:
    """A tiny p-value has no meaningful digits. The exported tables keep them."""
    tiny = name in _P_VALUES and isinstance(value, float) and value < 0.001
    return "< 0.001" if tiny else number(value)


def _table_view(table: pd.DataFrame) -> dict[str, object]:
    filled = table.loc[
        :, [not (column.isna() | column.eq("")).all() for _, column in table.items()]
    ]
    head = filled.head(_MOST_ROWS)
    return {
        "names": list(map(_heading, head.columns)),
        "numeric": [pd.api.types.is_numeric_dtype(kind) for kind in head.dtypes],
        "rows": [list(map(_cell, head.columns, row)) for row in head.itertuples(index=False)],
        "more": len(table) - len(head),
    }


def _picture(chart: Chart, journal: Journal, **options: Any) -> bytes:
    journal.tick()
    stream, figure = io.BytesIO(), chart.draw()
    figure.set_dpi(options.get("dpi", 72))
    layout = FigureCanvasAgg(figure).figure.get_layout_engine()
    # Left to savefig, the layout would cost a whole further drawing. Another plugin may have made
    # the tight layout the default, which would then take over.
    if layout and not rcParams["figure.autolayout"]:
        layout.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(stream, **options)
    return stream.getvalue()


def _with_losses(page: Page, journal: Journal, hide: bool) -> Page:
    """With what every report says: the notable losses, and the fixes that were rejected."""
    page = replace(page, summary=[*page.summary, *losses.notable_losses(journal.entries)])
    if inputs := journal.attached(Rejections):
        charts = [
            chart
            for number, rejections in enumerate(inputs, 1)
            for chart in losses.rejected_chart(f"rejected_map_{number}", rejections)
        ]
        text = ["The output REJECTED holds these rows, each with its reason."]
        section = Section(
            "Rejected fixes", text, charts, {"rejected": losses.rejected_table(inputs)}
        )
        page = replace(page, sections=[*page.sections, section])
    return page.without_locations() if hide else page


def methods_text(page: Page, entries: list[Entry], software: str) -> str:
    def loss_in_words(entry: Entry) -> str:
        source = f" from the {entry.scope}" if entry.scope else ""
        return f"{entry.amount}{source} ({entry.text})"

    dropped = [loss_in_words(entry) for entry in losses.sum_losses(entries)]
    versions = (
        f"Python {platform.python_version()}, NumPy {np.__version__}, SciPy {scipy.__version__}"
    )
    return " ".join(
        [
            *(str(entry) for entry in entries if entry.kind == "data"),
            *page.methods[:1],
            *(str(entry) for entry in entries if entry.kind == "method"),
            *([f"We excluded {'; '.join(dropped)}."] if dropped else []),
            *page.methods[1:],
            f"The analysis was run in MoveHab {__version__} ({software}{versions}).",
        ]
    )


def render(
    page: Page, journal: Journal, call: str = "", software: str = "", hide: bool = False
) -> str:
    """`call` repeats the run. With `hide`, nothing on the page says where the animals were."""
    page = _with_losses(page, journal, hide)
    entries = journal.entries
    if hide:
        veil = Veil(page.positions)
        entries = list(filterfalse(veil.hides_entry, entries))
        call = veil.call(call)
    dropped = [(e.scope, e.count, e.unit, e.text) for e in losses.sum_losses(entries)]
    methods = methods_text(page, entries, software)
    template = Environment(
        loader=FileSystemLoader(_TEMPLATE.parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(_TEMPLATE.name)
    return template.render(
        page=page,
        warnings=[str(entry) for entry in entries if entry.kind == "warning"],
        notes=[str(entry) for entry in entries if entry.kind == "note"],
        dropped=_table_view(pd.DataFrame(dropped, columns=["model", "count", "what", "why"])),
        shown=_table_view,
        picture=lambda chart: base64.b64encode(
            _picture(chart, journal, format="png", dpi=110)
        ).decode(),
        methods=methods,
        references=cited_in(methods),
        call=call,
        hide=hide,
    )


def export_files(page: Page, journal: Journal, hide: bool = False) -> dict[str, bytes]:
    """By file name: each figure as SVG and 300 dpi PNG, and each table as CSV."""
    page = _with_losses(page, journal, hide)
    files = {
        f"{name}.csv": as_text(table).to_csv(index=False).encode("utf-8-sig")
        for name, table in page.tables()
    }
    for chart in page.charts:
        files[f"{chart.name}.svg"] = _picture(chart, journal, format="svg")
        files[f"{chart.name}.png"] = _picture(chart, journal, format="png", dpi=300)
    return files
