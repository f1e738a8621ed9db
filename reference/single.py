"""The true posterior after one event of two teams, by quadrature."""

import math

import numpy as np

from reference.answer import Answer
from reference.duel import duel_of
from reference.linear import skill_prior
from reference.quadrature import ANYWHERE, tilt
from reference.raw import Case


def one_game(case: Case) -> Answer:
    """Compute the posterior moments and log evidence under any likelihood and importance.

    Parameters
    ----------
    case : dict
        Raw games: exactly one, of two teams.

    Returns
    -------
    Answer
        With ``covariance``. Errors are below 1e-6, in posterior sds and in nats.
    """
    if [len(event["teams"]) for event in case["events"]] != [2]:
        raise NotImplementedError("one_game takes exactly one event, of two teams.")
    form = skill_prior(case)
    mean, covariance = form.joint()
    duel = duel_of(case, case["events"][0], form.skills)
    shared = covariance @ duel.design
    noise = duel.sd**2 if duel.importance == 1 else 0.0
    centre, variance = duel.design @ mean, duel.design @ shared + noise

    if duel.importance == 1:
        # The gap in performances is Gaussian too, so one integral over it is enough.
        moments = tilt(
            [centre], math.sqrt(variance), duel.log_density, duel.landmarks, duel.support
        )
    else:
        # Noise lets any gap in skills give the result.
        support = duel.support if duel.sd == 0 and duel.importance > 0 else ANYWHERE
        moments = tilt([centre], math.sqrt(variance), duel.log_likelihood, duel.landmarks, support)
    log_evidence, new_centre, new_variance = np.ravel(moments)

    # The skills follow by linear regression on the gap.
    slope = shared / variance if variance > 0 else shared
    # Written as a sum of positive parts, a variance keeps its digits however far it shrinks.
    residual = np.eye(len(mean)) - np.outer(slope, duel.design)
    covariance = residual @ covariance @ residual.T + np.outer(slope, slope) * (
        noise + new_variance
    )
    return Answer(
        skills=form.skills,
        mean=mean + slope * (new_centre - centre),
        sigma=np.sqrt(np.diag(covariance)),
        log_evidence=float(log_evidence),
        covariance=covariance,
    )
