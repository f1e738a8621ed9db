import pytest

import reference
import ttt_pp as ttt

WIN = ttt.Outcome.ranking([0, 1])


@pytest.mark.parametrize("game", reference.extremes().values(), ids=reference.extremes())
def test_games_far_in_the_tails(game):
    teams = [[ttt.Rating(ttt.Gaussian(*prior), beta=game["beta"])] for prior in game["priors"]]
    played = ttt.Game(teams, ttt.Outcome.ranking(game["ranks"]), p_draw=game["p_draw"])
    # The stored answers are exact, and the table of the hazard is good to 1e-9.
    for (found,), expected in zip(played.posteriors(), game["posteriors"], strict=True):
        assert list(found) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    assert played.log_evidence() == pytest.approx(game["log_evidence"], rel=1e-9, abs=1e-9)


def test_posteriors_are_nested_like_the_teams_whoever_wins():
    priors = {"a": (1, 2), "b": (0, 1), "c": (-1, 3), "d": (2, 1)}
    keys, weights, ranks = [["a"], ["b", "c"], ["d"]], [[1], [0.5, 0.7], [1]], [1, 0, 1]
    answer = reference.factorized_ep(
        {
            "model": {"p_draw": 0.2},
            "competitors": {key: {"mu": mu, "sigma": sigma} for key, (mu, sigma) in priors.items()},
            "events": [{"time": 0, "teams": keys, "weights": weights, "ranks": ranks}],
        }
    )
    teams = [[ttt.Rating(ttt.Gaussian(*priors[key])) for key in team] for team in keys]
    game = ttt.Game(teams, ttt.Outcome.ranking(ranks), p_draw=0.2, weights=weights)
    for team, skills in zip(keys, game.posteriors(), strict=True):
        for key, skill in zip(team, skills, strict=True):
            assert skill.isclose(ttt.Gaussian(*answer.at(key, 0)), abs_tol=1e-8)
    assert game.log_evidence() == pytest.approx(answer.log_evidence)


def test_a_rating_drifts_between_games():
    rating = ttt.Rating(ttt.Gaussian(1, 3), drift=ttt.ConstantDrift(2))
    assert rating.after(4).prior == ttt.Gaussian(1, 5)
    with pytest.raises(ttt.InvalidParameter, match="History"):
        ttt.Rating(drift=ttt.MaternDrift()).after(1)

    class Rusting(ttt.ConstantDrift):
        def gain(self, steps, xp):
            return -steps.elapsed / 2

    assert ttt.Rating(rating.prior, drift=Rusting(2)).after(4).prior == ttt.Gaussian(-1, 5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ttt.Game([[ttt.Rating()]], ttt.Outcome.ranking([0])), "number of teams is 1"),
        (lambda: ttt.Game([[ttt.Rating()], []], WIN), "empty"),
        (lambda: ttt.Game([[ttt.Rating()], ["bob"]], WIN), "must be a Rating"),
        (lambda: ttt.Game([[ttt.Rating()]] * 2, WIN, weights=[[1], [1, 1]]), "weights"),
        (lambda: ttt.Game([[ttt.Rating()]] * 2, WIN, p_draw=1), "p_draw is 1"),
        (lambda: ttt.Rating(beta=-1), "beta is -1"),
        (lambda: ttt.Rating((0, 1)), "Gaussian"),
    ],
)
def test_bad_games_are_named(make, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        make()


def test_a_tie_needs_a_margin():
    with pytest.raises(ttt.TieWithoutDrawProbability):
        ttt.Game([[ttt.Rating()]] * 2, ttt.Outcome.ranking([0, 0]))
