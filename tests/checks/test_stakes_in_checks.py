import pytest

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.checks.validation import Checked, Validation


def duel(ranks=None, **stakes):
    history = ttt.History(sigma=1)
    outcome = ttt.Outcome.scores([1, 2], ranks=ranks)
    history.add_events([ttt.Event(1, [["a"], ["b"]], outcome, **stakes)])
    return history


@pytest.mark.parametrize("other", [{"importance": 2}, {"noise": 2}, {"ranks": [0, 1]}], ids=str)
def test_a_fit_of_other_stakes_is_refused(other):
    with pytest.raises(ttt.InvalidParameter, match="a fit of other events"):
        ttt.cross_check(duel(), fits={"theirs": duel(**other).filter()})


@pytest.mark.long
def test_the_document_names_the_likelihoods():
    history = duel(noise=2).with_model(score_likelihood=likelihoods.Poisson(2.0))
    check = ttt.cross_check(history, fits={"theirs": history.converge()}, random_seed=0)
    model = Validation([Checked("duel", check)], 0).document()["checks"][0]["model"]
    assert (model["rank_likelihood"], model["score_rate"]) == ("Probit()", 2)
    assert model["score_likelihood"] == "Poisson(rate=2.0)"
