"""The PyMC model, interpreted rather than compiled: its labels, density, draws and refusals."""

from dataclasses import dataclass

import numpy as np
import pytensor
import pytest
from scipy import stats

import reference
import ttt_pp as ttt
from tests.support import history_of
from ttt_pp.engines.compat import quiet_imports, without_c_compiler
from ttt_pp.engines.nuts.kernel_target import fixed_target
from ttt_pp.engines.nuts.target import LIKELIHOOD
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.internal import inside

with quiet_imports():
    import pymc as pm

    from ttt_pp.engines.nuts import model_target as general

INTERPRETED = pytensor.compile.Mode("py", None)
# Two orders of the same few hundred floating-point operations.
ROUNDING = {"rel": 1e-9, "abs": 1e-9}
DRIFTS = {
    "constant": ttt.ConstantDrift(0.3),
    "sqrt": ttt.SqrtDrift(0.3),
    "saturating": ttt.SaturatingDrift(0.3, 2),
    "per-appearance": ttt.PerAppearanceDrift(0.3),
    "jump": ttt.JumpDrift([2.5], 0.5),
    "experience": ttt.ExperienceDrift(1, 3),
    "mean-reverting": ttt.MeanRevertingDrift(0.3, 4),
    "matern": ttt.MaternDrift(0.8, 4),
    "career": ttt.CareerDrift(0.5, 2, 0.3, 4, 9),
    "age": ttt.AgeDrift(20, 3, 2),
    "periodic": ttt.PeriodicDrift(0.6, 7),
}


@dataclass(frozen=True)
class Fading(ttt.Drift):
    keep: float = ttt.parameter(0.5, lower=0, upper=1)
    spread: float = ttt.parameter(0.7, lower=0)

    def transition(self, steps, xp):
        return [[self.keep]], [[self.spread**2 * (1 - self.keep**2)]]

    def stationary(self, xp):
        return [[self.spread**2]]


@pytest.fixture(autouse=True)
def interpret(monkeypatch):
    def function(point, density, others, start):
        outputs = [density, pytensor.grad(density, point), *others]
        return pytensor.function([point], outputs, mode=INTERPRETED)

    monkeypatch.setattr(general, "compile_function", function)
    with without_c_compiler():
        yield


def every_feature(drift=DRIFTS["constant"]):
    history = ttt.History(
        mu=1, sigma=2, p_draw=0.2, score_sigma=0.8, score_scale=3, effect_sigma=0.5, drift=drift
    )
    history.register("idle")
    history.register("a", prior=ttt.Gaussian(2, 0.5), drift_scale=0)
    history.register("b", beta=2, drift_scale=2)
    home, half = ttt.Member("home", effect=True), ttt.Member("d", weight=0.5)
    ranks, scores = ttt.Outcome.ranking, ttt.Outcome.scores
    history.add_events(
        [
            ttt.Event(3, [["a", home], ["b"]], ranks([1, 0])),
            ttt.Event(0, [["b"], ["c", half]], ranks([0, 0])),
            ttt.Event(1, [["a"], ["b", home], ["c", home], ["d"]], ranks([5, 0, 2, 2])),
            ttt.Event(1, [["c"], ["d", ttt.Member("a", weight=0)]], scores([2, 7])),
            ttt.Event(4, [["b"], [half], ["c"]], scores([3, 9, 3], score_sigma=2)),
            ttt.Event(6, ["d", "c", "b"], ranks([1, 2, 0])),
            ttt.Event(6, ["c", "a"], ranks([0, 1])),
        ]
    )
    return history


def duel(**model):
    history = ttt.History(**model)
    history.record_winner("a", "b", 0)
    history.record_winner("b", "a", 4)
    return history


def places_of(model):
    """Return where each free variable lies in the point of a model's target."""
    dims = [model.named_vars_to_dims.get(variable.name) for variable in model.free_RVs]
    sizes = [len(model.coords[own[0]]) if own else 1 for own in dims]
    runs = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return {variable.name: run for variable, run in zip(model.free_RVs, runs, strict=True)}


def in_kernel_order(places):
    return np.concatenate([places[name] for name in ("level", "step", "gap") if name in places])


def evaluated(target, point):
    return dict(zip(("density", "gradient", *target.names), target.evaluate(point), strict=True))


def test_the_variables_have_named_dimensions_and_the_outcomes_are_observed():
    history = every_feature()
    model, frame = history.to_pymc(), history.filter().to_frame()
    assert {name: tuple(dims) for name, dims in model.named_vars_to_dims.items()} == {
        "appearance_competitor": ("appearance",),
        "appearance_time": ("appearance",),
        "level": ("entrant",),
        "step": ("shock",),
        "gap": ("ranked_gap",),
        "skill": ("appearance",),
        "outcome": ("pair_event",),
        "score_margin": ("margin_event",),
        "ranks": ("ranked_team",),
        "scores": ("scored_team",),
    }
    observed = {v.name: model.rvs_to_values[v].data.tolist() for v in model.observed_RVs}
    assert observed == {
        "outcome": [-1, 0, 1],
        "score_margin": [-5],
        "ranks": [2, 0, 1, 1, 1, 2, 0],
        "scores": [0, 6, 0],
    }
    assert not model.potentials
    assert (model.coords["pair_event"], model.coords["margin_event"]) == ((0, 1, 6), (3,))
    names = np.array(model.coords["competitor"])[model["appearance_competitor"].get_value()]
    assert list(names) == list(frame["competitor"])
    assert list(model["appearance_time"].get_value()) == list(frame["time"])
    assert set(model.coords["competitor"]) - set(model.coords["entrant"]) == {"idle"}


def test_every_gaussian_drift_is_listed():
    assert DRIFTS.keys() == BUILT_IN.keys() - {"student-t", "shock", "volatile"}


@pytest.mark.parametrize("name", [*DRIFTS, "sum"])
def test_the_model_has_the_density_and_gradient_of_the_kernel(name):
    drift = DRIFTS.get(name) or DRIFTS["constant"] + DRIFTS["matern"] + DRIFTS["experience"]
    history = every_feature(drift) if name in ("constant", "sum") else three_days(drift)
    model, kernel = history.to_pymc(), fixed_target(inside(history).record)
    density, values = model.logp(), model.value_vars
    function = pytensor.function(
        values, [density, *pytensor.grad(density, values)], mode=INTERPRETED
    )
    places, rng = places_of(model), np.random.default_rng(0)
    order = in_kernel_order(places)
    for reach in (0, 1, 1, 20):
        point = reach * rng.standard_normal(len(order))
        value, *slopes = function(*(point[run] for run in places.values()))
        expected = evaluated(kernel, point[order])
        assert value == pytest.approx(expected["density"], **ROUNDING)
        assert np.concatenate(slopes)[order] == pytest.approx(expected["gradient"], **ROUNDING)


def three_days(drift):
    history = ttt.History(sigma=2, drift=drift)
    history.register("b", drift_scale=2, attributes={"born": -18})
    history.register("c", drift_scale=0)
    for time, teams in ((0, ["a", "b"]), (1, ["c", "a"]), (5, [["b"], ["a", "c"]])):
        history.add_events([ttt.Event(time, teams, ttt.Outcome.scores([3, 1]))])
    return history


@pytest.mark.parametrize("p_draw", [1e-9, 0.3])
def test_both_densities_are_exact_far_in_the_tails(p_draw):
    # With next to no doubt about the skills, the likelihood at their means is the evidence.
    leads, known = (0, 3, 20, 42, 43, 1_000), 1e-12
    case = {
        "model": {"sigma": known, "gamma": 0, "p_draw": p_draw},
        "competitors": {f"at {lead}": {"mu": lead, "sigma": known} for lead in leads},
        "events": [
            {"time": 0, "teams": [[f"at {lead}"], ["zero"]], "ranks": ranks}
            for lead in leads
            for ranks in ([0, 1], [1, 0], [0, 0])
        ],
    }
    exact = [reference.exact_posterior(case | {"events": [e]}).log_evidence for e in case["events"]]
    history, point = history_of(case), np.zeros(len(leads) + 1)
    kernel = evaluated(fixed_target(inside(history).record), point)
    model = evaluated(general.model_target(inside(history).record, history.to_pymc()), point)
    assert kernel[LIKELIHOOD] == pytest.approx(exact, **ROUNDING)
    assert model[LIKELIHOOD] == pytest.approx(exact, **ROUNDING)
    assert model["gradient"] / known == pytest.approx(kernel["gradient"] / known, **ROUNDING)


@pytest.mark.parametrize(
    ("history", "of_model"),
    [
        (every_feature(), True),
        (three_days(DRIFTS["matern"] + Fading() + DRIFTS["experience"]), False),
    ],
    ids=["built-in", "custom-sum"],
)
@pytest.mark.long
def test_at_each_value_of_the_sampled_parameters_it_is_the_fixed_model(history, of_model):
    centres = history.model.values() if of_model else history.model.drift.parameters()
    model = history.to_pymc(
        priors={name: pm.LogNormal.dist(np.log(value), 0.1) for name, value in centres.items()}
    )
    target, places = general.model_target(inside(history).record, model), places_of(model)
    point = target.start + 0.1 * np.random.default_rng(0).standard_normal(len(target.start))
    point[target.conditional] *= 10
    found = evaluated(target, point)
    values = {name: float(found[name]) for name in centres}
    kernel, order = (
        fixed_target(inside(history.with_model(**values)).record),
        in_kernel_order(places),
    )

    # The two differ in how they standardise each first skill, which is a linear map.
    levels = np.arange(len(places["level"]))
    first = np.unique(model["appearance_competitor"].get_value(), return_index=True)[1]
    mu, plus_sigma = (kernel.evaluate(np.full(len(order), z))[2][first] for z in (0.0, 1.0))
    standard, moved = point[order], point.copy()
    standard[levels] = (found["skill"][first] - mu) / (plus_sigma - mu)
    moved[places["level"]] += 1
    jacobian = (evaluated(target, moved)["skill"] - found["skill"])[first] / (plus_sigma - mu)
    prior = stats.norm.logpdf(np.log(list(values.values())), np.log(list(centres.values())), 0.1)
    expected = evaluated(kernel, standard)
    assert found["skill"] == pytest.approx(expected["skill"], **ROUNDING)
    assert found[LIKELIHOOD] == pytest.approx(expected[LIKELIHOOD], **ROUNDING)
    total = expected["density"] + np.log(jacobian).sum() + prior.sum()
    assert found["density"] == pytest.approx(total, **ROUNDING)

    # A central difference errs by about step² and by rounding over the step.
    for name in centres:
        step = 1e-5 * (np.arange(len(point)) == places[name])
        slope = (target.evaluate(point + step)[0] - target.evaluate(point - step)[0]) / 2e-5
        assert found["gradient"][places[name]] == pytest.approx(slope, rel=1e-6, abs=1e-6), name


def within_chance(frequency, probability, count):
    """Whether a frequency lies within 4.5 binomial standard errors."""
    return abs(frequency - probability) < 4.5 * np.sqrt(probability * (1 - probability) / count)


@pytest.mark.long
def test_predictive_draws_follow_the_generative_rule():
    history, count = ttt.History(sigma=1, p_draw=0.3, score_scale=3, unknown_keys="prior"), 800
    history.register("a", prior=ttt.Gaussian(1.5, 1))
    before = history.filter()
    for results in ([0, 1], [2, 1, 0]):
        for outcome in (ttt.Outcome.ranking(results), ttt.Outcome.scores(results)):
            history.add_events([ttt.Event(0, list("abc")[: len(results)], outcome)])
    options = {"random_seed": 0, "compile_kwargs": {"mode": INTERPRETED}}
    with history.to_pymc():
        drawn = pm.sample_prior_predictive(count, **options)
        # Given draws from the prior, the posterior predictive is the prior's again.
        given = drawn["prior"]["level"].to_dataset().assign(gap=drawn["prior"]["gap"])
        again = pm.sample_posterior_predictive(given, progressbar=False, **options)

    for group in (drawn["prior_predictive"], again["posterior_predictive"]):
        outcome, ranks = group["outcome"].values[0, :, 0], group["ranks"].values[0]
        for value, order in ((1, [0, 1]), (0, [0, 0]), (-1, [1, 0])):
            chance = before.predict_ranking(["a", "b"], order)
            assert within_chance((outcome == value).mean(), chance, count)
        for order in ([0, 1, 2], [2, 1, 0], [0, 1, 1], [0, 0, 1], [0, 0, 0]):
            chance = before.predict_ranking(["a", "b", "c"], order)
            assert within_chance((ranks == order).all(axis=1).mean(), chance, count)
        margin, scores = group["score_margin"].values[0, :, 0], group["scores"].values[0]
        exact = stats.norm(3 * 1.5, 3 * np.sqrt(2 + 2 + 1))
        assert stats.kstest(margin, exact.cdf).pvalue > 1e-5
        lead = scores[:, 0] - scores[:, 1]
        assert abs(lead.mean() - exact.mean()) < 4.5 * stats.sem(lead)
    # The draws must follow the skills that they are given.
    lead = drawn["prior"]["skill"].values[0] @ [1, -1, 0]
    residual = again["posterior_predictive"]["score_margin"].values[0, :, 0] - 3 * lead
    assert stats.kstest(residual, stats.norm(0, 3 * np.sqrt(3)).cdf).pvalue > 1e-5


@pytest.mark.parametrize(
    "prior",
    [
        pm.HalfNormal.dist(1),
        pm.Truncated.dist(pm.Laplace.dist(0, 1), lower=0),
        pm.Mixture.dist([0.5, 0.5], [pm.HalfNormal.dist(1), pm.Exponential.dist(1)]),
        lambda name: pm.HalfNormal(name, 1),
    ],
    ids=["plain", "truncated", "mixture", "function"],
)
def test_one_prior_can_serve_two_parameters(prior):
    model = duel().to_pymc(priors={"gamma": prior, "sigma": prior})
    assert [variable.name for variable in model.free_RVs[:2]] == ["gamma", "sigma"]
    assert getattr(prior, "name", None) is None


@pytest.mark.long
def test_a_value_for_each_competitor_is_labelled_whatever_the_keys():
    history = ttt.History()
    for time in range(2):
        history.record_winner(7, 8, time)
    with pm.Model(coords={"competitor": history.competitors}) as model:
        history.to_pymc(priors={"gamma": pm.HalfNormal("gamma", shape=2)})
    target = general.model_target(inside(history).record, model)
    assert (target.dims["gamma"], target.coords["competitor"]) == (("competitor",), ["7", "8"])
    with pm.Model(coords={"competitor": [8, 7]}):
        gamma = pm.HalfNormal("gamma", dims="competitor")
        with pytest.raises(ttt.InvalidParameter, match="in that order"):
            history.to_pymc(priors={"gamma": gamma})


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"gama": pm.HalfNormal.dist(1)}, "names 'gama'.*gamma"),
        ({"gamma": 0.1}, r"with_model\(gamma="),
        ({"gamma": pm.HalfNormal}, "must be a distribution"),
        ({"gamma": lambda name: 0.1}, "gamma returned 0.1"),
        ({"gamma": 2 * pm.HalfNormal.dist(1)}, "unnamed distribution"),
        ({"gamma": pm.LogNormal.dist(pm.Normal.dist())}, "unnamed distribution"),
        ({"gamma": lambda name: 2 * pm.HalfNormal(name)}, "'gamma' is not the prior"),
        ({"gamma": pm.Normal.dist()}, "gamma allows -"),
        ({"p_draw": pm.HalfNormal.dist(1)}, "p_draw allows"),
        ({"gamma": pm.Poisson.dist(1)}, "continuous"),
        ({"gamma": pm.HalfNormal.dist(1, shape=3)}, "each of 2 competitors"),
        ({"p_draw": pm.Beta.dist(1, 1, shape=2)}, r"p_draw has shape \(2,\)"),
    ],
)
def test_bad_priors_are_refused_by_name(priors, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        duel().sample(priors=priors)


def test_a_variable_of_a_closed_model_is_refused():
    with pm.Model():
        tau = pm.HalfNormal("tau")
    for prior in (tau, 2 * tau):
        with pytest.raises(ttt.InvalidParameter, match="another model"):
            duel().to_pymc(priors={"gamma": prior})


def test_a_parameter_named_like_a_variable_of_the_model_is_refused():
    @dataclass(frozen=True)
    class Stepping(ttt.Drift):
        step: float = ttt.parameter(0.1, lower=0)

        def variance(self, steps, xp):
            return self.step**2 * steps.elapsed

    with pytest.raises(ttt.InvalidParameter, match=r"'step'.*Rename"):
        duel(drift=Stepping()).to_pymc(priors={"step": pm.HalfNormal.dist(1)})


def test_a_model_that_is_not_this_historys_is_refused():
    history, reversed_, later = duel(), ttt.History(), duel()
    reversed_.record_winner("a", "b", 0)
    reversed_.event(4).team(["b"]).team(["a"]).winner(1).commit()
    later.record_winner("a", "b", 5)
    with history.to_pymc() as discrete:
        pm.Bernoulli("switch", 0.5)
    with history.to_pymc() as regression:
        pm.Normal("wage", pm.Normal("beta") * regression["skill"][0], observed=1.0)
    with pm.Model() as misshapen:
        pm.Normal("skill", shape=3)
    for model, message in [
        ("mine", "must be a pymc.Model"),
        (pm.Model(), "no variable 'skill'"),
        (discrete, "'switch' is discrete"),
        (regression, "'beta' is not the history's parameter"),
        (misshapen, r"shape \(3,\)"),
        (reversed_.to_pymc(), "outcome is not this history's"),
        (later.to_pymc(), "appearance_.* is not this history's"),
    ]:
        with pytest.raises(ttt.InvalidParameter, match=message):
            history.sample(model=model)


def test_a_flat_prior_has_no_evidence(monkeypatch):
    with pm.Model() as model:
        centre = pm.Flat("centre")
        pm.Deterministic("skill", centre + np.arange(4))
        pm.Normal("reading", centre, observed=0.0)
    monkeypatch.setattr("ttt_pp.engines.nuts.sampler._PILOT_DRAWS", 20)
    fit = duel().sample(20, tune=20, chains=1, model=model, random_seed=0)
    assert np.isnan(fit.log_evidence()) and "flat prior" in fit.diagnostics["evidence_warning"]
