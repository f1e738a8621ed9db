import itertools
import math

import numpy as np
import pytest
import trueskill
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr
from scipy.stats import norm

import ttt_pp as ttt
from ttt_pp.posterior.prediction import pairings

SEAT = st.tuples(st.floats(-3, 3), st.floats(0.1, 5), st.sampled_from([0.25, 1.0]))


def line_up(teams, **model):
    history, members = ttt.History(**model), []
    for side, team in enumerate(teams):
        members.append([ttt.Member((side, n), weight=seat[2]) for n, seat in enumerate(team)])
        for member, (mu, sigma, _) in zip(members[-1], team, strict=True):
            history.register(member.key, prior=ttt.Gaussian(mu, sigma))
    return history, members


@pytest.mark.parametrize("method", ["factorized", "joint"])
@given(st.lists(st.lists(SEAT, min_size=1, max_size=3), min_size=2, max_size=5))
def test_quality_matches_the_trueskill_package(method, teams):
    history, members = line_up(teams, beta=1.3)
    groups = [[trueskill.Rating(mu, sigma) for mu, sigma, _ in team] for team in teams]
    weights = [[seat[2] for seat in team] for team in teams]
    expected = trueskill.TrueSkill(beta=1.3).quality(groups, weights)
    assert history.converge(method=method).quality(members) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("count", [2, 3])
def test_the_gain_is_the_expected_divergence_of_the_joint_gaussian(count):
    teams = [[(0.5, 2, 1.0), (0, 1, 0.25)], [(0, 0.7, 1.0)], [(1, 1.5, 1.0)]][:count]
    history, members = line_up(teams, p_draw=0.3)
    mu, sigma, weight = np.transpose([seat for team in teams for seat in team])
    side, rng = np.repeat(range(count), list(map(len, teams))), np.random.default_rng(0)
    sizes, estimates = np.bincount(side), []
    for _ in range(8):
        z = rng.normal(size=(100_000, len(mu)))
        values = ((mu + sigma * z + rng.normal(size=z.shape)) * weight) @ np.eye(count)[side]
        order = np.argsort(-values, axis=1)
        margin = norm.ppf(0.65) * np.sqrt(sizes[order][:, 1:] + sizes[order][:, :-1])
        places = (-np.diff(np.take_along_axis(values, order, axis=1)) > margin).cumsum(axis=1)
        outcome, gain = (places * 10 ** order[:, 1:]).sum(axis=1), 0.0
        for code in np.unique(outcome):
            given_it = z[outcome == code]
            mean, covariance = given_it.mean(axis=0), np.cov(given_it.T)
            twice = covariance.trace() + mean @ mean - len(mu) - np.linalg.slogdet(covariance)[1]
            # Estimating k means and k (k + 1) / 2 covariances adds half their number in all.
            gain += (twice * len(given_it) - len(mu) * (len(mu) + 3) / 2) / 2 / len(z)
        estimates.append(gain)
    error = 4 * np.std(estimates, ddof=1) / math.sqrt(len(estimates))
    found = history.filter().expected_information_gain(members)
    assert found == pytest.approx(np.mean(estimates), abs=error)


@given(
    st.lists(st.lists(SEAT, min_size=1, max_size=4), min_size=2, max_size=3),
    st.sampled_from([0, 0.3]),
)
def test_the_gain_stays_below_the_outcomes_entropy(teams, p_draw):
    history, members = line_up(teams, p_draw=p_draw, beta=0.5)
    fit = history.filter()
    entropy = entr(list(fit.predict_outcome(members).values())).sum()
    assert 0 <= fit.expected_information_gain(members) <= entropy


@pytest.mark.parametrize("method", ["factorized", "filter", "joint", "importance"])
def test_a_newcomer_teaches_more_than_a_regular(fit_by, method):
    history = ttt.History()
    for time in range(20):
        history.record_winner(*(("a", "b") if time % 2 else ("b", "a")), time)
    history.record_winner("a", "new", 20)
    fit = fit_by(history, method)
    assert fit.expected_information_gain(["a", "new"]) > fit.expected_information_gain(["a", "b"])
    assert fit.quality(["a", "new"]) < fit.quality(["a", "b"])
    assert "new" in fit.best_pairings(top=1).loc[0, ["first", "second"]].tolist()


def test_a_match_that_no_skill_enters_teaches_nothing(fit):
    teams = [ttt.Member(key, weight=0) for key in ("a1", "a2", "a3")]
    for count in (2, 3):
        assert fit.expected_information_gain(teams[:count]) == pytest.approx(0, abs=1e-12)


def test_the_shortlist_finds_the_best_pairings(fit):
    keys = [f"a{number}" for number in range(8)]
    pairs = list(itertools.combinations(keys, 2))
    gains = {pair: fit.expected_information_gain(pair, time=9) for pair in pairs}
    best = sorted(gains, key=gains.get, reverse=True)
    for table in (
        fit.best_pairings(keys, time=9, top=3, shortlist=4),
        fit.best_pairings(candidates=pairs, time=9, top=3, shortlist=4),
    ):
        assert list(zip(table["first"], table.second, strict=True)) == best[:3]
        assert table.gain.tolist() == [gains[pair] for pair in best[:3]]
    table = fit.best_pairings(keys, against="a0", time=9, top=2, shortlist=3)
    assert list(table.second) == [other for first, other in best if first == "a0"][:2]
    doubles = fit.best_pairings(candidates=[[["a1", "a2"], ["a3", "home"]]])
    assert doubles.loc[0, "first"] == ("a1", "a2")


def test_a_large_field_is_not_paired_exhaustively(monkeypatch):
    rng, history = np.random.default_rng(0), ttt.History()
    for key in range(300):
        history.register(key, prior=ttt.Gaussian(rng.normal(0, 3), rng.uniform(0.2, 3)))
    fit = history.filter()
    exhaustive = fit.best_pairings(range(300))
    sizes, estimate = [], pairings.Lead

    def counting(gap, *rest):
        sizes.append(len(gap))
        return estimate(gap, *rest)

    monkeypatch.setattr(pairings, "Lead", counting)
    monkeypatch.setattr(pairings, "_ALL_PAIRS", 100)
    assert fit.best_pairings(range(300)).equals(exhaustive)
    # Each meets 32 neighbours and the 32 least known, against 44,850 pairs in all.
    assert 0 < sum(sizes) <= 300 * 64
