"""A smooth function that is costly to evaluate, tabulated once."""

import numpy as np
from scipy.interpolate import CubicSpline

from reference.answer import Array
from reference.quadrature import LogFunction

# In nats, and again for each nat below the peak: far less than any Monte Carlo error.
_TOLERANCE = 1e-6
_MAX_ROUNDS = 40


def tabulated(function: LogFunction, knots: Array) -> LogFunction:
    """Return a spline of a log likelihood between the knots, and the function itself beyond them.

    Knots are added until the spline is right at every midpoint.
    """
    x = np.unique(knots)
    y = function(x)
    middle = (x[:-1] + x[1:]) / 2
    truth = function(middle)
    for _ in range(_MAX_ROUNDS):
        order = np.argsort(x)
        spline = CubicSpline(x[order], y[order])
        wrong = abs(spline(middle) - truth) > _TOLERANCE * (1 + abs(y.max() - truth))
        if not wrong.any():
            break
        right = np.searchsorted(spline.x, middle[wrong])
        quarters = np.concatenate([middle[wrong] + spline.x[end] for end in (right - 1, right)]) / 2
        x, y = np.r_[x, middle[wrong]], np.r_[y, truth[wrong]]
        middle, truth = np.r_[middle[~wrong], quarters], np.r_[truth[~wrong], function(quarters)]
    else:
        raise RuntimeError(f"The table did not settle in {_MAX_ROUNDS} rounds.")

    def look_up(points: Array) -> Array:
        values, beyond = spline(points), (points < spline.x[0]) | (points > spline.x[-1])
        if beyond.any():
            values[beyond] = function(points[beyond])
        return values

    return look_up
