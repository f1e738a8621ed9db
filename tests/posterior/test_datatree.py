import math

import numpy as np
import pytest
import xarray as xr
from scipy.stats import multivariate_normal

import ttt_pp as ttt
from tests.arviz_support import compare_unrounded, for_arviz
from ttt_pp.engines.compat import quiet_imports
from ttt_pp.likelihoods.pointwise import log_likelihood
from ttt_pp.model.internal import inside

with quiet_imports():
    import arviz as az


def test_the_draws_are_the_fits_and_arviz_reads_them(fit, tmp_path):
    tree, frame = fit.to_datatree(draws=500, log_likelihood=False), fit.to_frame()
    skill = tree["posterior"]["skill"]
    assert isinstance(tree, xr.DataTree) and skill.dims == ("chain", "draw", "appearance")
    assert tree["posterior"].attrs["approximate"] == (fit.method != "importance")
    assert list(skill["competitor"].values) == list(frame.competitor)
    assert list(skill["time"].values) == list(frame.time)
    # Five standard errors of 2,000 draws, which resampling may make worth 1,000.
    error = 5 * frame.sigma.to_numpy() / math.sqrt(1000)
    assert (abs(skill.mean(("chain", "draw")).values - frame.mu) < error).all()
    assert (abs(skill.std(("chain", "draw")).values - frame.sigma) < error).all()
    some = fit.to_datatree(draws=50, competitors=["a2"])
    assert len(az.summary(for_arviz(some))) == len(fit.learning_curve("a2"))
    some.to_netcdf(tmp_path / "draws.nc", engine="h5netcdf")


def test_arviz_summarises_sampled_parameters_beside_the_skills(from_draws):
    history, rng = ttt.History(), np.random.default_rng(0)
    history.record_winner("a", "b", 1)
    gamma = rng.uniform(size=(1, 40))
    tree = from_draws(history, rng.normal(size=(40, 2)), parameters={"gamma": gamma}).to_datatree()
    assert list(az.summary(for_arviz(tree), ["skill", "gamma"], kind="stats").index) == [
        "skill[0]",
        "skill[1]",
        "gamma",
    ]
    assert list(tree["constant_data"]["competitor"].values) == ["a", "b"]


def test_the_likelihood_of_each_kind_of_event():
    history = ttt.History(p_draw=0.2, score_sigma=0.5, score_scale=2)
    for outcome in (ttt.Outcome.ranking([1, 0, 1]), ttt.Outcome.scores([2, 6, 0])):
        history.add_events([ttt.Event(1, ["a", "b", "c"], outcome)])
    history.record_winner("a", "b", 1)
    found = log_likelihood(inside(history.filter()).problem, np.tile([0.5, 1.0, -1.0], (400, 1)))
    lead, gaps, margin = [0.5, 1.5], np.array([[2.0, -1], [-1, 2]]), 0.2533471031 * math.sqrt(2)
    box = multivariate_normal(lead, gaps, seed=0).cdf(
        [np.inf, margin], lower_limit=[margin, -margin]
    )
    ranked = np.exp(found[:, 0])
    assert ranked.mean() == pytest.approx(
        box, abs=4 * ranked.std() / 20 + 1e-5
    )  # SciPy's own error
    scored = multivariate_normal(lead, gaps + np.eye(2) / 4).logpdf([2, 1]) - 2 * math.log(2)
    won = math.log(ttt.Gaussian(-0.5, math.sqrt(2)).probability_above(margin))
    assert found[0, 1:] == pytest.approx([scored, won])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pointwise_scores_go_into_compare():
    rng, history = np.random.default_rng(0), ttt.History(sigma=1)
    for time in range(60):
        history.record_winner(*sorted(rng.choice(4, 2, replace=False).tolist()), time // 20)
        if time % 4 == 0:
            history.record_winner(*rng.choice(4, 2, replace=False).tolist(), time // 20)
    fits = {
        "blind": history.with_model(sigma=0.01).converge(method="joint"),
        "right": history.sample(4000, method="importance", random_seed=0),
    }
    trees = {name: for_arviz(fit.to_datatree()) for name, fit in fits.items()}
    for scores in (trees, {name: fit.to_elpd() for name, fit in fits.items()}):
        table = compare_unrounded(scores)
        assert list(table.index) == ["right", "blind"]
        # The effective number of parameters is about 4, so the sum's error is √(4 / 4,000) or so.
        expected = [fits[name].loo_log_score() for name in table.index]
        assert table.filter(regex="^elpd(_loo)?$").iloc[:, 0].tolist() == pytest.approx(
            expected, abs=4 * math.sqrt(4 / 4000)
        )


def test_too_many_draws_are_refused(league):
    with pytest.raises(ttt.InvalidParameter, match="fewer draws"):
        league.converge().to_datatree(draws=10**8)
