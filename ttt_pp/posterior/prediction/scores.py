"""What two teams will score."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ttt_pp.engines.beliefs.base import Beliefs
from ttt_pp.gaussian.mixture import Mixture, pick, resample
from ttt_pp.likelihoods.events import PairEvents
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.likelihoods.tilting import CASE, Observed
from ttt_pp.model.arrays import Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.likelihood import ScoreFixture
from ttt_pp.model.ranges import POSITIVE, check_count

if TYPE_CHECKING:
    import pandas as pd

MAX_LINES = 2_000
"""The most score lines that are listed."""
_DRAWS, _COMPONENTS = 2**18, 128


class ScoreForecast:
    """The scores of two teams, under each component of a fit's mixture."""

    def __init__(
        self,
        beliefs: Beliefs,
        performances: Performances,
        score_sigma: float | None,
        total: int | None,
    ) -> None:
        if performances.teams != 2:
            raise InvalidParameter(
                f"A margin is between two teams, but there are {performances.teams}. "
                "Ask for one pair at a time."
            )
        self._weight, self._lead = beliefs.weight, performances.lead()
        self._likelihood = beliefs.likelihood("score")
        self._name = repr(beliefs.problem.record.model.score_likelihood)
        sigma, scale = (beliefs.parameter(name)[:, 0] for name in ("score_sigma", "score_scale"))
        if score_sigma is not None:
            sigma = np.full(len(sigma), POSITIVE.check("score_sigma", score_sigma))
        points = np.nan if total is None else check_count("total", total, least=0)
        self._fixture = ScoreFixture(scale, sigma, np.full(len(sigma), float(points)))

    def margin(self) -> Gaussian:
        """Return the mean and standard deviation of the first score less the second."""
        mean, variance = self._likelihood.margin_moments(self._fixture, *self._lead[:2])
        if not np.isfinite(variance).all():
            raise InvalidParameter(
                f"Under {self._name} this margin has no finite variance. Ask for the chances to "
                "win instead."
            )
        mean, variance = Mixture(self._weight, mean[:, None], variance[:, None]).marginals()
        return Gaussian(mean.item(), variance.item() ** 0.5)

    def _events(self, components: Indices) -> PairEvents:
        """Return these components as events whose noise is all the uncertainty of the gap."""
        scale, sigma, total = vars(self._fixture).values()
        spread, zeros = np.sqrt(self._lead.variance), np.zeros(len(total))
        events = PairEvents(self._likelihood, spread, zeros, None, total, zeros, scale, sigma)
        return events.map(lambda values: values[components])

    def lines(self) -> pd.DataFrame:
        """Return the likeliest score lines. Draws find them, and quadrature gives their chances."""
        import pandas as pd

        rng, mean = np.random.default_rng(0), self._lead.mean
        drawn = pick(self._weight, rng.random(_DRAWS))
        scores = np.column_stack(self._events(drawn).draw(mean[drawn], rng)[:2])
        if (scores % 1).any():
            raise InvalidParameter(
                f"Under {self._name} scores are not counts, so there are no score lines to list. "
                "Use predict_margin()."
            )
        lines, seen = np.unique(scores, axis=0, return_counts=True)
        lines = lines[np.argsort(-seen, kind="stable")[:MAX_LINES]]
        # A sampler's draws are thinned to quantiles of the lead.
        order = np.argsort(mean)
        chosen = order[resample(self._weight[order], min(len(order), _COMPONENTS))]
        first, second = np.repeat(lines, len(chosen), axis=0).T
        each = np.tile(chosen, len(lines))
        events = self._events(each)._replace(first=first, second=second)
        rows = Observed.of(np.full(len(each), CASE), 0.0, 0.0).with_cases(
            slice(None), [(events, 1.0, 1.0)]
        )
        probability = np.exp(rows.at(mean[each], 0.0).log_z).reshape(len(lines), -1).mean(axis=1)
        frame = pd.DataFrame(lines.astype(np.int64), columns=["first", "second"])
        frame["probability"] = probability
        return frame.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
