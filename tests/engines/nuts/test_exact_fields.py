"""NUTS and the PyMC model under ``fields="exact"``."""

import itertools

import numpy as np
import pytensor
import pytest
from scipy import special, stats

import reference
import ttt_pp as ttt
from tests.engines.nuts.test_model import (
    INTERPRETED,
    ROUNDING,
    evaluated,
    every_feature,
    in_kernel_order,
    places_of,
    within_chance,
)
from tests.support import history_of, moments
from ttt_pp.engines.compat import quiet_imports, without_c_compiler
from ttt_pp.engines.nuts.kernel_target import fixed_target
from ttt_pp.engines.nuts.limits import check_size
from ttt_pp.engines.nuts.target import LIKELIHOOD
from ttt_pp.mcmc import MAX_NUTS_SIZE
from ttt_pp.model.internal import inside

with quiet_imports():
    import pymc as pm

# In standard errors: Bonferroni's limit for one false alarm in 1,000 runs of 1,000 comparisons.
LIMIT = stats.norm.isf(0.001 / 2 / 1_000)
KNOWN = 1e-12


def race(keys, time=0, **rest):
    return {"time": time, "teams": [list(key) for key in keys.split()]} | rest


def case_of(events, competitors=None, **model):
    model = {"sigma": 1.5, "gamma": 0.3} | model
    return {"fields": "exact", "model": model, "competitors": competitors or {}, "events": events}


OWN_CASES = {
    "mixed": case_of(
        [
            race("ah b cd e", ranks=[1, 0, 1, 2], weights=[[1, 1], [1], [0.5, 1], [1]]),
            race("a b", ranks=[0, 0]),
            race("e d c", 1, ranks=[0, 1, 2], noise=0.7),
            race("ah bh c d", 1, ranks=[0, 1, 1, 0], noise=1.5),
            race("b c e", 2, scores=[4, 4, 1], score_sigma=0.5),
        ],
        {"h": {"mu": 0.0, "sigma": 1.0, "beta": 0.0, "drift_scale": 0.0}, "b": {"beta": 2.0}},
        p_draw=0.3,
        score_scale=2,
    ),
    "stakes": case_of(
        [
            race("a b c d", ranks=[0, 1, 1, 2], importance=3),
            race("d c b a", 1, ranks=[0, 0, 1, 1], importance=0),
            race("a b c", 1, ranks=[0, 0, 0]),
            race("a b d", 2, scores=[0, 1, 2], importance=2),
            race("a b c", 2, ranks=[1, 1, 0]),
        ]
    ),
}


def assert_agrees(fit, exact):
    """Compare with an answer of `reference`, within both Monte Carlo errors."""
    assert fit.convergence.converged, fit.diagnostics
    mean, sigma = moments(fit, exact.skills)
    place = fit.to_frame().set_index(["competitor", "time"]).index.get_indexer(exact.skills)
    state = inside(fit).solution.state
    assert (
        abs(mean - exact.mean) < LIMIT * np.hypot(state["mean_error"][place], exact.mean_se)
    ).all()
    error = np.hypot(state["sigma_error"][place], exact.sigma_se)
    assert (abs(sigma - exact.sigma) < LIMIT * error).all()
    error = np.hypot(fit.log_evidence_error(), exact.log_evidence_se)
    assert abs(fit.log_evidence() - exact.log_evidence) < LIMIT * error + 1e-9


@pytest.mark.long
@pytest.mark.parametrize("name", [*reference.field_histories(), *OWN_CASES])
def test_it_agrees_with_the_exact_answer(name):
    case = (reference.field_histories() | OWN_CASES)[name]
    fit = history_of(case).sample(random_seed=0)
    assert_agrees(fit, reference.general_posterior(case))


@pytest.mark.long
def test_leave_one_out_scores_are_differences_of_exact_evidences():
    rounds = [[0, 1, 1, 1], [0, 0, 0, 0], [0, 1, 2, 3], [1, 0, 1, 2], [0, 0, 1, 1], [1, 1, 1, 0]]
    events = [race("a b c d", ranks=ranks) for ranks in rounds]
    case = case_of(events, sigma=0.4)
    fit = history_of(case).sample(random_seed=0)
    whole = reference.general_posterior(case, draws=2**14).log_evidence
    others = (case | {"events": events[:n] + events[n + 1 :]} for n in range(len(events)))
    exact = [whole - reference.general_posterior(one, draws=2**14).log_evidence for one in others]
    weights = np.exp(-fit.to_datatree()["log_likelihood"]["outcome"].values)
    # The delta method's standard error of a log mean, at the gate's 1,000 effective draws. The
    # oracle's own is about 0.007.
    error = np.hypot(weights.std(axis=(0, 1)) / weights.mean(axis=(0, 1)) / 1_000**0.5, 0.007)
    assert (abs(fit.pointwise_loo() - exact) < LIMIT * error).all()
    assert error.max() < 0.05


@pytest.mark.long
def test_a_field_of_200_on_8_levels_has_the_posterior_of_its_quantiles():
    names, levels = [f"p{number}" for number in range(200)], np.repeat(np.arange(8), 25)
    history = ttt.History(sigma=1, fields="exact")
    history.add_events([ttt.Event(0, names, ttt.Outcome.ranking(levels.tolist()))])
    fit = history.sample(random_seed=0)
    assert fit.convergence.converged, fit.diagnostics
    # Equals are exchangeable: every assignment to levels is as likely, and a skill is half its
    # performance, which is an order statistic of N(0, 2), plus N(0, 1/2).
    exact = 8 * special.gammaln(26) - special.gammaln(201)
    assert abs(fit.log_evidence() - exact) < LIMIT * fit.log_evidence_error()
    ordered = -np.sort(np.random.default_rng(0).normal(0, 2**0.5, (20_000, 200)), axis=1)
    expected = (ordered.mean(axis=0) / 2).reshape(8, 25).mean(axis=1)[levels]
    mean = moments(fit, [(name, 0) for name in names])[0]
    # The simulation's error is below 0.001.
    error = np.hypot(inside(fit).solution.state["mean_error"], 0.001)
    assert (abs(mean - expected) < LIMIT * error).all()


def known_race(leads, ranks, betas):
    """Return one event of competitors whose skills are known."""
    own = {
        key: {"mu": lead, "sigma": KNOWN, "beta": beta}
        for key, lead, beta in zip("abcde", leads, betas, strict=False)
    }
    return history_of(case_of([race(" ".join(own), ranks=ranks)], own))


def densities(history):
    """Return functions from the kernel's point to the density and gradient, by kernel and model."""
    with without_c_compiler():
        model = history.to_pymc()
        density, values = model.logp(), model.value_vars
        outputs = [density, *pytensor.grad(density, values)]
        function = pytensor.function(values, outputs, mode=INTERPRETED)
    places = places_of(model)
    order = in_kernel_order(places)

    def of_model(point):
        value, *slopes = function(*(point[np.argsort(order)][run] for run in places.values()))
        return value, np.concatenate(slopes)[order]

    kernel = fixed_target(inside(history).record)
    return (lambda point: kernel.evaluate(point)[:2]), of_model, len(order)


@pytest.mark.parametrize(
    "history",
    [every_feature().with_model(fields="exact"), *map(history_of, OWN_CASES.values())],
    ids=["every feature", *OWN_CASES],
)
@pytest.mark.long
def test_the_model_has_the_density_and_gradient_of_the_kernel(history):
    of_kernel, of_model, size = densities(history)
    rng = np.random.default_rng(0)
    for reach in (0, 1, 1, 4, 20):
        point = reach * rng.standard_normal(size)
        for found, expected in zip(of_model(point), of_kernel(point), strict=True):
            # Far in a narrow window's tail, a difference of logs leaves seven digits.
            assert found == pytest.approx(expected, **ROUNDING if reach < 4 else {"rel": 1e-6})


def test_narrow_windows_and_far_tails_keep_a_finite_density_and_its_gradient():
    history = known_race([-500, 0, 3, 40, 500], [0, 1, 1, 2, 3], [1, 0.5, 2, 1, 1])
    of_kernel, of_model, size = densities(history)
    for free in itertools.product([-300, 0.5], [-60, -6, -2.5, 50], [-8, 1]):
        point = np.concatenate([np.zeros(size - 3), free])
        value, gradient = of_kernel(point)
        steps = 1e-4 * np.eye(size)[-3:]
        slopes = [(of_kernel(point + s)[0] - of_kernel(point - s)[0]) / 2e-4 for s in steps]
        # A central difference errs by the rounding of a density near 1e6, over the step.
        assert gradient[-3:] == pytest.approx(slopes, rel=1e-6, abs=1e-3)
        assert of_model(point)[0] == pytest.approx(value, **ROUNDING)
        assert of_model(point)[1][-3:] == pytest.approx(gradient[-3:], rel=1e-6)


def test_an_upset_of_100_sds_has_its_exact_probability():
    # The winner's performance x has the density φ(x + 100) Φ(x) Φ(x / 2).
    x, width = np.linspace(-80, -20, 601, retstep=True)
    terms = stats.norm.logpdf(x, -100) + stats.norm.logcdf(x) + stats.norm.logcdf(x / 2)
    target = fixed_target(inside(known_race([-100, 0, 0], [0, 1, 1], [1, 1, 2])).record)
    free, step = np.linspace(-15, 5, 401, retstep=True)
    found = [evaluated(target, np.array([0, 0, 0, z]))[LIKELIHOOD][0] for z in free]
    found = special.logsumexp(found + stats.norm.logpdf(free)) + np.log(step)
    # On a smooth peak several steps wide, the trapezoid rule is exact to rounding.
    assert found == pytest.approx(special.logsumexp(terms) + np.log(width), **ROUNDING)


@pytest.mark.long
def test_sampled_parameters_have_the_evidence_and_mean_of_a_quadrature():
    case = case_of(
        [
            race("a b c d", ranks=[0, 1, 1, 2]),
            race("a b c", 1, ranks=[0, 1, 1]),
            race("a c d", 1, ranks=[0, 1, 2]),
            race("a b d", 1, scores=[3, 1, 0]),
        ],
        p_draw=0.2,
    )
    # p_draw plays no part in exact fields, so it keeps its prior.
    priors = {name: pm.LogNormal.dist(0, 0.4) for name in ("beta", "gamma")}
    fit = history_of(case).sample(priors=priors | {"p_draw": pm.Beta.dist(4, 4)}, random_seed=0)
    assert fit.convergence.converged, fit.diagnostics
    nodes, weights = np.polynomial.hermite_e.hermegauss(4)
    values, mass = np.exp(0.4 * nodes), np.outer(weights, weights) / weights.sum() ** 2
    for (i, beta), (j, gamma) in itertools.product(enumerate(values), repeat=2):
        model = case["model"] | {"beta": beta, "gamma": gamma}
        mass[i, j] *= np.exp(
            reference.general_posterior(case | {"model": model}, draws=2**11).log_evidence
        )
    # Four nodes and the oracle's noise each cost less than 0.005.
    error = np.hypot(fit.log_evidence_error(), 0.005)
    assert abs(fit.log_evidence() - np.log(mass.sum())) < LIMIT * error
    mass /= mass.sum()
    means = {"beta": mass.sum(axis=1) @ values, "gamma": mass.sum(axis=0) @ values, "p_draw": 0.5}
    for name, expected in means.items():
        draws = fit.parameters[name]
        assert abs(draws.mean() - expected) < LIMIT * draws.std() / 1_000**0.5, name


@pytest.mark.long
def test_predictive_draws_keep_the_groups_and_follow_the_skills():
    own, count = {"a": {"mu": 1.5, "sigma": 1.0}}, 600
    case = case_of([race("a b c d", ranks=[1, 0, 1, 1])], own, p_draw=0.3)
    options = {"random_seed": 0, "compile_kwargs": {"mode": INTERPRETED}}
    with without_c_compiler(), history_of(case).to_pymc():
        drawn = pm.sample_prior_predictive(count, **options)
        given = drawn["prior"]["level"].to_dataset().assign(gap=drawn["prior"]["gap"])
        again = pm.sample_posterior_predictive(given, progressbar=False, **options)
    won = case | {"events": [race("a b c d", ranks=[0, 1, 1, 1])]}
    chance = np.exp(reference.general_posterior(won, draws=2**12).log_evidence)
    for group in (drawn["prior_predictive"], again["posterior_predictive"]):
        ranks = group["ranks"].values[0]
        assert (np.sort(ranks) == [0, 1, 1, 1]).all()
        assert within_chance((ranks[:, 0] == 0).mean(), chance, count)
        # By chance the most skilled would win a quarter of the time, give or take 0.02.
        assert (
            drawn["prior"]["skill"].values[0].argmax(axis=1) == ranks.argmin(axis=1)
        ).mean() > 0.5


def test_a_field_all_of_one_rank_says_nothing():
    history = history_of(case_of([race("a b c", ranks=[0, 0, 0])]))
    of_kernel, of_model, size = densities(history)
    point = np.array([0.3, -1.0, 2.0])
    assert size == 3
    for density in (of_kernel, of_model):
        assert density(point)[0] == pytest.approx(stats.norm.logpdf(point).sum())


def test_a_large_scored_field_of_very_unequal_noise_has_its_closed_form():
    betas, scores = np.tile([0.1, 5.0], 750), np.linspace(-3, 3, 1_500)
    own = {str(number): {"beta": beta} for number, beta in enumerate(betas)}
    event = {"time": 0, "teams": [[key] for key in own], "scores": scores.tolist()}
    target = fixed_target(inside(history_of(case_of([event], own))).record)
    # Integrating over the flat offset leaves the density at its best value, times a width.
    precision = 1 / (betas**2 + 0.5)
    offset = precision @ scores / precision.sum()
    exact = stats.norm.logpdf(scores, offset, precision**-0.5).sum()
    exact += np.log(2 * np.pi / precision.sum()) / 2
    assert evaluated(target, target.start)[LIKELIHOOD] == pytest.approx([exact], **ROUNDING)


def test_the_size_limit_counts_one_cut_between_each_two_groups():
    def field(groups):
        history, count = ttt.History(fields="exact"), MAX_NUTS_SIZE - 7
        ranks = ttt.Outcome.ranking([number % groups for number in range(count)])
        history.add_events([ttt.Event(0, [str(number) for number in range(count)], ranks)])
        return history

    check_size(inside(field(8)).record)
    with pytest.raises(ttt.InvalidParameter, match=f"{MAX_NUTS_SIZE + 1:,} unknowns"):
        field(9).sample(model=object())


def test_a_team_without_noise_among_equal_ranks_is_refused_by_name():
    history = known_race([0, 0, 0], [0, 1, 1], [1, 1, 0])
    for call in (history.sample, history.to_pymc):
        with pytest.raises(ttt.InvalidParameter, match=r"team \['c'\] has no performance noise"):
            call()
