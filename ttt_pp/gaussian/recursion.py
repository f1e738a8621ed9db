"""A linear recursion as one differentiable PyTensor operation.

A ``scan`` would do the same, but takes many times longer to compile and to run.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from ttt_pp.gaussian.chains import carry_forward, pull_back
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import compiled
from ttt_pp.model.kernel_cache import source_digest
from ttt_pp.model.namespace import namespace


def recur(move: Any, shocks: Any) -> Any:
    """Return the states of ``state[n] = move[n] @ state[n - 1] + shocks[n]``.

    ``move`` has shape ``(n, state, state)`` and is zero wherever a new run starts. ``shocks`` and
    the result have shape ``(n, state)``.
    """
    if namespace(move, shocks) is np:
        return _run(np.array(move, float, order="C"), np.array(shocks, float, order="C"), False)
    return _Recursion(backward=False)(move, shocks)


@compiled
def _run(move: Floats, states: Floats, backward: bool) -> Floats:
    """Turn shocks into states in place. Backward, it is the transposed recursion."""
    if backward:
        pull_back(move, states[:, :, None])
    else:
        carry_forward(move, states[:, :, None])
    return states


class _Recursion(Op):
    # PyTensor keys its own cache on these, and what it keeps there holds a copy of `_run`.
    __props__ = ("backward", "sources")
    sources = source_digest()

    def __init__(self, backward: bool) -> None:
        self.backward = backward

    def make_node(self, move: Any, shocks: Any) -> Apply:
        move, shocks = (pt.as_tensor(value).astype("float64") for value in (move, shocks))
        return Apply(self, [move, shocks], [shocks.type()])

    def perform(self, node: Apply, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        outputs[0][0] = _run(inputs[0].copy(), inputs[1].copy(), self.backward)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][1]]

    def pullback(self, inputs: list[Any], outputs: list[Any], gradients: list[Any]) -> list[Any]:
        adjoint = _Recursion(not self.backward)(inputs[0], gradients[0])
        later, earlier = (outputs[0], adjoint) if self.backward else (adjoint, outputs[0])
        of_move = later[1:, :, None] * earlier[:-1, None, :]
        return [pt.zeros_like(inputs[0])[1:].set(of_move), adjoint]

    L_op = pullback


@register_funcify_default_op_cache_key(_Recursion)
def _for_numba(op: _Recursion, **_: Any) -> Any:
    backward = op.backward

    @numba_njit
    def recursion(move: Floats, shocks: Floats) -> Floats:
        return _run(move, shocks.copy(), backward)

    return recursion
