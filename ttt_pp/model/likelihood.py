"""The protocols that likelihoods follow, and what they are told about an event."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.namespace import SPECIAL
from ttt_pp.model.parametrised import Parametrised, check_parametrised
from ttt_pp.model.ranges import is_symbolic

_MOMENT_DRAWS = 2**18


@dataclass(frozen=True)
class RankFixture:
    """What is known of two ranked teams before they play, as arrays with a value for each event.

    Attributes
    ----------
    sigma
        The standard deviation of the gap in performances, given the skills.
    margin
        The draw margin, in skill units.
    """

    sigma: Any
    margin: Any


@dataclass(frozen=True)
class Ranks(RankFixture):
    """A `RankFixture`, whose ``sigma`` and ``margin`` it has, and its result.

    Attributes
    ----------
    sign
        1 if the first team won, 0 for a tie, and −1 if it lost.
    tied
        True for a tie.
    """

    sign: Any
    tied: Any


@dataclass(frozen=True)
class ScoreFixture:
    """What is known of two scored teams before they play, as arrays with a value for each event.

    Attributes
    ----------
    scale, sigma
        ``score_scale``, and the event's ``score_sigma``.
    total
        The two scores together, for a likelihood that takes this as given.
    """

    scale: Any
    sigma: Any
    total: Any


@dataclass(frozen=True)
class Scores(ScoreFixture):
    """A `ScoreFixture`, whose ``scale``, ``sigma`` and ``total`` it has, and its result.

    Attributes
    ----------
    first, second
        The two teams' scores, in the order that they were listed in.
    """

    first: Any
    second: Any

    @classmethod
    def of(cls, first: Any, second: Any, scale: Any, sigma: Any) -> "Scores":
        """Return the outcome with these scores."""
        return cls(scale, sigma, first + second, first, second)

    @property
    def margin(self) -> Any:
        """``first - second``."""
        return self.first - self.second


@dataclass(frozen=True)
class Likelihood(Parametrised):
    """What an outcome says about the gap between two teams: the first's lead on the second.

    Subclass `RankLikelihood` or `ScoreLikelihood` as a frozen dataclass, and write `log_density`
    and `sample`. Both work element by element on arrays that broadcast together.
    """

    is_gaussian: ClassVar[bool] = False
    """Whether it has closed forms, which extend to three or more teams."""

    is_log_concave: ClassVar[bool] = False
    """Whether `log_density` is known to be concave in the gap, so that no site is negative."""

    def __init_subclass__(cls) -> None:
        # What is known of one density does not hold for a subclass with another.
        for fact in ("is_gaussian", "is_log_concave"):
            if "log_density" in vars(cls) and fact not in vars(cls):
                setattr(cls, fact, False)

    def averaged(self, weight: Floats) -> Self:
        """Return this likelihood with the weighted mean of any parameter that is an array."""
        own = self.parameters().items()
        return self.with_arrays(**{name: weight @ v for name, v in own if np.ndim(v)})

    def log_density(self, outcome: Any, gap: Any, xp: Any) -> Any:
        """Return the outcome's log probability, or its log density in the scores' own units.

        As a function of the gap it should be finite and have one peak at most. ``xp`` has the
        functions of NumPy and ``scipy.special`` by their usual names, for PyTensor too.
        """
        raise NotImplementedError

    def sample(self, fixture: Any, gap: Floats, rng: np.random.Generator) -> Any:
        """Draw an outcome for each gap: the ``sign`` of ranks, or the two scores."""
        raise NotImplementedError


@dataclass(frozen=True)
class RankLikelihood(Likelihood):
    """How a win, a tie or a loss (`Ranks`) depends on the gap in *skill*."""

    def margin_factor(self, p_draw: Any) -> Any:
        """Return the draw margin, in units of ``sigma``, at which equals tie with ``p_draw``."""
        if any(map(is_symbolic, (p_draw, *self.parameters().values()))):
            raise InvalidParameter(
                f"{type(self).__name__} needs its own margin_factor(p_draw) for p_draw or its "
                "parameters to be sampled where there are ties. Write it, or fix them."
            )
        low, high = np.full(np.shape(p_draw), -40.0), np.full(np.shape(p_draw), 20.0)
        with np.errstate(all="ignore"):
            for _ in range(60):
                middle = (low + high) / 2
                tie = Ranks(np.ones(()), np.exp(middle), np.zeros(()), np.ones((), bool))
                over = self.log_density(tie, np.zeros(()), SPECIAL) > np.log(p_draw)
                low, high = np.where(over, low, middle), np.where(over, middle, high)
        return np.exp(high) * (np.asarray(p_draw) > 0)


@dataclass(frozen=True)
class ScoreLikelihood(Likelihood):
    """How two `Scores` depend on the gap in *performance*. Its own methods are all optional."""

    def fault(self, outcome: Scores) -> tuple[Any, str]:
        """Return which outcomes are impossible, and what the scores must be instead."""
        return False, ""

    def peak(self, outcome: Scores, xp: Any) -> tuple[Any, Any]:
        """Return about where the log density is highest, and how far from there it falls by 1/2.

        They only guide quadrature. The default searches for them, on ever finer grids.
        """
        outcome = Scores(*(xp.asarray(value)[..., None] for value in vars(outcome).values()))
        own = {name: xp.asarray(value)[..., None] for name, value in self.parameters().items()}
        likelihood = self.with_arrays(**own)

        def height(gap: Any) -> Any:
            # The slight slope finds the near edge of a plateau.
            value = likelihood.log_density(outcome, gap, xp) - 1e-3 * xp.abs(xp.arcsinh(gap))
            return xp.where(value > -1e300, value, -1e300)

        place, spacing, grid = 0.0 * outcome.first, 0.5, np.arange(-32.0, 33.0)
        for _ in range(7):
            trials = place + spacing * grid
            heights = height(xp.sinh(trials))
            top = heights.max(axis=-1, keepdims=True)
            place = xp.where(heights >= top, trials, -1e3).max(axis=-1, keepdims=True)
            spacing, grid = spacing / 8, np.arange(-8.0, 9.0)
        centre, ladder = xp.sinh(place), 2.0 ** np.arange(-20.0, 21.0)
        within = xp.minimum(height(centre - ladder), height(centre + ladder)) > top - 0.5
        return centre[..., 0], 2.0 ** (within.sum(axis=-1) - 20.5)

    def margin_moments(self, fixture: ScoreFixture, mean: Floats, variance: Floats) -> Any:
        """Return the mean and variance of the scores' margin, for each Gaussian gap.

        The default estimates them from draws with a fixed seed.
        """
        from scipy.special import ndtri

        count = max(64, _MOMENT_DRAWS // len(mean))
        gaps = mean + np.sqrt(variance) * ndtri((np.arange(count)[:, None] + 0.5) / count)
        margins = np.subtract(*self.sample(fixture, gaps, np.random.default_rng(0)))
        return margins.mean(axis=0), margins.var(axis=0)

    def log_chances(self, scale: Any, mean: Floats, variance: Floats) -> Floats | None:
        """Return the log probabilities of a higher, equal and lower score, shape ``(gaps, 3)``.

        A likelihood of counts should give them. With None, winners are forecast from the gap.
        """
        return None

    def depends_on(self, name: str) -> bool:
        """Whether ``"scale"`` or ``"sigma"`` enters the density."""
        outcome = Scores.of(*np.array([[3.0], [1.0], [1.1], [0.9]]))
        other = dataclasses.replace(outcome, **{name: np.array([1.7])})
        with np.errstate(all="ignore"):
            found = [self.log_density(each, np.array([0.6]), SPECIAL) for each in (outcome, other)]
        return not np.array_equal(*found)


def check_likelihood(name: str, likelihood: Any, kind: type, example: str) -> None:
    """Refuse under ``name`` anything but a complete likelihood of this kind."""
    check_parametrised(name, likelihood, kind, example)
    for method in ("log_density", "sample"):
        if getattr(type(likelihood), method) is getattr(Likelihood, method):
            raise InvalidParameter(
                f"{name} is {likelihood!r}, which has no {method}(). A likelihood must define "
                "log_density() and sample()."
            )
