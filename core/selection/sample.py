"""Used and available places, in strata within which they compete."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..design import design as designs
from ..design.classes import Naming, level_name, levels_in
from ..design.design import Design
from ..design.formula import Term
from ..design.table import Table, values_of
from ..formats.schema import DATE_INDEX, PLACE, USED_WEIGHT
from ..landscape.landscape import Landscape
from ..runtime import limits, spill
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..tracks.numbers import to_numbers
from ..tracks.text import stripped

FEWEST_USED = 10


class Sample(Table):
    """Rows have `case`, x, y and perhaps `weight`, the area that an available row stands for.

    The owners are the fixes or the observed steps; they have `animal`, `time` and `stratum`.
    Rows are ordered by stratum, and strata by animal.
    """

    def __init__(self, rows: dict[str, Array], owners: pd.DataFrame, steps: bool) -> None:
        super().__init__(rows, owners)
        self.steps = steps

    @property
    def case(self) -> Array:
        return self.rows["case"]

    @cached_property
    def starts(self) -> Array:
        """The first row of each stratum."""
        strata = self.owners.stratum.to_numpy()
        opens = np.ones(max(self.count, 1), bool)
        for piece in spill.pieces(self.count - 1):
            stratum = strata[self.rows["owner"][piece.start : piece.stop + 1]]
            opens[1:][piece] = stratum[1:] != stratum[:-1]
        return np.flatnonzero(opens)

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts, append=self.count)

    @property
    def used(self) -> pd.DataFrame:
        """The owner of each used row."""
        return spill.rows_at(self.owners, self.rows["owner"][self.case])

    @cached_property
    def animal_of_stratum(self) -> tuple[Array, list[str]]:
        codes, names = pd.factorize(self.owners.animal.iloc[self.rows["owner"][self.starts]])
        return codes.astype(np.int32), names.tolist()

    @property
    def animal_of_row(self) -> Array:
        return np.repeat(self.animal_of_stratum[0], self.sizes)

    @property
    def animal_of_used(self) -> Array:
        return self.animal_of_stratum[0][self.stratum_of_used]

    @property
    def stratum_of_used(self) -> Array:
        rows = np.flatnonzero(self.case)
        firsts = np.searchsorted(rows, self.starts)
        return np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(rows)))

    @property
    def animal_spans(self) -> list[slice]:
        firsts = self.starts[np.flatnonzero(np.diff(self.animal_of_stratum[0], prepend=-1))]
        return [slice(*edges) for edges in pairwise([*firsts, self.count])]

    @cached_property
    def located(self) -> bool:
        """A table from another program may have no coordinates."""
        return bool(np.isfinite(self.rows["x"][self.case]).all()) and (
            not self.steps or "x_start" in self
        )

    @property
    def used_weights(self) -> Array:
        return self.weights_at(self.case)

    def weights_at(self, used: Array) -> Array:
        """Of these used rows."""
        if USED_WEIGHT in self.rows:
            return self.rows[USED_WEIGHT][used]
        owner = self.rows["owner"][used]
        return self.shared(USED_WEIGHT)[owner] if USED_WEIGHT in self else np.ones(len(owner))

    def is_constant_in_strata(self, name: str) -> bool:
        """Whether a column has one value in each stratum."""
        if (source := self.source(name)) is None:
            return False
        return self.steps or self.owners.groupby("stratum")[source].nunique().max() <= 1

    def used_rows(self) -> dict[str, Array]:
        """Each animal's used rows, in the order of time."""
        times, by_animal = self.owners.time.to_numpy(), {}
        for animal, span in zip(self.animal_of_stratum[1], self.animal_spans, strict=True):
            rows = span.start + np.flatnonzero(self.case[span])
            by_animal[animal] = rows[np.argsort(times[self.rows["owner"][rows]], kind="stable")]
        return dict(sorted(by_animal.items()))

    def with_weights(self, weights: Array) -> Sample:
        """`weights` has one value for each owner."""
        return self._alike(self.rows, self.owners.assign(**{USED_WEIGHT: weights}))

    def without_weights(self) -> Sample:
        weighted = USED_WEIGHT in self.owners
        return self._alike(self.rows, self.owners.drop(columns=USED_WEIGHT)) if weighted else self

    def _alike(self, rows: dict[str, Array], owners: pd.DataFrame) -> Sample:
        """The same strata with other columns."""
        sample = Sample(rows, owners, self.steps)
        sample.starts, sample.animal_of_stratum = self.starts, self.animal_of_stratum
        return sample

    def comparable(self, kept: Array) -> Array:
        """The marked rows, less the strata in which nothing is left to compare."""
        marks = (kept & self.case, kept & ~self.case)
        whole = np.logical_and(*(np.logical_or.reduceat(mark, self.starts) for mark in marks))
        return kept if whole.all() else kept & np.repeat(whole, self.sizes)

    def take(self, kept: Array) -> Sample:
        """`kept` marks rows. A stratum that is left with nothing to compare goes too."""
        kept = self.comparable(kept)
        if kept.all():
            return self
        sizes = np.add.reduceat(kept, self.starts, dtype=np.int32)
        return self._with_rows(kept, sizes > 0, sizes[sizes > 0])

    def of_strata(self, strata: Array | slice, strides: Array | int = 1) -> Sample:
        """These strata, each with every so many of its rows from the first."""
        strides, sizes = np.broadcast_arrays(strides, self.sizes[strata])
        sizes = -(-sizes // strides)
        offsets = self.starts[strata] - (sizes.cumsum() - sizes) * strides
        rows = np.arange(sizes.sum()) * np.repeat(strides, sizes) + np.repeat(offsets, sizes)
        return self._with_rows(rows, strata, sizes)

    def _with_rows(self, rows: Array, strata: Array | slice, sizes: Array) -> Sample:
        """The rows are so many of each of these strata."""
        sample = Sample(self.part(rows).rows, self.owners, self.steps)
        if len(sizes):
            animal, names = self.animal_of_stratum
            codes, numbers = pd.factorize(animal[strata])
            sample.starts = sizes.cumsum(dtype=np.intp) - sizes
            sample.animal_of_stratum = codes.astype(np.int32), [names[at] for at in numbers]
        return sample

    def of_owners(self, chosen: Array) -> Sample:
        """`chosen` marks fixes or steps, which keep all their rows."""
        return self.take(chosen[self.rows["owner"]])

    def with_columns(self, names: Iterable[str], landscape: Landscape, journal: Journal) -> Sample:
        """Add what the landscape can give. A layer goes before a field of the same name."""
        names = [n for n in names if n not in self.rows and landscape.covariate(n, self)]
        shared = [name for name in names if landscape.depends_on(name) in ("start", "time")]
        owners = self.owners
        if shared or any(name in owners.columns for name in names):
            owners = owners.drop(columns=names, errors="ignore")
        of_rows = [name for name in names if name not in shared]
        rows = self.rows | landscape.columns(of_rows, Table(self.rows, owners), journal)
        if shared:
            first = self.starts  # a stratum of steps has one owner
            if not self.steps:
                first = np.unique(self.rows["owner"], return_index=True)[1]
            owner = self.rows["owner"][first]
            sampled = landscape.columns(shared, Table(self.rows, owners).part(first), journal)
            for name, values in sampled.items():
                owners[name] = pd.Series(values, owners.index[owner])
        if not self.steps and (period := landscape.only(names).period(self.shared("time"))).any():
            return _ordered_sample(rows, owners.assign(**{DATE_INDEX: period}), steps=False)
        return self._alike(rows, owners)

    def as_table(self) -> pd.DataFrame:
        limits.FIXES.check(self.count)
        owners = self.owners.drop(columns=list(self.rows), errors="ignore")
        table = owners.iloc[self.rows["owner"]].reset_index(drop=True)
        of_rows = {name: values for name, values in self.rows.items() if name != "owner"}
        return table.assign(**of_rows | {"case": self.case.astype("int64")})


def _ordered_sample(rows: dict[str, Array], owners: pd.DataFrame, steps: bool) -> Sample:
    """With dated rasters, a fix competes only with points of its own period."""
    keys = [name for name in ("animal", "stratum", DATE_INDEX) if name in owners.columns]
    keys = keys[:2] if steps else keys
    owners = owners.assign(stratum=owners.groupby(keys, dropna=False).ngroup() + 1)
    order = np.lexsort((~rows["case"], owners.stratum.to_numpy()[rows["owner"]]))
    return Sample({name: values[order] for name, values in rows.items()}, owners, steps)


def _differs(column: pd.Series, others: Array) -> bool:
    """Whether any row's value is not that of its other row. Missing values count as equal."""
    if column.dtype == float:
        return not np.array_equal(column.to_numpy(), column.to_numpy()[others], equal_nan=True)
    values = np.asarray(column)
    if values.tobytes() == values[others].tobytes():  # the very same texts, which is quick to see
        return False
    codes = pd.factorize(column)[0]
    return bool((codes != codes[others]).any())


def from_table(table: pd.DataFrame, journal: Journal) -> Sample:
    """The reverse of `as_table`, whatever was filtered, sorted or calculated in between."""
    if "case" not in table or table.empty:
        raise MoveHabError(
            "The input is no sample of used and available places: it has no rows or no field "
            "'case'. Make one with 'Available points' or 'Available steps'."
        )
    codes, values = pd.factorize(table.case, use_na_sentinel=False)
    marks = stripped(pd.Series(values)).str.lower().replace({"true": "1", "false": "0"})
    (case,) = to_numbers(marks)
    if not np.isin(case, (0, 1)).all():
        raise MoveHabError(
            f"'case' holds {listed(marks[~np.isin(case, (0, 1))].unique(), 3)}. It must be 1 for "
            "used places and 0 for available ones."
        )
    case = case[codes]
    defaults: dict[str, Any] = {
        "animal": "1",
        "stratum": 1,
        "time": pd.NaT,
        "x": np.nan,
        "y": np.nan,
    }
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    table = table.assign(animal=stripped(table.animal))
    strata = table.groupby(["animal", "stratum"], dropna=False).ngroup().to_numpy()
    most_used = np.bincount(strata, case).max()
    steps = "x_start" in table or most_used == 1
    if steps and most_used > 1:
        raise MoveHabError(
            "Some strata hold several observed steps, as happens when samples are merged. Merge "
            "the steps first, and draw their controls afterwards."
        )
    keys = ["animal", "stratum"] if steps else ["animal", "stratum", "time"]
    owner = table.groupby(keys, dropna=False).ngroup().to_numpy()
    first = np.unique(owner, return_index=True)[1]
    rows = {"case": case == 1, "owner": owner}
    first_of_owner = first[owner]
    for name in table.columns.difference(["case", *keys], sort=False):
        journal.tick()
        if name in (*PLACE, "weight") or _differs(table[name], first_of_owner):
            rows[name] = values_of(table[name])
    sample = _ordered_sample(
        rows, table.iloc[first].drop(columns=list(rows), errors="ignore"), steps
    )
    return keep_and_count(
        sample, np.ones(sample.count, bool), journal, "nothing to compare them with"
    )


def keep_and_count(sample: Sample, kept: Array, journal: Journal, reason: str) -> Sample:
    return sample.take(_count_losses(sample, np.ones(sample.count, bool), kept, journal, reason))


def _count_losses(
    sample: Sample, before: Array, kept: Array, journal: Journal, reason: str
) -> Array:
    """The rows that are left of those marked `before`."""
    after = sample.comparable(before & kept)
    used, available = ("steps", "controls") if sample.steps else ("fixes", "available points")
    left = np.count_nonzero(after & sample.case)
    lost = np.count_nonzero(before & sample.case) - left
    journal.drop(lost, used, reason + ("; their controls go with them" if sample.steps else ""))
    journal.drop(np.count_nonzero(before) - np.count_nonzero(after) - lost, available, reason)
    if left < FEWEST_USED:
        raise MoveHabError(
            f"Too few {used} are left: {left}, and a model needs {FEWEST_USED}"
            + (f" ({lost:,} were dropped: {reason})" if lost else "")
            + ". Check that the covariates cover the track and that used and available rows remain."
        )
    return after


def drop_incomplete(sample: Sample, names: Iterable[str], journal: Journal) -> Sample:
    kept = np.ones(sample.count, bool)
    for number, name in enumerate(names):
        known = sample.complete([name])
        if not (number and known.all()):
            kept = _count_losses(sample, kept, known, journal, f"no value of '{name}'")
    return sample if kept.all() else sample.take(kept)


def _expected_uses(sample: Sample, name: str) -> dict[str, float]:
    """How often each class would be used, were all classes alike."""
    area = sample.rows.get("weight", 1.0) * (sample.steps | ~sample.case)
    uses = np.add.reduceat(sample.case, sample.starts, dtype=float)
    shares = area * np.repeat(
        uses / np.add.reduceat(area, sample.starts, dtype=float), sample.sizes
    )
    codes, levels = pd.factorize(sample[name])
    return dict(zip(map(level_name, levels), np.bincount(codes, shares).tolist(), strict=True))


def with_used_classes(
    sample: Sample, names: Iterable[str], journal: Journal, naming: Naming | None = None
) -> tuple[Sample, dict[str, list[str]]]:
    """Only the classes that are both used and available; and those that are never used."""
    unused = {}
    for name in names:
        values = sample[name]
        used, available = (
            set(levels_in(name, values[case])) for case in (sample.case, ~sample.case)
        )
        unused[name] = [level_name(level) for level in sorted(available - used)]
        if unused[name]:
            known = naming.names.get(name, {}) if naming else {}
            levels = ", ".join(known.get(level, level) for level in unused[name])
            journal.warn(
                f"Available but never used in '{name}': {levels}. Such a class has no finite "
                "coefficient. It was taken out of the available places, and is mapped the lower "
                "the more often it was on offer."
            )
        if used != available:
            reason = f"a class of '{name}' that is never used or never available"
            kept = pd.Series(values).isin(used & available).to_numpy()
            sample = keep_and_count(sample, kept, journal, reason)
    return sample, unused


def build_design(
    sample: Sample,
    terms: Sequence[Term],
    journal: Journal,
    naming: Naming | None = None,
    stratified: bool = True,
) -> tuple[Sample, Design]:
    """The rows that can be fitted, and their design. The textbook forms are not `stratified`."""
    offered = drop_incomplete(sample, designs.columns_of(terms), journal)
    sample, unused = with_used_classes(offered, designs.class_columns(terms), journal, naming)
    design = designs.build(terms, sample, sample.case, naming)
    if stratified:
        design = replace(
            design, absorbed=[n for n in design.columns if sample.is_constant_in_strata(n)]
        )
    for name, classes in design.classes.items():
        journal.method(
            "The reference class of '{class_layer}' was {reference_class}.",
            class_layer=name,
            reference_class=classes.name_of(classes.levels[0]),
        )
        if unused[name]:
            uses = _expected_uses(offered, name)
            shares = np.array([uses[level] for level in classes.levels])
            design.classes[name] = replace(
                classes,
                unused=unused[name],
                shares=(shares / shares.sum()).tolist(),
                expected=[uses[level] for level in unused[name]],
            )
    return sample, design


def keep_predictable(sample: Sample, design: Design, journal: Journal) -> Sample:
    """The rows of new data on which an earlier design is defined."""
    sample = drop_incomplete(sample, design.columns, journal)
    defined = np.isfinite(design.predict(sample, np.ones(len(design.labels))))
    kept = np.broadcast_to(defined, sample.count)
    return keep_and_count(sample, kept, journal, "a class or value that the model does not know")
