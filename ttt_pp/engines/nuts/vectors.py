"""The solver's products for one vector at a time, which is all that a leapfrog step has."""

import numpy as np

from ttt_pp.gaussian.solver.root import RootArrays, Rows
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, compiled, unsigned, vectorised


@compiled
def coloured(arrays: RootArrays, white: Floats) -> Floats:
    """`Root.colour` of one vector."""
    move, root, first_shock, loads = arrays
    size, out, state = move.shape[1], np.empty(len(move)), 0.0
    before, now = np.zeros(size), np.zeros(size)
    for v in range(len(move)):
        if size == 1:
            state = root[v, 0, 0] * white[v] + move[v, 0, 0] * state
        else:
            for i in range(size):
                before[i], now[i] = now[i], 0.0
            for i in range(size):
                for j in range(size):
                    now[i] += root[v, i, j] * white[v * size + j] + move[v, i, j] * before[j]
            state = now[0]
        out[v] = state
        for k in range(loads.shape[1]):
            out[v] += loads[v, k] * white[first_shock[v] + k]
    return out


@compiled
def whitened(arrays: RootArrays, pulls: Floats, length: int) -> Floats:
    """The transpose of `coloured`."""
    move, root, first_shock, loads = arrays
    size, out, carried = move.shape[1], np.zeros(length), 0.0
    later, now = np.zeros(size), np.zeros(size)
    for v in range(len(move) - 1, -1, -1):
        for k in range(loads.shape[1]):
            out[first_shock[v] + k] += loads[v, k] * pulls[v]
        if size == 1:
            total = pulls[v] + carried
            out[v], carried = root[v, 0, 0] * total, move[v, 0, 0] * total
            continue
        for i in range(size):
            now[i], later[i] = later[i], 0.0
        now[0] += pulls[v]
        for i in range(size):
            for j in range(size):
                out[v * size + j] += root[v, i, j] * now[i]
                later[j] += move[v, i, j] * now[i]
    return out


@allocation_free
def add_product(matrix: Rows, vector: Floats, out: Floats) -> None:
    for row in range(len(out)):
        total = out[row]
        for entry in range(unsigned(matrix.start[row]), unsigned(matrix.start[row + 1])):
            total += matrix.value[entry] * vector[unsigned(matrix.column[entry])]
        out[row] = total


@allocation_free
def add_transposed(matrix: Rows, vector: Floats, out: Floats) -> None:
    for row in range(len(vector)):
        for entry in range(unsigned(matrix.start[row]), unsigned(matrix.start[row + 1])):
            out[unsigned(matrix.column[entry])] += matrix.value[entry] * vector[row]


@vectorised
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
