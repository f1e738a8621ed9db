"""EP that keeps every correlation: one Gaussian site on each gap of performances.

Given the sites, the model is a linear-Gaussian state space whose state is the *front*: every
competitor who has played and will play again. `gaussian.factor` runs a Kalman filter and smoother
over it, and `iteration` moves all the sites at once to their fixed point.

References
----------
van Gerven, Cseke, Oostenveld and Heskes (2009), Bayesian source localization with the multivariate
Laplace prior, for EP with parallel updates.
"""

from ttt_pp.engines.joint.iteration import score, solve

__all__ = ["score", "solve"]
