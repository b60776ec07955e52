"""The quasi-Newton ascent of the HMM's search."""

import numpy as np
from scipy.optimize import rosen, rosen_der, rosen_hess

from movehab.core.behaviour.ascent import PRECISE, ascend


def test_it_climbs_a_curved_ridge():
    top = ascend(lambda at: (-rosen(at), -rosen_der(at)), rosen_hess, 4, 1.0, PRECISE)
    assert top.converged
    np.testing.assert_allclose(top.coefficients, 1, atol=1e-3)


def test_it_steps_back_from_an_impossible_place():
    """log(0.5 - x) + 40 x peaks at 0.475, just before it ends."""

    def objective(at):
        room = 0.5 - at[0]
        return (np.log(room) + 40 * at[0] if room > 0 else -np.inf), 40 - 1 / (0.5 - at)

    top = ascend(objective, lambda at: (0.5 - at[:, None]) ** -2, 1, 5.0, PRECISE)
    assert top.converged
    np.testing.assert_allclose(top.coefficients, 0.475, atol=1e-5)
