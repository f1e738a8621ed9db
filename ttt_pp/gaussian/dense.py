"""The dense algebra of the front: SciPy's BLAS and LAPACK, called from inside kernels.

Matrices are C-contiguous, and so Fortran reads each as its transpose. A *symmetric* one keeps only
its lower triangle, and may be larger than the part in use. ``blas`` is what `routines` returns.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import inlined, vectorised

_NAMES = {"blas": ("gemm", "gemv", "symm", "syrk", "trmm"), "lapack": ("potrf", "trtri")}
_GEMM, _GEMV, _SYMM, _SYRK, _TRMM, _POTRF, _TRTRI = range(7)
_LEFT, _NO, _TRANSPOSED, _UPPER = b"LNTU"


@cache
def routines(dtype: type[np.floating]) -> Any:
    """Return the addresses of the routines for single or for double precision."""
    letter = "s" if dtype is np.float32 else "d"
    return np.array(
        [
            get_cython_function_address(f"scipy.linalg.cython_{library}", letter + name)
            for library, names in _NAMES.items()
            for name in names
        ],
        np.uintp,
    )


@intrinsic
def _fortran(typing_context: Any, address: Any, *arguments: Any) -> Any:
    """Call a routine with each argument by reference, and return the last integer after the call.

    A real number takes the arrays' precision. An integer is stored in 64 bits, whose first bytes
    also read as a narrower integer or a letter, since numba's machines are all little-endian.
    """
    kinds = [numba.types.unliteral(kind) for kind in arguments]
    real = next(kind.dtype for kind in kinds if isinstance(kind, numba.types.Array))

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pointers, last = [], None
        for kind, value in zip(kinds, cgutils.unpack_tuple(builder, given[1]), strict=True):
            if isinstance(kind, numba.types.Array):
                pointers.append(context.make_array(kind)(context, builder, value).data)
                continue
            stored = real if isinstance(kind, numba.types.Float) else numba.int64
            cell = cgutils.alloca_once_value(builder, context.cast(builder, value, kind, stored))
            pointers.append(cell)
            last = last if stored is real else cell
        routine = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(given[0], routine.as_pointer()), pointers)
        return builder.load(last)

    return numba.int64(numba.uintp, numba.types.StarArgTuple.from_types(kinds)), generate


# Without numba's runtime a kernel cannot return a view, so this is copied into its callers.
@numba.njit(inline="always")
def matrix(flat: Floats, start: int, height: int, width: int) -> Floats:
    """Return part of a flat array as a matrix."""
    return flat[start : start + height * width].reshape((height, width))


@inlined
def _stride(array: Floats) -> int:
    return array.shape[1] or 1


PLAIN, FIRST_TRANSPOSED, SECOND_TRANSPOSED = np.arange(3)
"""The forms of a `product`."""


@inlined
def product(
    blas: Any, out: Floats, kept: float, scale: float, a: Floats, b: Floats, form: Any
) -> None:
    """Set ``out`` to ``kept · out + scale · a b``. The rows of ``out`` and ``a`` may run on."""
    (inner, width), of_b = b.shape, _NO
    if form == SECOND_TRANSPOSED:
        inner, width, of_b = width, inner, _TRANSPOSED
    if len(out) == 1 and inner and form != FIRST_TRANSPOSED:
        _fortran(blas[_GEMV], of_b, b.shape[1], len(b), scale, b, _stride(b), a, 1, kept, out, 1)
        return
    of_a = _TRANSPOSED if form == FIRST_TRANSPOSED else _NO
    height, step, b_step, a_step = len(out), _stride(out), _stride(b), _stride(a)
    _fortran(
        blas[_GEMM], of_b, of_a, width, height, inner, scale, b, b_step, a, a_step, kept, out, step
    )


@inlined
def add_gram(blas: Any, symmetric: Floats, scale: float, rows: Floats) -> None:
    """Add ``scale · rowsᵀ rows``."""
    (height, size), step = rows.shape, _stride(symmetric)
    _fortran(
        blas[_SYRK], _UPPER, _NO, size, height, scale, rows, _stride(rows), 1.0, symmetric, step
    )


@inlined
def times_symmetric(blas: Any, out: Floats, rows: Floats, symmetric: Floats) -> None:
    """Set ``out`` to ``rows @ symmetric``."""
    (height, size), step, own = rows.shape, _stride(symmetric), _stride(rows)
    _fortran(
        blas[_SYMM], _LEFT, _UPPER, size, height, 1.0, symmetric, step, rows, own, 0.0, out, own
    )


@inlined
def times_triangle(blas: Any, rows: Floats, symmetric: Floats) -> None:
    """Multiply ``rows``, in place, by the triangle that is kept, which halves a quadratic form."""
    (height, size), step, own = rows.shape, _stride(symmetric), _stride(rows)
    _fortran(blas[_TRMM], _LEFT, _UPPER, _NO, _NO, size, height, 1.0, symmetric, step, rows, own)


@vectorised
def subtract_forms(
    out: Floats, rows: Floats, half: Floats, symmetric: Floats, diagonal: Floats
) -> None:
    """Subtract each row's quadratic form, given `times_triangle`. ``diagonal`` is scratch."""
    if len(rows):
        for j in range(rows.shape[1]):
            diagonal[j] = symmetric[j, j]
    for i in range(len(rows)):
        total = 0.0
        for j in range(rows.shape[1]):
            total += rows[i, j] * (2 * half[i, j] - diagonal[j] * rows[i, j])
        out[i] -= total


@inlined
def invert_root(blas: Any, square: Floats) -> bool:
    """Replace ``L Lᵀ`` by the lower triangular ``L⁻¹``, and return whether there is such a root."""
    size = len(square)
    if _fortran(blas[_POTRF], _UPPER, size, square, _stride(square), 0):
        return False
    _fortran(blas[_TRTRI], _UPPER, _NO, size, square, _stride(square), 0)
    for j in range(size):
        for i in range(j):
            square[i, j] = 0.0
    return True


def signed_inverse_root(square: Floats) -> tuple[Floats, Floats, float]:
    """Return ``W`` and signs with ``square⁻¹ = Wᵀ diag(signs) W``, and ``log |det square|``.

    The negative signs come first.
    """
    scale = np.abs(square.diagonal()) ** -0.5
    sizes, axes = np.linalg.eigh(square * scale * scale[:, None])
    log_determinant = np.log(np.abs(sizes)).sum() - 2 * np.log(scale).sum()
    return axes.T * scale / np.sqrt(np.abs(sizes))[:, None], np.sign(sizes), float(log_determinant)
