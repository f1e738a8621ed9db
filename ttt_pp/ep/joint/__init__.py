"""EP that keeps every correlation: one Gaussian site on each difference of performances.

Given the sites, the model is a linear-Gaussian state space whose state is the *front*: every
competitor who has played and will play again. `plan` cuts the events into blocks, `factor` runs a
Kalman filter and smoother over them, and `iteration` moves the sites to their fixed point.
"""

from ttt_pp.ep.joint.gaussian import JointGaussian
from ttt_pp.ep.joint.iteration import solve

__all__ = ["JointGaussian", "solve"]
