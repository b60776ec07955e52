"""A record of settings refuses what its declarations rule out."""

import numpy as np
import pytest

from movehab.core.runtime.errors import MoveHabError
from movehab.core.settings import Behaviour, Filters, Selection, Smoothing


@pytest.mark.parametrize(
    ("record", "values", "message"),
    [
        (Selection, {"seed": -1}, "SEED is -1. Give a whole number, 0 or more."),
        (Selection, {"thin": -3}, "THIN is -3. Give a whole number, 1 or more."),
        (Selection, {"n_controls": 2.5}, "N_CONTROLS is 2.5. Give a whole number, 1 or more."),
        (Selection, {"buffer": np.inf}, "BUFFER is inf. Give a number of metres, 0 or more."),
        (Selection, {"lasso": "no"}, "LASSO is 'no'. Give True or False."),
        (Behaviour, {"n_states": None}, "N_STATES is None. Give a whole number, 1 or more."),
        (Behaviour, {"formula": 1}, "FORMULA is 1. Give it as text."),
        (Filters, {"max_speed": "5"}, "MAX_SPEED is '5'. Give a number of km/h, 0 or more."),
        (Filters, {"screen": "on"}, "SCREEN is 'on'. Choose one of 'auto', 'off'."),
        (Smoothing, {"n_draws": 1}, "N_DRAWS is 1. Give a whole number, from 2 to 1,000."),
    ],
)
def test_a_wrong_value_is_named_with_its_range(record, values, message):
    with pytest.raises(MoveHabError) as refusal:
        record(**values)
    assert str(refusal.value) == message


def test_numpy_numbers_become_plain_ones():
    settings = Selection(n_controls=np.float32(15), interval=np.int64(60), lasso=np.True_)
    values = settings.n_controls, settings.interval, settings.lasso
    assert [(value, type(value)) for value in values] == [(15, int), (60, float), (True, bool)]
