import dataclasses
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.model.internal import inside
from ttt_pp.storage.likelihoods import MissingRanks, MissingScores

FIXTURE = Path(__file__).with_name("format_2.nc")
PAIR = [["a"], ["b"]]


@dataclasses.dataclass(frozen=True)
class Stretched(likelihoods.Logistic):
    stretch: float = ttt.parameter(1.5, lower=0, strict=True)

    def log_density(self, outcome, gap, xp):
        return super().log_density(outcome, gap / self.stretch, xp)


@dataclasses.dataclass(frozen=True)
class Goals(likelihoods.Poisson):
    pass


@dataclasses.dataclass(frozen=True)
class MyProbit(likelihoods.Probit):
    pass


def league(*more, **model):
    history = ttt.History(**{"sigma": 1, "p_draw": 0.2} | model)
    history.add_events([
        ttt.Event(1, PAIR, ttt.Outcome.ranking([0, 1]), importance=2),
        ttt.Event(2, [["b"], ["c"]], ttt.Outcome.ranking([0, 0]), noise=0.8),
        ttt.Event(3, [["c"], ["a"]], ttt.Outcome.scores([1, 3]), importance=0.5),
        ttt.Event(4, PAIR, ttt.Outcome.scores([0, 6]), noise=0.5),
        *more,
    ])  # fmt: skip
    return history


BOTH = ttt.Event(5, PAIR, ttt.Outcome.scores([2, 3], ranks=[0, 1]))
FIELD = ttt.Event(6, [["a"], ["b"], ["c"]], ttt.Outcome.ranking([1, 0, 2]), importance=3)


def round_trip(fit, folder, **options):
    fit.save(folder / "fit.nc")
    return ttt.load(folder / "fit.nc", **options)


def skills(fit):
    return [
        fit.learning_curves(), fit.skill_at("a", 2.5), fit.skill_difference("a", "c"),
        fit.log_evidence(), fit.pointwise_loo().tolist(), fit.diagnostics, fit.parameters,
        list(ttt.History.from_posterior(fit).events()),
    ]  # fmt: skip


def answers(fit):
    return [fit.model, *skills(fit), fit.predict_win_probabilities(PAIR), fit.predict_margin(PAIR)]


@pytest.mark.parametrize(
    "method",
    ["factorized", "joint", "filter", "importance", pytest.param("nuts", marks=pytest.mark.long)],
)
def test_stakes_and_negative_sites_survive(tmp_path, method):
    sampled = method in ("importance", "nuts")
    # Only EP has sites, which heavy tails make negative.
    history = league(BOTH, FIELD, score_likelihood=likelihoods.StudentT(nu=300 if sampled else 3))
    options = {"draws": 500, "random_seed": 0} if sampled else {}
    fit = history.filter() if method == "filter" else history.fit(method, **options)
    assert sampled or fit.diagnostics["negative_sites"]
    loaded = round_trip(fit, tmp_path)
    np.testing.assert_equal(answers(loaded), answers(fit))
    xr.testing.assert_identical(loaded.to_datatree(draws=5), fit.to_datatree(draws=5))
    assert list(ttt.History.from_posterior(loaded).events()) == list(history.events())
    if method in ("factorized", "joint"):
        again = ttt.History.from_posterior(loaded).fit(method, **options)
        assert again.skill_at("a", 4).isclose(fit.skill_at("a", 4), abs_tol=1e-2)  # 10 epsilons


@pytest.mark.parametrize("kind", likelihoods.BUILT_IN.values())
def test_built_in_likelihoods_survive(tmp_path, kind):
    likelihood = kind(**dict.fromkeys(kind().ranges(), np.float32(2.5)))
    name = "rank" if isinstance(likelihood, likelihoods.RankLikelihood) else "score"
    fit = league(**{f"{name}_likelihood": likelihood}).filter()
    assert round_trip(fit, tmp_path).model == fit.model


@pytest.mark.long
def test_sampled_parameters_of_a_custom_likelihood_survive(tmp_path):
    import pymc as pm

    priors = {"score_rate": pm.Gamma.dist(mu=2, sigma=0.5)}
    history = ttt.History(sigma=1, score_likelihood=Goals())
    games = enumerate([PAIR, [["a"], ["c"]]], start=2)
    history.add_events(ttt.Event(time, teams, ttt.Outcome.scores([2, 1])) for time, teams in games)
    fit = history.sample(500, priors=priors, random_seed=0)
    bare = round_trip(fit, tmp_path)
    np.testing.assert_equal(skills(bare), skills(fit))
    loaded = round_trip(bare, tmp_path, score_likelihood=Goals())
    np.testing.assert_equal(answers(loaded), answers(fit))


@pytest.mark.parametrize("method", ["factorized", "joint", "filter"])
def test_custom_likelihoods_come_from_the_caller(tmp_path, method):
    own = {"rank_likelihood": Stretched(), "score_likelihood": Goals(2.0)}
    fit = league(**own).fit(method)
    bare = round_trip(round_trip(fit, tmp_path), tmp_path)
    assert isinstance(bare.model.rank_likelihood, MissingRanks)
    assert isinstance(bare.model.score_likelihood, MissingScores)
    assert bare.model.score_likelihood.description == "Goals(rate=2.0)"
    assert skills(bare) == skills(fit)
    assert answers(ttt.load(tmp_path / "fit.nc", **own)) == answers(fit)
    for missing, other in (own, reversed(own)):
        half = ttt.load(tmp_path / "fit.nc", **{other: own[other]})
        for ask in (answers, lambda one: ttt.History.from_posterior(one).fit(method)):
            with pytest.raises(ttt.InvalidParameter, match=rf"custom.*load\(path, {missing}="):
                ask(half)


@pytest.mark.parametrize(
    "wrong",
    [
        {"rank_likelihood": Stretched(1.501)},
        {"rank_likelihood": likelihoods.Logistic()},
        {"score_likelihood": Goals(1.301)},
        {"score_likelihood": likelihoods.Skellam()},
    ],
    ids=repr,
)
def test_another_likelihood_is_refused(tmp_path, wrong):
    fit = league(rank_likelihood=Stretched(), score_likelihood=Goals()).filter()
    with pytest.raises(ttt.InvalidParameter, match=f"{next(iter(wrong))} is .*made with another"):
        round_trip(fit, tmp_path, **wrong)


def test_winners_by_a_missing_likelihood_of_counts_are_refused(tmp_path):
    history = ttt.History(score_likelihood=Goals())
    history.add_events([ttt.Event(1, PAIR, ttt.Outcome.scores([2, 1]))])
    with pytest.raises(ttt.InvalidParameter, match="custom score likelihood 'Goals"):
        round_trip(history.filter(), tmp_path).predict_win_probabilities(PAIR)


def test_a_stand_in_allows_the_events_that_its_likelihood_did(tmp_path):
    fit = league(BOTH, FIELD, rank_likelihood=MyProbit()).converge()
    assert skills(round_trip(fit, tmp_path)) == skills(fit)


def fixture_history():
    return league(BOTH, FIELD, rank_likelihood=MyProbit(), score_likelihood=likelihoods.StudentT(3))


def test_the_committed_file_of_format_2_still_loads():
    fit, history = ttt.load(FIXTURE, rank_likelihood=MyProbit()), fixture_history()
    assert fit.model == history.model
    assert list(ttt.History.from_posterior(fit).events()) == list(history.events())
    fresh = history.converge().skill_difference("a", "c")
    assert fit.skill_difference("a", "c").isclose(fresh, abs_tol=1e-5)  # 10 epsilons


def test_what_a_file_lacks_has_its_earlier_meaning(tmp_path):
    record = inside(ttt.load(FIXTURE.with_name("format_1.nc"))).record
    assert record.model.rank_likelihood == likelihoods.Probit()
    assert record.model.score_likelihood == likelihoods.Normal()
    assert {*record.table.importance, *record.table.noise} == {1}
    assert not record.table.has_both.any()
    path = shutil.copy(FIXTURE, tmp_path)
    with h5py.File(path, "r+") as file:
        header = json.loads(file.attrs["header"])
        del header["model"]["unknown_keys"]
        file.attrs["header"] = json.dumps(header)
    assert ttt.load(path).model.unknown_keys == "reject"
