"""Importance sampling from joint EP's Gaussian, which corrects its shape and its evidence.

References
----------
Hesterberg (1995), Weighted average importance sampling and defensive mixture distributions.
Vehtari, Simpson, Gelman, Yao and Gabry (2024), Pareto smoothed importance sampling.
"""
