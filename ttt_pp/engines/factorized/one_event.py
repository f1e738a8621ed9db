"""One event among distinct competitors, whose cavities are their priors: one update is final."""

import numpy as np

from ttt_pp.engines.factorized.marginals import blank_report
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem


@np.errstate(all="ignore")
def solve_single(problem: Problem) -> tuple[Floats, Floats, float]:
    """Return each competitor's mean and sigma, and the log evidence."""
    passes, own = Passes(SweepPlan.of(problem)), problem.competitors
    tolerance, report = 1e-12 * own.sigma.min(), blank_report(passes.plan)
    passes.sweep(inward=True, tolerance=tolerance)
    precision, precision_mean = passes.parts[0].front.T
    mean, sigma = own.mu + precision_mean / precision, precision**-0.5
    passes.sweep(inward=False, tolerance=tolerance, report=report)
    return mean, sigma, float(report.loo[0])
