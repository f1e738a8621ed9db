"""Labelled queries and predictions over any engine's result."""

from ttt_pp.model.record import Record
from ttt_pp.model.solution import Solution


class Posterior:
    def __init__(self, record: Record, solution: Solution) -> None:
        self._record, self._solution = record, solution
        self.convergence = solution.convergence
