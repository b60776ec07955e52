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
    """A function has a `slot`, its first argument; `choose` it if others could stand there.

    `bare` is what goes into a function's slot, where that is not the whole text.
    """

    text: str
    meaning: str
    slot: str = ""
    choose: bool = False
    bare: str = ""

    @property
    def slot_start(self) -> int:
        return 0 if self.text.startswith(f"{self.slot}^") else self.text.index("(") + 1

    def around(self, argument: str) -> str:
        start = self.slot_start
        return self.text[:start] + argument + self.text[start + len(self.slot) :]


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
            Entry(
                Recipe("share", name, level, _RADIUS).text(),
                "Its share within so many metres",
                bare=_argument(name, level),
            )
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
        choose = bool(level) or self._is_open(function.takes[0])
        return Entry(text, function.meaning, _argument(layer, level), choose)

    def _is_open(self, kind: Kind) -> bool:
        return list(self.layers.values()).count(kind) != 1

    def _shapes(self) -> list[Entry]:
        layer = quoted(self._first(("numbers",)))
        return [
            Entry(text.replace("x", layer), meaning, layer, self._is_open("numbers"))
            for text, meaning in _SHAPES.items()
        ]


def _argument(layer: str, level: str) -> str:
    return Recipe("", layer, level).text()[1:-1]
