"""Joint EP on dense matrices: every correlation is kept."""

import numpy as np

from reference.answer import Answer
from reference.linear import Prior, linear_form
from reference.raw import Case
from reference.sites import fit_sites, log_normaliser


def joint_ep(
    case: Case, *, prior: Prior | None = None, tolerance: float = 1e-10, max_sweeps: int = 1_000
) -> Answer:
    """Run EP with one Gaussian site on each difference, performance noise included.

    Parameters
    ----------
    case : dict
        Raw games. The cost is cubic in the number of differences.
    prior : callable, optional
        ``(key, times, earlier_events) -> (mean, covariance)``. Default: the case's random walk.
    tolerance : float
        Stop when a sweep moves no cavity by more than this many of its sds.
    max_sweeps : int
        Raise RuntimeError after this many sweeps.

    Returns
    -------
    Answer
        With ``covariance`` and ``loo``. An event's cavity lacks all of that event's sites.
    """
    form = linear_form(case, prior)
    mean, covariance = form.joint()
    x, d = slice(len(form.skills)), slice(len(form.skills), None)
    outcomes = form.outcomes()
    sites = fit_sites(
        mean[d], covariance[d, d], outcomes, tolerance=tolerance, max_sweeps=max_sweeps
    )

    loo = []
    for event, rows in zip(form.events, form.rows(), strict=True):
        alone = fit_sites(*sites.block_cavity(rows), event.outcomes, tolerance=tolerance)
        loo.append(log_normaliser(alone, event.outcomes))

    posterior = covariance[x, x] - covariance[x, d] @ sites.curvature() @ covariance[d, x]
    return Answer(
        skills=form.skills,
        mean=mean[x] + covariance[x, d] @ sites.pull(),
        sigma=np.sqrt(np.diag(posterior)),
        log_evidence=log_normaliser(sites, outcomes),
        covariance=(posterior + posterior.T) / 2,
        loo=np.array(loo),
    )
