import copy
import io

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt

MISTAKES = [
    ("random_seed", lambda h: ttt.simulate(h, random_seed=-1)),
    ("random_seed", lambda h: ttt.compare({"one": h}, [], random_seed=0.5)),
    ("random_seed", lambda h: h.filter().rank_probabilities(random_seed="a")),
    ("random_seed", lambda h: h.filter().to_datatree(random_seed=-1)),
    ("progress", lambda h: h.converge(progress=True)),
    ("progress", lambda h: ttt.tune(h, progress=True)),
    ("progress", lambda h: ttt.cross_check(h, progress=True)),
    ("must be a History", lambda h: ttt.cross_check(h.filter())),
    ("must be a History", lambda h: ttt.simulate("league.csv")),
    ("must be a Mapping", lambda h: ttt.cross_check(h, fits=[h.filter()])),
    ("must be a Posterior", lambda h: ttt.History.from_posterior("league.nc")),
    ("file's name", lambda h: h.filter().save(io.BytesIO())),
    ("file's name", lambda h: ttt.load(None)),
    ("is a Member", lambda h: h.register(ttt.Member("c"))),
    ("effect is", lambda h: h.register("c", effect=pd.NA)),
    ("must be a list", lambda h: ttt.Outcome.scores(np.array(3))),
    ("no order", lambda h: ttt.Outcome.scores({21, 9})),
    ("no order", lambda h: h.event(3).team({"a", "b"}, weights=[1, 0.5])),
    ("no order", lambda h: h.filter().predict_outcome({"a", "b"})),
    ("no order", lambda h: ttt.Event(3, {"a", "b"}, ttt.Outcome.ranking([0, 1]))),
]


@pytest.fixture
def history():
    history = ttt.History()
    history.record_winner("a", "b", 1)
    history.record_winner("a", "b", 2)
    return history


@pytest.mark.parametrize(("message", "mistake"), MISTAKES)
def test_a_mistake_is_refused_by_name(history, message, mistake):
    with pytest.raises(ttt.InvalidParameter, match=message):
        mistake(history)
    assert (len(history), history.competitors) == (2, ("a", "b"))


def test_a_copy_grows_alone(history):
    other = copy.copy(history)
    other.record_winner("b", "c", 3)
    assert (len(history), len(other)) == (2, 3)


def test_a_known_tuple_key_is_a_team_of_one(history):
    pair = [("a", 2023), ("b", 2024)]
    history.record_winner(*pair, 3)
    history.register(("a", "b"))
    fit = history.with_model(unknown_keys="prior").converge()
    chances = fit.predict_win_probabilities([[key] for key in pair])
    assert fit.predict_win_probabilities(pair) == chances
    assert fit.best_pairings(candidates=[pair])["p_first"].tolist() == chances[:1]
    assert fit.quality([("a", "b"), "c"]) == fit.quality([["a", "b"], ["c"]])
