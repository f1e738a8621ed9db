"""How the package's kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from ttt_pp.model.kernel_cache import KernelCache

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Casts for use in kernels. An unsigned index needs no check for counting from the end, and one
# signed width for all arguments lets a callee compile once.
unsigned: Callable[[Any], int] = cast(Any, np.uint32)
signed: Callable[[Any], int] = cast(Any, np.int64)
wide: Callable[[Any], int] = cast(Any, np.uint64)  # only for an index: sums of it are floats

Unrolled = tuple[int, ...]
"""A count, as the length of a tuple. That is part of its type, so loops over it are unrolled."""

# Fused multiply-adds are allowed. Reordering sums, and assuming that values are finite, are not.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}
# Without numba's runtime no array is reference-counted, and an allocation fails to compile.
_NO_RUNTIME = {"_nrt": False, "no_cfunc_wrapper": True}


def _cached(function: Kernel, **options: Any) -> Kernel:
    kernel = numba.njit(**_OPTIONS | options)(function)
    # numba raises this where it finds no folder to write to. Each process then compiles anew.
    with suppress(RuntimeError):
        kernel._cache = KernelCache(function)  # noqa: SLF001
    return cast(Kernel, kernel)


def compiled(function: Kernel) -> Kernel:
    """Compile on first call, keep the result on disk, and run without the interpreter's lock."""
    return _cached(function)


def allocation_free(function: Kernel) -> Kernel:
    """Like `compiled`, for a kernel that allocates nothing and returns no array."""
    return _cached(function, **_NO_RUNTIME)


def vectorised(function: Kernel) -> Kernel:
    """Like `allocation_free`, but the compiler may reorder sums, to use vector instructions."""
    return _cached(function, **_NO_RUNTIME, fastmath={"reassoc", "contract"})


def inlined(function: Kernel) -> Kernel:
    """Compile a function that allocates nothing into the kernels that call it."""
    options = _OPTIONS | _NO_RUNTIME | {"no_cpython_wrapper": True}
    return cast(Kernel, numba.njit(forceinline=True, **options)(function))


SCRATCH = 256
"""The numbers that `scratch` has room for."""


@intrinsic
def scratch(typing_context: Any) -> Any:
    """An array of `SCRATCH` numbers on the stack of the kernel that calls this."""
    kind = numba.float64[::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=SCRATCH)
        count, width = (context.get_constant(numba.intp, size) for size in (SCRATCH, 8))
        layout = {"shape": [count], "strides": [width], "itemsize": width}
        context.populate_array(array, data=data, meminfo=None, **layout)
        return array._getvalue()  # noqa: SLF001

    return kind(), generate


def address_of(kernel: Any, *examples: Any) -> int:
    """Compile a kernel for arguments like these, and return its address for `call_at`."""
    signature = tuple(map(numba.typeof, examples))
    kernel.compile(signature)
    code = kernel.overloads[signature]
    return int(code.library.get_pointer_to_function(code.fndesc.llvm_func_name))


@intrinsic
def call_at(typing_context: Any, address: Any, *arguments: Any) -> Any:
    """Call a kernel that returns four numbers, with arguments of exactly its compiled types.

    A kernel that is called by name is compiled again into each caller, whether or not it ever
    runs. One called by its address is compiled once, when first needed, and may call itself.
    """
    result = numba.types.UniTuple(numba.float64, 4)
    kinds = [numba.types.unliteral(kind) for kind in arguments]

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        convention = context.call_conv
        pointer = builder.inttoptr(
            given[0], convention.get_function_type(result, kinds).as_pointer()
        )
        values = cgutils.unpack_tuple(builder, given[1])
        return convention.call_function(builder, pointer, result, kinds, values)[1]

    return result(numba.intp, numba.types.StarArgTuple.from_types(kinds)), generate


@intrinsic
def sqrt(typing_context: Any, value: Any) -> Any:
    """The square root as one instruction. ``math.sqrt`` is a call, which spills every register."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        instruction = builder.module.declare_intrinsic("llvm.sqrt", [arguments[0].type])
        return builder.call(instruction, arguments)

    return numba.float64(numba.float64), generate


@intrinsic
def usually(typing_context: Any, condition: Any) -> Any:
    """The condition, with a hint to favour the code that runs when it holds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit = arguments[0].type
        hint = builder.module.declare_intrinsic(
            "llvm.expect", [bit], ir.FunctionType(bit, [bit, bit])
        )
        return builder.call(hint, [arguments[0], bit(1)])

    return numba.boolean(numba.boolean), generate


@intrinsic
def assume(typing_context: Any, condition: Any) -> Any:
    """Promise the compiler that a condition holds, such as an array's width. Nothing checks it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.assume(arguments[0])

    return numba.void(numba.boolean), generate
