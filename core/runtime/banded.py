"""BLAS's solver of banded triangular systems, called so that other threads run meanwhile.

scipy.linalg.blas has it too, but holds Python's lock.
"""

import ctypes

import numpy as np
from scipy.linalg import cython_blas

from .types import Array

_CAPSULE = cython_blas.__pyx_capi__["dtbsv"]
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_dtbsv = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 9)(_address_of(_CAPSULE, _name_of(_CAPSULE)))
# A little-endian processor reads a small number alike as 32 or as 64 bits, whichever BLAS takes.
_Whole = ctypes.c_int64
_STRIDE = ctypes.byref(_Whole(1))


class BandedSystem:
    """Lower triangular, with ones on the diagonal. `band[i, k]` lies k places below the ith one.

    The `values` are the right-hand side, and are solved in place.
    """

    def __init__(self, band: Array, values: Array) -> None:
        usable = all(one.dtype == np.float64 and one.flags.c_contiguous for one in (band, values))
        if not usable or len(band) != values.size:
            raise ValueError("A banded system needs contiguous doubles, one for each row.")
        self._arrays, self._width = (band, values), band.shape[1]
        self._band, self._values = band.ctypes.data, values.ctypes.data
        self._below, self._step = (ctypes.byref(_Whole(n)) for n in (self._width - 1, self._width))

    def solve(self, unknowns: slice = slice(None), transposed: bool = False) -> None:
        """The part of the system that holds these consecutive unknowns alone."""
        first, end, _ = unknowns.indices(len(self._arrays[0]))
        _dtbsv(
            b"L",
            b"T" if transposed else b"N",
            b"U",
            ctypes.byref(_Whole(max(end - first, 0))),
            self._below,
            self._band + 8 * self._width * first,
            self._step,
            self._values + 8 * first,
            _STRIDE,
        )
