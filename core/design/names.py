"""The names that a formula may use, given a table and a landscape."""

from collections.abc import Iterable

from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError, listed
from ..settings.pairs import entries
from ..tracks.schedule import RECORD
from ..tracks.steps import START
from ..tracks.sun import CLOCK_VARIABLES
from .classes import Naming, level_name
from .design import class_columns, resolve
from .formula import Term, parse, quoted
from .table import COVARIATES, Table, recorded_covariates, text_columns

_BOOKKEEPING = {"case", "owner", "stratum", "weight", "time", "time_end", COVARIATES, *RECORD}


def every_covariate(landscape: Landscape) -> str:
    return " + ".join(
        f"factor({quoted(name)})" if layer.categorical else quoted(name)
        for name, layer in landscape.layers.items()
    )


def written_terms(
    formula: str, table: Table, landscape: Landscape, extra: Iterable[str] = ()
) -> list[Term]:
    """The formula's terms with their names checked; without one, every covariate, linear."""
    recorded = parse(recorded_covariates(table.owners))
    terms = parse(formula) if formula.strip() else recorded or parse(every_covariate(landscape))
    names = {*table, *landscape.layers, *CLOCK_VARIABLES, *extra} - _BOOKKEEPING
    names |= {name.removesuffix(START) for name in names}
    categorical = {
        *(name for name in text_columns(table.owners) if not landscape.layer_of(name)),
        *(name for name, values in table.rows.items() if values.dtype == object),
        *(term.values[0].name for term in recorded if term.factors[0].kind == "factor"),
        *landscape.categorical,
    }
    return resolve(terms, sorted(names), categorical)


def class_naming(landscape: Landscape, terms: Iterable[Term], references: str) -> Naming:
    """The layers' class names, and REFERENCE_CLASSES with its covariates checked."""
    columns = class_columns(terms)
    names = {
        column: {level_name(float(code)): name for code, name in layer.class_names.items()}
        for column in columns
        if (layer := landscape.layers.get(landscape.layer_of(column) or ""))
    }
    chosen = {}
    pairs = entries(references, "=", "REFERENCE_CLASSES", "landcover = Forest")
    for name, reference in pairs.items():
        meant = [column for column in columns if column.removesuffix(START).lower() == name.lower()]
        if not meant:
            raise MoveHabError(
                f"REFERENCE_CLASSES names '{name[:80]}', but the model's classes are those of "
                f"{listed(columns)}. Mend the name, or remove it."
            )
        chosen |= dict.fromkeys(meant, reference)
    return Naming(names, chosen)
