"""BLAS is kept to one thread during a run, with threadpoolctl and without."""

import pytest

from movehab.core.runtime import blas

threadpoolctl = pytest.importorskip("threadpoolctl")


def openblas_threads():
    libraries = threadpoolctl.threadpool_info()
    return {each["num_threads"] for each in libraries if each["internal_api"] == "openblas"}


@pytest.mark.skipif(not openblas_threads(), reason="numpy uses another BLAS")
def test_openblas_is_limited_and_restored_without_threadpoolctl(monkeypatch):
    monkeypatch.setattr(blas, "threadpoolctl", None)
    with threadpoolctl.threadpool_limits(2, "blas"):
        with pytest.raises(KeyError), blas.one_thread:
            with blas.one_thread:
                assert openblas_threads() == {1}
            assert openblas_threads() == {1}
            raise KeyError
        assert openblas_threads() == {2}


def test_the_last_of_two_runs_gives_numpy_its_threads_back():
    threadpoolctl = pytest.importorskip("threadpoolctl", "3.7")

    def threads():
        pools = threadpoolctl.threadpool_info()
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

    with threadpoolctl.threadpool_limits(2, "blas"):
        first = second = blas.one_thread
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
