"""The model file: versioned JSON that is only ever read as data."""

from __future__ import annotations

import hashlib
import json
from dataclasses import MISSING, astuple, fields, is_dataclass
from math import isfinite, nan
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ... import __version__
from ..behaviour.model import BehaviourModel, Model
from ..design.formula import parse
from ..runtime import limits
from ..runtime.errors import MoveHabError
from ..runtime.types import Array
from ..selection.model import SelectionModel
from ..tracks.steps import START

FORMAT, FORMAT_VERSION = "movehab-model", 2
_KINDS: dict[str, type[Model]] = {"selection": SelectionModel, "behaviour": BehaviourModel}


def encoded(value: Any) -> Any:
    """As JSON's own types. JSON has no NaN, so a missing number is null."""
    if is_dataclass(value):
        return {own.name: encoded(getattr(value, own.name)) for own in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return encoded(value.tolist())
    if isinstance(value, dict):
        return {key: encoded(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return [encoded(own) for own in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def _decoded(value: Any, kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind == Array:
        return np.array(value, float)
    if origin in (Union, UnionType):
        return None if value is None and NoneType in arguments else _decoded(value, arguments[0])
    if kind is float:
        return nan if value is None else float(_expect(value, int | float))
    if isinstance(kind, type) and is_dataclass(kind):
        hints, given = get_type_hints(kind), _expect(value, dict)
        wanted = [
            f.name
            for f in fields(kind)
            if f.name in given or f.default is f.default_factory is MISSING
        ]
        return kind(**{name: _decoded(given[name], hints[name]) for name in wanted})
    if origin is dict:
        return {key: _decoded(own, arguments[1]) for key, own in _expect(value, dict).items()}
    if origin is list:
        return [_decoded(own, arguments[0]) for own in _expect(value, list)]
    if origin is tuple:
        return tuple(_decoded(*pair) for pair in zip(_expect(value, list), arguments, strict=True))
    return _expect(value, str if origin is Literal else kind)


def _expect(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{str(value)[:40]!r} is of the wrong type")
    return value


def checksum(content: Any) -> str:
    """The same however the file is indented, and whether it writes 1 or 1.0."""
    plain = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def model_text(model: Model) -> str:
    content = encoded(model)
    kind = next(name for name, own in _KINDS.items() if isinstance(model, own))
    head = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "movehab": __version__,
        "kind": kind,
    }
    return json.dumps(head | {"checksum": checksum(content), "model": content}, indent=1)


def load_model(path: Path | str) -> Model:
    path = Path(path)
    try:
        limits.MODEL_BYTES.check(path.stat().st_size)
        return parse_model(path.read_bytes(), path.name)
    except OSError as error:
        raise MoveHabError(f"The model file '{path}' cannot be read: {error.strerror}.") from error


def parse_model(text: bytes | str, name: str = "the model") -> Model:
    remedy = "Choose a model file that MoveHab wrote, or fit the model again."
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MoveHabError(
            f"'{name}' is damaged or is no model file: it is not JSON. {remedy}"
        ) from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise MoveHabError(f"'{name}' is no MoveHab model file, or is damaged. {remedy}")
    version = stored.get("format_version")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise MoveHabError(
            f"'{name}' comes from a newer release of MoveHab (format {version}; this one reads up "
            f"to {FORMAT_VERSION}). Update the plugin."
        )
    try:
        if version not in (1, FORMAT_VERSION) or checksum(stored["model"]) != stored["checksum"]:
            raise ValueError("it was changed after MoveHab wrote it")
        if version == 1 and stored["kind"] == "selection":  # it knew only the textbook models
            _expect(stored["model"]["settings"], dict).update(range_pull="none", weighting="fixes")
        if version == 1:
            _rename_starts(stored["model"])
        model: Model = _decoded(stored["model"], _KINDS[stored["kind"]])
        with np.errstate(all="ignore"):
            _check(model)
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise MoveHabError(f"'{name}' is damaged ({str(error)[:200]}). {remedy}") from error
    return model


def _rename_starts(model: dict[str, Any]) -> None:
    """Format 1 called start(a) 'a_start', and took any 'hour' or 'night' to be the clock's."""
    renamed: dict[str, str] = {}

    def visit(node: Any) -> None:
        if isinstance(node, dict) and {"formula", "spans"} <= set(node):
            values = [value for term in parse(node["formula"]) for value in term.values]
            names = {value.name + START: value.column for value in values if value.at_start}
            renamed.update({value.column: value.column for value in values} | names)
            for part in {"spans", "classes"} & set(node):
                by_column = _expect(node[part], dict)
                node[part] = {names.get(name, name): kept for name, kept in by_column.items()}
        elif isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                visit(child)

    visit(model)
    origin = model["origin"]
    origin["fields"] = [renamed.get(name, name) for name in origin["fields"]]
    origin["clock"] = [name for name in ("hour", "night") if name in renamed]


def _check(model: Model) -> None:
    """Use each part once, so that parts which do not fit together fail here and not in a map."""
    if isinstance(model, SelectionModel):
        size, steppers = len(model.design.labels), [model]
    else:
        structure = model.structure
        limits.STATES.check(structure.states)
        size, steppers = structure.size, model.state_models()
        matrices = structure.matrices(model.typical(), 1)
        structure.switching(model.coefficients, matrices["transitions"])
        for stream in structure.streams:
            stream.family.mean(*structure.natural(stream, model.coefficients, matrices))
        if len(model.names) != structure.states or structure.states < 1:
            raise ValueError("its states and their names do not match")
    for own in steppers:
        own.design.matrix(own.typical(), 1)
        if own.freedom.shape != own.coefficients.shape:
            raise ValueError("its degrees of freedom do not match its coefficients")
    if model.coefficients.shape != (size,) or model.covariance.shape != (size, size):
        raise ValueError("its coefficients do not match its formula")
    shrunk = (
        model.coefficients if model.support.coefficients is None else model.support.coefficients
    )
    numbers = [*model.coefficients + shrunk, *model.origin.tracked, model.origin.time]
    for condition in model.origin.mix:
        numbers += [np.log(condition.share), *condition.numbers.values()]
    for pull in steppers[0].pulls.values() if steppers else ():
        numbers.append(pull.homeward().log_weight(np.zeros(1), np.zeros(1)).item())
    if steppers and (haunts := steppers[0].haunts):
        numbers.append(np.stack(astuple(haunts)).sum(axis=1).reshape(6).sum())
        if not 0 <= haunts.animal.min() <= haunts.animal.max() < len(model.origin.animals):
            raise ValueError("its ranges do not match its animals")
    for kernel in model.kernels.values():
        numbers += [np.log(kernel.length_quantile(np.array(0.5))), kernel.kappa]
    if not np.isfinite(numbers).all():
        raise ValueError("a number is missing")
