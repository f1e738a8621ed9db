"""Ratings before and after each event, and the Elo scale."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import ttt_pp as ttt
from ttt_pp import event_ratings, on_elo_scale
from ttt_pp.likelihoods import Logistic, Probit

HOME = ttt.Member("home", effect=True)
EVENTS = [
    ttt.Event(0, [["a", HOME], ["b"]], ttt.Outcome.ranking([0, 1])),
    ttt.Event(5, [["b"], ["c", HOME]], ttt.Outcome.ranking([0, 0])),
    ttt.Event(9, [["c"], ["a"], ["b"]], ttt.Outcome.ranking([7, 3, 7])),
    ttt.Event(20, [["b", HOME], ["a"]], ttt.Outcome.ranking([1, 0])),
]


def history_of(events):
    history = ttt.History(sigma=1, gamma=0.1, p_draw=0.2, fields="exact", unknown_keys="prior")
    history.add_events(events)
    return history


@pytest.mark.long
@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_row_is_what_the_history_up_to_it_gives(number):
    rows = event_ratings(history_of(EVENTS)).query("event == @number + 1")
    event = EVENTS[number]
    before, after = (history_of(EVENTS[:stop]).filter() for stop in (number, number + 1))
    for name, fit in (("before", before), ("after", after)):
        skills = np.array([tuple(fit.skill_at(key, event.time)) for key in rows.competitor])
        # The filter stops at steps of 1e-6, and the fields' quadrature is good to about 1e-4.
        assert rows[[f"mu_{name}", f"sigma_{name}"]].to_numpy() == pytest.approx(skills, abs=1e-5)
    chances = before.predict_places(event.teams, time=event.time)["wins"].to_numpy()
    assert rows.win.to_numpy() == pytest.approx(chances, abs=1e-4)
    assert rows.win.sum() + np.nan_to_num(rows.draw.iloc[0]) == pytest.approx(1)
    assert rows.place.tolist() == [[1, 1], [2, 1, 2], [2, 1]][number - 1]


def test_scores_are_given_beside_the_places():
    history = ttt.History()
    history.add_events([ttt.Event(0, [["a"], ["b"]], ttt.Outcome.scores([1, 3]))])
    rows = event_ratings(history)
    assert rows[["place", "score"]].to_numpy().tolist() == [[2, 1], [1, 3]]
    assert rows.win[0] == pytest.approx(rows.win[1])


@pytest.mark.parametrize(("likelihood", "error"), [(Probit(), 1e-3), (Logistic(), 1e-12)])
def test_a_lead_has_elos_odds(likelihood, error):
    history = ttt.History(mu=25, beta=4, rank_likelihood=likelihood)
    history.add_events(EVENTS[:1])
    frame = pd.DataFrame({"competitor": ["a", "b", "home"], "mu": [27.0, 25, 2], "sigma": 2.0})
    elo = on_elo_scale(frame, history.filter())
    assert elo.mu[1] == 1500 and elo.mu[0] - 1500 == pytest.approx(elo.mu[2]) == elo.sigma[0]
    # A lead of 2 in noise of sd 4·√2. Normal and logistic odds part at the third order: 4e-4 here.
    z = 2 / (4 * 2**0.5)
    chance = ndtr(z) if likelihood == Probit() else 1 / (1 + np.exp(-z * np.pi / 3**0.5))
    assert 1 / (1 + 10 ** (-elo.mu[2] / 400)) == pytest.approx(chance, abs=error)
