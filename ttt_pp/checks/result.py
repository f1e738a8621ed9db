"""The outcome of a cross-check."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from ttt_pp.checks import cases, wording
from ttt_pp.checks.estimates import Estimate
from ttt_pp.checks.verdicts import NOISE, Verdict
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import Facade
from ttt_pp.posterior import Posterior


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CrossCheck(Facade[Mapping[str, Estimate]]):
    """Fast methods beside NUTS. Print it for the verdict in words.

    Each frame is tidy, with the columns ``method`` and ``reference``. The reference is "nuts",
    and for a built-in scenario also "exact". A column that ends in ``_se`` is a Monte Carlo
    standard error, of the method and the reference together.

    Attributes
    ----------
    verdicts : DataFrame
        A row for each ``aspect``: means, sigmas, difference_means, difference_sigmas, evidence.
        ``verdict`` is "agree", "disagree" or "inconclusive", the last with a ``reason``, such
        as that a table does not give this aspect. ``worst``
        is the mean error, sigma ratio or evidence error furthest from ideal. Of ``compared``
        values, ``beyond`` are shown to be outside ``tolerance``, and the share ``within`` are
        estimated inside it. ``rms`` is the errors' root mean square, less Monte Carlo noise;
        ``median`` and ``p99`` are quantiles of their sizes, with it. ``worst_case`` says whose.
    skills : DataFrame
        A row for each ``competitor`` and ``time``: its ``kind``; ``mu``, ``sigma``,
        ``reference_mu`` and ``reference_sigma`` in skill units; ``mean_error`` in the reference's
        sigmas; ``sigma_ratio``; and
        ``coverage``, the share of NUTS's draws within ``mu ± 1.96 sigma``.
    differences : DataFrame
        The same for ``competitor`` at ``time`` less ``other`` at ``other_time``, as
        `Posterior.skill_difference` gives it.
    evidence : DataFrame
        ``log_evidence``, ``reference_log_evidence`` and their difference ``error``, in nats.
    fits : mapping of Posterior
        Each method's fit, and NUTS's under "nuts". Tables of ratings are not among them.
    notes : tuple of str
        What a reader must know about how the check was made.
    random_seed : int
        Repeats the check.
    """

    verdicts: pd.DataFrame
    skills: pd.DataFrame
    differences: pd.DataFrame
    evidence: pd.DataFrame
    fits: Mapping[str, Posterior]
    notes: tuple[str, ...]
    random_seed: int
    _inside: Mapping[str, Estimate]

    @property
    def gate_passed(self) -> bool:
        """Whether NUTS passed its diagnostics. If not, every verdict on it is inconclusive."""
        return self.fits[REFERENCE].convergence.converged

    @property
    def conclusive(self) -> bool:
        """Whether NUTS passed its gate, and its noise left no verdict against it undecided."""
        reasons = self.verdicts.loc[self.verdicts["reference"] == REFERENCE, "reason"]
        return self.gate_passed and not (reasons == NOISE).any()

    @property
    def by_kind(self) -> pd.DataFrame:
        """Each method's errors by ``kind`` of skill, such as newcomers: the rms and the worst."""
        return cases.by_kind(self.skills)

    def verdict(self, method: str, aspect: str, *, reference: str = REFERENCE) -> Verdict:
        """Return "agree", "disagree" or "inconclusive" for one row of ``verdicts``.

        On a built-in scenario, ``reference`` may be "exact" in place of "nuts".
        """
        rows = self.verdicts
        for column, value in (("reference", reference), ("method", method), ("aspect", aspect)):
            known = list(rows[column].unique())
            if value not in known:
                raise InvalidParameter(f"{column} is {value!r}, but this check has only {known}.")
            rows = rows[rows[column] == value]
        return rows["verdict"].item()

    @property
    def headline(self) -> str:
        """Which method to trust on this history, and for what."""
        if self.gate_passed:
            return wording.headline(self.verdicts[self.verdicts["reference"] == REFERENCE])
        warning = self.fits[REFERENCE].diagnostics.get("warning", "")
        return f"Inconclusive: NUTS failed its gate, so it can judge no method. {warning}".strip()

    @property
    def findings(self) -> list[str]:
        """A few sentences on each method against NUTS, and on NUTS against an exact answer."""
        if not self.gate_passed:
            return []
        skills = self.skills.groupby(["method", "reference"])
        return [
            wording.finding(rows, skills.get_group(matchup))
            for matchup, rows in self.verdicts.groupby(["method", "reference"], sort=False)
            if REFERENCE in matchup
        ]

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"- {line}" for line in [*self.findings, *self.notes])])
