"""Each check passes a right model and fails a wrong one."""

import numpy as np
import pytest
from scenarios import SCENARIOS


@pytest.mark.parametrize("name", SCENARIOS)
def test_checks_tell_right_from_wrong(name):
    scenario, failing = SCENARIOS[name]
    results = scenario(np.random.default_rng(1)).set_index("check").result
    assert (results[failing] == "fail").all() if failing else (results == "pass").all(), results
