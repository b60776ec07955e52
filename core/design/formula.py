"""A closed grammar for formulas. They arrive in shared model files and are never executed.

formula := product ("+" product)*
product := interaction ("*" interaction)*
interaction := unit (":" unit)*
unit := "(" formula ")" | "1" | re(formula) | factor(value) | s(...) | te(...) | icar(...) | value
value := (name | start(value) | log(value + number) | cos(number * value) | ...) ("^" number)?
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from ..runtime import limits
from ..runtime.errors import MoveHabError
from ..runtime.types import Array, Columns
from ..tracks.steps import START

_NAME = r"[^\W\d][\w.]*"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"`(?:[^`]|``)+`|{_NAME}|{_NUMBER}|\S")
_FUNCTIONS = {"log": np.log, "sqrt": np.sqrt, "cos": np.cos, "sin": np.sin}
_ARGUMENTS = {"factor": (1,), "s": (1, 2), "te": (2,), "icar": (2,)}
_DEEPEST = 20


def quoted(name: str) -> str:
    return name if re.fullmatch(_NAME, name) else "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class Value:
    """A column and what is done to it, innermost first: (function, its number)."""

    name: str
    at_start: bool = False
    operations: tuple[tuple[str, float], ...] = ()

    @property
    def column(self) -> str:
        return self.name + START if self.at_start else self.name

    def text(self, quote: bool = True) -> str:
        text = quoted(self.name) if quote else self.name
        text = f"start({text})" if self.at_start else text
        for function, number in self.operations:
            if function == "^":
                text = f"{text}^{number:.12g}"
            elif function in ("cos", "sin"):
                text = f"{function}({text})" if number == 1 else f"{function}({number:.12g}*{text})"
            else:
                text = f"{function}({text} + {number:.12g})" if number else f"{function}({text})"
        return text

    def of(self, columns: Columns) -> Array:
        values = np.asarray(columns[self.column], float)
        with np.errstate(all="ignore"):
            for position, (function, number) in enumerate(self.operations):
                if function == "^":
                    values = values**number
                elif function in ("cos", "sin"):
                    number *= np.pi / 12 if self.name == "hour" and position == 0 else 1
                    values = _FUNCTIONS[function](values if number == 1 else number * values)
                else:
                    values = _FUNCTIONS[function](values + number if number else values)
        return values


@dataclass(frozen=True)
class Factor:
    """One part of an interaction. `kind` is "linear", "factor", "s", "te" or "icar"."""

    kind: str
    values: tuple[Value, ...]
    size: int = 0

    @property
    def smooth(self) -> bool:
        return self.kind not in ("linear", "factor")

    def text(self, quote: bool = True) -> str:
        inner = ", ".join(value.text(quote) for value in self.values)
        inner += f", k={self.size}" if self.size else ""
        return inner if self.kind == "linear" else f"{self.kind}({inner})"


@dataclass(frozen=True)
class Term:
    """A product of factors. Without any it is the intercept, which matters only if `random`."""

    factors: tuple[Factor, ...]
    random: bool = False

    @property
    def key(self) -> frozenset[Factor]:
        return frozenset(self.factors)

    @property
    def values(self) -> list[Value]:
        return [value for factor in self.factors for value in factor.values]

    @property
    def columns(self) -> set[str]:
        return {value.column for value in self.values}

    @property
    def smooth(self) -> bool:
        return any(factor.smooth for factor in self.factors)

    def text(self, quote: bool = True) -> str:
        return ":".join(factor.text(quote) for factor in self.factors) or "1"


def written(terms: Iterable[Term]) -> str:
    return " + ".join(f"re({term.text()})" if term.random else term.text() for term in terms)


def merged(terms: Iterable[Term]) -> list[Term]:
    """Without repeats. `a + re(a)` is one term with a random slope."""
    unique: dict[frozenset[Factor], Term] = {}
    for term in terms:
        first = unique.get(term.key, term)
        unique[term.key] = replace(first, random=first.random or term.random)
        limits.TERMS.check(len(unique))
    return list(unique.values())


def parse(formula: str) -> list[Term]:
    limits.FORMULA_LENGTH.check(len(formula))
    parser = _Parser(formula)
    if not parser.next:
        return []
    terms = parser.formula()
    if parser.next:
        parser.fail("'+', ':' or '*'")
    return [term for term in terms if term.factors or term.random]


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return merged(
        Term(tuple(dict.fromkeys(one.factors + other.factors)), one.random or other.random)
        for one in left
        for other in right
    )


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._tokens, self._at = text, list(_TOKEN.finditer(text)), 0
        words = [token[0] for token in self._tokens]
        # R users write the response, as in "case ~ forest".
        self._at = words.index("~") + 1 if "~" in words[:2] else 0
        if np.cumsum([(word == "(") - (word == ")") for word in words] or 0).max() > _DEEPEST:
            raise MoveHabError("The formula has brackets nested too deeply. Simplify it.")

    @property
    def next(self) -> str:
        return self._peek(0)

    def _peek(self, ahead: int) -> str:
        at = self._at + ahead
        return self._tokens[at][0] if at < len(self._tokens) else ""

    def _take(self, *words: str) -> bool:
        found = all(self._peek(ahead) == word for ahead, word in enumerate(words))
        self._at += len(words) * found
        return found

    def _expect(self, word: str) -> None:
        if not self._take(word):
            self.fail(f"'{word}'")

    def fail(self, expected: str) -> NoReturn:
        found = "ends"
        if self.next:
            found = f"has '{self.next[:40]}' at character {self._tokens[self._at].start() + 1}"
        raise MoveHabError(
            f"The formula '{self._text[:200]}' {found} where {expected} is expected. A formula "
            "joins names with +, : and *, and may use x^2, log(), sqrt(), cos(), sin(), factor(), "
            "start(), s(), te(), icar() and re(). Put `backticks` around a name with spaces."
        )

    def formula(self) -> list[Term]:
        terms = self._product()
        while self._take("+"):
            terms = merged(terms + self._product())
        return terms

    def _product(self) -> list[Term]:
        terms = self._interaction()
        while self._take("*"):
            more = self._interaction()
            terms = merged(terms + more + _crossed(terms, more))
        return terms

    def _interaction(self) -> list[Term]:
        terms = self._unit()
        while self._take(":"):
            terms = _crossed(terms, self._unit())
        return terms

    def _unit(self) -> list[Term]:
        if self._take("re", "(", "animal", ")"):
            return [Term((), random=True)]
        if self._take("1"):
            return [Term(())]
        if (random := self._take("re", "(")) or self._take("("):
            terms = self.formula()
            self._expect(")")
            return [replace(term, random=random or term.random) for term in terms]
        kind = self.next
        if not (kind in _ARGUMENTS and self._take(kind, "(")):
            return [Term((Factor("linear", (self._value(),)),))]
        values, size = [self._value()], 0.0
        while not size and self._take(","):
            if kind != "factor" and self._take("k", "="):
                size = self._number()
                if not (4 <= size <= 100 and size.is_integer()):
                    raise MoveHabError(f"k is {size:g} in {kind}(). Use a whole number, 4 to 100.")
            else:
                values.append(self._value())
        if len(set(values)) not in _ARGUMENTS[kind] or len(set(values)) < len(values):
            counts = " or ".join(map(str, _ARGUMENTS[kind]))
            raise MoveHabError(f"{kind}() takes {counts} different variables. Mend the formula.")
        self._expect(")")
        return [Term((Factor(kind, tuple(values), int(size)),))]

    def _value(self) -> Value:
        word = self.next
        if self._take("start", "("):
            value = replace(self._value(), at_start=True)
            self._expect(")")
        elif word in _FUNCTIONS and self._take(word, "("):
            value = self._function(word)
        elif len(word) > 2 and word[0] == "`":
            value, self._at = Value(word[1:-1].replace("``", "`")), self._at + 1
        elif re.fullmatch(_NAME, word) and self._peek(1) != "(":
            value, self._at = Value(word), self._at + 1
        else:
            self.fail("a name or a known function")
        if self._take("^") or self._take("*", "*"):
            power = -self._number() if self._take("-") else self._number()
            earlier = value.operations
            if earlier and earlier[-1][0] == "^":  # start(a^2)^3, so that the text reads back
                power, earlier = float(f"{power * earlier[-1][1]:.12g}"), earlier[:-1]
            value = replace(value, operations=(*earlier, ("^", power)))
        return value

    def _function(self, name: str) -> Value:
        number = float(name in ("cos", "sin"))
        if number and re.fullmatch(_NUMBER, self.next):
            number = self._number()
            self._expect("*")
        value = self._value()
        if name in ("log", "sqrt") and self._take("+"):
            number = self._number()
        self._expect(")")
        return replace(value, operations=(*value.operations, (name, number)))

    def _number(self) -> float:
        if not re.fullmatch(_NUMBER, self.next) or float(self.next) > 1e9:
            self.fail("a number below a billion")
        self._at += 1
        return float(f"{float(self._peek(-1)):.12g}")
