"""BLAS is kept to one thread in a QGIS without threadpoolctl, which here only looks on."""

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
        with pytest.raises(KeyError), blas.one_thread():
            with blas.one_thread():
                assert openblas_threads() == {1}
            assert openblas_threads() == {1}
            raise KeyError
        assert openblas_threads() == {2}
