"""Checks of a selection model on places that it was not fitted to."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from ..design.classes import level_name
from ..fitting.estimates import critical
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from ..selection.fit import form_of
from ..selection.model import SelectionModel, is_movement
from ..selection.pooled import fit_design
from ..selection.sample import Sample
from ..selection.uncertainty import lasso_inference
from .check import Check, block_mean, log_score_check

_BINS = 10
_GOOD_RANKING = 0.65  # a rank correlation over ten bins that chance exceeds one time in forty


class Predictions:
    """Each row of a sample, scored by coefficients that did not see its fold."""

    def __init__(self, model: SelectionModel, sample: Sample, fold: Array, fitted: Array) -> None:
        """`fold` is each owner's, and `fitted` has a row of coefficients for each fold."""
        self.sample, design, own = sample, model.design, fold[sample.rows["owner"]]
        habitat = [block for block in design.blocks if not is_movement(block)]
        whole, self.habitat = np.zeros((2, sample.count))
        for number, coefficients in enumerate(fitted):
            rows = sample.part(own == number)
            whole[own == number] = design.predict(rows, coefficients)
            self.habitat[own == number] = design.predict(rows, coefficients, habitat)
        # An RSF's stratum spans folds, and each fold's fixes face that fold's points.
        self.group = pd.factorize(
            np.repeat(np.arange(len(sample.starts)), sample.sizes) * len(fitted) + own
        )[0]
        self.fold = own
        self.score, self.expected = self._normalised(whole)
        # The better of two models without habitat: the tentative kernel, and the corrected one.
        options = map(self._normalised, (whole - self.habitat, np.zeros(sample.count)))
        self.null_score, self.available = max(options, key=lambda option: np.nansum(option[0]))

    def _normalised(self, eta: Array) -> tuple[Array, Array]:
        """The used rows' log scores, and each row's share of its group."""
        sample, top = self.sample, np.full(self.group.max() + 1, -np.inf)
        np.maximum.at(top, self.group, eta)
        eta = eta - top[self.group]
        share = np.exp(eta) * sample.rows.get("weight", 1.0) * (sample.steps | ~sample.case)
        sums = np.maximum(np.bincount(self.group, share), 1e-300)[self.group]
        return (eta - np.log(sums))[sample.case], share / sums

    def per_used(self, shares: Array) -> Array:
        """Shares, scaled to the number of used rows in their group."""
        return shares * np.bincount(self.group, self.sample.case)[self.group]


def _trained(model: SelectionModel, journal: Journal, sample: Sample) -> Array:
    pooled = fit_design(sample, model.design, form_of(model.settings), journal)
    if model.settings.lasso:
        return lasso_inference(pooled, journal)[0].coefficients[: len(model.coefficients)]
    # A class that the training folds never used is taken as rare, not as impossible.
    found = np.where(
        pooled.fit.flat, np.clip(pooled.fit.coefficients, -3, 3), pooled.fit.coefficients
    )
    return found[: len(model.coefficients)]


def cross_validated(model: SelectionModel, sample: Sample, fold: Array, journal: Journal) -> Array:
    work = partial(_trained, model, journal)
    if journal.executor is None:  # threads share the sample, so each cuts its own part
        return np.array(run_all(lambda k: work(sample.of_owners(fold != k)), range(fold.max() + 1)))
    parts = (sample.of_owners(fold != k) for k in range(fold.max() + 1))
    return np.array(run_all(work, parts, journal.executor))


def _percentiles(values: Array, weights: Array, groups: Array) -> Array:
    """The share of its group's weight below each value, with half of what ties with it."""
    table = pd.DataFrame({"group": groups, "value": np.round(values, 9), "weight": weights})
    tied = table.groupby(["group", "value"]).weight
    sums = tied.sum()
    below = (sums.groupby(level=0).cumsum() - sums / 2) / sums.groupby(level=0).transform("sum")
    return below.to_numpy()[tied.ngroup().to_numpy()]


def _spearman(one: Array, other: Array) -> float:
    ranks = [pd.Series(own).rank().to_numpy() for own in (one, other)]
    return float(np.corrcoef(*ranks)[0, 1]) if len(one) > 1 and np.ptp(ranks, axis=1).all() else 0.0


def ranking_checks(found: Predictions) -> list[Check]:
    case, available = found.sample.case, found.per_used(found.available)
    rank = _percentiles(found.habitat, available, found.fold)
    fine = np.minimum(np.nan_to_num(rank) * 100, 99).astype(int)
    counts = np.array([np.bincount(fine, own, 100) for own in (case, available)])
    bins = counts.reshape(2, _BINS, -1).sum(axis=2)
    windows = np.lib.stride_tricks.sliding_window_view(counts, 20, axis=1).sum(axis=2)
    checks = []
    for name, (used, offered), middles in (
        ("Binned rank correlation", bins, np.arange(5, 100, 10)),
        ("Boyce index", windows, np.arange(10, 91)),
    ):
        filled = offered > 1e-9
        table = pd.DataFrame({"percentile": middles[filled], "use": used[filled] / offered[filled]})
        value = _spearman(table.percentile.to_numpy(), table.use.to_numpy())
        reading = (
            f"Held-out use rises with the map's rank with a correlation of {value:.2f}. Near 1 the "
            f"map ranks places well; below {_GOOD_RANKING} it may be no better than chance."
        )
        checks.append(
            Check(name, "Spearman correlation", value, value >= _GOOD_RANKING, reading, table)
        )
    return checks


def step_rank_check(found: Predictions, blocks: Array) -> Check:
    rank = _percentiles(found.habitat, found.available, found.group)[found.sample.case]
    mean, se, freedom = block_mean(rank, blocks)
    shares = np.histogram(rank, _BINS, (0, 1))[0] / len(rank)
    return Check(
        "Rank of the observed step",
        "mean rank",
        float(mean),
        bool(mean - critical(freedom) * se > 0.5),
        f"By its habitat, the observed step ranked above {mean:.1%} of its controls on average "
        f"(± {critical(freedom) * se:.1%}). Chance gives 50 %; more means that the model knows "
        "where the animal goes next.",
        pd.DataFrame({"percentile": np.arange(5, 100, 10), "share": shares}),
    )


def _classes(values: Array, case: Array, categorical: bool) -> tuple[Array, pd.DataFrame]:
    """Each row's bin (-1 if missing), and the bins' places on the axis."""
    if categorical or values.dtype == object:
        codes, levels = pd.factorize(values, sort=True)
        return codes, pd.DataFrame({"value": np.nan, "level": list(map(level_name, levels))})
    edges = np.unique(np.nanquantile(values[case], np.linspace(0, 1, 7)[1:-1]))
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
    middles = pd.Series(values).groupby(codes).median().reindex(range(len(edges) + 1))
    return codes, pd.DataFrame({"value": middles.to_numpy(), "level": ""})


def calibration_check(
    found: Predictions, names: Iterable[str], categorical: set[str], blocks: Array
) -> Check:
    """Used-habitat calibration (Fieberg et al. 2018), with errors from blocks of fixes."""
    sample, tables, freedom = found.sample, [], 1
    group = found.group[sample.case]
    for name in names:
        codes, table = _classes(sample[name], sample.case, name in categorical)
        bins = range(len(table))
        used = np.array([codes[sample.case] == k for k in bins], float)
        predicted, available = (
            np.array([np.bincount(found.group, shares * (codes == k))[group] for k in bins])
            for shares in (found.expected, found.available)
        )
        _, se, freedom = block_mean(used - predicted, blocks)
        # Blocks can agree by chance, but cannot be surer than independent fixes.
        least = np.sqrt(np.sum(predicted * (1 - predicted), axis=1) + 1) / len(group)
        means = {"used": used, "predicted": predicted, "available": available}
        table = table.assign(**{key: own.mean(axis=1) for key, own in means.items()})
        tables.append(table.assign(covariate=name, se=np.maximum(se, least)))
    table = pd.concat(tables, ignore_index=True)
    reach = float(special.stdtrit(freedom, 1 - 0.025 / len(table)))
    misfit = (table.used - table.predicted).abs() / table.se
    worst = table.covariate[misfit.idxmax()]
    return Check(
        "Used-habitat calibration",
        "largest misfit (SE)",
        float(misfit.max()),
        bool(misfit.max() <= reach),
        f"The largest gap between used and predicted habitat is {misfit.max():.1f} standard "
        "errors, "
        f"for '{worst}'. Up to {reach:.1f} is chance; beyond it, where the used line leaves the "
        "band, that covariate is missing from the model or has the wrong shape.",
        table.assign(
            lower=table.predicted - reach * table.se, upper=table.predicted + reach * table.se
        ),
    )


def selection_checks(
    found: Predictions, names: list[str], categorical: set[str], fold_names: Array, blocks: Array
) -> list[Check]:
    sample = found.sample
    blocks = blocks[sample.rows["owner"][sample.case]]
    against, unit = ("movement alone", "step") if sample.steps else ("even use of the range", "fix")
    gains, fold = found.score - found.null_score, fold_names[found.fold[sample.case]]
    checks = [log_score_check(gains, fold, blocks, against, unit), *ranking_checks(found)]
    checks += [step_rank_check(found, blocks)] if sample.steps else []
    return checks + ([calibration_check(found, names, categorical, blocks)] if names else [])
