"""Means, covariances and draws of any weighted sums of skills, for every kind of EP."""

from ttt_pp.ep.covariance.correlated import CorrelatedGaussian
from ttt_pp.ep.covariance.independent import IndependentChains
from ttt_pp.ep.joint import JointGaussian
from ttt_pp.ep.joint.queries import SkillGaussian
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution

__all__ = ["SkillGaussian", "gaussian_of"]


def gaussian_of(
    problem: Problem, solution: Solution, *, correlated: bool = False, until: float | None = None
) -> SkillGaussian:
    """Return the Gaussian over all skills that an EP fit stands for.

    It is cheap to make and keeps what its queries compute, so hold on to it.

    Parameters
    ----------
    problem : Problem
    solution : Solution
        Of the method factorized, filter or joint. A filter's sites are smoothed over.
    correlated : bool
        Include the correlations between competitors, as a joint fit always does.
    until : float, optional
        Ignore the sites of events after this position on the history's clock.
    """
    if solution.method == "joint":
        return JointGaussian(problem, solution, until=until)
    if correlated:
        return CorrelatedGaussian(problem, solution, until)
    return IndependentChains(problem, solution, until)
