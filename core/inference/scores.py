"""Scores of a model's terms where the track lies, and after each move of it.

A score is the sum over rows of a covariate times the residual of the model without it. A model
may have several channels, each with coefficients and residuals of its own: an HMM's switches, or
its states. A selection model has one.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from ..landscape.landscape import Landscape
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from ..tracks.sharing import sharing_groups
from .moves import MOVES, Body, Group, draw_moves
from .rows import Hypothesis, ScoredRows
from .sums import ScoredAnimal, Sums, add_sums, pools_of

_BATCH_ROWS = 210_000  # rows times moves at once, which stays within the processor's cache
_WIDE_ROWS = 6_500_000  # the same for sampling rasters that must be read anew for each batch


class _Task(NamedTuple):
    """Some moves of some of a group's animals, whose rows are the `body`."""

    group: Group
    body: Body
    animals: list[ScoredAnimal]
    moves: slice


def _batches(count: int, most: int) -> list[slice]:
    """Of about one size; in eights where they can be, which BLAS multiplies quickest."""
    most = most // 8 * 8 or max(most, 1)
    size = min(-(-count // -(-count // most) // 8) * 8, most)
    return [slice(first, first + size) for first in range(0, count, size)]


def moved_scores(
    rows: ScoredRows,
    hypotheses: Sequence[Hypothesis],
    landscape: Landscape,
    seed: int,
    journal: Journal,
    n_moves: int = MOVES,
) -> list[Array]:
    """For each hypothesis, (1 + moves, scores): the real track's first. NaN tells nothing.

    Each moved score is scaled to the variance that the real one has under the model, so that a
    move to more varied ground does not count for more.

    In a long chain, rows that lie close together move as one, so that every residual still counts.
    """
    design = rows.design
    edges = np.searchsorted(rows.animal, np.arange(rows.animal[-1] + 2))
    spans = [slice(*span) for span in pairwise(edges)]
    pools = run_all(lambda span: pools_of(rows, span, landscape), spans)
    rows_moved, used, owner = rows.table, rows.used, rows.animal
    if any(len(pool.starts) < len(pool.order) for pool in pools):
        rows_moved = rows.table.part(slice(0))
        rows_moved.rows = {
            name: np.concatenate([pool.table[name] for pool in pools])
            for name in {*rows.table.rows, "x", "y"}
        }
        owner = np.repeat(np.arange(len(pools)), [len(pool.starts) for pool in pools])
        used = np.ones(len(owner), bool)
    means = np.nan_to_num(design.matrix(rows_moved, rows_moved.count)).mean(axis=1)
    animals = run_all(
        lambda pair: ScoredAnimal(rows, *pair, means, hypotheses),
        list(zip(spans, pools, strict=True)),
    )
    labels = sharing_groups((rows_moved["x"] + 1j * rows_moved["y"])[used], owner[used])
    count = labels.max() + 1
    tasks: list[_Task] = []
    for number in range(count):
        member = labels[owner] == number
        table = rows_moved.part(member)
        herd = list(compress(animals, labels == number))
        group = Group(table, used[member], rows.movable, landscape, count)
        sets = [(table, herd)] if group.is_wide else [(one.table, [one]) for one in herd]
        for table, together in sets:
            at_once = (_WIDE_ROWS if group.is_wide else _BATCH_ROWS) // table.count
            body = group.body(table)
            tasks += [_Task(group, body, together, moves) for moves in _batches(n_moves, at_once)]
    rotations, shifts = draw_moves(seed, n_moves)

    def moved_block(number: int) -> Sums:
        journal.tick(number / len(tasks))
        group, body, together, moves = tasks[number]
        sampled = group.columns(body, rotations[moves], shifts[moves])
        ends = pairwise(np.cumsum([0, *(animal.table.count for animal in together)]))
        return add_sums(
            animal.moved_sums({name: values[:, first:last] for name, values in sampled.items()})
            for animal, (first, last) in zip(together, ends, strict=True)
        )

    at_home = add_sums(animal.real_sums for animal in animals)
    totals = Sums(
        *(np.concatenate([part, np.zeros((n_moves, *part.shape[1:]))]) for part in at_home)
    )
    for task, sums in zip(tasks, run_all(moved_block, range(len(tasks))), strict=True):
        for total, part in zip(totals, sums, strict=True):
            total[1:][task.moves] += part
    information = np.sum([animal.information for animal in animals], axis=0)
    movable = design.mask(rows.blocks)
    channels = len(rows.weights)
    return [
        _standardised_scores(
            hypothesis,
            totals._replace(scores=totals.scores[:, :, first : first + channels]),
            information,
            movable,
        )
        for hypothesis, first in zip(
            hypotheses, range(0, len(hypotheses) * channels, channels), strict=True
        )
    ]


def _standardised_scores(
    hypothesis: Hypothesis, sums: Sums, information: Array, movable: Array
) -> Array:
    """Only the part of a term that the others do not explain is moved (Freedman & Lane 1983).

    Else selection for one covariate would count for a correlated one.
    """
    others = np.setdiff1d(np.arange(information.shape[1]), hypothesis.columns)
    tracks, size = len(sums.scores), len(hypothesis.directions)
    scores = np.zeros((tracks, size))
    covariances = np.zeros((tracks, size, size))
    for channel, gram in enumerate(information):
        scale = 1 / np.sqrt(np.maximum(np.diag(gram)[others], 1e-300))
        scale *= np.diag(gram)[others] > 0
        balanced = gram[np.ix_(others, others)] * np.outer(scale, scale)
        spread = np.linalg.pinv(balanced, 1e-10, hermitian=True) * np.outer(scale, scale)
        contrasts = np.zeros((len(hypothesis.directions), len(gram)))
        contrasts[:, hypothesis.columns] = hypothesis.directions[:, channel]
        contrasts[:, others] = -contrasts @ gram[:, others] @ spread
        contrasts = contrasts[:, :-1][:, movable]
        scores += sums.scores[:, :, channel] @ contrasts.T
        explained = contrasts @ sums.cross[:, channel][:, :, others]
        covariances += contrasts @ sums.gram[:, channel] @ contrasts.T
        covariances -= explained @ spread @ explained.swapaxes(1, 2)
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    varied = (variances > 1e-8 * variances[0]) & (variances > 0)
    scales = np.where(varied, 1 / np.sqrt(np.abs(variances) + 1e-300), 0)
    scores = scores * scales
    if hypothesis.together:  # only the real track's are uncorrelated, which would set it apart
        sizes, axes = np.linalg.eigh(covariances * scales[:, :, None] * scales[:, None])
        whitening = axes / np.sqrt(sizes.clip(1e-3))[:, None] @ axes.swapaxes(1, 2)
        scores = np.einsum("mij,mj->mi", whitening, scores)
    return np.where(varied, scores * np.sqrt(np.abs(variances[0])), np.nan)
