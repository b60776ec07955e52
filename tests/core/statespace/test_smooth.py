"""The smoother against dense Gaussian algebra and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import argos_fixes, as_fixes, covered, fields, landscape_of, walk

from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.selection.analysis import analyse
from movehab.core.settings import Selection, Smoothing
from movehab.core.statespace.kalman import Walk, walk_scores
from movehab.core.statespace.persistence import move_persistence
from movehab.core.statespace.smooth import smooth_track
from movehab.core.tracks.ground import Frame
from movehab.core.workflows.imputation import fit_with_error, rubin


def smoothed(fixes, **settings):
    return smooth_track(fixes, Frame(), Smoothing(**{"interval": 360} | settings), Journal())


def test_filter_smoother_and_draws_equal_dense_algebra():
    rng, tau, speed = np.random.default_rng(1), 3.0, 2.0
    times, seen = np.cumsum(rng.exponential(2, 9)), np.array([0, 1, 1, 0, 1, 1, 0, 1, 0], bool)
    errors = np.where(seen[:, None], rng.uniform(1, 3, (9, 3)) * [1, 0.3, 1], np.nan)
    fixes = np.where(seen[:, None], rng.normal(0, 5, (9, 2)), np.nan)

    def spread(lag):  # the variance of the displacement over a lag
        return 2 * (speed * tau) ** 2 * (np.abs(lag) / tau + np.expm1(-np.abs(lag) / tau))

    prior = np.kron(
        (spread(times)[:, None] + spread(times) - spread(times[:, None] - times)) / 2 + 1e8,
        np.eye(2),
    )
    rows, noise = np.repeat(seen, 2), np.zeros((10, 10))
    for at, (xx, xy, yy) in enumerate(errors[seen]):
        noise[2 * at : 2 * at + 2, 2 * at : 2 * at + 2] = [[xx, xy], [xy, yy]]
    observed, y = prior[np.ix_(rows, rows)] + noise, fixes[seen].ravel()
    gain = np.linalg.solve(observed, prior[rows]).T
    mean, variance = (gain @ y).reshape(9, 2), np.diag(prior - gain @ prior[rows]).reshape(9, 2)
    walk = Walk(tau, speed)
    ours, covariances = walk.smoothed(times, fixes, errors)
    np.testing.assert_allclose(ours, mean, atol=1e-3)
    np.testing.assert_allclose(np.diagonal(covariances, axis1=1, axis2=2), variance, rtol=1e-3)
    contrasts = np.kron(np.c_[-np.ones(4), np.eye(4)], np.eye(2))
    expected = stats.multivariate_normal.logpdf(
        contrasts @ y, cov=contrasts @ observed @ contrasts.T
    )
    taus, speeds = np.array([[0.5, tau, 40], [9, speed, 1]])[:, :, None]
    of_each = np.multiply.outer([3, 1, 0.1], errors[seen])
    scores = walk_scores(taus, speeds, np.diff(times[seen]), fixes[seen], of_each)
    assert scores.log_likelihoods[1] == pytest.approx(expected, abs=1e-4)
    draws = np.array([walk.drawn(times, fixes, errors, rng) for _ in range(1500)])
    assert np.abs((draws.mean(axis=0) - mean) / np.sqrt(variance)).max() < 0.1
    np.testing.assert_allclose(draws.var(axis=0), variance, rtol=0.15)


@pytest.mark.parametrize("ellipses", [False, True])
def test_ellipses_cover_the_truth(ellipses):
    rng, hits, parameters = np.random.default_rng(1), [], []
    for _ in range(6):
        fixes, truth = argos_fixes(rng, ellipses=ellipses)
        result = smoothed(fixes)
        hits += covered(result.track, truth).tolist()
        parameters.append(result.parameters[["persistence_h", "speed_sd_kmh"]])
    assert 0.92 <= np.mean(hits) <= 0.98
    assert pd.concat(parameters).mean().tolist() == pytest.approx([6, 0.8 * 3.6], rel=0.15)


def test_the_fit_does_not_depend_on_the_grid():
    fixes = argos_fixes(np.random.default_rng(1), 100)[0]
    coarse, fine = (
        smoothed(fixes, interval=minutes, max_gap=100).track.set_index("time")
        for minutes in (720, 60)
    )
    np.testing.assert_allclose(
        coarse[["x", "y", "x_se"]], fine.loc[coarse.index, ["x", "y", "x_se"]], atol=0.5
    )


def test_outliers_go_and_long_gaps_stay():
    fixes = argos_fixes(np.random.default_rng(1))[0]
    fixes.loc[[40, 200], "x"] += 300_000
    fixes = fixes.drop(range(100, 140)).reset_index(drop=True)
    result = smoothed(fixes, max_gap=48)
    assert smoothed(fixes).track.time.isin(result.track.time).all()
    assert result.outliers.index.tolist() == [40, 160]
    assert not result.track.time.between(fixes.time[99], fixes.time[100]).any()
    assert result.track.burst.nunique() == 2
    far = [
        (fixes.time.drop([40, 160]) - time).abs().min() > pd.Timedelta(hours=3)
        for time in result.track.time
    ]
    assert result.track.interpolated.tolist() == far
    assert any(far)


def test_bad_classes_and_too_few_fixes():
    fixes = argos_fixes(np.random.default_rng(1), 50)[0]
    with pytest.raises(MoveHabError, match="'lc' holds 'Q'"):
        smoothed(fixes.assign(lc="Q"))
    with pytest.raises(MoveHabError, match="Too few fixes"):
        smoothed(fixes[:5])


def test_move_persistence_follows_the_truth():
    rng, truth = np.random.default_rng(1), 0.5 + 0.42 * np.sin(np.arange(900) / 60)
    steps = [np.zeros(5, complex)]
    for g in truth[1:]:
        steps.append(g * steps[-1] + rng.normal(0, 100, (5, 2)) @ [1, 1j])
    fixes, truth = as_fixes(np.cumsum(steps, axis=0)), np.tile(truth, 5)
    index, parameters = move_persistence(
        fixes.assign(burst=np.arange(4500) // 900), Frame(), Journal()
    )
    assert np.corrcoef(index.persistence, truth)[0, 1] > 0.9
    assert ((index.p_lower < truth) & (truth < index.p_upper)).mean() > 0.85
    assert parameters.sd_east_m[0] == pytest.approx(100, rel=0.08)


def test_rubins_rules_on_paper():
    draws = np.array([[1.0], [2], [3]])
    mean, covariance, dof, share = rubin(draws, np.array([[2.0]]), np.array([1e12]))
    assert (mean[0], covariance[0, 0], dof[0], share[0]) == pytest.approx((2, 2 + 4 / 3, 12.5, 0.4))


def test_location_error_adds_to_the_variance():
    rng = np.random.default_rng(1)
    values = fields(rng, scale=2)
    fixes, shares = as_fixes(walk(rng, values[0], [1.0], 400, kappa=2)), []
    for sd in (1, 120):
        noisy = fixes.assign(
            x=fixes.x + rng.normal(0, sd, 400), y=fixes.y + rng.normal(0, sd, 400), sd=sd
        )
        settings, journal = Selection("issf", n_controls=127), Journal()
        landscape, smoothing = (
            landscape_of(values),
            Smoothing(60, error_field="sd", n_draws=8, correct_attenuation=False),
        )
        pooled = fit_with_error(noisy, landscape, smoothing, settings, journal)
        exact = analyse(
            smooth_track(noisy, Frame(), smoothing, journal).track, landscape, settings, journal
        )
        shares.append(1 - exact.model.covariance[0, 0] / pooled.model.covariance[0, 0])
        assert pooled.model.estimates[0].lower > 0
    assert shares[0] < 0.02
    assert shares[1] > 0.1
