"""From the user's settings to the structure of a hidden Markov model."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..design import design as designs
from ..design.classes import Naming
from ..design.design import Design
from ..design.formula import Term
from ..design.names import class_naming, written_terms
from ..design.radii import Radii, with_radii
from ..design.table import Table
from ..landscape.landscape import Landscape
from ..landscape.recipes import GROUP_BEARING, is_start
from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..settings import Behaviour
from ..settings.pairs import entries
from ..tracks.columns import named_column
from ..tracks.numbers import to_numbers
from ..tracks.text import stripped
from . import chain
from .distributions import FAMILIES, POSITIVE, with_zero_mass
from .model import TRANSITIONS, Predictor, Stream, Structure

_FEWEST_VALUES = 10  # for each state


def stream_families(fixes: pd.DataFrame, settings: Behaviour) -> dict[str, str]:
    families: dict[str, str] = {"step_length": settings.step_distribution}
    if settings.turn_distribution != "none":
        families["turn_angle"] = settings.turn_distribution
    for name, family in entries(settings.streams, ":", "STREAMS", "depth: gamma", True).items():
        key = re.sub(r"[ _-]", "", family.lower())
        alike = [known for known in FAMILIES if known.replace("_", "") == key]
        if not alike:
            raise MoveHabError(f"STREAMS names '{family}'. Choose one of {listed(FAMILIES)}.")
        families[named_column(name, fixes, "A name in STREAMS")] = alike[0]
    return families


def checked_streams(fixes: pd.DataFrame, families: dict[str, str]) -> pd.DataFrame:
    """The streams as numbers, all within their distribution's support."""
    for name, family in families.items():
        if name not in fixes:
            raise MoveHabError(f"The model needs the field '{name}', which the input lacks.")
        column, support = fixes[name], FAMILIES[family].support
        if not pd.api.types.is_numeric_dtype(column):
            column = stripped(column).str.lower().replace({"true": "1", "false": "0"})
            column = column.where(~column.isin(["", "na", "n/a", "nan", "null"]))
        (values,) = to_numbers(column)
        wrong = column.notna().to_numpy() & ~(np.isfinite(values) & support.holds(values))
        if wrong.any():
            first = fixes[wrong].iloc[0]
            raise MoveHabError(
                f"'{name}' is {first[name]} for '{first.animal}' at {first.time}, but a {family} "
                f"distribution takes {support.words}. Mend or empty {wrong.sum():,} such values, "
                "or choose another distribution."
            )
        fixes = fixes.assign(**{name: values})
    return fixes


def predictor(
    name: str, link: str, terms: Sequence[Term], fixes: pd.DataFrame, naming: Naming
) -> Predictor:
    table = Table.of(fixes)
    table = table.part(table.complete(designs.columns_of(terms)))
    if table.count < _FEWEST_VALUES:
        raise MoveHabError(
            f"Only {table.count} fixes have values of {listed(designs.columns_of(terms))}. Check "
            "that the covariates cover the track."
        )
    design = designs.build(terms, table, naming=naming)
    _refuse_redundant(design, table)
    animals = fixes.animal.unique().tolist() if any(term.random for term in terms) else []
    if 0 < len(animals) < 3:
        raise MoveHabError(
            f"Too few animals for a random effect: there are {len(animals)}, and it takes at "
            "least 3. Remove re() from the formula."
        )
    gap_term = len(fixes) - table.count >= _FEWEST_VALUES
    return Predictor(name, link, "linear", design, animals, gap_term=gap_term)


def _refuse_redundant(design: Design, table: Table) -> None:
    linear = design.mask(block for block in design.blocks if not block.term.smooth)
    if not linear.any():
        return
    matrix = design.matrix(table, table.count)[linear]
    labels = np.array(design.labels)[linear]
    if (constant := np.ptp(matrix, axis=1) == 0).any():
        raise MoveHabError(
            f"{listed(labels[constant])} is constant along the track, so its effect cannot be "
            "estimated. Remove it from the model."
        )
    sizes, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(matrix)))
    if not sizes[0] > 1e-9:
        raise MoveHabError(
            f"{listed(labels[np.abs(vectors[:, 0]) > 1e-3])} are collinear: one can be computed "
            "from the others, so their effects cannot be told apart. Remove one of them."
        )


def formula_terms(
    fixes: pd.DataFrame, settings: Behaviour, landscape: Landscape, selection: bool
) -> dict[str, list[Term]]:
    """By parameter. Beside a `selection` formula, the switches have no terms by default."""
    table = Table.of(fixes)
    example = "step_length.mean ~ forest"
    formulas = entries(settings.observation_formulas, "~", "OBSERVATION_FORMULAS", example)
    terms = {name: written_terms(text, table, landscape) for name, text in formulas.items()}
    switching = written_terms(settings.formula, table, landscape)
    if not settings.formula.strip():
        switching = [] if selection else [t for t in switching if t.columns != {settings.direction}]
    terms[TRANSITIONS] = switching
    return terms


def specify(
    fixes: pd.DataFrame,
    settings: Behaviour,
    landscape: Landscape,
    journal: Journal,
    selection: Design | None = None,
    radii: Radii | None = None,
) -> tuple[Structure, pd.DataFrame]:
    """The structure, and the fixes with every column that it reads."""
    states = settings.n_states
    if states < 1:
        raise MoveHabError(f"N_STATES is {states}. Ask for at least 1; 2 or 3 are usual.")
    limits.STATES.check(states)
    families = {} if selection else stream_families(fixes, settings)
    written = formula_terms(fixes, settings, landscape, selection is not None)
    terms = {name: with_radii(part, radii or {}) for name, part in written.items()}
    fixes, formulas = checked_streams(fixes, families), [n for n in terms if n != TRANSITIONS]
    names = designs.columns_of(term for formula_terms in terms.values() for term in formula_terms)
    of_steps = [n for n in names if is_start(n) or landscape.depends_on(n, fixes) == "step"]
    if circular := [name for name in names if name in families or name in of_steps]:
        raise MoveHabError(
            f"A formula names {listed(circular)}. In an HMM, covariates are values at the fixes, "
            "without start(), and cannot be what the states describe. Remove it."
        )
    fixes = with_inputs(
        fixes, names, _pulls(settings, landscape, families), settings, landscape, journal
    )
    every = [
        term for part in (*terms.values(), selection.terms if selection else []) for term in part
    ]
    naming = class_naming(landscape, every, settings.reference_classes)
    streams = [
        _stream(name, family, terms, naming, fixes, settings, landscape)
        for name, family in families.items()
    ]
    transitions = predictor(TRANSITIONS, "identity", terms[TRANSITIONS], fixes, naming)
    structure = Structure(states, streams, transitions, settings.initial == "stationary", selection)
    open_to = [predictor.name for predictor in structure.predictors if predictor.link != "angle"]
    if unknown := [name for name in formulas if name not in open_to[:-1]]:
        raise MoveHabError(
            f"OBSERVATION_FORMULAS names {listed(unknown)}. Choose from {listed(open_to[:-1], 30)}."
        )
    limits.COEFFICIENTS.check(structure.size)
    return structure, with_known_states(fixes, settings, journal)


def with_inputs(
    fixes: pd.DataFrame,
    names: Sequence[str],
    pulls: Sequence[str],
    settings: Behaviour,
    landscape: Landscape,
    journal: Journal,
) -> pd.DataFrame:
    direction = [settings.direction] if chain.DIRECTION_PULLS[0] in pulls else []
    fixes = chain.with_covariates(fixes, [*names, *direction], landscape, journal)
    if direction and not pd.api.types.is_numeric_dtype(fixes[settings.direction]):
        raise MoveHabError(f"DIRECTION is '{settings.direction}', which must hold degrees.")
    landscape.company.announce([GROUP_BEARING] if chain.GROUP_ANGLE in pulls else [], journal)
    return chain.with_pulls(fixes, pulls, settings.direction, landscape)


def _pulls(settings: Behaviour, landscape: Landscape, families: dict[str, str]) -> list[str]:
    if "turn_angle" not in families:
        if settings.group_pull:
            raise MoveHabError(
                "GROUP_PULL biases the turns, and this model has none. Choose a TURN_DISTRIBUTION."
            )
        return []
    pulls = [] if landscape.centre is None else [chain.CENTRE_ANGLE]
    pulls += [chain.GROUP_ANGLE] if settings.group_pull else []
    return pulls + chain.DIRECTION_PULLS if settings.direction else pulls


def _stream(
    name: str,
    distribution: str,
    terms: dict[str, list[Term]],
    naming: Naming,
    fixes: pd.DataFrame,
    settings: Behaviour,
    landscape: Landscape,
) -> Stream:
    family, values = FAMILIES[distribution], fixes[name].dropna()
    informative = values[values > 0] if family.support is POSITIVE else values
    too_few = len(informative) < _FEWEST_VALUES * settings.n_states
    if too_few or informative.min() == informative.max():
        raise MoveHabError(
            f"Too few steps for {settings.n_states} states: '{name}' has {len(informative)} usable "
            f"values ({informative.nunique()} distinct), and each state needs {_FEWEST_VALUES}. "
            "Ask for fewer states, or check INTERVAL and TOLERANCE."
        )
    zero_mass = len(informative) < len(values)
    predictors = []
    for parameter, link in (with_zero_mass(family) if zero_mass else family).parameters.items():
        label, turning = f"{name}.{parameter}", name == "turn_angle" and link == "angle"
        if turning and (pulls := _pulls(settings, landscape, {name: distribution})):
            predictors.append(Predictor(label, link, "biased", pulls=pulls))
        elif turning and settings.angle_mean == "zero":
            predictors.append(Predictor(label, link, "zero"))
        else:
            predictors.append(predictor(label, link, terms.get(label, []), fixes, naming))
    return Stream(name, distribution, zero_mass, predictors)


def _labels(fixes: pd.DataFrame, settings: Behaviour) -> pd.Series:
    labels = stripped(fixes[named_column(settings.known_states, fixes, "KNOWN_STATES")])
    return labels.where(~labels.isin(["", "NA", "N/A", "NULL"]))


def state_names(fixes: pd.DataFrame, settings: Behaviour) -> list[str]:
    """As given; else the known states' labels, from the shortest steps to the longest."""
    count = settings.n_states
    names = [name.strip() for name in re.split(r"[,;]", settings.state_names) if name.strip()]
    if names and (len(names) != count or len(set(names)) != count):
        raise MoveHabError(
            f"STATE_NAMES has {listed(names)}, but there are {count} states. Give each one name."
        )
    if not names and settings.known_states:
        labels = _labels(fixes, settings).str.lower()
        if not labels.dropna().str.isdecimal().all():
            names = fixes.step_length.groupby(labels).mean().sort_values().index.tolist()[:count]
    return names + [f"state {number + 1}" for number in range(len(names), count)]


def with_known_states(fixes: pd.DataFrame, settings: Behaviour, journal: Journal) -> pd.DataFrame:
    if settings.known_states != chain.KNOWN:
        fixes = fixes.drop(columns=chain.KNOWN, errors="ignore")
    if not settings.known_states:
        return fixes
    names = state_names(fixes, settings)
    labels = _labels(fixes, settings)
    numbers = {str(number + 1): number for number in range(len(names))}
    known = labels.str.lower().map(numbers | {name.lower(): n for n, name in enumerate(names)})
    if (strange := labels.notna() & known.isna()).any():
        raise MoveHabError(
            f"KNOWN_STATES holds {listed(labels[strange], 5)}, but the states are {listed(names)} "
            f"or 1 to {len(names)}. Mend those values, STATE_NAMES or N_STATES."
        )
    journal.note(f"{known.notna().sum():,} fixes have a known state, which fixes the numbering.")
    return fixes.assign(**{chain.KNOWN: known.astype(float)})
