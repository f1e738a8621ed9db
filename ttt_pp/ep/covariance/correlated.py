"""The correlations that a factorized fit leaves out."""

from ttt_pp.ep.joint import JointGaussian
from ttt_pp.ep.joint.queries import SkillGaussian
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution


def correlated_gaussian(problem: Problem, solution: Solution, until: float | None) -> SkillGaussian:
    """Return the prior times the sites on the differences."""
    return JointGaussian(problem, solution, until=until)
