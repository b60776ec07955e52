"""Each tool, once for the toolbox and the API: it reads its inputs and calls one workflow."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from .arguments import Tool


@cache
def all_tools() -> dict[str, Tool]:
    """By id, from every module here."""
    modules = [import_module(f".{module.name}", __name__) for module in iter_modules(__path__)]
    return {
        name: member
        for module in modules
        for name, member in vars(module).items()
        if isinstance(member, Tool)
    }
