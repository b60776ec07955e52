"""Python's collector is slowed only while a run lasts."""

import gc

import pytest

from movehab.core.runtime.process import rare_collections


@pytest.mark.parametrize(("before", "during"), [(700, 30_000), (0, 0), (90_000, 90_000)])
def test_the_threshold_returns_after_the_last_run_even_if_that_fails(before, during):
    usual = gc.get_threshold()
    gc.set_threshold(before)
    try:
        with pytest.raises(KeyError), rare_collections:
            with rare_collections:
                pass
            assert gc.get_threshold()[0] == during
            raise KeyError
        assert gc.get_threshold() == (before, *usual[1:])
    finally:
        gc.set_threshold(*usual)
