"""Write the algorithm reference and the translation template from the algorithms themselves.

Usage: scripts/env python scripts/reference.py
"""

import sys
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
__import__("package")


def row(parameter):
    definition = parameter.definition()
    default = definition.defaultValue()
    values = "" if default is None or definition.isDestination() else f"`{default}`"
    if definition.type() == "enum":
        values = ", ".join(
            f"**`{own}`**" if own == default else f"`{own}`" for own in definition.options()
        )
    if definition.isDestination():
        values = "output" if definition.createByDefault() else "output, on request"
    return f"| `{parameter.name}` | {parameter.label}. {parameter.help} | {values} |"


def table(parameters):
    return "\n".join(
        ["| Name | Meaning | Values (default in bold) |", "|---|---|---|", *map(row, parameters)]
    )


def reference(tools):
    from movehab.algorithms.dialogs import landscape, ranges, tracks
    from movehab.algorithms.dialogs import models as groups

    shared = {
        "Reading": tracks.fixes()[1:],
        "Covariates": landscape.LANDSCAPE,
        "Schedule": groups.SCHEDULE,
        "Home range": ranges.RANGE,
        "Available points": groups.POINTS,
        "RSF variants": groups.RSF,
        "Controls": groups.CONTROLS,
        "Population": groups.POPULATION,
        "Streams": groups.STREAMS,
        "States": groups.SEARCH,
        "Area": groups.AREA,
        "Paths": groups.PATHS,
        "Reporting": groups.REPORT,
    }
    parts = [
        "# Algorithm reference",
        "Generated from the algorithms by `scripts/reference.py`. Each id takes the prefix "
        "`movehab:`. "
        "An output that is not named goes to a temporary file or layer; `None` skips it.",
    ]
    for group, members in groupby(tools, lambda tool: tool.group):
        parts.append(f"## {group}")
        for tool in members:
            rows = {row(own) for own in tool.parameters}
            used = [name for name, own in shared.items() if rows >= set(map(row, own))]
            covered = {row(own) for name in used for own in shared[name]}
            parts += [f"### `{tool.id}`: {tool.title}", *tool.help.split("\n")]
            parts.append(table(own for own in tool.parameters if row(own) not in covered))
            links = [f"[{name}](#{name.lower().replace(' ', '-')})" for name in used]
            parts += [f"It also takes: {', '.join(links)}."] * bool(used)
            parts += [f"Numeric outputs: {', '.join(f'`{own}`' for own in tool.numbers)}."] * bool(
                tool.numbers
            )
    parts.append("## Shared parameters")
    for name, parameters in shared.items():
        parts += [f"### {name}", table(parameters)]
    return "\n\n".join(parts) + "\n"


def template(tools, extra):
    texts = [text for tool in tools for text in (tool.group, tool.title, tool.help)]
    texts += [text for tool in tools for own in tool.parameters for text in (own.label, own.help)]
    messages = "".join(
        f'<message><source>{escape(text)}</source><translation type="unfinished"/></message>\n'
        for text in dict.fromkeys([*texts, *extra])
    )
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<TS '
        f'version="2.1"><context><name>MoveHab</name>\n{messages}</context></TS>\n'
    )


def generated():
    from movehab.algorithms import algorithm, catalogue
    from movehab.algorithms.dialogs import choices, sections

    choice_words = [words for options in choices.WORDS.values() for words in options.values()]
    return {
        ROOT / "docs/algorithms.md": reference(catalogue.TOOLS),
        ROOT / "resources/i18n/movehab.ts": template(
            catalogue.TOOLS,
            [*algorithm.NUMBERS.values(), algorithm.HINT, *sections.TITLES, *choice_words],
        ),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
