"""Prediction first: a learner in place of the habitat terms, judged on ground it has not seen.

A flexible model can tell places apart by their covariates, and so learn where an animal lived
instead of what it chose. Other times or other animals would reward that; other regions do not.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..design.design import Design
from ..design.formula import Term
from ..fitting.estimates import block_mean, critical
from ..fitting.newton import Fit, with_penalty
from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
from ..runtime.types import Array
from ..settings import Selection
from ..settings.methods import LEARNER_NAMES
from .folds import clusters
from .learners import LEARNERS, Training, fitted_beside, forest_classifier
from .likelihood import Problem
from .model import DURATION, MOVEMENT, POSITION, crossing_columns
from .pooled import Pooled
from .sample import FEWEST_USED, Sample
from .thinning import MANY_STRATA, fewer_points, fewer_steps

REGIONS, _BLOCKS = 5, 20  # those are left out in turn, and these give the errors
FLAT, LINEAR = "no habitat", "linear"
_MORE_ROWS = 3  # than the moved-track test keeps
_FIXES_AGAIN = 100  # of a stratum, at most
_FEWEST_POINTS = 10  # available to a region's fixes
_PATIENCE = 2  # weaker penalties that are tried after the best, once one has helped


@dataclass(frozen=True)
class Trial:
    """The learner on left-out regions. `gains` has `model`, `against`, `gain`, `lower`, `upper`."""

    strength: float
    gains: pd.DataFrame
    path: pd.DataFrame


def beats(gains: pd.DataFrame, rival: str) -> bool:
    """A learner beats the linear model only if it also beats no habitat: else both know nothing."""
    rows = gains[(gains.model != LINEAR) & gains.against.isin([FLAT, rival])]
    return bool((rows.lower > 0).all())


def require_learnable(sample: Sample, terms: list[Term], settings: Selection) -> None:
    if settings.learner == "forest":
        forest_classifier()
    conflicts = {
        "LASSO": settings.lasso,
        "SWEEP": settings.sweep,
        f"FORM={settings.form}": not sample.steps and settings.form != "poisson",
        f"METHOD={settings.method}": settings.kind.available == "grid",
        f"POPULATION={settings.population}": settings.population not in ("auto", "pooled"),
        "re() in the formula": any(term.random for term in terms),
    }
    if conflict := next((name for name, given in conflicts.items() if given), None):
        raise MoveHabError(
            f"LEARNER={settings.learner} cannot be combined with {conflict}. Leave that out, or "
            "set LEARNER to linear."
        )
    if not sample.located:
        raise MoveHabError(
            "LEARNER is tuned on regions that it has not seen, and the sample has no coordinates. "
            "Give it x and y, or set LEARNER to linear."
        )


def habitat_terms(sample: Sample, design: Design, landscape: Landscape) -> list[Term]:
    """Those that weigh a place. Terms of steps, position, memory or time alone stay linear."""
    apart = MOVEMENT | DURATION | POSITION | set(crossing_columns(design))
    apart |= {n for n in design.columns if landscape.depends_on(n, sample) in ("step", "tracks")}
    terms = [
        t for t in design.terms if not (t.columns & apart or all(map(sample.source, t.columns)))
    ]
    if not terms:
        raise MoveHabError(
            "LEARNER has no habitat to learn from. Give COVARIATES or CATEGORICAL layers, and name "
            "them in the formula if there is one."
        )
    return terms


def training_of(linear: Pooled, terms: list[Term], seed: int, journal: Journal) -> Training:
    sample, pulls = linear.sample, linear.problem.pulls
    if sample.steps:
        sample = fewer_steps(sample, _MORE_ROWS)
    else:
        more = round(_MORE_ROWS * min(MANY_STRATA / len(sample.starts), 1))
        sample = _with_fixes_available(fewer_points(sample, pulls, max(more, 1)))
    return Training(sample, linear.design, terms, linear.fit.penalty, pulls, seed, journal)


def _with_fixes_available(sample: Sample) -> Sample:
    """Some of a stratum's fixes again as available places, together as large as one point.

    Else a den that no point fell on could be given ever more weight at no cost.
    """
    rows, weights = [], []
    for stratum in np.split(np.arange(sample.count), sample.starts[1:]):
        used, available = stratum[sample.case[stratum]], stratum[~sample.case[stratum]]
        again = used[:: 1 + len(used) // _FIXES_AGAIN]
        rows += [stratum, again]
        share = np.median(sample["weight"][available]) / len(again)
        weights += [np.full(len(stratum), np.nan), np.full(len(again), share)]
    columns = sample.part(np.concatenate(rows)).rows
    added = np.concatenate(weights)
    columns["case"] = columns["case"] & np.isnan(added)
    columns["weight"] = np.where(np.isnan(added), columns["weight"], added)
    return Sample(columns, sample.owners, steps=False)


def _rows_within(sample: Sample, inside: Array) -> Sample | None:
    """A fix or a step's end there competes only with the places there. None if too few are."""
    if not sample.steps:
        points = np.add.reduceat(inside & ~sample.case, sample.starts, dtype=int)
        inside = inside & np.repeat(points >= _FEWEST_POINTS, sample.sizes)
    part = sample.take(inside)
    return part if part.case.sum() >= FEWEST_USED else None


class _Fold:
    """Models of the other regions, and their log scores at this one's fixes."""

    def __init__(self, training: Training, held: Sample, learner: str) -> None:
        self.held, self._journal = held, training.journal
        self._pulls = training.pulls
        self._learner = LEARNERS[learner](training)
        self._matrix = self._learner.matrix(held)
        matrix = training.design.matrix(held, held.count)
        self.flat = self._log_scores(training.flat @ matrix)
        self.linear = self._log_scores(training.linear() @ matrix)

    def learned(self, strength: float) -> Array:
        return self._log_scores(self._matrix @ self._learner.fit(strength))

    def _log_scores(self, eta: Array) -> Array:
        """No other region tells how the range lies in this one, so each model may fit that."""
        held = self.held
        if self._pulls:
            scored = Sample(held.rows | {"log_weight": eta}, held.owners, held.steps)
            problem = Problem(scored, Design("log_weight"), self._journal, pulls=self._pulls)
            problem(np.ones(1))
            eta, pulls = eta.copy(), problem.pulls
            for animal, span in zip(problem.animals, held.animal_spans, strict=True):
                if animal in pulls:
                    eta[span] += pulls[animal].log_weight(held["x"][span], held["y"][span])
        offered = eta + np.log(held.rows.get("weight", 1.0))
        offered = np.where(held.steps | ~held.case, offered, -np.inf)
        sums = np.logaddexp.reduceat(offered, held.starts)
        return (eta - np.repeat(sums, held.sizes))[held.case]


def _folds(training: Training, learner: str) -> list[_Fold]:
    sample, seed = training.sample, training.seed
    places = sample["x"] + 1j * sample["y"]
    region, block = (clusters(places, places[sample.case], n, seed) for n in (REGIONS, _BLOCKS))
    sample = Sample(sample.rows | {"_block": block}, sample.owners, sample.steps)
    splits = [
        (rest, held)
        for inside in (region == number for number in range(region.max() + 1))
        if (rest := _rows_within(sample, ~inside)) and (held := _rows_within(sample, inside))
    ]
    if len(splits) < 2:
        raise MoveHabError(
            f"The {sample.case.sum():,} fixes are too few, or too close together, to tune a "
            "learner on some regions and judge it on others. Set LEARNER to linear."
        )
    return run_all(lambda pair: _Fold(replace(training, sample=pair[0]), pair[1], learner), splits)


def try_on_regions(training: Training, learner: str, journal: Journal) -> Trial:
    folds, strengths = _folds(training, learner), LEARNERS[learner].STRENGTHS
    weights = np.concatenate([fold.held.used_weights for fold in folds])
    flat = np.concatenate([fold.flat for fold in folds])
    scores, means = [], []
    for number, strength in enumerate(strengths):
        journal.tick(0.4 + 0.6 * number / len(strengths))
        try:
            scores.append(np.concatenate(run_all(lambda f: f.learned(strength), folds)))  # noqa: B023
        except MoveHabError:  # so weak a penalty no longer holds the fit together
            if not scores:
                raise
            break
        means.append(np.average(scores[-1] - flat, weights=weights))
        if (np.array(means[np.argmax(means) :]) < max(means) - 1e-4).sum() > _PATIENCE:
            break
    # Each region is scored at the penalty that suits the others, lest the choice flatter it.
    each = np.array(scores)
    learned = np.empty(len(flat))
    fold = np.repeat(np.arange(len(folds)), [len(fold.flat) for fold in folds])
    for inside in (fold == number for number in range(len(folds))):
        learned[inside] = each[np.argmax(each @ (weights * ~inside)), inside]
    name, linear = LEARNER_NAMES[learner], np.concatenate([fold.linear for fold in folds])
    block = np.concatenate([fold.held["_block"][fold.held.case] for fold in folds])
    gain, se, dof = block_mean(
        np.array([linear - flat, learned - flat, learned - linear]), block, weights
    )
    gains = pd.DataFrame({"model": [LINEAR, name, name], "against": [FLAT, FLAT, LINEAR]})
    reach = critical(dof) * se
    return Trial(
        float(strengths[np.argmax(means)]),
        gains.assign(gain=gain, lower=gain - reach, upper=gain + reach),
        pd.DataFrame({"strength": strengths[: len(means)], "gain": means}),
    )


def learned_fit(linear: Pooled, training: Training, learner: str, strength: float) -> Pooled:
    """The learner at one strength. The other terms are then fitted to all rows beside it."""
    student = LEARNERS[learner](training)
    for stronger in student.STRENGTHS[strength < student.STRENGTHS][::3]:
        student.fit(stronger)
    coefficients = student.fit(strength)
    kept = int(training.kept.sum())
    design = replace(linear.design, learned=student.learned(coefficients, strength))
    problem = Problem(linear.sample, design, training.journal, pulls=training.pulls)
    penalty = training.penalty_with(1)
    free = np.arange(kept + 1) < kept
    start = np.append(coefficients[:kept], 1.0)
    coefficients = fitted_beside(with_penalty(problem, penalty), start, free)
    value, _, information = problem(coefficients)
    unknown = np.full(penalty.shape, np.nan)
    none = np.zeros(kept + 1, bool)
    fit = Fit(coefficients, unknown, value, information, penalty, np.empty(0), none, none)
    return replace(linear, design=design, problem=problem, fit=fit)


def learn(linear: Pooled, settings: Selection, landscape: Landscape, journal: Journal) -> Pooled:
    """In place of the linear fit, with the tables of its trial."""
    terms = habitat_terms(linear.sample, linear.design, landscape)
    training = training_of(linear, terms, settings.seed, journal)
    trial = try_on_regions(training, settings.learner, journal.part(0, 0.85))
    pooled = learned_fit(linear, training, settings.learner, trial.strength)
    if (used := int(training.sample.case.sum())) < linear.sample.case.sum():
        unit = "steps" if linear.sample.steps else "fixes"
        journal.method(
            "The learner was trained on {n_trained:,} {unit}, spread evenly over all.",
            n_trained=used,
            unit=unit,
        )
    if not beats(trial.gains, FLAT):
        journal.warn(
            "The learner found no clear effect of habitat that holds from one region to the next. "
            "Its map is flat, or may show only where these animals happened to be."
        )
    tables = {
        "learner_gains": trial.gains,
        "learner_path": trial.path,
        "learner_importance": _importance(pooled.design, training),
    }
    return replace(pooled, tables=pooled.tables | tables)


def _importance(design: Design, training: Training) -> pd.DataFrame:
    """Each covariate's share of the change in log weight when covariates are shuffled in turn."""
    block, sample = design.blocks[-1], training.sample
    columns = {name: sample[name] for name in design.columns if name in block.term.columns}
    order = generator(training.seed, "importance").permutation(sample.count)
    ones = np.ones(len(design.labels))
    fitted = design.predict(columns, ones, [block])
    changes = np.array(
        [
            np.var(design.predict(columns | {name: values[order]}, ones, [block]) - fitted)
            for name, values in columns.items()
        ]
    )
    table = pd.DataFrame({"covariate": [*columns], "percent": 100 * changes / (changes.sum() or 1)})
    return table.sort_values("percent", ascending=False, kind="stable", ignore_index=True)
