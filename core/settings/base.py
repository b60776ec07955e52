"""How a setting is declared and checked. Dialogs, the API and the reference all read this."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from functools import cache
from math import inf
from numbers import Real
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from ..runtime.errors import MoveHabError, listed

DEFAULT_SEED = 1
Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """One field of a record of settings. `low` and `high` bound a number, both included."""

    meaning: str = ""
    unit: str = ""
    low: float = 0
    high: float = inf
    options: Collection[str] = ()  # the keys of a table, where no Literal lists the choices
    name: str = ""
    hint: Any = None
    default: Any = None

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.hint) if get_origin(self.hint) is Literal else tuple(self.options)

    @property
    def kind(self) -> type:
        """bool, int, float or str."""
        if self.choices:
            return str
        return next((kind for kind in get_args(self.hint) if kind is not NoneType), self.hint)

    @property
    def limits(self) -> str:
        """Such as "from 2 to 100"; empty unless it is a number."""
        if self.kind not in (int, float):
            return ""
        if self.high == inf:
            return f"{self.low:g} or more"
        return f"from {self.low:g} to {self.high:,g}"

    def checked(self, value: Any) -> Any:
        """The value as Python's own type, which a model file can hold."""
        if value is None and self.default is None:
            return None
        if self.choices:
            if isinstance(value, str) and value in self.choices:
                return value
            remedy = f"Choose one of {listed(self.choices)}"
        elif self.kind is str:
            if isinstance(value, str):
                return value
            remedy = "Give it as text"
        elif self.kind is bool:
            if value in (True, False):
                return bool(value)
            remedy = "Give True or False"
        else:
            is_number = isinstance(value, Real) and not isinstance(value, bool) and value != inf
            if is_number and self.low <= value <= self.high and self.kind(value) == value:
                return self.kind(value)
            noun = "a whole number" if self.kind is int else "a number"
            of_unit = f" of {self.unit}" if self.unit else ""
            remedy = f"Give {noun}{of_unit}, {self.limits}"
        shown = f"'{value[:80]}'" if isinstance(value, str) else str(value)[:80]
        raise MoveHabError(f"{self.name.upper()} is {shown}. {remedy}.")


def setting(
    default: Value,
    meaning: str,
    unit: str = "",
    *,
    low: float = 0,
    high: float = inf,
    options: Collection[str] = (),
) -> Value:
    """A field of a record of settings. `meaning` is its line in the API's docstrings."""
    declaration = Declaration(meaning=meaning, unit=unit, low=low, high=high, options=options)
    return field(default=default, metadata={"declaration": declaration})


def declarations(record: type) -> dict[str, Declaration]:
    return _declarations(record)


@cache
def _declarations(record: Any) -> dict[str, Declaration]:
    hints = get_type_hints(record)
    return {
        member.name: replace(
            member.metadata.get("declaration", Declaration()),
            name=member.name,
            hint=hints[member.name],
            default=member.default,
        )
        for member in fields(record)
    }


@dataclass(frozen=True)
class Settings:
    """A record that cannot be made with a value of the wrong type or out of its range."""

    def __post_init__(self) -> None:
        for name, declaration in declarations(type(self)).items():
            object.__setattr__(self, name, declaration.checked(getattr(self, name)))


@dataclass(frozen=True, kw_only=True)
class Seeded(Settings):
    seed: int = setting(DEFAULT_SEED, "The same seed and input give the same result.")
