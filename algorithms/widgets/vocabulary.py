"""What a formula may name, going by the other fields of its dialog."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ...core.landscape.recipes import FUNCTIONS, Function, Kind, Recipe, quoted
from ...core.runtime.errors import MoveHabError

LATER = object()  # the value of a field that the modeler fills only at the run
_KINDS = {"numbers": "A raster of numbers", "classes": "A raster of classes"}
_STAND_INS = {"numbers": "raster", "classes": "landcover", "features": "roads"}
_RADIUS = 500  # metres
_SHAPES = {
    "s(x)": "A smooth curve, whose shape the data decide",
    "x^2": "With x itself, an optimum",
    "log(x + 1)": "An effect that levels off as x grows",
    "sqrt(x)": "The same, more gently",
    "factor(x)": "Numbers taken as classes",
    "cos(x)": "For the hour, a turn or a compass direction",
    "sin(x)": "The same, a quarter turn later",
    "start(x)": "At the start of a step, for interactions",
    "re(x)": "A slope that differs between animals",
    "te(x, y)": "A smooth surface in two covariates",
}


@dataclass(frozen=True)
class Entry:
    """`slot` is the first argument in `text`, which the user will want to replace."""

    text: str
    meaning: str
    slot: str = ""


@dataclass(frozen=True)
class Verdict:
    kind: Literal["right", "unsure", "wrong"]
    text: str


@dataclass
class Vocabulary:
    """`complete` is false where a run may know more names, as in the modeler."""

    layers: dict[str, Kind] = field(default_factory=dict)
    classes: dict[str, list[str]] = field(default_factory=dict)  # names, or codes without one
    codes: dict[str, list[str]] = field(default_factory=dict)  # only where all are known
    covariates: dict[str, str] = field(default_factory=dict)  # others, with their meaning
    fields: list[str] = field(default_factory=list)
    clocks: list[str] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)  # allowed, but seldom wanted
    complete: bool = True

    def check(self, formula: str) -> Verdict:
        from ...core.design.formula import parse  # these load pandas and scipy
        from ...core.design.names import check_formula

        if not formula.strip():
            return Verdict("right", "Empty: the tool's default.")
        try:
            count = len(parse(formula))
        except MoveHabError as fault:
            return Verdict("wrong", str(fault).partition(" A formula joins")[0])
        classes = {name: [*self.classes[name], *codes] for name, codes in self.codes.items()}
        try:
            others = [*self.covariates, *self.fields, *self.unlisted]
            check_formula(formula, self.layers, others, classes)
        except MoveHabError as fault:
            if self.complete:
                return Verdict("wrong", str(fault))
            return Verdict("unsure", f"Some inputs are known only at the run. So far: {fault}")
        return Verdict("right", f"✓ {count} term{'' if count == 1 else 's'}")

    def entries(self) -> dict[str, list[Entry]]:
        """By the title of their list."""
        layers = [
            Entry(quoted(name), _KINDS.get(kind, "A vector layer, for a function such as decay()"))
            for name, kind in self.layers.items()
        ]
        layers += [Entry(quoted(name), meaning) for name, meaning in self.covariates.items()]
        classes = [
            Entry(Recipe("share", name, level, _RADIUS).text(), "Its share within so many metres")
            for name, levels in self.classes.items()
            for level in levels
        ]
        fields = [Entry(quoted(name), "A field, for interactions") for name in self.fields]
        fields += [Entry(name, "At the start of a step, for interactions") for name in self.clocks]
        functions = [self._example(name, function) for name, function in FUNCTIONS.items()]
        return {
            "Layers": layers,
            "Classes": classes,
            "Fields and time": fields,
            "Functions": functions + self._shapes(),
        }

    def _first(self, kinds: tuple[Kind, ...]) -> str:
        fitting = (name for kind in kinds for name in self.layers if self.layers[name] == kind)
        return next(fitting, _STAND_INS[kinds[0]])

    def _example(self, name: str, function: Function) -> Entry:
        """Applied to the first of the user's layers that it takes."""
        layer = self._first(function.takes)
        level = ""
        if self.layers.get(layer, function.takes[0]) == "classes":
            level = next(iter(self.classes.get(layer, [])), "1")
        text = Recipe(name, layer, level, _RADIUS if function.has_radius else None).text()
        slot = Recipe(name, layer, level).text().partition("(")[2][:-1]
        return Entry(text, function.meaning, slot)

    def _shapes(self) -> list[Entry]:
        layer = quoted(self._first(("numbers",)))
        return [
            Entry(text.replace("x", layer), meaning, layer) for text, meaning in _SHAPES.items()
        ]
