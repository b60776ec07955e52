"""For whom and when a map is drawn: the fixes' own mix, or the values that MAP_AT picks."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..behaviour.model import Model
from ..design.classes import level_name
from ..design.design import Design
from ..design.mix import Condition
from ..runtime.errors import MoveHabError, listed
from ..settings.pairs import entries
from ..tracks.numbers import to_numbers
from .surface import Scene


@dataclass(frozen=True)
class Mix:
    """The conditions that a map averages. `members` are each one's numbers in the model's mix."""

    conditions: list[Condition]
    members: list[list[int]]
    words: str  # for the title, such as " at sex = f, averaged over the fixes' season"

    @property
    def shares(self) -> list[float]:
        return [condition.share for condition in self.conditions]

    def scenes(self, scene: Scene) -> list[Scene]:
        return [replace(scene, fields={**scene.fields, **c.columns}) for c in self.conditions]


def picked_values(model: Model, text: str) -> Condition:
    """MAP_AT, checked against the model's covariates that have no layer."""
    design = model.whole_design
    open_to = [n for n in design.columns if n in model.origin.fields or n in model.origin.clock]
    numbers, classes = {}, {}
    for written, value in entries(text, "=", "MAP_AT", "sex = f; season = winter").items():
        name = next((name for name in open_to if name.lower() == written.lower()), None)
        if name is None:
            raise MoveHabError(
                f"MAP_AT names '{written[:80]}', but the model's covariates that have no layer "
                f"are {listed(open_to)}. Mend the name, or leave MAP_AT empty."
            )
        if name in design.classes:
            classes[name] = design.classes[name].level_of(value, name, "MAP_AT")
            continue
        numbers[name] = float(to_numbers(pd.Series([value], dtype=object))[0][0])
        if not np.isfinite(numbers[name]):
            raise MoveHabError(f"MAP_AT has '{name} = {value[:80]}'. Give it a number.")
    return Condition(1.0, numbers, classes)


def mix_for(model: Model, design: Design, map_at: str, apart: Collection[str] = ()) -> Mix:
    """Over the covariates of the mapped `design`, less those that are settled `apart`."""
    picked, fields = picked_values(model, map_at), model.origin.fields
    stored = model.origin.mix
    if not stored:  # a model file of format 1 knows only typical values
        typical = {n: value.item() for n, value in design.typical().items() if n in fields}
        numbers = {n: v for n, v in typical.items() if n not in design.classes}
        classes = {n: v for n, v in typical.items() if n in design.classes}
        stored = [Condition(1.0, numbers, classes)]
    chosen = picked.numbers | picked.classes
    wanted = [name for name in design.columns if name not in apart or name in chosen]
    matching = [number for number, condition in enumerate(stored) if matches(condition, picked)]
    members: dict[tuple[tuple[str, object], ...], list[int]] = {}
    for number in matching or range(len(stored)):
        values = stored[number].numbers | stored[number].classes | chosen
        members.setdefault(tuple((n, values[n]) for n in wanted if n in values), []).append(number)
    total = sum(stored[number].share for numbers in members.values() for number in numbers)
    conditions = [
        Condition(
            sum(stored[number].share for number in numbers) / total,
            {name: value for name, value in values if isinstance(value, float)},
            {name: value for name, value in values if isinstance(value, str)},
        )
        for values, numbers in members.items()
    ]
    return Mix(conditions, list(members.values()), _in_words(conditions, design))


def matches(condition: Condition, picked: Condition) -> bool:
    return all(
        condition.classes.get(name, level) == level for name, level in picked.classes.items()
    )


def _in_words(conditions: list[Condition], design: Design) -> str:
    values = pd.DataFrame([condition.numbers | condition.classes for condition in conditions])
    fixed, averaged = [], []
    for name, column in values.items():
        if column.nunique() > 1:
            averaged.append(str(name))
        elif name in design.classes:
            fixed.append(f"{name} = {design.classes[str(name)].name_of(column[0])}")
        else:
            fixed.append(f"{name} = {level_name(float(f'{column[0]:.4g}'))}")
    words = f" at {', '.join(fixed)}" if fixed else ""
    return words + (f", averaged over the fixes' {' and '.join(averaged)}" if averaged else "")
