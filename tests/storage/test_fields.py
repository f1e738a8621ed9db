from pathlib import Path

import pytest

import ttt_pp as ttt


def race(fields):
    history = ttt.History(fields=fields, p_draw=0.2)
    ranks = ttt.Outcome.ranking([0, 1, 1, 2, 2, 2, 3])
    history.add_events([ttt.Event(1, [[key] for key in "abcdefg"], ranks)])
    return history


@pytest.mark.parametrize("method", ["factorized", "joint", "filter"])
@pytest.mark.parametrize("fields", ["chained", "exact"])
def test_fields_survive(tmp_path, fields, method):
    fit = race(fields).fit(method)
    fit.save(tmp_path / "fit.nc")
    loaded = ttt.load(tmp_path / "fit.nc")
    assert loaded.model.fields == fields
    assert loaded.skill_difference("b", "d") == fit.skill_difference("b", "d")
    grown, fresh = ttt.History.from_posterior(loaded), race(fields)
    for history in (grown, fresh):
        history.record_winner("g", "a", 2)
    one, other = (history.fit(method).current_skill("b") for history in (grown, fresh))
    assert one.isclose(other, abs_tol=1e-5)  # 10 epsilons


def test_format_1_is_chained():
    assert ttt.load(Path(__file__).with_name("format_1.nc")).model.fields == "chained"


def test_a_loaded_fit_with_harmed_fields_warns_when_it_is_fitted_again(tmp_path):
    race("chained").filter().save(tmp_path / "fit.nc")
    with pytest.warns(ttt.ReliabilityWarning, match="fields='exact'"):
        ttt.History.from_posterior(ttt.load(tmp_path / "fit.nc")).filter()
