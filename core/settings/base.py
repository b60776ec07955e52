"""What all records of settings share."""

from typing import Literal, get_args, get_origin, get_type_hints

from ..runtime.errors import MoveHabError, listed

DEFAULT_SEED = 1


def choices(kind: type, name: str) -> tuple[str, ...]:
    hint = get_type_hints(kind)[name]
    return get_args(hint) if get_origin(hint) is Literal else ()


class Settings:
    def __post_init__(self) -> None:
        for name, hint in get_type_hints(type(self)).items():
            value = getattr(self, name)
            if get_origin(hint) is Literal and value not in get_args(hint):
                raise MoveHabError(
                    f"{name.upper()} is '{value}'. Choose one of {listed(get_args(hint))}."
                )
