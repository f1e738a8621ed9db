"""A log density as a list of operations, so that compiled EP can run anybody's NumPy code.

`record` calls the density once with a stand-in for the gap. Whatever does not depend on the gap is
computed by NumPy there and then, and becomes a column of constants. The rest is written to a tape,
which the one kernel `run` interprets. So no likelihood needs compiling.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ttt_pp.gaussian.tails import log_cdf
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import SCRATCH, allocation_free, unsigned
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.likelihood import Likelihood
from ttt_pp.model.namespace import SPECIAL

_PRIMITIVES = (
    *("add", "subtract", "multiply", "divide", "power", "absolute", "maximum", "minimum", "less"),
    *("where", "exp", "expm1", "log", "log1p", "sqrt", "tanh", "arctan", "arcsinh", "logaddexp"),
    *("gammaln", "log_ndtr"),
)
(_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _POWER, _ABS, _MAXIMUM, _MINIMUM, _LESS) = range(9)
(_WHERE, _EXP, _EXPM1, _LOG, _LOG1P, _SQRT, _TANH, _ARCTAN, _ARCSINH, _LOGADDEXP) = range(9, 19)
_GAMMALN = 19
_COMPOSED: dict[str, Any] = {
    "negative": lambda x: 0.0 - x,
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "greater": lambda x, y: np.less(y, x),
    "less_equal": lambda x, y: 1.0 - np.less(y, x),
    "greater_equal": lambda x, y: 1.0 - np.less(x, y),
    "bitwise_and": lambda x, y: x * y,
    "bitwise_or": np.maximum,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "log_expit": lambda x: -np.logaddexp(0.0, -x),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "ndtr": lambda x: np.exp(SPECIAL.log_ndtr(x)),
    "erfc": lambda x: 2 * SPECIAL.ndtr(-math.sqrt(2) * x),
    "erf": lambda x: 1 - SPECIAL.erfc(x),
}


class _Traced(NDArrayOperatorsMixin):
    """A value that depends on the gap: an operation, and what it is applied to."""

    def __init__(self, operation: str = "", *inputs: Any) -> None:
        self.operation, self.inputs = operation, inputs

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **more: Any) -> Any:
        name = ufunc.__name__
        if name == "power" and np.isscalar(inputs[1]) and inputs[1] == 2:
            return inputs[0] * inputs[0]
        # `x += y` asks for the result in x, and is as well served by a new value.
        if method != "__call__" or name not in (*_PRIMITIVES, *_COMPOSED):
            raise TypeError(f"{name} is not among them")
        return _COMPOSED[name](*inputs) if name in _COMPOSED else _Traced(name, *inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, more: Any) -> Any:
        if function is np.clip:
            return np.minimum(np.maximum(inputs[0], inputs[1]), inputs[2])
        if function is not np.where:
            raise TypeError(f"{function.__name__} is not among them")
        condition, one, other = inputs
        if isinstance(condition, _Traced) or (np.any(condition) and not np.all(condition)):
            return _Traced("where", *inputs)
        return one if np.all(condition) else other

    def __bool__(self) -> bool:
        raise TypeError("if cannot branch on the gap")


def record(likelihood: Likelihood, outcome: Any) -> tuple[Indices, list[Any]]:
    """Return a density's tape, and its constants, each a number or one for each outcome.

    A row of the tape is an operation and up to three registers. Register 0 holds the gap, the next
    ones the constants, and the rest the result of each row in turn.
    """
    gap = _Traced()
    try:
        with np.errstate(all="ignore"):
            result = likelihood.log_density(outcome, gap, SPECIAL)
    except (TypeError, AttributeError) as error:
        usable = ", ".join(sorted([*_PRIMITIVES[4:], *list(_COMPOSED)[8:], "clip"]))
        raise InvalidParameter(
            f"The log_density of {likelihood} failed: {error}. On the gap it may use arithmetic, "
            f"comparisons and these functions of xp: {usable}."
        ) from error
    steps: dict[int, _Traced] = {}
    constants: dict[int, Any] = {}

    def visit(value: Any) -> None:
        if not isinstance(value, _Traced):
            constants[id(value)] = value
        elif value is not gap and id(value) not in steps:
            for each in value.inputs:
                visit(each)
            steps[id(value)] = value

    visit(result if isinstance(result, _Traced) and result is not gap else 0.0 * gap + result)
    register = {key: place for place, key in enumerate([id(gap), *constants, *steps])}
    if len(register) > SCRATCH:
        raise InvalidParameter(
            f"The log_density of {likelihood} takes {len(register):,} steps and constants, but may "
            f"take {SCRATCH} at most. Compute what does not depend on the gap first."
        )
    tape = np.zeros((len(steps), 4), np.int32)
    for row, step in zip(tape, steps.values(), strict=True):
        row[0] = _PRIMITIVES.index(step.operation)
        row[1 : 1 + len(step.inputs)] = [register[id(each)] for each in step.inputs]
    return tape, list(constants.values())


@allocation_free
def run(tape: Indices, registers: Floats, gap: float) -> float:
    """Return the log density. ``registers`` has the constants in place, and ends with the tape."""
    registers[0], first, x = gap, len(registers) - len(tape), 0.0
    for row in range(len(tape)):
        operation = tape[row, 0]
        x, y = registers[unsigned(tape[row, 1])], registers[unsigned(tape[row, 2])]
        if operation == _ADD:
            x = x + y
        elif operation == _SUBTRACT:
            x = x - y
        elif operation == _MULTIPLY:
            x = x * y
        elif operation == _DIVIDE:
            x = x / y
        elif operation == _POWER:
            x = x**y
        elif operation == _ABS:
            x = abs(x)
        elif operation == _MAXIMUM:
            x = max(x, y)
        elif operation == _MINIMUM:
            x = min(x, y)
        elif operation == _LESS:
            x = 1.0 * (x < y)
        elif operation == _WHERE:
            x = y if x else registers[unsigned(tape[row, 3])]
        elif operation == _EXP:
            x = math.exp(x)
        elif operation == _EXPM1:
            x = math.expm1(x)
        elif operation == _LOG:
            x = math.log(x)
        elif operation == _LOG1P:
            x = math.log1p(x)
        elif operation == _SQRT:
            x = math.sqrt(x)
        elif operation == _TANH:
            x = math.tanh(x)
        elif operation == _ARCTAN:
            x = math.atan(x)
        elif operation == _ARCSINH:
            x = math.asinh(x)
        elif operation == _LOGADDEXP:
            x = max(x, y) + math.log1p(math.exp(-abs(x - y)))
        elif operation == _GAMMALN:
            x = math.lgamma(x)
        else:
            x = log_cdf(x)
        registers[unsigned(first + row)] = x
    return x
