"""Eight numbers as one value in a kernel, so that one pass over memory serves eight vectors.

A C-contiguous array of floats is read as rows of `WIDTH`. Its rows add and multiply, with each
other and with numbers, as vector instructions. No index is checked.
"""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from ttt_pp.model.arrays import Floats

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(numba.types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def empty_rows(count: int) -> Floats:
    """Return an array of shape ``(count, WIDTH)``, each of whose rows is one line of the cache."""
    spare = np.empty((count + 1) * WIDTH)
    skip = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[skip : skip + count * WIDTH].reshape(count, WIDTH)


def _is_flat(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == numba.float64)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number, vector = context.cast(builder, value, kind, numba.float64), _VECTOR(ir.Undefined)
    for lane in range(WIDTH):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


@intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    """One row of an array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return (_LANES(array, numba.intp), generate) if _is_flat(array) else None


@intrinsic
def store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Overwrite one row of an array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return (numba.void(array, numba.intp, _LANES), generate) if _is_flat(array) else None


@intrinsic
def prefetch(typing_context: Any, array: Any, row: Any) -> Any:
    """Start to bring a row into the cache. A loop that jumps about waits on memory without it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_pointer(context, builder, signature, arguments), byte)
        builder.call(hint, [address, number(0), number(3), number(1)])  # to read, keep, as data

    return (numba.void(array, numba.intp), generate) if _is_flat(array) else None


@intrinsic
def filled(typing_context: Any, number: Any) -> Any:
    """A row with one number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _widened(context, builder, arguments[0], number)

    return _LANES(number), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            operands = (_widened(context, builder, *pair) for pair in pairs)
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return _LANES(left, right), generate

    # numba requires both functions to have the same signature, annotations included.
    overload(operation, strict=False)(
        lambda left, right: (lambda a, b: apply(a, b)) if _LANES in (left, right) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
