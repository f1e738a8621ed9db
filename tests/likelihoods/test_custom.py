"""A user's own likelihood, defined once and run through everything."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, stats

import ttt_pp as ttt
from ttt_pp import likelihoods


@dataclass(frozen=True)
class Laplace(likelihoods.ScoreLikelihood):
    spread: float = ttt.parameter(1.0, lower=0, strict=True)

    def log_density(self, outcome, gap, xp):
        return -xp.abs(outcome.margin - gap) / self.spread - xp.log(2 * self.spread)

    def sample(self, fixture, gap, rng):
        return rng.laplace(gap, self.spread), 0 * gap


@dataclass(frozen=True)
class Careless(likelihoods.RankLikelihood):
    """A share of results is a coin's toss, so it is not log-concave."""

    slips: float = ttt.parameter(0.1, lower=0, upper=1)

    def log_density(self, outcome, gap, xp):
        fair = likelihoods.Probit().log_density(outcome, gap, xp)
        return xp.log((1 - self.slips) * xp.exp(fair) + self.slips / 2 * (1 - 1.0 * outcome.tied))

    def sample(self, fixture, gap, rng):
        fair = likelihoods.Probit().sample(fixture, gap, rng)
        return np.where(rng.random(gap.shape) < self.slips, rng.choice([-1, 1], gap.shape), fair)


def league(games, players=5, *, seed=0, outcome=None, **model):
    rng, history = np.random.default_rng(seed), ttt.History(**{"sigma": 1.5, "gamma": 0.1} | model)
    outcome = outcome or ttt.Outcome.scores([1, 0])
    pairs = (rng.choice(players, 2, replace=False).tolist() for _ in range(games))
    history.add_events(
        ttt.Event(n * 3 // games, [[a], [b]], outcome) for n, (a, b) in enumerate(pairs)
    )
    return ttt.simulate(history, random_seed=seed)[0]


@pytest.mark.long
def test_it_runs_through_both_eps_nuts_and_the_cross_check():
    history = league(20, score_likelihood=Laplace(0.8))
    check = ttt.cross_check(history, random_seed=0)
    assert check.gate_passed
    for aspect in ("means", "sigmas", "evidence"):
        assert check.verdict("joint", aspect) == check.verdict("importance", aspect) == "agree"
    assert check.verdict("factorized", "means") == "agree"


def test_tuning_finds_the_parameter_that_was_simulated():
    history = league(600, 8, score_likelihood=Laplace(2.0), beta=0.5).with_model(score_spread=0.7)
    tuning = ttt.tune(history, ["score_spread"], level=0.999)
    lower, upper = tuning.intervals["score_spread"]
    assert 1.5 < lower < 2.0 < upper < 2.7
    assert tuning.history.model.score_likelihood == Laplace(tuning.values["score_spread"])


def test_predictions_and_backtests_use_it():
    history = league(120, score_likelihood=Laplace(2.0))
    fit = history.converge(method="joint")
    gap, margin = fit.skill_difference(0, 1), fit.predict_margin([[0], [1]])
    sigma = math.sqrt(gap.sigma**2 + 2 + 2 * 2.0**2)
    # Four standard errors of 2¹⁸ draws, whose kurtosis is under 6.
    assert margin.mu == pytest.approx(gap.mu, abs=4 * sigma / 512)
    assert margin.sigma == pytest.approx(sigma, rel=4 * math.sqrt(5 / 4) / 512)
    with pytest.raises(ttt.InvalidParameter, match="not counts"):
        fit.predict_scores([[0], [1]])
    right, wrong = (ttt.backtest(history.with_model(score_spread=s), []) for s in (2.0, 0.1))
    assert right.log_score > wrong.log_score + 10


@pytest.mark.parametrize("method", ["factorized", "joint"])
@pytest.mark.parametrize(
    ("margin", "spread", "sigma"), [(1, 1, 1), (3e3, 1e-3, 1e3), (60, 0.01, 1), (-500, 2, 0.1)]
)
def test_its_kink_is_integrated_in_far_tails_and_under_wide_priors(method, margin, spread, sigma):
    history = ttt.History(score_likelihood=Laplace(spread), sigma=sigma, beta=0)
    history.event(0).team(["a"]).team(["b"]).scores([margin, 0]).commit()
    fit, variance = history.fit(method), 2 * sigma**2
    # On each side of the kink the product is a Gaussian, cut there.
    sides = []
    for sign in (1, -1):
        centre, sd = sign * variance / spread, variance**0.5
        cut = sign * (centre - margin) / sd
        mass = stats.norm.logpdf(margin, 0, sd) + math.log(sd / (2 * spread))
        tail = [
            integrate.quad(
                lambda t, k=k, c=cut: t**k * math.exp(-t * t / 2 - c * t - min(c, 0) ** 2 / 2),
                max(-cut - 12, 0),
                max(-cut, 0) + 40 / max(cut, 3),
                epsabs=0,
                epsrel=1e-11,
            )[0]
            for k in range(3)
        ]
        mean = tail[1] / tail[0]
        log_mass = mass + math.log(tail[0]) + min(cut, 0) ** 2 / 2
        sides.append(
            (log_mass, margin - sign * sd * mean, variance * (tail[2] / tail[0] - mean**2))
        )
    log_mass, means, variances = np.transpose(sides)
    total = np.logaddexp(*log_mass)
    share = np.exp(log_mass - total)
    mean = share @ means
    spread_left = share @ (variances + (means - mean) ** 2)
    found = fit.current_skill("a")
    assert fit.log_evidence() == pytest.approx(total, abs=1e-5)
    assert found.mu == pytest.approx(mean / 2, abs=1e-5 * sigma)
    assert found.sigma**2 == pytest.approx((variance + spread_left) / 4, rel=1e-5)


def test_a_likelihood_of_ranks_finds_its_own_draw_margin():
    history = ttt.History(
        rank_likelihood=Careless(0.1), p_draw=0.3, sigma=1e-4, unknown_keys="prior"
    )
    chances = history.converge().predict_outcome([["a"], ["b"]])
    assert chances[0, 0] == pytest.approx(0.3, abs=1e-6)
    assert chances.total() == pytest.approx(1, abs=1e-6)


@pytest.mark.long
def test_a_likelihood_of_ranks_passes_the_cross_check():
    history = league(20, outcome=ttt.Outcome.ranking([0, 1]), rank_likelihood=Careless(), sigma=1)
    check = ttt.cross_check(history, methods=["joint"], random_seed=0)
    assert {check.verdict("joint", aspect) for aspect in ("means", "evidence")} == {"agree"}


@pytest.mark.parametrize(
    ("density", "cause"),
    [
        (lambda gap, xp: xp.sin(gap), "sin is not among them"),
        (lambda gap, xp: math.exp(gap), "must be real number"),
        (lambda gap, xp: gap if gap > 0 else -gap, "cannot branch on the gap"),
    ],
)
def test_a_density_that_cannot_be_followed_is_refused_by_name(density, cause):
    class Odd(Laplace):
        def log_density(self, outcome, gap, xp):
            return density(gap, xp)

    with pytest.raises(ttt.InvalidParameter, match=f"Odd.*{cause}.*functions of xp"):
        league(3, score_likelihood=Odd()).converge()


def test_incomplete_or_misplaced_likelihoods_are_refused():
    with pytest.raises(ttt.InvalidParameter, match="no log_density"):
        ttt.History(score_likelihood=likelihoods.ScoreLikelihood())
    with pytest.raises(ttt.InvalidParameter, match="must be a RankLikelihood"):
        ttt.History(rank_likelihood=Laplace())
