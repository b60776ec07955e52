"""The names that a formula may use, given a table and a landscape."""

from collections.abc import Iterable

from ..landscape.landscape import Landscape
from ..table import COVARIATES, Table, recorded_covariates, text_columns
from ..tracks.schedule import RECORD
from ..tracks.steps import START
from ..tracks.sun import CLOCK_VARIABLES
from .design import resolve
from .formula import Term, parse, quoted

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
